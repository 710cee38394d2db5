/* What the sweeping kernels share: a thread's part of a tile, and the end of the grid. */
#ifndef HR_OPS_SWEEP_CUH
#define HR_OPS_SWEEP_CUH

#include "cuda/grid.cuh"
#include "cuda/warp.cuh"
#include "ops/sweep_params.h"

#include <headrace/device/vector.h>

#define HR_SWEEP_KERNEL(name, params_type)                                                         \
    HR_KERNEL(name, params_type, HR_SWEEP_THREADS, HR_SWEEP_RESIDENT_BLOCKS)

/* The leading bytes of `from`, and zeros if there are too few. */
template <typename To, typename From>
HR_DEVICE To hr_bits_as(const From &from) {
    To to = {};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <typename T, size_t N>
using hr_words = hr_vector<uint32_t, (N * sizeof(T) + 3) / 4>;

template <typename T, size_t N>
HR_DEVICE hr_words<T, N> hr_words_of(const hr_vector<T, N> &vector) {
    return hr_bits_as<hr_words<T, N>>(vector);
}

HR_DEVICE void hr_prefetch([[maybe_unused]] const void *address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
#endif
}

/* A function that is long, and serves only the ends of a run, is better not inlined. But the ptxas
 * of CUDA 13.0 crashes on such a one that has 32-byte loads. */
#if HR_VECTOR_BYTES == 32
#define HR_RARELY_CALLED __forceinline__
#else
#define HR_RARELY_CALLED __noinline__
#endif

template <typename T, size_t N, hr_cache Hint>
static __device__ HR_RARELY_CALLED hr_words<T, N> hr_load_at_end(const T *data, uint64_t count,
                                                                 uint64_t first, T fill) {
    return hr_words_of(hr_vector_load_guarded<T, N>(data, count, first, fill, Hint));
}

/* The elements from `first` up to `end`, or as many as a tile holds. */
struct hr_tile_range {
    uint64_t first;
    uint64_t end;
};

/* A thread's vectors, striped through a tile that is cut for elements of type `Widest`. They are
 * held as words, or the compiler would give each narrow item a register where branches meet. */
template <typename T, typename Widest = T>
struct hr_sweep_tile {
    static constexpr uint32_t length = HR_SWEEP_TILE_BYTES / sizeof(Widest);
    static constexpr uint32_t vectors = HR_SWEEP_TILE_BYTES / HR_SWEEP_THREADS / HR_VECTOR_BYTES;
    static constexpr uint32_t items = hr_vector<Widest>::items;
    static constexpr uint64_t stride = uint64_t{HR_SWEEP_THREADS} * items;

    hr_words<T, items> words[vectors];

    /* Where a vector starts within the tile. */
    HR_DEVICE uint32_t place(uint32_t vector) {
        return (vector * HR_SWEEP_THREADS + threadIdx.x) * items;
    }

    __device__ __forceinline__ hr_vector<T, items> at(uint32_t vector) const {
        return hr_bits_as<hr_vector<T, items>>(words[vector]);
    }

    /* The same for an index that is not a constant, and so cannot name registers. */
    __device__ __forceinline__ hr_vector<T, items> select(uint32_t vector) const {
        hr_words<T, items> chosen = words[0];
#pragma unroll
        for (uint32_t v = 1; v < vectors; v++) {
#pragma unroll
            for (uint32_t i = 0; i < chosen.items; i++) {
                const uint32_t word = words[v].item[i];
                chosen.item[i] = v == vector ? word : uint32_t{chosen.item[i]};
            }
        }
        return hr_bits_as<hr_vector<T, items>>(chosen);
    }

    /* Tile `index` of a run. Past the last one, `first` is not below `end`. */
    HR_DEVICE hr_tile_range range(const hr_sweep &sweep, uint32_t index) {
        if (index == 0 && sweep.shortfall != 0) {
            return {0, length - sweep.shortfall};
        }
        return {uint64_t{index} * length - sweep.shortfall, sweep.count};
    }

    /* Puts `fill` in the places past the range's end. */
    template <hr_cache Hint = HR_CACHE_READ_ONLY>
    __device__ __forceinline__ void load(const void *run, hr_tile_range part, T fill) {
        const T *data = static_cast<const T *>(run);
        const uint64_t own = part.first + place(0);
        const bool is_aligned = uintptr_t(data + own) % hr_vector<T, items>::width == 0;
        if (!hr_vector_is_inside<T, items>(data, part.end, own,
                                           own + (vectors - 1) * stride + items)) {
            load_at_end<Hint>(data, part.end, own, is_aligned, fill);
        } else if (is_aligned) {
#pragma unroll
            for (uint32_t v = 0; v < vectors; v++) {
                words[v] = hr_words_of(hr_vector_load<T, items>(data + own + v * stride, Hint));
            }
        } else {
#pragma unroll
            for (uint32_t v = 0; v < vectors; v++) {
                words[v] =
                    hr_words_of(hr_vector_load_unaligned<T, items>(data + own + v * stride, Hint));
            }
        }
    }

    /* A small call is all ends, so whole aligned vectors and absent ones are spared the call. */
    template <hr_cache Hint>
    __device__ __forceinline__ void load_at_end(const T *data, uint64_t end, uint64_t own,
                                                bool is_aligned, T fill) {
        hr_vector<T, items> filled;
#pragma unroll
        for (T &item : filled.item) {
            item = fill;
        }
#pragma unroll
        for (uint32_t v = 0; v < vectors; v++) {
            words[v] = hr_words_of(filled);
            if (is_aligned && own + v * stride + items <= end) {
                words[v] = hr_words_of(hr_vector_load<T, items>(data + own + v * stride, Hint));
            } else if (v > 0 && own + v * stride < end) {
                hr_prefetch(data + own + v * stride); /* or each call would wait in turn */
            }
        }
#pragma unroll
        for (uint32_t v = 0; v < vectors; v++) {
            if (own + v * stride < end && !(is_aligned && own + v * stride + items <= end)) {
                words[v] = hr_load_at_end<T, items, Hint>(data, end, own + v * stride, fill);
            }
        }
    }
};

#endif
