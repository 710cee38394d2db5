#include "ops/sweep.h"

#include "core/error.h"
#include "cuda/pad.h"
#include "ops/pieces.h"
#include "ops/result.h"

hr_status hr_sweep_launch(const hr_call *call, const hr_sweep_kernel *kernel, uint64_t blocks,
                          const void *params) {
    if (blocks > INT32_MAX) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT, "too many elements for one call on a GPU");
    }
    const hr_gpu *gpu = call->context->gpu;
    const hr_launch launch = {.module = kernel->module,
                              .kernel = kernel->name,
                              .blocks = (uint32_t)blocks,
                              .threads = HR_SWEEP_THREADS,
                              .stream = call->stream};
    return kernel->built != NULL
               ? hr_gpu_launch_loaded(gpu, kernel->built, &launch, params, call->error)
               : hr_gpu_launch(gpu, &launch, params, call->error);
}

typedef struct sweep_run {
    const hr_sweep_job *job;
    hr_pad *pad;
    void *result;
} sweep_run;

static hr_status queue_piece(const hr_call *call, const hr_piece *piece, void *state) {
    const sweep_run *run = state;
    const uint64_t element_bytes = run->job->input->element_bytes;
    const uint64_t tile_length = HR_SWEEP_TILE_BYTES / element_bytes;
    /* A run of one tile keeps to one block, which need not wait for any other. */
    const bool aligns = !run->job->keeps_order && piece->count > tile_length;
    const uint64_t head = aligns ? hr_bytes_to_cache_line(piece->input) / element_bytes : 0;
    const hr_sweep sweep = {.data = piece->input,
                            .other = piece->other,
                            .first = piece->first,
                            .count = piece->count,
                            .shortfall = (uint32_t)(head > 0 ? tile_length - head : 0),
                            .counters = run->pad->zeros,
                            .scratch = run->pad->scratch,
                            .result = piece->is_last ? run->result : NULL,
                            .user_data = run->job->user_data};
    const uint64_t tiles = hr_divide_up(sweep.count + sweep.shortfall, tile_length);
    const uint64_t resident =
        (uint64_t)call->context->gpu->multiprocessors * HR_SWEEP_RESIDENT_BLOCKS;
    return run->job->queue(call, &sweep, hr_max_u64(hr_min_u64(tiles, resident), 1),
                           run->job->state);
}

static hr_status queue_pieces(const hr_call *call, const hr_sweep_job *job, void *result) {
    const hr_gpu *gpu = call->context->gpu;
    sweep_run run = {.job = job, .result = result};
    HR_TRY(hr_pad_take(gpu, call->stream, &run.pad, call->error));
    const hr_piecework work = {.input = job->input,
                               .other = job->other,
                               .first = job->first,
                               .count = job->count,
                               .queue = queue_piece,
                               .state = &run};
    return hr_pad_return(gpu, call->stream, run.pad, hr_pieces_run(call, &work));
}

hr_status hr_sweep_run(const hr_call *call, const hr_sweep_job *job) {
    hr_result result;
    HR_TRY(hr_result_open(call, job->result, job->result_bytes, call->result_device, &result));
    hr_result_watch(&result);
    return hr_result_close(call, &result, queue_pieces(call, job, result.address));
}
