/* Rows that are dense on both sides are copied as bytes, in vectors that are aligned in the
 * destination. Everything else is reordered in shared memory, a tile at a time. */
#include <headrace/device/block.h>

#include "cuda/warp.cuh"
#include "ops/copy_params.h"

struct row {
    uint8_t *to;
    const uint8_t *from;
    uint32_t head; /* bytes before the first aligned vector */
};

HR_DEVICE row locate_row(const hr_copy_grid &grid, uint32_t number) {
    const hr_copy_offsets offsets = hr_copy_tile_offsets(grid.axes, grid.axis_count, number);
    return {reinterpret_cast<uint8_t *>(grid.to + offsets.to),
            reinterpret_cast<const uint8_t *>(grid.from + offsets.from),
            uint32_t(0 - uintptr_t(grid.to + offsets.to)) % HR_VECTOR_BYTES};
}

/* A block for each piece of a row. The first piece has the head as well. */
HR_KERNEL(copy_long_rows, hr_copy_rows_params, HR_COPY_ROW_THREADS, 6) {
    const row own = locate_row(params.grid, blockIdx.x / params.row_pieces);
    const uint32_t piece = blockIdx.x % params.row_pieces;
    const uint64_t first = own.head + uint64_t{piece} * HR_COPY_PIECE_BYTES;
    hr_vector<uint8_t> vectors[HR_COPY_PIECE_BYTES / HR_COPY_ROW_THREADS / HR_VECTOR_BYTES];
    hr_block_load_striped(vectors, own.from, params.row_bytes, first, uint8_t{0},
                          HR_CACHE_READ_ONLY);
    hr_block_store_striped(vectors, own.to, params.row_bytes, first);
    if (piece == 0 && threadIdx.x < own.head) {
        own.to[threadIdx.x] = hr_item_load(own.from + threadIdx.x, HR_CACHE_READ_ONLY);
    }
}

/* A warp for each row, which is mostly ends: guarding them lane by lane would halve the speed. So
 * vectors keep away from them, and the lanes copy the row's first and last bytes side by side. */
HR_KERNEL(copy_short_rows, hr_copy_rows_params, HR_COPY_ROW_THREADS, 8) {
    constexpr uint32_t end_rounds = 2 * HR_VECTOR_BYTES / HR_WARP;
    constexpr uint32_t step = HR_WARP * HR_VECTOR_BYTES;
    const uint32_t number = blockIdx.x * (HR_COPY_ROW_THREADS / HR_WARP) + hr_warp_index();
    if (number >= params.grid.tiles) {
        return;
    }
    const row own = locate_row(params.grid, number);
    const uint32_t bytes = params.row_bytes;
    const uint32_t start = own.head + HR_VECTOR_BYTES;
    const uint32_t end = bytes - HR_VECTOR_BYTES - (bytes - own.head) % HR_VECTOR_BYTES;

    uint8_t heads[end_rounds];
    uint8_t tails[end_rounds];
#pragma unroll
    for (uint32_t i = 0; i < end_rounds; i++) {
        const uint32_t at = i * HR_WARP + hr_lane_index();
        heads[i] = hr_item_load(own.from + at, HR_CACHE_READ_ONLY);
        tails[i] = hr_item_load(own.from + bytes - 1 - at, HR_CACHE_READ_ONLY);
    }
    for (uint32_t at = start + hr_lane_index() * HR_VECTOR_BYTES; at < end; at += 2 * step) {
        const uint32_t next = at + step < end ? at + step : at;
        const auto vector = hr_vector_load_unaligned(own.from + at, HR_CACHE_READ_ONLY);
        const auto next_vector = hr_vector_load_unaligned(own.from + next, HR_CACHE_READ_ONLY);
        hr_vector_store(own.to + at, vector);
        if (next != at) {
            hr_vector_store(own.to + next, next_vector);
        }
    }
#pragma unroll
    for (uint32_t i = 0; i < end_rounds; i++) {
        const uint32_t at = i * HR_WARP + hr_lane_index();
        own.to[at] = heads[i];
        own.to[bytes - 1 - at] = tails[i];
    }
}

/* Where a thread's item is in a sweep's first round. */
HR_DEVICE hr_copy_place place_of_thread(const hr_copy_sweep &sweep) {
    hr_copy_place place = {0, 0};
    uint32_t rest = threadIdx.x;
#pragma unroll 1
    for (uint32_t i = 0; i < sweep.axis_count; i++) {
        const hr_copy_thread_axis axis = sweep.axes[i];
        const uint32_t quotient = __umulhi(rest, axis.reciprocal);
        const uint32_t index = rest - quotient * axis.extent;
        place.global += int32_t(index) * axis.stride;
        place.shared += index * axis.shared_stride;
        rest = quotient;
    }
    return place;
}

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
        const hr_copy_place own = place_of_thread(load);
        const char *from = params.grid.from + tile.from + own.global;
        char *staged = &shared + own.shared;
        T items[most_rounds];
        for_rounds<most_rounds>(load, [&](uint32_t round) {
            items[round] = hr_item_load(
                reinterpret_cast<const T *>(from + load.places[round].global), HR_CACHE_READ_ONLY);
        });
        for_rounds<most_rounds>(load, [&](uint32_t round) {
            *reinterpret_cast<T *>(staged + load.places[round].shared) = items[round];
        });
    }
    const hr_copy_place own = place_of_thread(store);
    __syncthreads();
    if (threadIdx.x < store.threads) {
        char *to = params.grid.to + tile.to + own.global;
        const char *staged = &shared + own.shared;
        for_rounds<most_rounds>(store, [&](uint32_t round) {
            const T item = *reinterpret_cast<const T *>(staged + store.places[round].shared);
            hr_item_store(reinterpret_cast<T *>(to + store.places[round].global), item);
        });
    }
}

#define COPY_TILES_KERNEL(bits)                                                                    \
    HR_KERNEL(copy_tiles_##bits, hr_copy_tiles_params, HR_COPY_TILE_THREADS, 4) {                  \
        copy_tile<uint##bits##_t>(params);                                                         \
    }
COPY_TILES_KERNEL(8)
COPY_TILES_KERNEL(16)
COPY_TILES_KERNEL(32)
COPY_TILES_KERNEL(64)
