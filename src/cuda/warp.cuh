/* Collectives over a whole warp. */
#ifndef HR_CUDA_WARP_CUH
#define HR_CUDA_WARP_CUH

#include "cuda/kernel.cuh"

#include <string.h>

HR_DEVICE uint32_t hr_lane_index() {
    return threadIdx.x % HR_WARP;
}

HR_DEVICE uint32_t hr_warp_index() {
    return threadIdx.x / HR_WARP;
}

HR_DEVICE uint32_t hr_lanes_below() {
    return (1U << hr_lane_index()) - 1;
}

/* The places of the lowest and highest set bits, or UINT32_MAX if there is none. */
HR_DEVICE uint32_t hr_lowest_bit(uint32_t bits) {
    return __ffs(bits) - 1;
}

HR_DEVICE uint32_t hr_highest_bit(uint32_t bits) {
#ifdef __CUDA_ARCH__
    /* One instruction, where the compiler makes three of the line below. */
    uint32_t place = 0;
    asm("bfind.u32 %0, %1;" : "=r"(place) : "r"(bits));
    return place;
#else
    return 31 - __clz(bits);
#endif
}

/* __shfl_down_sync for a value of any size. */
template <typename Value>
HR_DEVICE Value hr_from_lane_above(const Value &value, uint32_t distance) {
    uint32_t words[(sizeof value + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (uint32_t &word : words) {
        word = __shfl_down_sync(HR_ALL_LANES, word, distance);
    }
    Value other;
    memcpy(&other, words, sizeof other);
    return other;
}

HR_DEVICE uint32_t hr_warp_inclusive_sum(uint32_t value) {
#pragma unroll
    for (uint32_t distance = 1; distance < HR_WARP; distance *= 2) {
        const uint32_t earlier = __shfl_up_sync(HR_ALL_LANES, value, distance);
        value += hr_lane_index() >= distance ? earlier : 0;
    }
    return value;
}

#endif
