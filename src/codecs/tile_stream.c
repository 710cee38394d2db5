#include "codecs/tile_stream.h"

#include "codecs/dither.h"
#include "codecs/rice_cpu.h"
#include "codecs/zlib_inflate.h"
#include "core/error.h"

#include <limits.h>
#include <stdlib.h>

enum {
    MAX_PLANES = 8,
    WINDOW_BYTES = 64 * HR_KIB,
    ZLIB_STATE_BYTES = 40 * HR_KIB /* 32 KiB of history, and about 7 of tables */
};

/* One reader of the tile's bytes. */
typedef struct lane {
    hr_zlib zlib;
    uint64_t fetched; /* bytes of the tile up to the end of the window */
    bool ended;
    uint8_t window[WINDOW_BYTES];
} lane;

struct hr_tile_stream {
    hr_source *source;
    hr_tile tile;
    uint64_t done;           /* values handed out */
    hr_dither_cursor dither; /* of the next value */
    uint32_t width;
    uint32_t lane_count; /* one for each byte plane, or one in all */
    hr_rice_decoder rice;
    lane lanes[MAX_PLANES];
    lane scout; /* goes ahead, to find the width and where the planes start */
};

_Static_assert(sizeof(hr_tile_stream) + (size_t)(MAX_PLANES + 1) * ZLIB_STATE_BYTES <=
                   HR_TILE_STREAM_BYTES,
               "a stream must fit its stated memory");

static hr_status check(hr_fault fault, hr_error *error) {
    return fault == HR_FAULT_NONE ? HR_OK
                                  : HR_FAIL(error, HR_ERROR_FORMAT, "%s", hr_fault_text(fault));
}

/* Puts the tile's next bytes in the window; *size is 0 after the last. */
static hr_status fetch(const hr_tile_stream *stream, lane *reader, size_t *size, hr_error *error) {
    const uint64_t offset = stream->tile.offset + reader->fetched;
    *size = hr_min_u64(stream->tile.size - reader->fetched, WINDOW_BYTES);
    reader->fetched += *size;
    return *size == 0 ? HR_OK
                      : hr_source_read(stream->source, offset, *size, reader->window, error);
}

static hr_status decode_rice(hr_tile_stream *stream, uint8_t *values, size_t count,
                             hr_error *error) {
    lane *reader = &stream->lanes[0];
    for (size_t done = 0;;) {
        size_t decoded = 0;
        const hr_fault fault =
            hr_rice_decode(&stream->rice, values + done * stream->width, count - done, &decoded);
        done += decoded;
        if (fault != HR_FAULT_TRUNCATED || reader->fetched == stream->tile.size) {
            return check(fault, error);
        }
        size_t size = 0;
        HR_TRY(fetch(stream, reader, &size, error));
        hr_rice_feed(&stream->rice, reader->window, size);
    }
}

/* Reads the tile through once, and leaves it without its checksum. */
static hr_status check_fletcher(hr_tile_stream *stream, hr_error *error) {
    hr_tile *tile = &stream->tile;
    tile->size = hr_tile_payload(tile);
    tile->has_fletcher = false;
    lane *reader = &stream->scout;
    hr_fletcher sums = {0};
    while (reader->fetched < tile->size) {
        size_t size = 0;
        HR_TRY(fetch(stream, reader, &size, error));
        hr_fletcher_add(&sums, reader->window, size);
    }
    reader->fetched = 0;
    uint8_t stored[HR_FLETCHER_BYTES];
    HR_TRY(hr_source_read(stream->source, tile->offset + tile->size, sizeof stored, stored, error));
    return check(hr_fletcher_matches(sums, stored) ? HR_FAULT_NONE : HR_FAULT_CHECKSUM, error);
}

static uint64_t inflated(const lane *reader) {
    return reader->zlib.stream.total_out;
}

/* Inflates `size` bytes, or fewer if the stream ends first with its checks passed. */
static hr_status inflate_some(const hr_tile_stream *stream, lane *reader, uint8_t *bytes,
                              size_t size, hr_error *error) {
    z_stream *zlib = &reader->zlib.stream;
    const uint64_t limit = stream->tile.count * hr_tile_widest(&stream->tile);
    const uint64_t start = zlib->total_out;
    while (zlib->total_out - start < size && !reader->ended) {
        if (zlib->avail_in == 0) {
            size_t fetched = 0;
            HR_TRY(fetch(stream, reader, &fetched, error));
            zlib->next_in = reader->window;
            zlib->avail_in = (uInt)fetched;
        }
        const size_t done = zlib->total_out - start;
        zlib->next_out = bytes + done;
        zlib->avail_out = (uInt)hr_min_u64(size - done, UINT_MAX);
        const int result = hr_zlib_inflate(&reader->zlib);
        if (result == Z_MEM_ERROR) {
            return HR_FAIL_MEMORY(error);
        }
        HR_TRY(check(zlib->total_out > limit ? HR_FAULT_TOO_LONG : hr_zlib_fault(zlib, result),
                     error));
        reader->ended = result == Z_STREAM_END;
    }
    return HR_OK;
}

/* Inflates and discards until `total` bytes have come out in all, or the stream ends. */
static hr_status skip_to(const hr_tile_stream *stream, lane *reader, uint64_t total,
                         hr_error *error) {
    uint8_t discarded[32 * HR_KIB];
    while (inflated(reader) < total && !reader->ended) {
        const size_t size = hr_min_u64(total - inflated(reader), sizeof discarded);
        HR_TRY(inflate_some(stream, reader, discarded, size, error));
    }
    return HR_OK;
}

/* Starts a lane where the scout stands. */
static hr_status branch(lane *scout, lane *reader, hr_error *error) {
    if (inflateCopy(&reader->zlib.stream, &scout->zlib.stream) != Z_OK) {
        return HR_FAIL_MEMORY(error);
    }
    reader->fetched = scout->fetched - scout->zlib.stream.avail_in;
    reader->ended = scout->ended;
    reader->zlib.in_gzip_header = scout->zlib.in_gzip_header;
    reader->zlib.stream.avail_in = 0;
    return HR_OK;
}

/* Sends the scout as far as it takes to start every lane and to rule out all widths but one. A gzip
 * trailer cannot stand in for that: spare bytes may follow it, and pass for one. */
static hr_status start_inflating(hr_tile_stream *stream, hr_error *error) {
    const hr_tile *tile = &stream->tile;
    lane *scout = &stream->scout;
    if (tile->has_fletcher) {
        HR_TRY(check_fletcher(stream, error));
    }
    if (!hr_zlib_start(&scout->zlib, (hr_codec)tile->codec)) {
        return HR_FAIL_MEMORY(error);
    }
    const bool planar = hr_tile_is_planar(tile);
    const uint32_t widest = hr_tile_widest(tile);
    for (uint32_t plane = 0; plane < (planar ? widest : 1) && !scout->ended; plane++) {
        HR_TRY(skip_to(stream, scout, plane * tile->count, error));
        HR_TRY(branch(scout, &stream->lanes[plane], error));
    }
    const hr_tile narrower = {.widths = (uint8_t)(tile->widths & ~widest)};
    if (narrower.widths != 0) {
        HR_TRY(skip_to(stream, scout, tile->count * hr_tile_widest(&narrower) + 1, error));
    }
    stream->width = scout->ended ? hr_tile_width_for(tile, inflated(scout)) : widest;
    stream->lane_count = planar ? stream->width : 1;
    return check(stream->width == 0 ? HR_FAULT_LENGTH : HR_FAULT_NONE, error);
}

static hr_status inflate_values(hr_tile_stream *stream, uint8_t *values, size_t count,
                                hr_error *error) {
    const size_t share = count * stream->width / stream->lane_count;
    for (uint32_t index = 0; index < stream->lane_count; index++) {
        lane *reader = &stream->lanes[index];
        const uint64_t expected = inflated(reader) + share;
        HR_TRY(inflate_some(stream, reader, values + index * share, share, error));
        HR_TRY(check(inflated(reader) < expected ? HR_FAULT_LENGTH : HR_FAULT_NONE, error));
    }
    return HR_OK;
}

/* The last lane has summed every byte, in its own state or in the scout's before it. */
static hr_status finish_inflating(hr_tile_stream *stream, hr_error *error) {
    lane *last = &stream->lanes[stream->lane_count - 1];
    const uint64_t total = stream->tile.count * stream->width;
    HR_TRY(skip_to(stream, last, total + 1, error));
    return check(inflated(last) > total ? HR_FAULT_TOO_LONG : HR_FAULT_NONE, error);
}

hr_status hr_tile_stream_open(hr_source *source, const hr_pixel_format *format, const hr_tile *tile,
                              hr_simd simd, hr_tile_stream **stream, hr_error *error) {
    *stream = NULL;
    hr_tile_stream *opened = calloc(1, sizeof *opened);
    if (opened == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    opened->source = source;
    opened->tile = *tile;
    opened->dither = tile->dither;
    if (tile->codec == HR_CODEC_RICE) {
        opened->tile.byte_order = HR_BYTES_LITTLE_ENDIAN;
        opened->width = hr_tile_widest(tile);
        opened->rice = hr_rice_start(opened->width, format->rice_block, simd);
    } else {
        const hr_status status = start_inflating(opened, error);
        if (status != HR_OK) {
            hr_tile_stream_close(opened);
            return status;
        }
    }
    *stream = opened;
    return HR_OK;
}

hr_status hr_tile_stream_next(hr_tile_stream *stream, uint8_t *values, size_t capacity,
                              hr_tile *stretch, hr_error *error) {
    const size_t count = hr_min_u64(stream->tile.count - stream->done, capacity / stream->width);
    if (stream->tile.codec == HR_CODEC_RICE) {
        HR_TRY(decode_rice(stream, values, count, error));
    } else if (count > 0) {
        HR_TRY(inflate_values(stream, values, count, error));
    } else {
        HR_TRY(finish_inflating(stream, error));
    }
    *stretch = stream->tile;
    stretch->codec = HR_CODEC_NONE;
    stretch->widths = (uint8_t)stream->width;
    stretch->offset = 0;
    stretch->size = count * stream->width;
    stretch->first += stream->done;
    stretch->count = count;
    stretch->dither = stream->dither;
    stream->done += count;
    (void)hr_dither_advance(hr_dither_table(), &stream->dither, count);
    return HR_OK;
}

void hr_tile_stream_close(hr_tile_stream *stream) {
    if (stream == NULL) {
        return;
    }
    /* zlib ignores a stream that it never started. */
    (void)inflateEnd(&stream->scout.zlib.stream);
    for (size_t index = 0; index < MAX_PLANES; index++) {
        (void)inflateEnd(&stream->lanes[index].zlib.stream);
    }
    free(stream);
}
