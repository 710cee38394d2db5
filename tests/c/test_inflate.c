/* Valid DEFLATE streams of every kind, against zlib. */
#include "support/check.h"
#include "support/deflate_writer.h"
#include "support/gpu.h"
#include "support/inflate_case.h"
#include "support/plan.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>

/* Frees the stream. `number` says which case of its test this is, and also places it. */
static void check(hr_context *context, hr_codec codec, test_bytes stream, size_t size,
                  uint64_t number) {
    const test_inflate_case tested = {codec, stream, size, number * 33 + number / 32};
    assert_true(test_agrees_with_zlib(context, &tested, "case %" PRIu64 ", codec %d, %zu bytes",
                                      number, (int)codec, size));
    free(stream.data);
}

static void check_sample(hr_context *context, const test_deflate_settings *settings,
                         test_texture texture, size_t size, uint64_t number) {
    const test_bytes data = test_bytes_sample(&(test_random){number}, texture, size);
    check(context, settings->codec, test_deflate(settings, data.data, size), size, number);
    free(data.data);
}

static void check_written(hr_context *context, const test_writer *writer, uint64_t number) {
    check(context, HR_CODEC_DEFLATE, writer->stream, writer->produced, number);
}

static void every_level_and_strategy(hr_context *context) {
    uint64_t number = 0;
    for (int level = 0; level <= Z_BEST_COMPRESSION; level++) {
        for (int strategy = Z_DEFAULT_STRATEGY; strategy <= Z_FIXED; strategy++, number++) {
            const test_deflate_settings settings = {
                .codec = test_deflate_codec(number / 2), .level = level, .strategy = strategy};
            check_sample(context, &settings, number % TEST_TEXTURES, 20000 + number, number);
        }
    }
}

static void random_settings(hr_context *context) {
    static const int flushes[] = {Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_BLOCK};
    for (uint64_t seed = 0; seed < test_case_count(60); seed++) {
        test_random random = {seed};
        const size_t size = 1 + test_random_scaled(&random, 200000);
        test_deflate_settings settings = {.codec = test_deflate_codec(seed)};
        settings.level = (int)test_random_below(&random, 10);
        settings.strategy = (int)test_random_below(&random, Z_FIXED + 1);
        settings.memory_level = 1 + (int)test_random_below(&random, MAX_MEM_LEVEL);
        settings.window_bits = 9 + (int)test_random_below(&random, MAX_WBITS - 8);
        settings.flush = flushes[test_random_below(&random, HR_COUNT_OF(flushes))];
        settings.flush_every = seed % 2 * size / (1 + test_random_below(&random, 8));
        check_sample(context, &settings, test_random_below(&random, TEST_TEXTURES), size, seed);
    }
}

static void streams_of_libdeflate(hr_context *context) {
    for (uint64_t seed = 0; seed < test_case_count(26); seed++) {
        test_random random = {seed};
        const size_t size = 1 + test_random_below(&random, 50000);
        const test_bytes data = test_bytes_sample(&random, seed % TEST_TEXTURES, size);
        struct libdeflate_compressor *compressor = libdeflate_alloc_compressor((int)(seed % 13));
        test_bytes stream = {0};
        test_bytes_add(&stream, NULL, libdeflate_gzip_compress_bound(compressor, size));
        stream.size =
            libdeflate_gzip_compress(compressor, data.data, size, stream.data, stream.size);
        libdeflate_free_compressor(compressor);
        check(context, HR_CODEC_GZIP, stream, size, seed);
        free(data.data);
    }
}

static void tiny_streams_at_every_alignment(hr_context *context) {
    for (uint64_t number = 0; number < 96; number++) {
        const test_deflate_settings settings = {.codec = test_deflate_codec(number),
                                                .level = number % 5 == 0 ? 0 : 6};
        check_sample(context, &settings, number / 3 % TEST_TEXTURES, 1 + number / 3, number);
    }
}

static void sizes_around_the_kernels_windows(hr_context *context) {
    static const size_t edges[] = {1024, 16384, 32768, 65536};
    for (uint64_t number = 0; number < HR_COUNT_OF(edges) * 9; number++) {
        const test_deflate_settings settings = {.codec = test_deflate_codec(number),
                                                .level = number % 7 == 0 ? 0 : 6};
        check_sample(context, &settings, number % 2 == 0 ? TEST_ECHOES : TEST_CONSTANT,
                     edges[number / 9] - 1 + number / 3 % 3, number);
    }
}

/* The kernel fills in a leading run by whole segments of 1024, in windows of 8192. */
static void a_leading_run_of_one_byte(hr_context *context) {
    static const uint32_t runs[] = {1023, 1024, 1025, 8191, 8192, 8193, 12216, 16384, 17500};
    for (uint64_t number = 0; number < HR_COUNT_OF(runs); number++) {
        const uint32_t byte = (uint32_t)(number % 3 * 255 / 2);
        test_writer writer = {0};
        test_write_fixed(&writer, true);
        while (writer.produced < runs[number]) {
            const uint32_t room = (uint32_t)hr_min_u64(runs[number] - writer.produced - 1, 258);
            test_write_symbol(&writer, byte);
            if (room >= 3) {
                test_write_match(&writer, room, (uint32_t)writer.produced);
            }
        }
        test_write_symbol(&writer, byte ^ 1U << number % 8);
        for (uint32_t match = 0; match < 70; match++) {
            test_write_match(&writer, 258, 1000 - match / 9);
        }
        test_write_symbol(&writer, TEST_END_OF_BLOCK);
        const test_deflate_settings settings = {.codec = HR_CODEC_GZIP, .level = 1};
        check_written(context, &writer, number);
        check_sample(context, &settings, TEST_CONSTANT, runs[number], number);
    }
}

/* Adler-32's sums overflow soonest on bytes of 255. */
static void long_streams(hr_context *context) {
    const test_deflate_settings gzip = {.codec = HR_CODEC_GZIP, .level = 6};
    check_sample(context, &gzip, TEST_ECHOES, 2 * HR_MIB + 5, 0);
    check_sample(context, &gzip, TEST_SKY, HR_MIB / 4, 1);
    test_bytes ones = {0};
    test_bytes_add(&ones, NULL, HR_MIB + 1);
    for (size_t at = 0; at < ones.size; at++) {
        ones.data[at] = UINT8_MAX;
    }
    const test_deflate_settings zlib = {.codec = HR_CODEC_ZLIB, .level = 6};
    check(context, HR_CODEC_ZLIB, test_deflate(&zlib, ones.data, ones.size), ones.size, 2);
    free(ones.data);
}

static void optional_gzip_fields(hr_context *context) {
    static Bytef extra[UINT16_MAX];
    static Bytef text[20000];
    test_random_fill(&(test_random){1}, extra, sizeof extra);
    for (size_t at = 0; at + 1 < sizeof text; at++) {
        text[at] = (Bytef)(1 + at % 255);
    }
    for (uint64_t fields = 0; fields < 48; fields++) {
        static const size_t lengths[] = {0, 7, sizeof text - 1};
        const size_t length = lengths[fields / 16];
        Bytef *string = text + sizeof text - 1 - length;
        gz_header header = {.text = fields % 3 == 0,
                            .time = 1234567890,
                            .hcrc = (int)(fields & 1),
                            .extra = fields & 2 ? extra : NULL,
                            .extra_len = length > 7 ? sizeof extra : (uInt)length,
                            .name = fields & 4 ? string : NULL,
                            .comment = fields & 8 ? string : NULL};
        const test_deflate_settings settings = {
            .codec = HR_CODEC_GZIP, .level = 6, .header = &header};
        check_sample(context, &settings, TEST_SKY, 300, fields);
    }
}

static void random_codes_and_symbols(hr_context *context) {
    for (uint64_t seed = 0; seed < test_case_count(80); seed++) {
        const test_writer writer =
            test_write_random_stream(&(test_random){seed}, seed % 8 == 0 ? 20000 : 1000);
        check_written(context, &writer, seed);
    }
}

static test_writer after_noise(uint16_t size) {
    test_writer writer = {0};
    const test_bytes noise = test_bytes_sample(&(test_random){size}, TEST_NOISE, size);
    test_write_stored(&writer, false, noise.data, size);
    free(noise.data);
    return writer;
}

static void every_length_from_near_and_far(hr_context *context) {
    static const uint16_t distances[] = {1, 2, 3, 31, 257, 258, 16383, 16384, 16385, 32767, 32768};
    for (uint64_t number = 0; number < HR_COUNT_OF(distances); number++) {
        test_writer writer = after_noise(distances[number]);
        test_write_fixed(&writer, true);
        for (uint32_t length = 258; length >= 3; length--) {
            test_write_match(&writer, length, distances[number]);
        }
        test_write_symbol(&writer, TEST_END_OF_BLOCK);
        check_written(context, &writer, number);
    }
}

/* 48 bits a match, the most that a symbol can take. */
static void longest_codes_with_most_extra_bits(hr_context *context) {
    uint8_t lengths[TEST_SYMBOLS] = {[TEST_END_OF_BLOCK] = 15,
                                     [284] = 15,
                                     [TEST_FIRST_DISTANCE + 28] = 15,
                                     [TEST_FIRST_DISTANCE + 29] = 15};
    for (uint8_t length = 1; length < 15; length++) {
        lengths[length] = length;
        lengths[TEST_FIRST_DISTANCE + length] = length;
    }
    test_writer writer = after_noise(UINT16_MAX);
    test_write_dynamic(&writer, true, lengths, &(test_random){0});
    for (uint32_t match = 0; match < 3000; match++) {
        test_write_match(&writer, 227 + match % 31, 32768 - 5 * match);
    }
    test_write_symbol(&writer, TEST_END_OF_BLOCK);
    check_written(context, &writer, 0);
}

/* Two bits a match is the most that DEFLATE can compress. */
static void one_distance_code(hr_context *context) {
    const uint8_t lengths[TEST_SYMBOLS] = {
        ['x'] = 2, [TEST_END_OF_BLOCK] = 2, [285] = 1, [TEST_FIRST_DISTANCE + 1] = 1};
    test_writer writer = after_noise(1);
    test_write_dynamic(&writer, true, lengths, &(test_random){0});
    test_write_symbol(&writer, 'x');
    for (uint32_t match = 0; match < 2000; match++) {
        test_write_match(&writer, 258, 2);
    }
    test_write_symbol(&writer, TEST_END_OF_BLOCK);
    check_written(context, &writer, 0);
}

/* Codes of one length never let a decoder that starts at a wrong bit fall into step. */
static void no_distance_codes(hr_context *context) {
    for (uint8_t length = 1; length <= 8; length++) {
        const uint32_t literals = (1U << length) - 1;
        uint8_t lengths[TEST_SYMBOLS] = {[TEST_END_OF_BLOCK] = length};
        for (uint32_t literal = 0; literal < literals; literal++) {
            lengths[literal] = length;
        }
        test_random random = {length};
        test_writer writer = {0};
        test_write_dynamic(&writer, true, lengths, &random);
        for (uint32_t count = 0; count < 20000; count++) {
            const uint64_t choices = literals < 3 ? 1 : literals / 3;
            test_write_symbol(&writer, (uint32_t)test_random_below(&random, choices));
        }
        test_write_symbol(&writer, TEST_END_OF_BLOCK);
        check_written(context, &writer, length);
    }
}

static void write_empty_block(test_writer *writer, uint32_t type, bool last) {
    if (type == 0) {
        test_write_stored(writer, last, NULL, 0);
        return;
    }
    if (type == 1) {
        test_write_fixed(writer, last);
    } else {
        const uint8_t only_the_end[TEST_SYMBOLS] = {[TEST_END_OF_BLOCK] = 1};
        test_write_dynamic(writer, last, only_the_end, &(test_random){writer->bit_count});
    }
    test_write_symbol(writer, TEST_END_OF_BLOCK);
}

static void empty_blocks(hr_context *context) {
    for (uint32_t last_type = 0; last_type < 3; last_type++) {
        test_writer writer = {0};
        for (uint32_t block = 0; block < 24; block++) {
            write_empty_block(&writer, block * block % 7 % 3, false);
            if (block == 12) {
                test_write_stored(&writer, false, "sky", 3);
            }
        }
        write_empty_block(&writer, last_type, true);
        check_written(context, &writer, last_type);
    }
}

/* Headers alone carry the decoder past all the input that it has staged, more than once. */
static void a_long_run_of_empty_stored_blocks(hr_context *context) {
    for (uint16_t size = 1; size <= 3; size++) {
        test_writer writer = after_noise(size);
        for (uint32_t left = 8000; left > 0; left--) {
            test_write_stored(&writer, left == 1, NULL, 0);
        }
        check_written(context, &writer, size);
    }
}

static void the_kernel_does_the_work(hr_context *context) {
    test_plan plan = test_plan_sample(0, 3, 1000, 1U << HR_CODEC_GZIP);
    const uint64_t before = test_gpu_is_standin() ? test_need_standin().launches("inflate") : 0;
    test_plan_assert_loads(context, &plan, NULL, 0);
    assert_true(!test_gpu_is_standin() || test_need_standin().launches("inflate") > before);
    test_plan_free(&plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_GPU(the_kernel_does_the_work),
        TEST_ON_BOTH(tiny_streams_at_every_alignment),
        TEST_ON_BOTH(every_level_and_strategy),
        TEST_ON_BOTH(random_settings),
        TEST_ON_BOTH(streams_of_libdeflate),
        TEST_ON_BOTH(sizes_around_the_kernels_windows),
        TEST_ON_BOTH(a_leading_run_of_one_byte),
        TEST_ON_BOTH(long_streams),
        TEST_ON_BOTH(optional_gzip_fields),
        TEST_ON_BOTH(random_codes_and_symbols),
        TEST_ON_BOTH(every_length_from_near_and_far),
        TEST_ON_BOTH(longest_codes_with_most_extra_bits),
        TEST_ON_BOTH(one_distance_code),
        TEST_ON_BOTH(no_distance_codes),
        TEST_ON_BOTH(empty_blocks),
        TEST_ON_BOTH(a_long_run_of_empty_stored_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
