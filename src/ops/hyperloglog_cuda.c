/* Launches the kernels of hyperloglog.cu. */
#include "ops/hyperloglog.h"

#include "core/dtype.h"
#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/pad.h"
#include "ops/checks.h"
#include "ops/hyperloglog_math.h"
#include "ops/hyperloglog_params.h"
#include "ops/pieces.h"
#include "ops/result.h"

enum {
    /* One block adds this many elements in the time that handing over to a last block takes. */
    ELEMENTS_PER_BLOCK = 16 * HR_SKETCH_THREADS,
    REGISTERS_PER_THREAD = 16
};

typedef struct adding {
    hr_sketch_add_params params;
    const char *kernel;
    uint32_t shared_bytes;
} adding;

static hr_status launch(const hr_call *call, const char *kernel, uint64_t blocks, uint64_t threads,
                        uint32_t shared_bytes, const void *params) {
    const hr_launch how = {"hyperloglog",     kernel,       (uint32_t)blocks,
                           (uint32_t)threads, shared_bytes, call->stream};
    return hr_gpu_launch(call->context->gpu, &how, params, call->error);
}

static hr_status add_piece(const hr_call *call, const hr_piece *piece, void *state) {
    adding *plan = state;
    plan->params.input = piece->input;
    plan->params.count = piece->count;
    const uint64_t blocks = hr_min_u64(hr_divide_up(piece->count, ELEMENTS_PER_BLOCK),
                                       call->context->gpu->multiprocessors);
    return launch(call, plan->kernel, blocks, HR_SKETCH_THREADS, plan->shared_bytes, &plan->params);
}

static hr_status add_pieces(const hr_call *call, const hr_flat *input, adding *plan) {
    const hr_piecework work = {
        .input = input, .count = input->count, .queue = add_piece, .state = plan};
    return hr_pieces_run(call, &work);
}

static hr_status merge(const hr_call *call, const void *other, uint32_t other_bytes,
                       hr_sketch sketch) {
    const hr_sketch_merge_params params = {other, sketch.registers, other_bytes,
                                           1U << sketch.precision};
    return launch(call, "sketch_merge", hr_divide_up(params.registers, HR_SKETCH_THREADS),
                  hr_min_u64(params.registers, HR_SKETCH_THREADS), 0, &params);
}

static hr_status add_through_shared(const hr_call *call, const hr_flat *input, adding *plan) {
    hr_pad *pad = NULL;
    HR_TRY(hr_pad_take(call->context->gpu, call->stream, &pad, call->error));
    plan->params.wide = pad->zeros;
    plan->params.arrivals = plan->params.wide + ((size_t)1 << plan->params.precision);
    return hr_pad_return(call->context->gpu, call->stream, pad, add_pieces(call, input, plan));
}

static hr_status add_through_scratch(const hr_call *call, const hr_flat *input, adding *plan,
                                     hr_sketch sketch) {
    const size_t bytes = sizeof(uint32_t) << sketch.precision;
    HR_TRY(hr_check_working_memory(call, bytes));
    void *wide = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &wide));
    plan->params.wide = wide;
    hr_status status = HR_CU(call->context->gpu->driver, call->error, cuMemsetD8Async, wide, 0,
                             bytes, call->stream);
    if (status == HR_OK) {
        status = add_pieces(call, input, plan);
    }
    if (status == HR_OK) {
        status = merge(call, wide, sizeof(uint32_t), sketch);
    }
    hr_call_release(call, wide, bytes);
    return status;
}

hr_status hr_sketch_add_cuda(const hr_call *call, const hr_flat *input, hr_dtype dtype,
                             hr_sketch sketch) {
#define NAMES(constant, name, type) [constant] = {"sketch_global_" #name, "sketch_shared_" #name},
    static const char *const kernels[HR_DTYPE_END][2] = {HR_DTYPES(NAMES)};
#undef NAMES
    const uint32_t wide_bytes = (uint32_t)sizeof(uint32_t) << sketch.precision;
    const bool fits =
        wide_bytes <= call->context->gpu->max_shared_bytes && wide_bytes < HR_PAD_BYTES;
    adding plan = {.params = {.sketch = sketch.registers, .precision = sketch.precision},
                   .kernel = kernels[dtype][fits],
                   .shared_bytes = fits ? wide_bytes : 0};
    return fits ? add_through_shared(call, input, &plan)
                : add_through_scratch(call, input, &plan, sketch);
}

hr_status hr_sketch_merge_cuda(const hr_call *call, const uint8_t *other, hr_sketch sketch) {
    return merge(call, other, 1, sketch);
}

hr_status hr_sketch_estimate_cuda(const hr_call *call, hr_sketch sketch, double *estimate) {
    hr_result result;
    HR_TRY(hr_result_open(call, estimate, sizeof *estimate, call->result_device, &result));
    const hr_sketch_estimate_params params = {sketch.registers, result.address, sketch.precision};
    const uint64_t wanted = (1U << sketch.precision) / REGISTERS_PER_THREAD;
    const uint64_t threads = hr_min_u64(hr_max_u64(wanted, HR_RANKS), HR_SKETCH_THREADS);
    return hr_result_close(call, &result, launch(call, "sketch_estimate", 1, threads, 0, &params));
}
