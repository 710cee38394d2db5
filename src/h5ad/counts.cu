/* Looks for a value that is no count. */
#include "cuda/kernel.cuh"
#include "h5ad/counts.h"

HR_KERNEL(find_other_than_counts, hr_counts_params, HR_COUNTS_THREADS, 1) {
    const uint64_t step = static_cast<uint64_t>(gridDim.x) * blockDim.x;
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < params.count; i += step) {
        if (!hr_is_count(hr_number_at(params.values, params.dtype, i))) {
            atomicOr(params.has_other, 1U);
            return;
        }
    }
}
