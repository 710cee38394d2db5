#include <headrace/device/vector.h>

#include "cuda/kernel.cuh"
#include "ops/gather_params.h"

template <typename T>
HR_DEVICE void move_item(char *to, const char *from) {
    hr_item_store(reinterpret_cast<T *>(to), hr_item_load(reinterpret_cast<const T *>(from)));
}

HR_KERNEL(gather, hr_gather_params, HR_GATHER_THREADS, 1) {
    const uint32_t bytes = params.flat.element_bytes;
    for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < params.count;
         i += uint64_t{gridDim.x} * blockDim.x) {
        char *strided = hr_flat_element(&params.flat, params.first + i);
        char *dense = params.run + i * bytes;
        char *to = params.scatters ? strided : dense;
        const char *from = params.scatters ? dense : strided;
        bytes == 1   ? move_item<uint8_t>(to, from)
        : bytes == 2 ? move_item<uint16_t>(to, from)
        : bytes == 4 ? move_item<uint32_t>(to, from)
                     : move_item<uint64_t>(to, from);
    }
}
