/* Decodes a Rice or DEFLATE tile of any size on the CPU, a stretch at a time, in fixed memory. */
#ifndef HR_CODECS_TILE_STREAM_H
#define HR_CODECS_TILE_STREAM_H

#include "codecs/tile.h"
#include "core/source.h"

#include <headrace/context.h>

/* The most that one stream allocates. */
#define HR_TILE_STREAM_BYTES HR_MIB

typedef struct hr_tile_stream hr_tile_stream;

/* Faults in the data give HR_ERROR_FORMAT with hr_fault_text; the caller names the tile. */
HR_NODISCARD hr_status hr_tile_stream_open(hr_source *source, const hr_pixel_format *format,
                                           const hr_tile *tile, hr_simd simd,
                                           hr_tile_stream **stream, hr_error *error);

/* Decodes the next values into `values` (aligned to 8, with a capacity of 64 KiB or more) and
 * describes them in *stretch as an HR_CODEC_NONE tile with one width, ready to be restored. After
 * the last values, once the length and checksum have passed, it gives a count of 0. */
HR_NODISCARD hr_status hr_tile_stream_next(hr_tile_stream *stream, uint8_t *values, size_t capacity,
                                           hr_tile *stretch, hr_error *error);

void hr_tile_stream_close(hr_tile_stream *stream);

#endif
