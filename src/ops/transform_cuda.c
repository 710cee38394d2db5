#include "ops/transform.h"

#include "core/error.h"
#include "ops/kinds.h"
#include "ops/operator.h"
#include "ops/pieces.h"
#include "ops/sweep.h"

/* Up to here one element for each thread fills the GPU once or twice, and ends the soonest. */
#define FEW_ELEMENTS ((uint64_t)1 << 18)

typedef struct transform_plan {
    const hr_transform_job *job;
    hr_sweep_kernel kernel;
} transform_plan;

static hr_status queue_piece(const hr_call *call, const hr_piece *piece, void *state) {
    const transform_plan *plan = state;
    const hr_transform_job *job = plan->job;
    const uint64_t output_bytes = job->output->element_bytes;
    const uint64_t tile_length = HR_SWEEP_TILE_BYTES / hr_max_u64(job->format.bytes, output_bytes);
    const uint64_t head = hr_bytes_to_cache_line(piece->output) / output_bytes;
    const uint64_t tiles = piece->count > FEW_ELEMENTS ? (piece->count - head) / tile_length : 0;
    const hr_transform_params params = {.input = piece->input,
                                        .output = piece->output,
                                        .count = piece->count,
                                        .head = (uint32_t)head,
                                        .tiles = (uint32_t)tiles,
                                        .rule = job->rule,
                                        .user_data = job->operation.user_data};
    const uint64_t blocks =
        tiles + hr_divide_up(piece->count - tiles * tile_length, HR_SWEEP_THREADS);
    return blocks > 0 ? hr_sweep_launch(call, &plan->kernel, blocks, &params) : HR_OK;
}

hr_status hr_transform_cuda(const hr_call *call, const hr_transform_job *job) {
    static const char *const names[] = HR_KIND_NAMES("transform");
    transform_plan plan = {job, {"transform", names[hr_kind_of(&job->format)], NULL}};
    HR_TRY(hr_operator_kernel(call, &job->operation, HR_AS_TRANSFORM, job->input_dtype,
                              job->output_dtype, &plan.kernel.built));
    const hr_piecework work = {.input = job->rule.builtin == HR_FILL ? NULL : job->input,
                               .output = job->output,
                               .count = job->output->count,
                               .queue = queue_piece,
                               .state = &plan};
    return hr_pieces_run(call, &work);
}
