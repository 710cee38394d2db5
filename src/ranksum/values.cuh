/* What all kernels of the test need to know of a value. */
#ifndef HR_RANKSUM_VALUES_CUH
#define HR_RANKSUM_VALUES_CUH

#include "cuda/kernel.cuh"
#include "ranksum/gpu_params.h"

/* Rounded for large integers, which leaves its place among small numbers as it is. */
HR_DEVICE double value_of_key(const hr_key_format &format, uint64_t key) {
    const hr_scalar scalar = hr_key_to_scalar(&format, key);
    return format.is_float        ? scalar.as_float
           : format.sign_bit != 0 ? double(scalar.as_int)
                                  : double(scalar.as_uint);
}

HR_DEVICE bool is_float32(const hr_key_format &format) {
    return format.is_float && format.bytes == sizeof(float);
}

/* As a constant, it spares the usual matrix the arithmetic for all other types. */
HR_DEVICE hr_key_format float32_format() {
    return {sizeof(float), true, false, uint64_t{1} << 31, 0};
}

HR_DEVICE uint64_t thread_number() {
    return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

HR_DEVICE uint64_t thread_count() {
    return uint64_t{gridDim.x} * blockDim.x;
}

template <typename Integer>
HR_DEVICE void add_atomically(Integer *total, Integer term) {
    static_assert(sizeof(Integer) == sizeof(unsigned long long));
    atomicAdd(reinterpret_cast<unsigned long long *>(total), static_cast<unsigned long long>(term));
}

#endif
