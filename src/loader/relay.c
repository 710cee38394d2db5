/* The input is cut into spans, and a leg begins wherever one seems to have the start of a block.
 * Workers inflate their legs at once, with markers for the bytes before. Then each waits for the
 * baton, which says where the legs before truly ended. If that is where it began, it replaces the
 * markers of its last 32 KiB, hands the baton on, and replaces the rest. If not, it inflates again
 * from there. So a false start costs only time. */
#include "loader/relay.h"

#include "codecs/inflate_part.h"
#include "codecs/wrapper.h"
#include "core/error.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zlib.h>

/* A thread gets through about half as much as libdeflate would. */
#define FEWEST_THREADS 3

/* To find a start takes about as long as to inflate 16 KiB. */
#define SHORTEST_SPAN (32 * HR_KIB)
#define LONGEST_SPAN (256 * HR_KIB)

typedef struct leg {
    uint64_t start;
    size_t length;
    uint32_t checksum; /* of its own bytes alone */
} leg;

typedef struct relay {
    hr_crew *crew;
    const hr_tile *tile;
    hr_deflate_stream stream;
    uint8_t *values;
    uint8_t *inflaters;
    uint64_t span_bytes;
    leg *legs;
    size_t leg_count;
    atomic_bool is_over; /* so that no later leg need be tried */

    /* The baton. */
    atomic_size_t turn;
    hr_part_state state;
    uint64_t position;
    size_t length;
} relay;

static hr_status find_start(void *shared, size_t item, int32_t worker, hr_error *error) {
    (void)worker;
    (void)error;
    relay *self = shared;
    const uint64_t from = (item + 1) * self->span_bytes;
    self->legs[item + 1].start =
        hr_deflate_find_block(&self->stream, from, from + self->span_bytes);
    return HR_OK;
}

static uint32_t checksum_of(uint8_t codec, const uint8_t *bytes, size_t length) {
    return codec == HR_CODEC_GZIP   ? libdeflate_crc32(0, bytes, length)
           : codec == HR_CODEC_ZLIB ? libdeflate_adler32(1, bytes, length)
                                    : 0;
}

/* With the baton, takes the stream on to the goal, from the entries that have been `made`. Of the
 * last set it stores only what later legs may copy, and returns how many are left before that. */
static size_t carry_baton(relay *self, hr_part_inflater *inflater, hr_part_progress *made,
                          uint64_t goal) {
    for (;;) {
        if (made->entries > hr_tile_decoded_bytes(self->tile) - self->length) {
            made->state = HR_PART_INVALID;
        }
        self->state = made->state;
        self->position = made->position;
        if (made->state == HR_PART_INVALID) {
            made->entries = 0;
            return 0;
        }
        const size_t urgent = made->state == HR_PART_FULL
                                  ? made->entries
                                  : hr_min_u64(made->entries, HR_INFLATE_HISTORY);
        hr_part_store(inflater, made->entries - urgent, made->entries, self->values + self->length);
        self->length += made->entries;
        if (made->state != HR_PART_FULL) {
            return made->entries - urgent;
        }
        *made = hr_part_inflate(inflater, goal, self->values, self->length);
    }
}

static hr_status run_leg(void *shared, size_t item, int32_t worker, hr_error *error) {
    (void)error;
    relay *self = shared;
    leg *own = &self->legs[item];
    hr_part_inflater *inflater =
        (hr_part_inflater *)(self->inflaters + (size_t)worker * hr_part_inflater_bytes());
    const uint64_t goal = item + 1 < self->leg_count ? own[1].start : UINT64_MAX;
    hr_part_progress made = {.state = HR_PART_INVALID};
    if (item > 0 && !atomic_load(&self->is_over)) {
        hr_part_seek(inflater, &self->stream, own->start);
        made = hr_part_guess(inflater, goal);
    }
    if (!hr_crew_await(self->crew, item, &self->turn, item)) {
        return HR_OK;
    }
    if (self->state != HR_PART_ARRIVED) {
        hr_crew_raise(self->crew, &self->turn);
        return HR_OK;
    }
    /* Without a whole history, a marker might stand for a byte before the stream. */
    const size_t first = self->length;
    if (made.state != HR_PART_INVALID && self->position == own->start &&
        first >= HR_INFLATE_HISTORY) {
        hr_part_learn_history(inflater, self->values + first);
    } else {
        hr_part_seek(inflater, &self->stream, self->position);
        made = hr_part_inflate(inflater, goal, self->values, first);
    }
    const size_t left = carry_baton(self, inflater, &made, goal);
    const size_t end = self->length;
    atomic_store(&self->is_over, made.state != HR_PART_ARRIVED);
    hr_crew_raise(self->crew, &self->turn);

    hr_part_store(inflater, 0, left, self->values + end - made.entries);
    own->length = end - first;
    own->checksum = checksum_of(self->tile->codec, self->values + first, own->length);
    hr_crew_progress(self->crew, worker, 0);
    return HR_OK;
}

static bool has_right_trailer(const relay *self) {
    const uint8_t codec = self->tile->codec;
    const uint64_t trailer = hr_divide_up(self->position, 8);
    if (self->state != HR_PART_ENDED || trailer + hr_trailer_bytes(codec) > self->stream.end / 8) {
        return false;
    }
    uLong checksum = checksum_of(codec, self->values, 0);
    for (const leg *each = self->legs; each < self->legs + self->leg_count; each++) {
        if (each->length > 0) {
            checksum = (codec == HR_CODEC_GZIP ? crc32_combine : adler32_combine)(
                checksum, each->checksum, (z_off_t)each->length);
        }
    }
    const uint8_t *bytes = self->stream.bytes + trailer;
    const uint32_t stored = hr_little_endian_word(bytes);
    return codec == HR_CODEC_GZIP
               ? stored == checksum && hr_little_endian_word(bytes + 4) == (uint32_t)self->length
               : codec != HR_CODEC_ZLIB || __builtin_bswap32(stored) == checksum;
}

static hr_status run_legs(relay *self, uint64_t width, size_t span_count, size_t *length) {
    HR_TRY(hr_crew_run_each(self->crew, span_count - 1, width, find_start, self));
    self->leg_count = 1;
    for (size_t span = 1; span < span_count; span++) {
        if (self->legs[span].start < self->stream.end) {
            self->legs[self->leg_count++] = self->legs[span];
        }
    }
    if (self->leg_count < hr_min_u64(width, FEWEST_THREADS)) {
        return HR_OK;
    }
    HR_TRY(hr_crew_run_each(self->crew, self->leg_count, width, run_leg, self));
    *length = has_right_trailer(self) ? self->length : *length;
    return HR_OK;
}

uint64_t hr_relay_width(const hr_call *call, uint64_t memory) {
    const uint64_t width = hr_min_u64(memory / hr_part_inflater_bytes(), (uint64_t)call->threads);
    return width >= FEWEST_THREADS ? width : 0;
}

hr_status hr_relay_inflate(hr_crew *crew, uint64_t width, const hr_tile *tile,
                           const uint8_t *encoded, uint8_t *values, size_t *length) {
    uint32_t header = 0;
    const uint32_t header_room = (uint32_t)hr_min_u64(tile->size, INT32_MAX);
    if (hr_read_wrapper(tile->codec, encoded, header_room, &header) != HR_FAULT_NONE) {
        return HR_OK;
    }
    const uint64_t size = tile->size - header;
    relay self = {
        .crew = crew,
        .tile = tile,
        .stream = {encoded + header, 8 * size},
        .inflaters = malloc(width * hr_part_inflater_bytes()),
        .span_bytes = hr_max_u64(hr_min_u64(size / (2 * width), LONGEST_SPAN), SHORTEST_SPAN),
        .state = HR_PART_ARRIVED,
    };
    self.values = values;
    const size_t span_count = size / self.span_bytes + 1;
    self.legs = calloc(span_count, sizeof *self.legs);
    const hr_status status = self.inflaters != NULL && self.legs != NULL
                                 ? run_legs(&self, width, span_count, length)
                                 : HR_FAIL_MEMORY(crew->call->error);
    free(self.legs);
    free(self.inflaters);
    return status;
}
