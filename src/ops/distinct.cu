/* The kernels of hr_count_distinct. They take elements as unsigned integers of their width. */
#include "ops/distinct_params.h"
#include "ops/visit.cuh"

template <typename Bits>
HR_DEVICE void mark_in(uint32_t *bitmap, const hr_distinct_mark_params &params) {
    const hr_value_range range = params.range;
    hr_visit_items<Bits, sizeof(Bits) < 4 ? 0 : 32>(
        params.input, params.count, blockIdx.x, gridDim.x, [=](Bits bits) {
            const uint64_t bit = hr_value_bit(&range, bits, sizeof bits);
            const uint32_t mask = 1U << bit % 32;
            /* A word that is out of date costs a needless atomic. */
            if ((static_cast<volatile uint32_t *>(bitmap)[bit / 32] & mask) == 0) {
                atomicOr(&bitmap[bit / 32], mask);
            }
        });
}

template <typename Bits>
HR_DEVICE void mark(const hr_distinct_mark_params &params) {
    if (sizeof(Bits) >= sizeof(float) && params.shared_words == 0) {
        mark_in<Bits>(params.bitmap, params);
        return;
    }
    HR_DYNAMIC_SHARED(uint32_t, first_word);
    uint32_t *own = &first_word;
    for (uint32_t i = threadIdx.x; i < params.shared_words; i += blockDim.x) {
        own[i] = 0;
    }
    __syncthreads();
    mark_in<Bits>(own, params);
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < params.shared_words; i += blockDim.x) {
        if (own[i] != 0) {
            atomicOr(&params.bitmap[i], own[i]);
        }
    }
}

HR_KERNEL(distinct_mark_8, hr_distinct_mark_params, HR_DISTINCT_THREADS, 1) {
    mark<uint8_t>(params);
}

HR_KERNEL(distinct_mark_16, hr_distinct_mark_params, HR_DISTINCT_THREADS, 1) {
    mark<uint16_t>(params);
}

HR_KERNEL(distinct_mark_32, hr_distinct_mark_params, HR_DISTINCT_THREADS, 1) {
    mark<uint32_t>(params);
}

HR_KERNEL(distinct_mark_64, hr_distinct_mark_params, HR_DISTINCT_THREADS, 1) {
    mark<uint64_t>(params);
}

/* Adds up every thread's count, and leaves the totals at zero. */
HR_DEVICE void deliver(unsigned long long count, const hr_distinct_count_params &params) {
    for (uint32_t distance = HR_WARP / 2; distance > 0; distance /= 2) {
        count += __shfl_down_sync(HR_ALL_LANES, count, distance);
    }
    if (threadIdx.x % HR_WARP == 0 && count != 0) {
        atomicAdd(&params.totals->sum, count);
    }
    if (hr_is_last_block(&params.totals->arrivals) && threadIdx.x == 0) {
        *params.result = atomicExch(&params.totals->sum, 0);
    }
}

HR_KERNEL(distinct_count_bits, hr_distinct_count_params, HR_DISTINCT_THREADS, 1) {
    uint64_t bits = 0;
    hr_visit_items<uint32_t, 0>(params.input, params.count, blockIdx.x, gridDim.x,
                                [&](uint32_t word) { bits += __popc(word); });
    deliver(bits, params);
}

/* `input` is the library's own, and so is aligned to 16 bytes. */
template <typename Bits>
HR_DEVICE void count_runs(const hr_distinct_count_params &params) {
    constexpr uint32_t items = 16 / sizeof(Bits);
    const Bits *sorted = static_cast<const Bits *>(params.input);
    const uint64_t threads = uint64_t{gridDim.x} * blockDim.x;
    const uint64_t thread = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    const auto differ = [&](Bits a, Bits b) {
        return hr_ordinal(a, sizeof a, params.is_float) != hr_ordinal(b, sizeof b, params.is_float);
    };
    /* Each vector is compared with the element after it, so the last element is in none. */
    const uint64_t vectored = (params.count - 1) / items * items;
    uint64_t runs = thread == 0;
#pragma unroll 4
    for (uint64_t first = thread * items; first < vectored; first += threads * items) {
        const hr_vector<Bits, items> vector = hr_vector_load<Bits, items>(sorted + first);
        runs += differ(vector.item[items - 1], sorted[first + items]);
#pragma unroll
        for (uint32_t i = 1; i < items; i++) {
            runs += differ(vector.item[i - 1], vector.item[i]);
        }
    }
    if (vectored + thread + 1 < params.count) {
        runs += differ(sorted[vectored + thread], sorted[vectored + thread + 1]);
    }
    deliver(runs, params);
}

HR_KERNEL(distinct_count_runs_32, hr_distinct_count_params, HR_DISTINCT_THREADS, 1) {
    count_runs<uint32_t>(params);
}

HR_KERNEL(distinct_count_runs_64, hr_distinct_count_params, HR_DISTINCT_THREADS, 1) {
    count_runs<uint64_t>(params);
}
