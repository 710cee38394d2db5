/* Decoding tiles and restoring their pixels on the CPU. */
#ifndef HR_CODECS_DECODE_CPU_H
#define HR_CODECS_DECODE_CPU_H

#include "codecs/crop.h"
#include "codecs/grid.h"
#include "codecs/tile.h"

#include <headrace/context.h>

/* Where pixels go, and how they are made. */
typedef struct hr_cpu_target {
    const hr_pixel_format *format;
    const hr_grid *grid;
    void *pixels;
    hr_simd simd;
    const hr_crop *crop; /* if not NULL, it places the values in the grid's stead */
} hr_cpu_target;

/* Restores the tile->count values at `values`, which have any alignment, and stores them as pixels
 * tile->first onwards of tile tile->index. Integers that are scaled must have a stored type of
 * FITS: uint8, int16, int32 or int64. */
void hr_restore_cpu(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values,
                    uint32_t width);

/* The same for `count` of those values, from `first` on. There must be no crop. */
void hr_restore_range_cpu(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values,
                          uint32_t width, uint64_t first, uint64_t count);

/* The same where there is a crop. `values` is not used for HR_CODEC_FILL. */
void hr_place_cpu(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values);

/* Where a chunk can be decoded to, if its bytes are adjacent pixels as they are; else NULL. */
uint8_t *hr_place_of_whole(const hr_cpu_target *target, const hr_tile *tile);

/* One thread's working state. */
typedef struct hr_cpu_decoder hr_cpu_decoder;

/* The scratch that hr_decode_cpu needs for this tile. */
uint64_t hr_decode_cpu_scratch(const hr_tile *tile);

/* NULL if out of memory. */
hr_cpu_decoder *hr_cpu_decoder_create(size_t scratch_bytes);
void hr_cpu_decoder_destroy(hr_cpu_decoder *decoder);

/* Inflates and checks a DEFLATE tile, into at most `limit` bytes. */
HR_NODISCARD hr_fault hr_inflate_cpu(hr_cpu_decoder *decoder, const hr_tile *tile,
                                     const uint8_t *encoded, uint8_t *values, size_t limit,
                                     size_t *made);

/* Decodes, checks and restores a tile from its tile->size bytes, and reads nothing outside them. */
HR_NODISCARD hr_fault hr_decode_cpu(hr_cpu_decoder *decoder, const hr_cpu_target *target,
                                    const hr_tile *tile, const uint8_t *encoded);

#endif
