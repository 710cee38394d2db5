/* The shape of the GPU's tiles for a copy, and how a block goes through one. */
#ifndef HR_OPS_COPY_TILE_H
#define HR_OPS_COPY_TILE_H

#include "ops/copy_params.h"
#include "ops/copy_plan.h"

typedef struct hr_copy_tile {
    uint8_t source_order[HR_MAX_AXES];
    uint64_t extents[HR_MAX_AXES];
    uint32_t shared_strides[HR_MAX_AXES];
    uint32_t shared_bytes;
} hr_copy_tile;

/* Aims at `items` in a tile, within the kernel's limits. Fills in all of `params` but the grid. */
void hr_copy_tile_choose(const hr_copy_plan *plan, uint64_t items, hr_copy_tile *tile,
                         hr_copy_tiles_params *params);

#endif
