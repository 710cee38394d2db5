/* Shared by copy_cuda.c and copy.cu. */
#ifndef HR_OPS_COPY_PARAMS_H
#define HR_OPS_COPY_PARAMS_H

#include "core/basics.h"

enum {
    /* Parameters lengthen a launch, so the host steps through any further axes. */
    HR_COPY_GRID_AXES = 8,

    HR_COPY_ROW_THREADS = 128,
    HR_COPY_PIECE_BYTES = 8192, /* of a long row, for a block: at 2,048 it starts too often */

    HR_COPY_TILE_THREADS = 256,
    HR_COPY_THREAD_AXES = 8, /* all that so many threads can cover */
    HR_COPY_ROUND_GROUP = 4, /* rounds between one test for the end and the next */
    HR_COPY_MOST_ROUNDS = 32
};

/* The items that a thread has in flight. Halving them costs up to 20% on an H200. */
#define HR_COPY_ROUNDS(item_bytes) ((item_bytes) < 8 ? 32U : 8U)

/* Tile i starts at item i * step along the axis, but no later than `last_start`. So the last tile
 * copies some items a second time, and none needs a guard. */
typedef struct hr_copy_grid_axis {
    uint32_t tiles;
    uint32_t step;
    uint64_t last_start;
    int64_t to_stride; /* in bytes */
    int64_t from_stride;
} hr_copy_grid_axis;

typedef struct hr_copy_grid {
    char *to;
    const char *from;
    uint32_t tiles;
    uint32_t axis_count;
    hr_copy_grid_axis axes[HR_COPY_GRID_AXES];
} hr_copy_grid;

typedef struct hr_copy_offsets {
    int64_t to;
    int64_t from;
} hr_copy_offsets;

HR_INLINE hr_copy_offsets hr_copy_tile_offsets(const hr_copy_grid_axis *axes, uint32_t axis_count,
                                               uint32_t tile) {
    hr_copy_offsets offsets = {0, 0};
    for (uint32_t i = 0; i < axis_count; i++) {
        const uint32_t rest = i + 1 < axis_count ? tile / axes[i].tiles : 0;
        const uint64_t start =
            hr_min_u64((uint64_t)(tile - rest * axes[i].tiles) * axes[i].step, axes[i].last_start);
        offsets.to += (int64_t)start * axes[i].to_stride;
        offsets.from += (int64_t)start * axes[i].from_stride;
        tile = rest;
    }
    return offsets;
}

/* The grid's tiles are whole rows. */
typedef struct hr_copy_rows_params {
    uint64_t row_bytes;
    uint32_t row_pieces; /* of long rows */
    hr_copy_grid grid;
} hr_copy_rows_params;

typedef struct hr_copy_thread_axis {
    uint16_t extent;
    uint16_t shared_stride; /* in bytes, as are all strides and offsets */
    int32_t stride;
    uint32_t reciprocal; /* 2^32 / extent, rounded up, which divides 16-bit numbers exactly */
} hr_copy_thread_axis;

/* Within a tile, in global and in shared memory. */
typedef struct hr_copy_place {
    int32_t global;
    uint32_t shared;
} hr_copy_place;

/* How a block goes through a tile in the order of one side. Its threads cover a small box of the
 * fastest axes, an item each, and every round moves that box to another place. */
typedef struct hr_copy_sweep {
    uint16_t threads;
    uint8_t axis_count;
    uint8_t rounds;
    hr_copy_thread_axis axes[HR_COPY_THREAD_AXES];
    hr_copy_place places[HR_COPY_MOST_ROUNDS];
} hr_copy_sweep;

typedef struct hr_copy_tiles_params {
    hr_copy_sweep load;
    hr_copy_sweep store;
    hr_copy_grid grid;
} hr_copy_tiles_params;

#endif
