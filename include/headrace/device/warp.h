/* EXPERIMENTAL: this header may change in any release.
 *
 * A warp loads or stores one tile of a range: the items from index `first` on, of the `count` at
 * `data`. Loads give `fill` past the range's end, stores stop there, and neither touches a byte
 * outside it. `data` needs only the alignment of its type: accesses have the full width anyway,
 * but for a few at the ends. All 32 lanes call together, in a block of one dimension.
 *
 *     blocked   a lane holds one vector, of any length:  item i is  first + lane * N + i
 *     striped   a lane holds V vectors:  item i of vector v is  first + (v * 32 + lane) * N + i
 *
 * Striped vectors of the default length are the fastest, since each instruction covers adjacent
 * bytes. With N = 1 the stripes are single items, and so are the accesses.
 */
#ifndef HEADRACE_DEVICE_WARP_H
#define HEADRACE_DEVICE_WARP_H

#include <headrace/device/vector.h>

/* Room in shared memory for up to `Items` items, at any place within an access. */
template <typename T, size_t Items>
struct hr_shared_tile {
    static_assert(alignof(T) <= HR_VECTOR_BYTES && Items < (1U << 31) / sizeof(T));
    alignas(HR_VECTOR_BYTES) unsigned char bytes[Items * sizeof(T) + HR_VECTOR_BYTES];
};

namespace hr_detail {

/* Within one tile, 32 bits are enough. */
__device__ __forceinline__ uint32_t row_start(uint32_t row, uint32_t stride) {
    return row * stride;
}

/* A warp's vectors at either end of the range. Those that cannot be loaded at full width first load
 * one that can, in place of a branch, so that all the others are still in flight together. */
template <typename T, size_t N, size_t V>
__device__ __forceinline__ void load_at_edge(hr_vector<T, N> (&vectors)[V], const T *data,
                                             uint64_t count, uint64_t first, uint32_t stride,
                                             T fill, hr_cache hint) {
    HR_UNROLL
    for (uint32_t v = 0; v < V; v++) {
        vectors[v] = {};
    }
    if (count >= 3 * N) {
        HR_UNROLL
        for (uint32_t v = 0; v < V; v++) {
            const uint64_t at = first + row_start(v, stride);
            const bool is_inside = hr_vector_is_inside<T, N>(data, count, at, at + N);
            vectors[v] = hr_vector_load_unaligned<T, N>(data + (is_inside ? at : N), hint);
        }
    }
    HR_UNROLL
    for (uint32_t v = 0; v < V; v++) {
        const uint64_t at = first + row_start(v, stride);
        if (count < 3 * N || !hr_vector_is_inside<T, N>(data, count, at, at + N)) {
            vectors[v] = load_items<T, N>(data, count, at, fill, hint);
        }
    }
}

/* V rows of 32 vectors, which start at `first` and are `stride` items apart. */
template <typename T, size_t N, size_t V>
__device__ __forceinline__ void load_rows(hr_vector<T, N> (&vectors)[V], const T *data,
                                          uint64_t count, uint64_t first, uint32_t stride, T fill,
                                          hr_cache hint) {
    const uint64_t own = first + threadIdx.x % 32 * N;
    if (!hr_vector_is_inside<T, N>(data, count, first, first + (V - 1) * stride + 32 * N)) {
        load_at_edge(vectors, data, count, own, stride, fill, hint);
    } else if (reinterpret_cast<uintptr_t>(data + first) % hr_vector<T, N>::width == 0) {
        HR_UNROLL
        for (uint32_t v = 0; v < V; v++) {
            vectors[v] = hr_vector_load<T, N>(data + own + row_start(v, stride), hint);
        }
    } else {
        HR_UNROLL
        for (uint32_t v = 0; v < V; v++) {
            vectors[v] = hr_vector_load_unaligned<T, N>(data + own + row_start(v, stride), hint);
        }
    }
}

/* Stores 32 vectors that start `skew` > 0 bytes after an aligned address. Each lane completes its
 * first access with the end of the lane before. For lane 0 that is the end of lane 31, so it holds
 * both of the tile's ragged ends, which the lanes then store side by side. */
template <typename T, size_t N>
__device__ __forceinline__ void store_skewed(T *tile, uint32_t skew, const hr_vector<T, N> &vector,
                                             hr_cache hint) {
    constexpr size_t bytes = sizeof vector;
    constexpr size_t width = hr_vector<T, N>::width;
    constexpr size_t unit = alignof(T);
    const uint32_t lane = threadIdx.x % 32;
    uint32_t words[(width + bytes) / 4];
    memcpy(words + width / 4, vector.item, bytes);
    HR_UNROLL
    for (size_t i = 0; i < width / 4; i++) {
        words[i] = __shfl_sync(~0U, words[bytes / 4 + i], (lane + 31) % 32);
    }
    drop_bytes<width, unit>(words, width - skew);

    char *aligned = reinterpret_cast<char *>(tile) - skew;
    if (lane > 0) {
        store<width, width>(aligned + lane * bytes, words, hint);
    }
    if constexpr (bytes > width) {
        store<width, bytes - width>(aligned + lane * bytes + width, words + width / 4, hint);
    }
    uint32_t ends[width / 4 + 1] = {};
    HR_UNROLL
    for (size_t i = 0; i < width / 4; i++) {
        ends[i] = __shfl_sync(~0U, words[i], 0);
    }
    const uint32_t place = lane * unit;
    drop_bytes<width, unit>(ends, place);
    if (place < width) {
        store<unit, unit>(aligned + place + (place < skew ? 32 * bytes : 0), ends, hint);
    }
}

/* The counterpart of load_rows. */
template <typename T, size_t N, size_t V>
__device__ __forceinline__ void store_rows(const hr_vector<T, N> (&vectors)[V], T *data,
                                           uint64_t count, uint64_t first, uint32_t stride,
                                           hr_cache hint) {
    constexpr size_t width = hr_vector<T, N>::width;
    const uint64_t own = first + threadIdx.x % 32 * N;
    const uint32_t skew = (reinterpret_cast<uintptr_t>(data) + first * sizeof(T)) % width;
    if (skew == 0 && first + (V - 1) * stride + 32 * N <= count) {
        HR_UNROLL
        for (uint32_t v = 0; v < V; v++) {
            hr_vector_store(data + own + row_start(v, stride), vectors[v], hint);
        }
        return;
    }
    HR_UNROLL
    for (uint32_t v = 0; v < V; v++) {
        if constexpr (width >= 4 && width > alignof(T)) {
            if (skew != 0 && first + row_start(v, stride) + 32 * N <= count) {
                store_skewed(data + first + row_start(v, stride), skew, vectors[v], hint);
                continue;
            }
        }
        hr_vector_store_guarded(data, count, own + row_start(v, stride), vectors[v], hint);
    }
}

/* Starts to copy 16 aligned bytes to shared memory. From sm_80 on they need no register. */
__device__ __forceinline__ void start_copy(void *shared, const void *global, hr_cache hint) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    const uint32_t to = uint32_t(__cvta_generic_to_shared(shared));
    if (hint == HR_CACHE_STREAMING) {
        asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
                     "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, policy; }"
                     :
                     : "r"(to), "l"(global)
                     : "memory");
    } else if (hint == HR_CACHE_READ_ONLY) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
    } else {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
    }
#else
    *static_cast<access<16> *>(shared) = load_one(static_cast<const access<16> *>(global), hint);
#endif
}

/* Waits for this thread's copies. */
__device__ __forceinline__ void finish_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* The share of thread `rank`, of 32 or more `threads`. */
template <typename T, size_t Items>
__device__ __forceinline__ T *load_shared(hr_shared_tile<T, Items> &tile, const T *data,
                                          uint64_t count, uint64_t first, uint32_t rank,
                                          uint32_t threads, hr_cache hint) {
    constexpr uint32_t unit = alignof(T) < 16 ? alignof(T) : 16;
    const uint32_t bytes = items_present(count, first, Items) * sizeof(T);
    const unsigned char *from = reinterpret_cast<const unsigned char *>(data + first);
    unsigned char *to = tile.bytes + reinterpret_cast<uintptr_t>(from) % HR_VECTOR_BYTES;
    const uint32_t gap = (0 - reinterpret_cast<uintptr_t>(from)) % 16;
    const uint32_t head = gap < bytes ? gap : bytes;
    const uint32_t tail_start = bytes - (bytes - head) % 16;
    for (uint32_t at = head + 16 * rank; at < tail_start; at += 16 * threads) {
        start_copy(to + at, from + at, hint);
    }
    const uint32_t at = rank * unit < head ? rank * unit : rank * unit - head + tail_start;
    if (at < bytes) {
        *reinterpret_cast<access<unit> *>(to + at) =
            load_one(reinterpret_cast<const access<unit> *>(from + at), hint);
    }
    finish_copies();
    return reinterpret_cast<T *>(to);
}

} // namespace hr_detail

template <typename T, size_t N, size_t V>
__device__ __forceinline__ void hr_warp_load_striped(hr_vector<T, N> (&vectors)[V], const T *data,
                                                     uint64_t count, uint64_t first, T fill = T(),
                                                     hr_cache hint = HR_CACHE_DEFAULT) {
    hr_detail::load_rows(vectors, data, count, first, 32 * N, fill, hint);
}

template <typename T, size_t N>
__device__ __forceinline__ void hr_warp_load_blocked(hr_vector<T, N> &vector, const T *data,
                                                     uint64_t count, uint64_t first, T fill = T(),
                                                     hr_cache hint = HR_CACHE_DEFAULT) {
    hr_vector<T, N> one[1];
    hr_warp_load_striped(one, data, count, first, fill, hint);
    vector = one[0];
}

template <typename T, size_t N, size_t V>
__device__ __forceinline__ void hr_warp_store_striped(const hr_vector<T, N> (&vectors)[V], T *data,
                                                      uint64_t count, uint64_t first,
                                                      hr_cache hint = HR_CACHE_DEFAULT) {
    hr_detail::store_rows(vectors, data, count, first, 32 * N, hint);
}

template <typename T, size_t N>
__device__ __forceinline__ void hr_warp_store_blocked(const hr_vector<T, N> &vector, T *data,
                                                      uint64_t count, uint64_t first,
                                                      hr_cache hint = HR_CACHE_DEFAULT) {
    const hr_vector<T, N> one[1] = {vector};
    hr_warp_store_striped(one, data, count, first, hint);
}

/* Copies `Items` items of global memory, or as many as the range has left, to `tile`, which is the
 * warp's own and no longer in use. Returns where they start, ready for every lane to read. They
 * are aligned there as they were in `data`; the rest of the tile is unspecified. */
template <typename T, size_t Items>
__device__ __forceinline__ T *hr_warp_load_shared(hr_shared_tile<T, Items> &tile, const T *data,
                                                  uint64_t count, uint64_t first,
                                                  hr_cache hint = HR_CACHE_DEFAULT) {
    T *items = hr_detail::load_shared(tile, data, count, first, threadIdx.x % 32, 32, hint);
    __syncwarp();
    return items;
}

#endif
