/* The bit planes of one quadrant of HCOMPRESS coefficients. A plane is a 4-bit code for each block
 * of 2 x 2, stored either as it is or as a quadtree that leaves out the blocks without a set bit.
 */
#ifndef HR_CODECS_HCOMPRESS_PLANES_H
#define HR_CODECS_HCOMPRESS_PLANES_H

#include "codecs/tile.h"

#include <headrace/context.h>

#include <endian.h>
#include <string.h>

enum {
    HR_BITS_PEEKED = 57
};

/* Bits, most significant first. Past the end there are zeros, so one check serves many reads. */
typedef struct hr_bit_stream {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t position; /* in bits */
} hr_bit_stream;

/* The next HR_BITS_PEEKED bits, from the top. */
HR_INLINE uint64_t hr_bits_peek(const hr_bit_stream *stream) {
    const uint64_t byte = stream->position / 8;
    uint64_t bits = 0;
    if (__builtin_expect(byte + sizeof bits <= stream->size, 1)) {
        memcpy(&bits, stream->bytes + byte, sizeof bits);
        return be64toh(bits) << stream->position % 8;
    }
    for (uint64_t at = byte; at < stream->size; at++) {
        bits |= (uint64_t)stream->bytes[at] << (56 - 8 * (at - byte));
    }
    return bits << stream->position % 8;
}

HR_INLINE uint64_t hr_bits_take(hr_bit_stream *stream, uint32_t count) {
    const uint64_t bits = hr_bits_peek(stream) >> (64 - count);
    stream->position += count;
    return bits;
}

HR_INLINE bool hr_bits_overrun(const hr_bit_stream *stream) {
    return stream->position > 8 * stream->size;
}

typedef struct hr_extent_2d {
    size_t rows;
    size_t columns;
} hr_extent_2d;

/* After this many halvings, each rounded up. */
HR_INLINE hr_extent_2d hr_extent_shrunk(hr_extent_2d shape, uint32_t halvings) {
    const size_t below = ((size_t)1 << halvings) - 1;
    return (hr_extent_2d){(shape.rows + below) >> halvings, (shape.columns + below) >> halvings};
}

/* How many halvings leave a single item; at least one. */
HR_INLINE uint32_t hr_extent_levels(hr_extent_2d shape) {
    const uint64_t longest = hr_max_u64(hr_max_u64(shape.rows, shape.columns), 2);
    return 64 - (uint32_t)__builtin_clzll(longest - 1);
}

uint64_t hr_planes_scratch(hr_extent_2d quadrant);

/* Reads the next `count` planes, up to eight. The scratch then starts with a word for
 * each block, row by row. Its bytes, from the lowest, hold those planes of the upper left, upper
 * right, lower left and lower right coefficients. */
typedef hr_fault hr_planes_reader(hr_bit_stream *stream, hr_extent_2d quadrant, uint32_t count,
                                  uint32_t *scratch);

hr_planes_reader hr_read_planes_portable;
hr_planes_reader hr_read_planes_avx2;

#endif
