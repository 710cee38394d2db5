/* Ending a grid's work in the same kernel. */
#ifndef HR_CUDA_GRID_CUH
#define HR_CUDA_GRID_CUH

#include "cuda/kernel.cuh"

/* True in the last block to get here, which then sees what the others wrote before if it reads past
 * its own cache. `arrivals` starts at 0 and ends there. */
HR_DEVICE bool hr_is_last_block(uint32_t *arrivals) {
    __syncthreads();
    bool is_last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    return __syncthreads_or(is_last) != 0;
}

#endif
