/* The kernels of the HyperLogLog functions. Bytes have no atomic maximum, so values are added to
 * wide registers, a word each, which are merged into the caller's sketch at the end. */
#include "ops/hyperloglog_math.h"
#include "ops/hyperloglog_params.h"
#include "ops/visit.cuh"

template <typename T, typename Bits>
HR_DEVICE uint64_t hash_of(Bits bits) {
    T value;
    memcpy(&value, &bits, sizeof value);
    if constexpr (std::is_same_v<T, float>) {
        return hr_hash_float32(value);
    } else if constexpr (std::is_same_v<T, double>) {
        return hr_hash_float64(value);
    } else if constexpr (std::is_unsigned_v<T>) {
        return hr_hash_unsigned(value);
    } else {
        return hr_hash_signed(value);
    }
}

template <typename T, typename Bits, uint32_t AheadBytes>
HR_DEVICE void add_values(const hr_sketch_add_params &params, uint32_t *wide) {
    const uint32_t precision = params.precision;
    hr_visit_items<Bits, AheadBytes>(
        params.input, params.count, blockIdx.x, gridDim.x, [=](Bits bits) {
            const uint64_t hash = hash_of<T>(bits);
            const uint32_t top = hash >> 32;
            volatile uint32_t *kept = &wide[top >> (32 - precision)];
            /* A higher rank needs as many leading zeros as the register says, which the top word
             * alone rules out for most values. A register that is out of date costs a needless
             * atomic. */
            if (__funnelshift_lc(top << precision, 0, *kept) == 0) {
                atomicMax(const_cast<uint32_t *>(kept), __clzll(hr_rank_bits(hash, precision)) + 1);
            }
        });
}

/* One block raises the sketch to `wide`, and clears that. */
static __device__ __noinline__ void drain(uint32_t *wide, uint8_t *sketch, uint32_t registers) {
    constexpr uint32_t at_once = 16; /* loads that overlap; all there are at precision 14 */
    for (uint32_t first = threadIdx.x; first < registers; first += at_once * HR_SKETCH_THREADS) {
        uint32_t ranks[at_once];
        uint32_t kept[at_once];
#pragma unroll
        for (uint32_t i = 0; i < at_once; i++) {
            const uint32_t at = first + i * HR_SKETCH_THREADS;
            ranks[i] = at < registers ? wide[at] : 0;
            kept[i] = at < registers ? sketch[at] : 0;
        }
#pragma unroll
        for (uint32_t i = 0; i < at_once; i++) {
            const uint32_t at = first + i * HR_SKETCH_THREADS;
            if (ranks[i] != 0) {
                sketch[at] = max(ranks[i], kept[i]);
                wide[at] = 0;
            }
        }
    }
}

/* Each block has registers of its own in shared memory. The last to finish delivers them all. */
template <typename T, typename Bits>
HR_DEVICE void add_through_shared(const hr_sketch_add_params &params) {
    HR_DYNAMIC_SHARED(uint32_t, first_register);
    uint32_t *own = &first_register;
    const uint32_t registers = 1U << params.precision;
    for (uint32_t i = threadIdx.x; i < registers; i += HR_SKETCH_THREADS) {
        own[i] = 0;
    }
    __syncthreads();
    /* Hashing narrow elements takes so long that one vector ahead hides memory's latency. */
    add_values<T, Bits, sizeof(T) < 4 ? 0 : 8 * sizeof(T)>(params, own);
    __syncthreads();
    if (gridDim.x == 1) {
        drain(own, params.sketch, registers);
        return;
    }
    for (uint32_t i = threadIdx.x; i < registers; i += HR_SKETCH_THREADS) {
        if (own[i] != 0) {
            atomicMax(&params.wide[i], own[i]);
        }
    }
    if (hr_is_last_block(params.arrivals)) {
        drain(params.wide, params.sketch, registers);
    }
}

#define ADD_KERNELS(name, type, bits)                                                              \
    HR_KERNEL(sketch_shared_##name, hr_sketch_add_params, HR_SKETCH_THREADS, 1) {                  \
        add_through_shared<type, bits>(params);                                                    \
    }                                                                                              \
    HR_KERNEL(sketch_global_##name, hr_sketch_add_params, HR_SKETCH_THREADS, 1) {                  \
        add_values<type, bits, 0>(params, params.wide);                                            \
    }

ADD_KERNELS(int8, int8_t, uint8_t)
ADD_KERNELS(uint8, uint8_t, uint8_t)
ADD_KERNELS(int16, int16_t, uint16_t)
ADD_KERNELS(uint16, uint16_t, uint16_t)
ADD_KERNELS(int32, int32_t, uint32_t)
ADD_KERNELS(uint32, uint32_t, uint32_t)
ADD_KERNELS(int64, int64_t, uint64_t)
ADD_KERNELS(uint64, uint64_t, uint64_t)
ADD_KERNELS(float32, float, uint32_t)
ADD_KERNELS(float64, double, uint64_t)

/* A thread for each register. */
HR_KERNEL(sketch_merge, hr_sketch_merge_params, HR_SKETCH_THREADS, 1) {
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < params.registers) {
        const uint32_t rank = params.other_bytes == 1
                                  ? static_cast<const uint8_t *>(params.other)[i]
                                  : static_cast<const uint32_t *>(params.other)[i];
        params.sketch[i] = max(rank, uint32_t{params.sketch[i]});
    }
}

/* One block, of at least HR_RANKS threads. */
HR_KERNEL(sketch_estimate, hr_sketch_estimate_params, HR_SKETCH_THREADS, 1) {
    __shared__ uint32_t with_rank[HR_RANKS];
    if (threadIdx.x < HR_RANKS) {
        with_rank[threadIdx.x] = 0;
    }
    __syncthreads();
    const uint32_t highest = hr_highest_rank(params.precision);
    hr_visit_items<uint8_t, 0>(
        params.sketch, uint64_t{1} << params.precision, 0, 1,
        [=](uint32_t rank) { atomicAdd(&with_rank[min(rank, highest)], 1); });
    __syncthreads();
    if (threadIdx.x == 0) {
        *params.estimate = hr_sketch_estimate(with_rank, params.precision);
    }
}
