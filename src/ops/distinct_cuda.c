/* Launches the kernels of distinct.cu. */
#include "ops/distinct.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/pad.h"
#include "ops/pieces.h"
#include "ops/result.h"

enum {
    ELEMENTS_PER_BLOCK = 16 * HR_DISTINCT_THREADS /* at least a vector for each thread */
};

static hr_status launch(const hr_call *call, const char *kernel, uint64_t elements,
                        uint32_t shared_bytes, const void *params) {
    const hr_gpu *gpu = call->context->gpu;
    const uint64_t blocks = hr_min_u64(elements / ELEMENTS_PER_BLOCK + 1, gpu->multiprocessors);
    const hr_launch how = {"distinct",          kernel,       (uint32_t)blocks,
                           HR_DISTINCT_THREADS, shared_bytes, call->stream};
    return hr_gpu_launch(gpu, &how, params, call->error);
}

static hr_status count_with(const hr_call *call, const char *kernel,
                            hr_distinct_count_params params, uint64_t *count) {
    const hr_gpu *gpu = call->context->gpu;
    hr_result result;
    HR_TRY(hr_result_open(call, count, sizeof *count, call->result_device, &result));
    hr_pad *pad = NULL;
    hr_status status = hr_pad_take(gpu, call->stream, &pad, call->error);
    if (status == HR_OK) {
        params.totals = pad->zeros;
        params.result = result.address;
        status =
            hr_pad_return(gpu, call->stream, pad, launch(call, kernel, params.count, 0, &params));
    }
    return hr_result_close(call, &result, status);
}

typedef struct marking {
    hr_distinct_mark_params params;
    const char *kernel;
} marking;

static hr_status mark_piece(const hr_call *call, const hr_piece *piece, void *state) {
    marking *plan = state;
    plan->params.input = piece->input;
    plan->params.count = piece->count;
    return launch(call, plan->kernel, piece->count,
                  plan->params.shared_words * (uint32_t)sizeof(uint32_t), &plan->params);
}

hr_status hr_count_marked_cuda(const hr_call *call, const hr_flat *input,
                               const hr_value_range *range, void *bitmap, uint64_t *count) {
    static const char *const kernels[] = {"distinct_mark_8", "distinct_mark_16", "distinct_mark_32",
                                          "distinct_mark_64"};
    const hr_gpu *gpu = call->context->gpu;
    const uint64_t bytes = hr_bitmap_bytes(range);
    const uint64_t words = bytes / sizeof(uint32_t);
    HR_TRY(HR_CU(gpu->driver, call->error, cuMemsetD8Async, bitmap, 0, bytes, call->stream));
    marking plan = {{.bitmap = bitmap,
                     .range = *range,
                     .shared_words = bytes <= gpu->max_shared_bytes ? (uint32_t)words : 0},
                    kernels[__builtin_ctz(input->element_bytes)]};
    const hr_piecework work = {
        .input = input, .count = input->count, .queue = mark_piece, .state = &plan};
    HR_TRY(hr_pieces_run(call, &work));
    return count_with(call, "distinct_count_bits",
                      (hr_distinct_count_params){.input = bitmap, .count = words}, count);
}

hr_status hr_count_runs_cuda(const hr_call *call, const hr_sorted *sorted, uint64_t *count) {
    const hr_distinct_count_params params = {
        .input = sorted->data, .count = sorted->count, .is_float = sorted->is_float};
    return count_with(
        call, sorted->element_bytes == 4 ? "distinct_count_runs_32" : "distinct_count_runs_64",
        params, count);
}
