#include "support/damage.h"

#include "support/check.h"
#include "support/deflate_writer.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONG_BYTES = 100000,
    SHORT_BYTES = 3000,
    FARTHEST = 32768
};

typedef struct bit_range {
    uint64_t begin;
    uint64_t end;
} bit_range;

/* The header of one of the blocks, each as likely, which is mostly its Huffman tables. */
static bit_range find_tables(const test_inflate_case *made, test_random *random) {
    enum {
        UNUSED_BITS = 63, /* in data_type, with the two places where Z_TREES stops */
        BEFORE_HEADER = 128,
        AFTER_HEADER = 256
    };
    uint8_t *output = malloc(made->size);
    z_stream zlib = {.next_in = made->stream.data,
                     .avail_in = (uInt)made->stream.size,
                     .next_out = output,
                     .avail_out = (uInt)made->size};
    assert_int_equal(inflateInit2(&zlib, test_window_bits(made->codec, MAX_WBITS)), Z_OK);
    bit_range chosen = {0, 1};
    for (uint64_t begin = 0, blocks = 0; inflate(&zlib, Z_TREES) == Z_OK;) {
        const uint64_t position = 8 * zlib.total_in - (uint64_t)(zlib.data_type & UNUSED_BITS);
        if ((zlib.data_type & BEFORE_HEADER) != 0) {
            begin = position;
        } else if ((zlib.data_type & AFTER_HEADER) != 0 &&
                   test_random_below(random, ++blocks) == 0) {
            chosen = (bit_range){begin, position};
        }
    }
    assert_int_equal(inflateEnd(&zlib), Z_OK);
    free(output);
    return chosen;
}

static void flip_bits(test_bytes *stream, bit_range range, test_random *random) {
    for (uint64_t left = 1 + test_random_scaled(random, 8); left > 0; left--) {
        const uint64_t bit = range.begin + test_random_below(random, range.end - range.begin);
        stream->data[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
}

static void damage_payload(test_bytes *stream, test_random *random) {
    const uint64_t kind = test_random_below(random, 9);
    const size_t at = test_random_below(random, stream->size);
    const size_t length = 1 + test_random_scaled(random, stream->size - at);
    if (kind < 4) {
        flip_bits(stream, (bit_range){8 * at, 8 * stream->size}, random);
    } else if (kind < 6) {
        test_random_fill(random, stream->data + at, length);
    } else if (kind == 6) {
        memset(stream->data + at, at % 2 == 0 ? 0 : 0xFF, length);
    } else if (kind == 7) {
        stream->size = at;
    } else {
        flip_bits(stream, (bit_range){0, 16}, random); /* the start of any wrapper */
    }
}

static test_inflate_case compressed(hr_codec codec, bool is_long, test_random *random) {
    static const test_texture textures[] = {TEST_SKY, TEST_SKEWED, TEST_ECHOES, TEST_TWO_VALUES};
    const size_t size = is_long ? LONG_BYTES : 200 + test_random_scaled(random, SHORT_BYTES);
    const test_bytes data =
        test_bytes_sample(random, textures[is_long ? 0 : test_random_below(random, 4)], size);
    const test_deflate_settings settings = {.codec = codec,
                                            .level = 1,
                                            .memory_level = is_long ? 6 : 2,
                                            .window_bits = is_long ? 15 : 12};
    const test_inflate_case made = {codec, test_deflate(&settings, data.data, size), size, 0};
    free(data.data);
    return made;
}

/* Starts a block in which every symbol has a code. */
static void start_block(test_writer *writer, bool is_fixed, test_random *random) {
    if (is_fixed) {
        test_write_fixed(writer, true);
        return;
    }
    uint8_t lengths[TEST_SYMBOLS] = {0};
    memset(lengths, 8, 226);
    memset(lengths + 226, 9, 60);
    memset(lengths + TEST_FIRST_DISTANCE, 4, 2);
    memset(lengths + TEST_FIRST_DISTANCE + 2, 5, 28);
    test_write_dynamic(writer, true, lengths, random);
}

/* From just before the start, from anywhere, from elsewhere in the output, or by no valid code. */
static void write_wrong_match(test_writer *writer, uint32_t length, bool is_fixed,
                              test_random *random) {
    const uint64_t kind = test_random_below(random, is_fixed ? 4 : 3);
    if (kind == 3) {
        test_write_symbol(writer, TEST_FIRST_LENGTH);
        test_write_symbol(writer, TEST_FIRST_DISTANCE + 30 + length % 2);
        return;
    }
    const uint64_t back = kind == 0   ? writer->produced + test_random_scaled(random, 64)
                          : kind == 1 ? test_random_below(random, FARTHEST)
                                      : test_random_below(random, writer->produced);
    test_write_match(writer, length, 1 + (uint32_t)(back % FARTHEST));
}

/* The checksum is that of the stream as it should have been. */
static test_inflate_case with_wrong_distance(hr_codec codec, bool is_long, test_random *random) {
    test_writer writer = {0};
    test_bytes contents = test_bytes_sample(
        random, TEST_NOISE, is_long ? FARTHEST - 500 : 1 + test_random_below(random, 40));
    test_write_stored(&writer, false, contents.data, (uint16_t)contents.size);
    const bool is_fixed = test_random_below(random, 2) == 0;
    start_block(&writer, is_fixed, random);
    const uint64_t matches = is_long ? 2000 : 1 + test_random_below(random, 100);
    const uint64_t wrong = test_random_scaled(random, matches);
    for (uint64_t match = 0; match < matches; match++) {
        const uint32_t length = 3 + (uint32_t)test_random_scaled(random, 256);
        const uint32_t distance =
            1 + (uint32_t)test_random_scaled(random, hr_min_u64(contents.size, FARTHEST));
        if (match == wrong) {
            write_wrong_match(&writer, length, is_fixed, random);
        } else {
            test_write_match(&writer, length, distance);
        }
        uint8_t *added = test_bytes_add(&contents, NULL, length + 1);
        for (uint32_t at = 0; at < length; at++) {
            added[at] = (added - distance)[at];
        }
        added[length] = (uint8_t)test_random_next(random);
        test_write_symbol(&writer, added[length]);
    }
    test_write_symbol(&writer, TEST_END_OF_BLOCK);
    const test_inflate_case made = {codec, test_wrap(codec, &writer.stream, &contents),
                                    contents.size, 0};
    free(writer.stream.data);
    free(contents.data);
    return made;
}

test_inflate_case test_damaged_case(uint64_t seed, bool is_long) {
    test_random random = {seed};
    const hr_codec codec = test_deflate_codec(seed / 3);
    test_inflate_case made =
        (seed % 3 == 0 ? with_wrong_distance : compressed)(codec, is_long, &random);
    if (seed % 3 == 1) {
        flip_bits(&made.stream, find_tables(&made, &random), &random);
    } else if (seed % 3 == 2) {
        damage_payload(&made.stream, &random);
    }
    made.place = test_random_next(&random);
    return made;
}
