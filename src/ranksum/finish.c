/* Finishing tables whose genes were ranked apart. */
#include "core/error.h"
#include "ranksum/matrix.h"
#include "ranksum/rank.h"
#include "ranksum/request.h"
#include "ranksum/rows.h"
#include "ranksum/source.h"

#include <inttypes.h>
#include <string.h>

static hr_status check_tables(const hr_request *given, const hr_request *request, uint64_t genes,
                              hr_error *error) {
    const uint8_t *has_nan = given->results.has_nan;
    bool is_lacking = has_nan == NULL ||
                      (request->results.p_adjusted != NULL && given->results.p == NULL) ||
                      (request->options.top != 0 && given->results.z == NULL);
    for (int output = 0; output < HR_OUTPUTS; output++) {
        is_lacking |= request->wanted[output] != NULL && given->wanted[output] == NULL;
    }
    if (is_lacking) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "`tables` must have has_nan, p for p_adjusted, z for top, and each other "
                       "table that is wanted");
    }
    for (uint64_t gene = 0; gene < genes; gene++) {
        if (has_nan[gene] > 1) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT, "has_nan[%" PRIu64 "] is %d, not 0 or 1", gene,
                           has_nan[gene]);
        }
    }
    return HR_OK;
}

static void copy_if_apart(void *to, const void *from, uint64_t bytes) {
    if (to != NULL && to != from) {
        memcpy(to, from, bytes);
    }
}

static hr_status finish(hr_call *call, const hr_request *given, const hr_request *request,
                        uint32_t rows, uint64_t genes) {
    HR_TRY(hr_ranksum_default_limits(call));
    HR_TRY(hr_rank_check_room(call, hr_finishing_bytes(genes), call->host_limit,
                              "finishing the results of a group"));
    hr_rows_job job = hr_rows_job_of(&request->options, genes);
    job.tables = (hr_tables){.stride = genes, .rows = rows, .has_nan = given->results.has_nan};
    job.p_adjusted = request->results.p_adjusted;
    job.gene = request->results.gene;
    copy_if_apart(request->results.has_nan, job.tables.has_nan, genes);
    for (int output = 0; output < HR_OUTPUTS; output++) {
        job.tables.of[output] = given->wanted[output];
        job.results[output] = request->wanted[output];
        if (!job.orders) {
            copy_if_apart(job.results[output], job.tables.of[output],
                          rows * genes * sizeof(double));
        }
    }
    return hr_finish_rows(call, &job);
}

hr_status hr_ranksum_finish(hr_context *context, const hr_ranksum_results *tables, int64_t rows,
                            int64_t genes, const hr_ranksum_options *ranksum_options,
                            const hr_options *options, const hr_ranksum_results *results,
                            hr_error *error) {
    HR_REQUIRE(tables, error);
    HR_TRY(hr_check_extent(rows, "groups", error));
    HR_TRY(hr_check_extent(genes, "genes", error));
    const hr_labels no_labels = {.struct_size = sizeof no_labels};
    hr_request given;
    hr_request request;
    HR_TRY(hr_request_import(&no_labels, ranksum_options, tables, &given, error));
    HR_TRY(hr_request_import(&no_labels, ranksum_options, results, &request, error));
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    hr_status status = HR_OK;
    if (genes != 0) { /* else every table may be NULL */
        status = check_tables(&given, &request, (uint64_t)genes, error);
        status = status == HR_OK ? finish(&call, &given, &request, (uint32_t)rows, (uint64_t)genes)
                                 : status;
    }
    hr_call_end(&call);
    return status;
}
