/* Reading and finding the headers of DEFLATE blocks (RFC 1951) on the CPU. */
#ifndef HR_CODECS_DEFLATE_HEADER_H
#define HR_CODECS_DEFLATE_HEADER_H

#include "codecs/deflate_format.h"

#include <string.h>

/* Readers look this far past a stream's end before they notice it: more than the longest header. */
#define HR_DEFLATE_PADDING 1024U

/* A stream, with its padding after it. Positions count its bits. */
typedef struct hr_deflate_stream {
    const uint8_t *bytes;
    uint64_t end;
} hr_deflate_stream;

/* At least 57 bits, the first in the lowest place. */
HR_INLINE uint64_t hr_deflate_peek(const uint8_t *bytes, uint64_t position) {
    uint64_t bits = 0;
    memcpy(&bits, bytes + position / 8, sizeof bits);
    return bits >> position % 8;
}

/* The code that follows `code` among those of `length` bits, both as they lie in a stream. */
HR_INLINE uint32_t hr_deflate_next_code(uint32_t code, uint32_t length) {
    uint32_t bit = 1U << (length - 1);
    for (; (code & bit) != 0; bit >>= 1) {
        code ^= bit;
    }
    return code | bit;
}

typedef struct hr_deflate_header {
    uint64_t contents; /* the position of the block's first symbol or byte */
    bool is_last;
    bool is_stored;
    uint32_t stored_bytes; /* which lie within the stream */
    uint8_t literal_lengths[HR_LITERAL_SYMBOLS];
    uint8_t distance_lengths[HR_DISTANCE_SYMBOLS];
} hr_deflate_header;

/* False unless zlib would accept it. `position` must not be past the end. */
bool hr_deflate_read_header(const hr_deflate_stream *stream, uint64_t position,
                            hr_deflate_header *header);

/* Zeros pad a stored block's header, so it could start at several positions. This gives the last,
 * which is where it is found, and any other block's position as it is. */
uint64_t hr_deflate_skip_padding(const hr_deflate_stream *stream, uint64_t position);

/* The first position in bytes `from` to `until` at which a stored or dynamic block seems to start,
 * or the stream's end. */
uint64_t hr_deflate_find_block(const hr_deflate_stream *stream, uint64_t from, uint64_t until);

#endif
