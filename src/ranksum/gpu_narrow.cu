/* Restores the elements that gpu_narrow.c sent as 16 bits. */
#include "ranksum/values.cuh"

#include <headrace/device/vector.h>

template <typename Element>
HR_DEVICE void widen_to(const hr_widen_params &params) {
#pragma unroll 4
    for (uint64_t i = thread_number(); i < params.count; i += thread_count()) {
        hr_item_store(static_cast<Element *>(params.elements) + i,
                      Element(hr_item_load(params.numbers + i, HR_CACHE_READ_ONLY)));
    }
}

HR_KERNEL(widen, hr_widen_params, HR_RANK_THREADS, 8) {
    if (params.dtype == HR_FLOAT32) {
        widen_to<float>(params);
    } else if (params.dtype == HR_FLOAT64) {
        widen_to<double>(params);
    } else if (params.dtype == HR_INT32 || params.dtype == HR_UINT32) {
        widen_to<uint32_t>(params);
    } else {
        widen_to<uint64_t>(params);
    }
}
