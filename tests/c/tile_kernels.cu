/* Copies through headrace/device/warp.h and block.h, for test_vector_tiles.c. */
#include <headrace/device/block.h>

#include "marked_item.cuh"
#include "tile_params.h"

template <typename T, size_t N>
HR_DEVICE void mark(const tile_params &params, hr_vector<T, N> &vector, uint64_t first) {
#pragma unroll 1
    for (size_t i = 0; i < N; i++) {
        if (first + i >= params.count && vector.item[i].byte[0] != TILE_FILL) {
            atomicAdd(params.wrong_fills, 1U);
        }
        vector.item[i] = marked(vector.item[i], first + i);
    }
}

template <typename T, size_t N, hr_cache Hint>
HR_DEVICE void copy_tiles(const tile_params &params) {
    constexpr size_t warp_items = HR_WARP * N;
    __shared__ hr_shared_tile<T, warp_items> warp_tiles[TILE_THREADS / HR_WARP];
    __shared__ hr_shared_tile<T, TILE_THREADS * N> block_tile;
    const T *from = reinterpret_cast<const T *>(params.from);
    T *to = reinterpret_cast<T *>(params.to);
    const uint64_t count = params.count;
    const tile_method method = params.method;
    const bool by_warp = method < TILE_BLOCK_BLOCKED;
    const bool is_striped = method == TILE_WARP_STRIPED || method == TILE_BLOCK_STRIPED;
    const size_t stripes = is_striped ? TILE_STRIPES : 1;
    const uint32_t threads = by_warp ? HR_WARP : uint32_t{TILE_THREADS};
    const uint32_t rank = threadIdx.x % threads;
    const T fill = marked(T{}, TILE_FILL);

    for (uint64_t start = 0; start <= count; start += stripes * TILE_THREADS * N) {
        const uint64_t first = start + (threadIdx.x - rank) * stripes * N;
        hr_vector<T, N> own[TILE_STRIPES];
        if (method == TILE_WARP_SHARED || method == TILE_BLOCK_SHARED) {
            auto &warp_tile = warp_tiles[threadIdx.x / HR_WARP];
            const T *items = by_warp ? hr_warp_load_shared(warp_tile, from, count, first, Hint)
                                     : hr_block_load_shared(block_tile, from, count, first, Hint);
            for (uint64_t i = rank; i < threads * N && first + i < count; i += threads) {
                to[first + i] = marked(items[i], first + i);
            }
            __syncthreads();
        } else if (is_striped) {
            by_warp ? hr_warp_load_striped(own, from, count, first, fill, Hint)
                    : hr_block_load_striped(own, from, count, first, fill, Hint);
            for (uint32_t v = 0; v < TILE_STRIPES; v++) {
                mark(params, own[v], first + (v * threads + rank) * N);
            }
            by_warp ? hr_warp_store_striped(own, to, count, first, Hint)
                    : hr_block_store_striped(own, to, count, first, Hint);
        } else {
            by_warp ? hr_warp_load_blocked(own[0], from, count, first, fill, Hint)
                    : hr_block_load_blocked(own[0], from, count, first, fill, Hint);
            mark(params, own[0], first + rank * N);
            by_warp ? hr_warp_store_blocked(own[0], to, count, first, Hint)
                    : hr_block_store_blocked(own[0], to, count, first, Hint);
        }
    }
}

#define TILE_KERNEL(name, bytes, alignment, items, hint)                                           \
    HR_KERNEL(tile_##name, tile_params, TILE_THREADS, 1) {                                         \
        copy_tiles<item<bytes, alignment>, items, hint>(params);                                   \
    }
TILE_KINDS(TILE_KERNEL)
