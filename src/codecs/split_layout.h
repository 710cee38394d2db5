/* What the kernels that share one large DEFLATE stream among thread blocks keep in its scratch.
 *
 * The input is cut into spans, and the output into parts. In order, the kernels:
 *
 *   find     a place in each span where a DEFLATE block seems to start;
 *   survey   from each of those, only counting bytes, until it comes to another;
 *   link     those surveys from the stream's true start, which confirms the real starts;
 *   locate   where each part begins in the input, by a second walk from the confirmed starts;
 *   write    each part, with markers for the bytes that it copies from the part before;
 *   relay    the last 32 KiB of each part to the next, which is the one serial step;
 *   finish   the other markers, and add up the checksum;
 *   restore  the pixels, if length and checksum are right.
 *
 * A false start is never confirmed, and the walk before a missed one just goes further. So what the
 * first two find changes only the time taken. */
#ifndef HR_CODECS_SPLIT_LAYOUT_H
#define HR_CODECS_SPLIT_LAYOUT_H

#include "codecs/decode_params.h"
#include "codecs/inflate_shape.h"

/* A little more than one of zlib's blocks takes, which is 16 to 30 KiB. */
#define HR_SPAN_BYTES 32768U

#define HR_FIND_THREADS 256U
#define HR_LINK_THREADS 32U
#define HR_RELAY_THREADS 512U

#define HR_NO_POSITION UINT64_MAX
#define HR_UNCONFIRMED UINT32_MAX

/* Positions count bits as in hr_encoded. */
typedef struct hr_span {
    uint64_t start; /* or HR_NO_POSITION */
    /* The span whose start the survey came to, or 0, and what lay between. */
    uint32_t next;
    uint32_t bytes;
    uint32_t blocks;
    uint32_t bytes_before; /* in the whole stream, or HR_UNCONFIRMED */
    uint32_t blocks_before;
} hr_span;

typedef struct hr_part {
    uint64_t header;   /* of the DEFLATE block in which it begins */
    uint64_t position; /* of its first whole symbol or stored byte */
    /* What is left of a match that began in the part before. */
    uint32_t carried_length;
    uint32_t carried_distance;
    uint32_t marked; /* there is no marker beyond this many of its bytes */
} hr_part;

typedef struct hr_split_state {
    uint64_t trailer; /* its position */
    uint32_t length;  /* of the output */
    uint32_t failed;  /* a fault has been reported, and nothing else here can be trusted */
    uint32_t sums[2]; /* the CRC-32, or Adler-32's two sums before they are reduced */
} hr_split_state;

/* The scratch has the output, and then a tag for each of its bytes. A tag of 255 says that the byte
 * is final. Any other is the high half of a marker: a place in the 32 KiB before the part. */
typedef struct hr_split_layout {
    uint32_t capacity; /* of the output */
    uint32_t span_count;
    uint32_t part_bytes; /* a power of two */
    /* Offsets: */
    uint64_t tags;
    uint64_t state;
    uint64_t spans;
    uint64_t parts;
    uint64_t end;
} hr_split_layout;

HR_INLINE hr_split_layout hr_split_layout_of(const hr_tile *tile) {
    const uint64_t capacity = tile->count * hr_tile_widest(tile);
    const uint64_t span_count = tile->size / HR_SPAN_BYTES + 1;
    /* Relaying a part takes about as long as writing 512 bytes of one, so this balances the two. */
    uint64_t part_bytes = HR_INFLATE_HISTORY;
    while (part_bytes * part_bytes < 512 * capacity) {
        part_bytes *= 2;
    }
    hr_split_layout layout;
    layout.capacity = (uint32_t)capacity;
    layout.span_count = (uint32_t)span_count;
    layout.part_bytes = (uint32_t)part_bytes;
    layout.tags = hr_round_up(capacity, HR_GPU_ALIGNMENT);
    layout.state = 2 * layout.tags;
    layout.spans = layout.state + sizeof(hr_split_state);
    layout.parts = layout.spans + span_count * sizeof(hr_span);
    layout.end = layout.parts + hr_divide_up(capacity, part_bytes) * sizeof(hr_part);
    return layout;
}

#endif
