#include "ops/search.h"

#include "core/error.h"
#include "ops/kinds.h"
#include "ops/operator.h"
#include "ops/sweep.h"

/* Gathering this many takes about as long as a wait. */
#define FIRST_ROUND ((uint64_t)1 << 21)

typedef struct search_plan {
    hr_sweep_kernel kernel;
    hr_search_rule rule;
} search_plan;

static hr_status queue_piece(const hr_call *call, const hr_sweep *piece, uint64_t blocks,
                             const void *state) {
    const search_plan *plan = state;
    const hr_search_params params = {*piece, plan->rule};
    return hr_sweep_launch(call, &plan->kernel, blocks, &params);
}

hr_status hr_search_cuda(const hr_call *call, const hr_search_job *job) {
    static const char *const finds[] = HR_KIND_NAMES("find");
    static const char *const mismatches[] = HR_KIND_NAMES("mismatch");
    const char *const *names = job->b != NULL ? mismatches : finds;
    search_plan plan = {{"search", names[hr_kind_of(&job->format)], NULL}, job->rule};
    if (job->custom != NULL) {
        HR_TRY(hr_operator_kernel(call, job->custom,
                                  job->b != NULL ? HR_AS_COMPARATOR : HR_AS_PREDICATE, job->dtype,
                                  job->dtype, &plan.kernel.built));
    }
    hr_sweep_job sweep = {.input = job->a,
                          .other = job->b,
                          .count = job->count,
                          .user_data = job->custom != NULL ? job->custom->user_data : NULL,
                          .result = job->result,
                          .result_bytes = sizeof *job->result,
                          .queue = queue_piece,
                          .state = &plan};
    const bool is_dense = hr_flat_is_dense(job->a) && (job->b == NULL || hr_flat_is_dense(job->b));
    if (is_dense || call->result_device.kind != HR_DEVICE_CPU) {
        return hr_sweep_run(call, &sweep);
    }
    /* Gathers cannot hear of a hit, so the host looks after each round, and doubles the next. */
    uint64_t found = HR_NO_INDEX;
    sweep.result = &found;
    plan.rule.without_hit = HR_NO_INDEX;
    for (; found == HR_NO_INDEX && sweep.first < job->count; sweep.first = sweep.count) {
        HR_TRY(hr_call_progress(call, sweep.first, job->count, call->error));
        sweep.count = hr_min_u64(2 * sweep.first + FIRST_ROUND, job->count);
        HR_TRY(hr_sweep_run(call, &sweep));
    }
    *job->result = found != HR_NO_INDEX ? found : job->rule.without_hit;
    return HR_OK;
}
