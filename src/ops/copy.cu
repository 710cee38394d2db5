/* Two kernels make every copy: one for long rows that are dense on both sides, whatever their type,
 * and one for the rest, which reorders tiles in shared memory. */
#include <headrace/device/warp.h>

#include "cuda/warp.cuh"
#include "ops/copy_params.h"

/* A warp copies one piece of a row. Pieces are aligned in the destination, and the first also
 * copies the bytes before that. */
HR_KERNEL(copy_rows, hr_copy_rows_params, HR_COPY_ROW_THREADS, 7) {
    const uint32_t warp = blockIdx.x * (HR_COPY_ROW_THREADS / HR_WARP) + hr_warp_index();
    const uint32_t row = warp / params.row_pieces;
    const uint64_t first = uint64_t{warp - row * params.row_pieces} * HR_COPY_PIECE_BYTES;
    if (row >= params.grid.tiles) {
        return;
    }
    const hr_copy_offsets offsets =
        hr_copy_tile_offsets(params.grid.axes, params.grid.axis_count, row);
    uint8_t *to = reinterpret_cast<uint8_t *>(params.grid.to + offsets.to);
    const uint8_t *from = reinterpret_cast<const uint8_t *>(params.grid.from + offsets.from);
    const uint32_t head = hr_min_u64((0 - uintptr_t(to)) % HR_COPY_SECTOR_BYTES, params.row_bytes);

    hr_vector<uint8_t> vectors[HR_COPY_PIECE_BYTES / HR_WARP / HR_VECTOR_BYTES];
    hr_warp_load_striped(vectors, from, params.row_bytes, head + first, uint8_t{0},
                         HR_CACHE_READ_ONLY);
    hr_warp_store_striped(vectors, to, params.row_bytes, head + first);
    if (first == 0 && hr_lane_index() < head) {
        to[hr_lane_index()] = hr_item_load(from + hr_lane_index(), HR_CACHE_READ_ONLY);
    }
}

/* Where a thread's item is in a sweep's first round. */
struct place {
    int32_t offset = 0;
    uint32_t shared_offset = 0;

    __device__ __forceinline__ explicit place(const hr_copy_sweep &sweep) {
        uint32_t rest = threadIdx.x;
#pragma unroll 1
        for (uint32_t i = 0; i < sweep.axis_count; i++) {
            const hr_copy_thread_axis axis = sweep.axes[i];
            const uint32_t quotient = __umulhi(rest, axis.reciprocal);
            const uint32_t index = rest - quotient * axis.extent;
            offset += int32_t(index) * axis.stride;
            shared_offset += index * axis.shared_stride;
            rest = quotient;
        }
    }
};

/* Calls `step` for each round. Testing only every few lets those overlap; the host fills them up by
 * repeating the last round. */
template <uint32_t MostRounds, typename Step>
HR_DEVICE void for_rounds(const hr_copy_sweep &sweep, Step step) {
#pragma unroll
    for (uint32_t round = 0; round < MostRounds; round++) {
        if (round % HR_COPY_ROUND_GROUP == 0 && round >= sweep.rounds) {
            break;
        }
        step(round);
    }
}

/* A block loads a tile in the source's order, and stores it in the destination's. */
template <typename T>
HR_DEVICE void copy_tile(const hr_copy_tiles_params &params) {
    constexpr uint32_t most_rounds = HR_COPY_ROUNDS(sizeof(T));
    HR_DYNAMIC_SHARED(char, shared);
    const hr_copy_sweep &load = params.load;
    const hr_copy_sweep &store = params.store;
    const hr_copy_offsets tile =
        hr_copy_tile_offsets(params.grid.axes, params.grid.axis_count, blockIdx.x);
    if (threadIdx.x < load.threads) {
        const place own(load);
        const char *from = params.grid.from + tile.from + own.offset;
        char *staged = &shared + own.shared_offset;
        T items[most_rounds];
        for_rounds<most_rounds>(load, [&](uint32_t round) {
            items[round] = hr_item_load(reinterpret_cast<const T *>(from + load.offsets[round]),
                                        HR_CACHE_READ_ONLY);
        });
        for_rounds<most_rounds>(load, [&](uint32_t round) {
            *reinterpret_cast<T *>(staged + load.shared_offsets[round]) = items[round];
        });
    }
    const place own(store);
    __syncthreads();
    if (threadIdx.x < store.threads) {
        char *to = params.grid.to + tile.to + own.offset;
        const char *staged = &shared + own.shared_offset;
        for_rounds<most_rounds>(store, [&](uint32_t round) {
            const T item = *reinterpret_cast<const T *>(staged + store.shared_offsets[round]);
            hr_item_store(reinterpret_cast<T *>(to + store.offsets[round]), item);
        });
    }
}

#define COPY_TILES_KERNEL(bits, min_blocks)                                                        \
    HR_KERNEL(copy_tiles_##bits, hr_copy_tiles_params, HR_COPY_TILE_THREADS, min_blocks) {         \
        copy_tile<uint##bits##_t>(params);                                                         \
    }
COPY_TILES_KERNEL(8, 4)
COPY_TILES_KERNEL(16, 4)
COPY_TILES_KERNEL(32, 4)
COPY_TILES_KERNEL(64, 4)
