/* Runs a test: a back end fills tables of groups by genes, and then each row is finished. Where
 * only the top genes are wanted the tables are working memory, so groups may come in batches. */
#include "ranksum/source.h"

#include "context/stage.h"
#include "core/error.h"
#include "core/free_memory.h"
#include "cuda/memory.h"
#include "ranksum/matrix.h"
#include "ranksum/rank.h"
#include "ranksum/request.h"
#include "ranksum/rows.h"

#include <inttypes.h>
#include <stdlib.h>

#define RANKING_SHARE 0.95 /* of the progress; the rest is for finishing the rows */

struct hr_ranksum_test {
    hr_request request;
    hr_design design;
    uint64_t genes;
    uint64_t width; /* of the caller's tables */
    hr_tables tables;
};

hr_status hr_rank_check_room(const hr_call *call, uint64_t bytes, uint64_t limit,
                             const char *purpose) {
    if (bytes <= limit) {
        return HR_OK;
    }
    return HR_FAIL(call->error, HR_ERROR_LIMIT,
                   "%s needs %" PRIu64 " bytes, but the memory limit leaves %" PRIu64, purpose,
                   bytes, limit);
}

hr_status hr_ranksum_default_limits(hr_call *call) {
    if (call->memory_limit != 0) {
        return HR_OK;
    }
    call->host_limit = hr_host_free_bytes() / 2;
    if (call->context->gpu != NULL) {
        HR_TRY(hr_gpu_free_bytes(call->context->gpu, &call->device_limit, call->error));
        call->device_limit /= 2;
    }
    return HR_OK;
}

static hr_status add_cells(const hr_call *call, const hr_ranksum_test *test, const hr_cells *matrix,
                           uint64_t first_gene) {
    if (matrix->cells != test->design.cells) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "there are %" PRIu32 " labels, but the matrix has %" PRIu32 " cells",
                       test->design.cells, matrix->cells);
    }
    if (matrix->genes == 0) {
        const bool has_entries =
            matrix->format == HR_MATRIX_CSR && matrix->offsets[matrix->cells] != 0;
        return has_entries ? hr_cells_refuse_index(call, matrix, 0) : HR_OK;
    }
    const hr_rank_job job = {*matrix, &test->design, test->request.rules,
                             hr_tables_from_gene(&test->tables, first_gene)};
    return call->context->gpu != NULL ? hr_rank_cuda(call, &job) : hr_rank_cpu(call, &job);
}

hr_status hr_ranksum_add(const hr_call *call, hr_ranksum_test *test, const hr_matrix *block,
                         uint64_t first_gene) {
    hr_cells matrix;
    HR_TRY(hr_cells_open(call, block, &matrix));
    hr_call rest = *call;
    rest.host_limit -= hr_cells_own_bytes(&matrix);
    const hr_status status = add_cells(&rest, test, &matrix, first_gene);
    hr_cells_close(&matrix);
    return status;
}

/* The caller's table that holds an output until the rows are finished, if there is one. */
static double *lodging_of(const hr_ranksum_test *test, int output) {
    double *own = test->request.wanted[output];
    if (test->width != test->genes) {
        return NULL;
    }
    return own == NULL && output == HR_OUTPUT_P ? test->request.results.p_adjusted : own;
}

static bool needs_spare_table(const hr_ranksum_test *test, int output) {
    const hr_request *request = &test->request;
    const bool is_needed = request->wanted[output] != NULL ||
                           (output == HR_OUTPUT_P && request->results.p_adjusted != NULL) ||
                           (output == HR_OUTPUT_Z && request->options.top != 0);
    return is_needed && lodging_of(test, output) == NULL;
}

static double *from_place(double *table, uint64_t place) {
    return table != NULL ? table + place : NULL;
}

static hr_status run_batch(const hr_call *call, const hr_gene_source *source, hr_ranksum_test *test,
                           double *spare) {
    const hr_request *request = &test->request;
    const uint64_t start = test->tables.first_row * test->width;
    hr_rows_job rows = hr_rows_job_of(&request->options, test->genes);
    rows.p_adjusted = from_place(request->results.p_adjusted, start);
    rows.gene = request->results.gene != NULL ? request->results.gene + start : NULL;
    for (int output = 0; output < HR_OUTPUTS; output++) {
        rows.results[output] = from_place(request->wanted[output], start);
        test->tables.of[output] = from_place(lodging_of(test, output), start);
        if (needs_spare_table(test, output)) {
            test->tables.of[output] = spare;
            spare = from_place(spare, test->tables.rows * test->genes);
        }
    }
    rows.tables = test->tables;
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, RANKING_SHARE);
    HR_TRY(source->feed(source->state, &part, test));
    part = hr_call_stage(call, &stage, RANKING_SHARE, 1);
    return test->genes != 0 ? hr_finish_rows(&part, &rows)
                            : hr_call_progress(&part, 1, 1, call->error);
}

/* With no group to test there is still one batch, which checks the matrix and finds its NaNs. */
static hr_status run_batches(const hr_call *call, const hr_gene_source *source,
                             hr_ranksum_test *test, uint64_t batch_rows, double *spare) {
    const uint64_t batches = hr_max_u64(hr_divide_up(test->design.rows, batch_rows), 1);
    for (uint64_t batch = 0; batch < batches; batch++) {
        test->tables.first_row = (uint32_t)(batch * batch_rows);
        test->tables.rows =
            (uint32_t)hr_min_u64(batch_rows, test->design.rows - batch * batch_rows);
        hr_stage stage;
        const hr_call part = hr_call_stage(call, &stage, (double)batch / (double)batches,
                                           (double)(batch + 1) / (double)batches);
        HR_TRY(run_batch(&part, source, test, spare));
    }
    return HR_OK;
}

static hr_status run_design(const hr_call *whole, const hr_gene_source *source,
                            hr_ranksum_test *test) {
    hr_call call = *whole;
    call.host_limit -= hr_design_bytes(&test->design);
    uint64_t row_bytes = 0;
    for (int output = 0; output < HR_OUTPUTS; output++) {
        row_bytes += needs_spare_table(test, output) ? test->genes * sizeof(double) : 0;
    }
    uint8_t *has_nan = test->request.results.has_nan;
    const uint64_t flag_bytes = has_nan == NULL ? test->genes : 0;
    const bool finishes =
        test->request.results.p_adjusted != NULL || test->request.options.top != 0;
    const uint64_t kept_bytes = flag_bytes + (finishes ? hr_finishing_bytes(test->genes) : 0);
    HR_TRY(hr_rank_check_room(&call, row_bytes + kept_bytes, call.host_limit,
                              "finishing the results of a group"));
    const uint64_t room = hr_min_u64(call.host_limit / 2, call.host_limit - kept_bytes);
    const uint64_t fitting = row_bytes != 0 ? room / row_bytes : UINT64_MAX;
    const uint64_t batch_rows = hr_max_u64(hr_min_u64(fitting, test->design.rows), 1);
    const uint64_t bytes = batch_rows * row_bytes + flag_bytes;
    call.host_limit -= bytes;
    void *spare = NULL;
    HR_TRY(hr_call_allocate_host(&call, hr_max_u64(bytes, 1), &spare));
    test->tables.stride = test->genes;
    test->tables.has_nan = has_nan != NULL ? has_nan : (uint8_t *)spare + batch_rows * row_bytes;
    const hr_status status = run_batches(&call, source, test, batch_rows, spare);
    free(spare);
    return status;
}

hr_status hr_ranksum_run(const hr_call *call, const hr_gene_source *source, const hr_labels *labels,
                         const hr_ranksum_options *options, const hr_ranksum_results *results) {
    HR_TRY(hr_check_extent(source->genes, "genes", call->error));
    hr_ranksum_test test = {.genes = (uint64_t)source->genes};
    HR_TRY(hr_request_import(labels, options, results, &test.request, call->error));
    test.width = hr_rows_job_of(&test.request.options, test.genes).width;
    HR_TRY(hr_design_create(call, &test.request.labels, &test.request.options, &test.design));
    const hr_status status = run_design(call, source, &test);
    hr_design_destroy(&test.design);
    return status;
}

static hr_status feed_whole(void *matrix, const hr_call *call, hr_ranksum_test *test) {
    return add_cells(call, test, matrix, 0);
}

static hr_status ranksum(hr_call *call, const hr_matrix *matrix, const hr_labels *labels,
                         const hr_ranksum_options *options, const hr_ranksum_results *results) {
    HR_TRY(hr_ranksum_default_limits(call));
    hr_cells cells;
    HR_TRY(hr_cells_open(call, matrix, &cells));
    call->host_limit -= hr_cells_own_bytes(&cells);
    const hr_gene_source source = {cells.genes, feed_whole, &cells};
    const hr_status status = hr_ranksum_run(call, &source, labels, options, results);
    hr_cells_close(&cells);
    return status;
}

hr_status hr_ranksum(hr_context *context, const hr_matrix *matrix, const hr_labels *labels,
                     const hr_ranksum_options *ranksum_options, const hr_options *options,
                     const hr_ranksum_results *results, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = ranksum(&call, matrix, labels, ranksum_options, results);
    hr_call_end(&call);
    return status;
}
