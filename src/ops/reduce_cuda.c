/* Launches the kernels of reduce.cu. The grid follows from the length and the GPU's size alone,
 * because a float sum's last bits do. */
#include "ops/reduce.h"

#include "core/error.h"
#include "ops/kinds.h"
#include "ops/operator.h"
#include "ops/sweep.h"

typedef struct reduce_plan {
    const hr_reduce_job *job;
    hr_sweep_kernel kernel;
} reduce_plan;

static hr_status queue_piece(const hr_call *call, const hr_sweep *piece, uint64_t blocks,
                             const void *state) {
    static const char *const locators[] = HR_KIND_NAMES("locate");
    const reduce_plan *plan = state;
    const hr_reduce_job *job = plan->job;
    hr_reduce_params params = {*piece, job->rule};
    if (!job->is_mapped) {
        return hr_sweep_launch(call, &plan->kernel, blocks, &params);
    }
    const hr_locate_params second_pass = {params, job->map};
    const hr_sweep_kernel locator = {"reduce", locators[hr_kind_of(&job->format)], NULL};
    params.sweep.result = NULL;
    HR_TRY(hr_sweep_launch(call, &plan->kernel, blocks, &params));
    return hr_sweep_launch(call, &locator, blocks, &second_pass);
}

hr_status hr_reduce_cuda(const hr_call *call, const hr_reduce_job *job) {
    static const char *const sums[] = HR_KIND_NAMES("sum");
    static const char *const extremes[] = HR_KIND_NAMES("extreme");
    const char *const *names = job->reduction == HR_REDUCTION_SUM ? sums : extremes;
    reduce_plan plan = {job, {"reduce", names[hr_kind_of(&job->format)], NULL}};
    if (job->reduction == HR_REDUCTION_CUSTOM) {
        HR_TRY(hr_operator_kernel(call, &job->custom, HR_AS_REDUCTION, job->dtype, job->dtype,
                                  &plan.kernel.built));
    }
    const hr_sweep_job sweep = {
        .input = &job->input,
        .count = job->input.count,
        .keeps_order = job->reduction == HR_REDUCTION_CUSTOM ||
                       (job->reduction == HR_REDUCTION_SUM && job->format.is_float),
        .user_data = job->custom.user_data,
        .result = job->result,
        .result_bytes = job->rule.wants_index ? sizeof(hr_extreme) : sizeof(hr_scalar),
        .queue = queue_piece,
        .state = &plan};
    return hr_sweep_run(call, &sweep);
}
