/* Inflating part of a DEFLATE stream on the CPU, perhaps before the bytes that precede it are
 * known.
 *
 * The output is 16-bit entries. One below 256 is a byte, and any other is a marker: 256 plus a
 * place in the unknown history. Matches copy both alike, and the markers are replaced later. */
#ifndef HR_CODECS_INFLATE_PART_H
#define HR_CODECS_INFLATE_PART_H

#include "codecs/deflate_header.h"

typedef struct hr_part_inflater hr_part_inflater;

typedef enum hr_part_state {
    HR_PART_FULL,    /* the entries must be taken before it goes on */
    HR_PART_ARRIVED, /* at the first block that starts at or after the goal */
    HR_PART_ENDED,   /* after the stream's last block */
    HR_PART_INVALID
} hr_part_state;

typedef struct hr_part_progress {
    hr_part_state state;
    uint64_t position; /* of a block, as it would be found */
    size_t entries;
} hr_part_progress;

/* The memory that one takes. It needs no initial contents. */
size_t hr_part_inflater_bytes(void);

/* Goes to a block's header. */
void hr_part_seek(hr_part_inflater *self, const hr_deflate_stream *stream, uint64_t position);

/* Each begins a new set of entries: after an unknown history, or after the `length` bytes so far of
 * the stream's `output`. */
hr_part_progress hr_part_guess(hr_part_inflater *self, uint64_t goal);
hr_part_progress hr_part_inflate(hr_part_inflater *self, uint64_t goal, const uint8_t *output,
                                 size_t length);

/* Gives the markers their meaning: the HR_INFLATE_HISTORY bytes before `end`. */
void hr_part_learn_history(hr_part_inflater *self, const uint8_t *end);

/* Turns entries `from` to `until` into the same places of `bytes`. */
void hr_part_store(const hr_part_inflater *self, size_t from, size_t until, uint8_t *bytes);

#endif
