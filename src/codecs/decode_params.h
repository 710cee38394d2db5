/* The one argument of the decoding kernels. */
#ifndef HR_CODECS_DECODE_PARAMS_H
#define HR_CODECS_DECODE_PARAMS_H

#include "codecs/crop.h"
#include "codecs/grid.h"
#include "codecs/tile.h"

/* Of `encoded`, of `scratch` and of each tile's place in it: the widest vector of any GPU. */
#define HR_GPU_ALIGNMENT 32U

#define HR_RESTORE_THREADS 256U
#define HR_LZF_THREADS 32U
#define HR_RICE_TILES_PER_BLOCK 8U /* a warp each */
#define HR_RICE_THREADS (32U * HR_RICE_TILES_PER_BLOCK)

#define HR_NO_FAULT UINT64_MAX
#define HR_FAULT_BITS 8U

typedef struct hr_decode_params {
    const hr_tile *tiles;
    uint32_t tile_count;
    /* Tiles' offsets count from here. Kernels read whole aligned vectors, so the allocation must
     * extend to a multiple of HR_GPU_ALIGNMENT. */
    const uint8_t *encoded;
    uint8_t *scratch;
    void *pixels; /* NULL: inflated tiles are left in the scratch */
    /* Starts as HR_NO_FAULT, and ends as the least (tile index << HR_FAULT_BITS | hr_fault). */
    unsigned long long *fault;
    const float *dither_table;
    const struct hr_crc_tables *crc_tables;
    hr_pixel_format format;
    hr_grid grid;
} hr_decode_params;

typedef struct hr_place_params {
    hr_decode_params decode;
    hr_crop crop;
} hr_place_params;

#endif
