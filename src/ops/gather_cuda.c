#include "ops/pieces.h"

#include "cuda/kernels.h"
#include "ops/gather_params.h"

static hr_status queue(const hr_call *call, const hr_gather_params *params) {
    const hr_gpu *gpu = call->context->gpu;
    const uint32_t blocks = (uint32_t)hr_min_u64(hr_divide_up(params->count, HR_GATHER_THREADS),
                                                 (uint64_t)gpu->multiprocessors * 8);
    const hr_launch launch = {"gather", "gather", blocks, HR_GATHER_THREADS, 0, call->stream};
    return blocks > 0 ? hr_gpu_launch(gpu, &launch, params, call->error) : HR_OK;
}

hr_status hr_flat_gather_cuda(const hr_call *call, const hr_flat *flat, uint64_t first,
                              uint64_t count, void *run) {
    return queue(call, &(hr_gather_params){*flat, first, count, run, false});
}

hr_status hr_flat_scatter_cuda(const hr_call *call, const hr_flat *flat, uint64_t first,
                               uint64_t count, const void *run) {
    return queue(call, &(hr_gather_params){*flat, first, count, (char *)run, true});
}
