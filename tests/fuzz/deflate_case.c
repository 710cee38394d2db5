#include "deflate_case.h"

#include "support/inflate_case.h"

enum {
    MOST_BYTES = 100000 /* three parts of a split stream */
};

typedef struct verdict {
    bool has_ended;
    size_t spare; /* bytes after the end */
} verdict;

/* No decoder of ours checks the optional CRC of a gzip header, so a wrong one is mended. */
/* NOLINTNEXTLINE(misc-no-recursion): once at most */
static verdict ask_zlib(hr_codec codec, const test_bytes *stream, test_bytes *contents) {
    static uint8_t output[MOST_BYTES];
    z_stream zlib = {.next_in = stream->data,
                     .avail_in = (uInt)stream->size,
                     .next_out = output,
                     .avail_out = sizeof output};
    FUZZ_REQUIRE(inflateInit2(&zlib, test_window_bits(codec, MAX_WBITS)) == Z_OK);
    const bool has_ended = inflate(&zlib, Z_FINISH) == Z_STREAM_END;
    const bool needs_mending = zlib.msg != NULL && strstr(zlib.msg, "header crc") != NULL;
    FUZZ_REQUIRE(inflateEnd(&zlib) == Z_OK);
    if (needs_mending) {
        const uint16_t crc = (uint16_t)crc32_z(0, stream->data, zlib.total_in - sizeof crc);
        memcpy(stream->data + zlib.total_in - sizeof crc, &crc, sizeof crc);
        return ask_zlib(codec, stream, contents);
    }
    test_bytes_add(contents, output, zlib.total_out);
    return (verdict){has_ended, has_ended ? zlib.avail_in : 0};
}

static test_bytes wrapped(hr_codec codec, fuzz_input input, uint16_t lead) {
    static test_bytes noise;
    if (noise.data == NULL) {
        noise = test_bytes_sample(&(test_random){0}, TEST_NOISE, UINT16_MAX);
    }
    test_bytes raw = {0};
    if (lead > 0) {
        test_bytes_add(&raw, NULL, 1);
        test_bytes_add(&raw, (uint16_t[]){lead, (uint16_t)~lead}, 4);
        test_bytes_add(&raw, noise.data, lead);
    }
    test_bytes_add(&raw, input.data, input.size);
    test_bytes contents = {0};
    raw.size -= ask_zlib(HR_CODEC_DEFLATE, &raw, &contents).spare;
    const test_bytes stream = test_wrap(codec, &raw, &contents);
    free(contents.data);
    free(raw.data);
    return stream;
}

fuzz_deflate fuzz_deflate_case(fuzz_input input, uint16_t lead) {
    const hr_codec codec = test_deflate_codec(fuzz_take(&input, 1));
    const bool is_raw = fuzz_take(&input, 1) % 2 != 0;
    const uint32_t shift = fuzz_take(&input, 1) % 32;
    const uint32_t choice = fuzz_take(&input, 1);
    fuzz_deflate made = {0};
    if (is_raw) {
        made.encoded = wrapped(codec, input, lead);
    } else {
        test_bytes_add(&made.encoded, input.data, input.size);
    }
    const verdict found = ask_zlib(codec, &made.encoded, &made.contents);
    const size_t count = fuzz_tile_length(made.contents.size, choice);
    const bool is_sound = found.has_ended && count == made.contents.size;
    made.has_spare_bytes = found.spare > 0;
    made.stream = (test_stream){.tile = {.offset = shift,
                                         .size = made.encoded.size,
                                         .count = count,
                                         .codec = (uint8_t)codec,
                                         .widths = 1},
                                .bytes = made.encoded.data,
                                .values = is_sound ? made.contents.data : NULL};
    return made;
}

void fuzz_deflate_free(fuzz_deflate *tested) {
    free(tested->encoded.data);
    free(tested->contents.data);
}
