#include "ops/search.h"

#include "core/error.h"
#include "ops/kinds.h"
#include "ops/operator.h"
#include "ops/sweep.h"

typedef struct search_plan {
    const hr_search_job *job;
    hr_sweep_kernel kernel;
} search_plan;

static hr_status queue_piece(const hr_call *call, const hr_sweep *piece, uint64_t blocks,
                             const void *state) {
    const search_plan *plan = state;
    const hr_search_params params = {*piece, plan->job->rule};
    return hr_sweep_launch(call, &plan->kernel, blocks, &params);
}

hr_status hr_search_cuda(const hr_call *call, const hr_search_job *job) {
    static const char *const finds[] = HR_KIND_NAMES("find");
    static const char *const mismatches[] = HR_KIND_NAMES("mismatch");
    const char *const *names = job->b != NULL ? mismatches : finds;
    search_plan plan = {job, {"search", names[hr_kind_of(&job->format)], NULL}};
    if (job->custom != NULL) {
        HR_TRY(hr_operator_kernel(call, job->custom,
                                  job->b != NULL ? HR_AS_COMPARATOR : HR_AS_PREDICATE, job->dtype,
                                  job->dtype, &plan.kernel.built));
    }
    const hr_sweep_job sweep = {.input = job->a,
                                .other = job->b,
                                .count = job->count,
                                .user_data = job->custom != NULL ? job->custom->user_data : NULL,
                                .result = job->result,
                                .result_bytes = sizeof *job->result,
                                .queue = queue_piece,
                                .state = &plan};
    return hr_sweep_run(call, &sweep);
}
