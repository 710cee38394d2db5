/* For the kernels that go from sorted segments to results. All that threads share is added as
 * integers, so nothing depends on the order in which they run. */
#ifndef HR_RANKSUM_COMPARE_CUH
#define HR_RANKSUM_COMPARE_CUH

#include "cuda/warp.cuh"
#include "ranksum/values.cuh"

HR_DEVICE void add_ties(hr_tie_sum &sum, hr_u128 term) {
    sum.high += uint64_t(term >> 32);
    sum.low += uint32_t(term);
}

template <typename Integer>
HR_DEVICE void add_for_warp(Integer *total, Integer term) {
#pragma unroll
    for (uint32_t distance = HR_WARP / 2; distance > 0; distance /= 2) {
        term += __shfl_down_sync(HR_ALL_LANES, term, distance);
    }
    if (hr_lane_index() == 0) {
        add_atomically(total, term);
    }
}

/* How many of the sorted keys before `index` equal that one. Most runs are short. */
template <typename Key>
HR_DEVICE uint32_t equal_before(const Key *keys, uint32_t index) {
    const Key key = keys[index];
    uint32_t equal = 0;
    uint32_t step = 1;
    for (; step <= index - equal && keys[index - equal - step] == key; step *= 2) {
        equal += step;
    }
    for (step /= 2; step > 0; step /= 2) {
        equal += step <= index - equal && keys[index - equal - step] == key ? step : 0;
    }
    return equal;
}

template <typename Key>
HR_DEVICE uint32_t distinct_at_least(const Key *keys, uint32_t count) {
    return count == 0 ? 0 : 1 + (keys[0] != keys[count - 1]);
}

HR_DEVICE bool has_reference(const hr_compare_params &params) {
    return params.design.reference != HR_NO_CLASS;
}

#endif
