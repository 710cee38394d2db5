/* Ranking a block's items by one digit, stably.
 *
 * Each warp has a stretch of the items, in rows of 32, and a counter for each digit. The warps
 * count their digits, a prefix sum turns the counts into first places, and the warps then hand out
 * places row by row.
 */
#ifndef HR_OPS_SORT_RANK_CUH
#define HR_OPS_SORT_RANK_CUH

#include "ops/sort_items.cuh"

#ifdef __CUDA_ARCH__
/* Those of `lanes` that agree with this lane in `bit` and the bit above it. From C the compiler
 * makes twice the instructions. */
HR_DEVICE uint32_t agree_in_two_bits(uint32_t lanes, uint32_t bits, uint32_t bit) {
    asm("{ .reg .pred set; .reg .b32 low, high;"
        "and.b32 low, %1, %2; setp.ne.u32 set, low, 0;"
        "vote.sync.ballot.b32 low, set, -1; @!set not.b32 low, low;"
        "and.b32 high, %1, %3; setp.ne.u32 set, high, 0;"
        "vote.sync.ballot.b32 high, set, -1; @!set not.b32 high, high;"
        "lop3.b32 %0, %0, low, high, 0x80; }"
        : "+r"(lanes)
        : "r"(bits), "r"(bit), "r"(2 * bit));
    return lanes;
}
#endif

/* The lanes that have this lane's digit. The match instruction takes a step for each distinct
 * value, which is slower than a vote on each bit. The bits come from two registers because ptxas
 * 13.0 would fill all seven predicates from one, and can then fail for want of another. */
HR_DEVICE uint32_t lanes_with_digit(uint32_t digit) {
#ifdef __CUDA_ARCH__
    const uint32_t low = agree_in_two_bits(agree_in_two_bits(HR_ALL_LANES, digit, 1), digit, 4);
    return agree_in_two_bits(agree_in_two_bits(low, digit >> 4, 1), digit >> 4, 4);
#else
    return __match_any_sync(HR_ALL_LANES, digit);
#endif
}

/* hr_sort_counter_bytes of shared memory: a total for each warp, then the counters, by digit and
 * then by warp. A gap after every 32 spreads both a warp's and a thread's over the banks. */
struct digit_counters {
    uint32_t *words;
    uint32_t warps;
};

constexpr uint32_t COUNTERS_PER_THREAD = HR_SORT_DIGITS / HR_WARP;

HR_DEVICE uint32_t *counter_at(digit_counters counters, uint32_t index) {
    return counters.words + HR_WARP + (index + index / HR_WARP);
}

HR_DEVICE uint32_t *counter_of(digit_counters counters, uint32_t digit, uint32_t warp) {
    return counter_at(counters, digit * counters.warps + warp);
}

/* Needs a barrier before and after it. */
HR_DEVICE void clear_counters(digit_counters counters) {
    uint32_t *mine = counter_at(counters, threadIdx.x * COUNTERS_PER_THREAD);
#pragma unroll
    for (uint32_t i = 0; i < COUNTERS_PER_THREAD; i++) {
        mine[i] = 0;
    }
}

HR_DEVICE void count_digit(digit_counters counters, uint32_t digit) {
    atomicAdd(counter_of(counters, digit, hr_warp_index()), 1U);
}

/* Has its own barriers. */
HR_DEVICE void counts_to_places(digit_counters counters) {
    __syncthreads();
    uint32_t *mine = counter_at(counters, threadIdx.x * COUNTERS_PER_THREAD);
    uint32_t before[COUNTERS_PER_THREAD];
    uint32_t total = 0;
#pragma unroll
    for (uint32_t i = 0; i < COUNTERS_PER_THREAD; i++) {
        before[i] = total;
        total += mine[i];
    }
    uint32_t end = hr_warp_inclusive_sum(total);
    if (counters.warps > 1) {
        if (hr_lane_index() == HR_WARP - 1) {
            counters.words[hr_warp_index()] = end;
        }
        __syncthreads();
        const bool is_earlier = hr_lane_index() < hr_warp_index();
        const uint32_t sums =
            hr_warp_inclusive_sum(is_earlier ? counters.words[hr_lane_index()] : 0);
        end += __shfl_sync(HR_ALL_LANES, sums, HR_WARP - 1);
    }
#pragma unroll
    for (uint32_t i = 0; i < COUNTERS_PER_THREAD; i++) {
        mine[i] = end - total + before[i];
    }
    __syncthreads();
}

/* The whole warp calls this, for each row in order. */
HR_DEVICE uint32_t take_place(digit_counters counters, uint32_t digit) {
    uint32_t *counter = counter_of(counters, digit, hr_warp_index());
    const uint32_t peers = lanes_with_digit(digit);
    const uint32_t place = *counter + __popc(peers & hr_lanes_below());
    __syncwarp();
    if ((peers & ~1U << hr_lane_index()) == 0) {
        *counter = place + 1;
    }
    __syncwarp();
    return place;
}

#endif
