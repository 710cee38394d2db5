/* Damaged DEFLATE streams are refused exactly when zlib refuses them or gives another length.
 * There are two exceptions. Neither device checks the optional CRC of a gzip header, which guards
 * no pixel. And on the CPU, libdeflate gives a meaning to some codes that the standard leaves
 * unused. */
#include "support/check.h"
#include "support/damage.h"
#include "support/deflate_writer.h"
#include "support/gpu.h"
#include "support/inflate_case.h"
#include "support/plan.h"
#include "support/streams.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>

static test_inflate_case sample_case(const test_deflate_settings *settings, test_random *random,
                                     test_texture texture, size_t size) {
    const test_bytes data = test_bytes_sample(random, texture, size);
    const test_inflate_case tested = {settings->codec, test_deflate(settings, data.data, size),
                                      size, test_random_next(random)};
    free(data.data);
    return tested;
}

static bool only_libdeflate_accepts(const test_inflate_case *tested) {
    test_bytes contents = {0};
    const bool zlib_accepts = test_inflate(tested->codec, &tested->stream, tested->size, &contents);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    const enum libdeflate_result result =
        (tested->codec == HR_CODEC_GZIP   ? libdeflate_gzip_decompress
         : tested->codec == HR_CODEC_ZLIB ? libdeflate_zlib_decompress
                                          : libdeflate_deflate_decompress)(
            inflater, tested->stream.data, tested->stream.size, contents.data, tested->size, NULL);
    libdeflate_free_decompressor(inflater);
    free(contents.data);
    return !zlib_accepts && result == LIBDEFLATE_SUCCESS;
}

static bool valid_with_bit_flipped(hr_context *context, const test_inflate_case *tested,
                                   uint64_t bit, uint64_t seed) {
    tested->stream.data[bit / 8] ^= (uint8_t)(1U << bit % 8);
    const bool exempt =
        hr_context_device(context).kind == HR_DEVICE_CPU && only_libdeflate_accepts(tested);
    const bool valid =
        exempt || test_agrees_with_zlib(context, tested, "seed %" PRIu64 ", codec %d, bit %" PRIu64,
                                        seed, (int)tested->codec, bit);
    tested->stream.data[bit / 8] ^= (uint8_t)(1U << bit % 8);
    return valid;
}

static void flipped_bits(hr_context *context) {
    uint64_t verdicts[2] = {0, 0};
    for (uint64_t seed = 0; seed < test_case_count(48); seed++) {
        test_random random = {seed};
        test_inflate_case tested;
        if (seed % 4 == 3) {
            const test_writer writer = test_write_random_stream(&random, 300);
            tested = (test_inflate_case){HR_CODEC_DEFLATE, writer.stream, writer.produced, seed};
        } else {
            const test_deflate_settings settings = {.codec = test_deflate_codec(seed % 4),
                                                    .level = (int)(seed / 4 % 10),
                                                    .strategy = seed % 5 == 0 ? Z_FIXED : 0};
            const size_t size = 1 + test_random_scaled(&random, 40000);
            tested = sample_case(&settings, &random, seed / 4 % TEST_TEXTURES, size);
        }
        /* Half of the flips fall near the start, among the headers and code lengths. */
        for (uint32_t flip = 0; flip < 8; flip++) {
            const uint64_t bits = 8 * hr_min_u64(tested.stream.size, flip % 2 ? 60 : SIZE_MAX);
            verdicts[valid_with_bit_flipped(context, &tested, test_random_below(&random, bits),
                                            seed)]++;
        }
        free(tested.stream.data);
    }
    assert_true(verdicts[false] > 0 && verdicts[true] > 0);
}

static void every_bit_of_the_wrappers(hr_context *context) {
    for (uint64_t turn = 0; turn < 2; turn++) {
        const test_deflate_settings settings = {.codec = test_deflate_codec(turn), .level = 6};
        const test_inflate_case tested = sample_case(&settings, &(test_random){0}, TEST_NOISE, 5);
        const size_t trailer = settings.codec == HR_CODEC_GZIP ? 8 : 4;
        for (uint64_t bit = 0; bit < 8 * tested.stream.size; bit++) {
            const bool valid = valid_with_bit_flipped(context, &tested, bit, 0);
            assert_false(valid && bit / 8 >= tested.stream.size - trailer);
        }
        free(tested.stream.data);
    }
}

static void truncation(hr_context *context) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        gz_header header = {
            .hcrc = 1, .extra = (Bytef *)"ab", .extra_len = 2, .name = (Bytef *)"c"};
        const test_deflate_settings settings = {.codec = test_deflate_codec(seed),
                                                .level = seed < 3 ? 0 : 6,
                                                .header = seed == 0 ? &header : NULL};
        test_inflate_case tested =
            sample_case(&settings, &(test_random){seed}, TEST_SKEWED, seed < 3 ? 5 : 150);
        while (tested.stream.size-- > 0) {
            assert_false(test_agrees_with_zlib(context, &tested, "seed %" PRIu64 ", cut to %zu",
                                               seed, tested.stream.size));
        }
        free(tested.stream.data);
    }
}

static void tiles_of_the_wrong_length(hr_context *context) {
    static const size_t sizes[] = {1, 16384, 19999, 20001, 40000};
    for (uint64_t seed = 0; seed < 9; seed++) {
        const test_deflate_settings settings = {.codec = test_deflate_codec(seed),
                                                .level = seed < 3 ? 0 : 6};
        test_inflate_case tested = sample_case(&settings, &(test_random){seed},
                                               seed < 6 ? TEST_CONSTANT : TEST_SKY, 20000);
        for (size_t index = 0; index < HR_COUNT_OF(sizes); index++) {
            tested.size = sizes[index];
            assert_false(test_agrees_with_zlib(context, &tested, "seed %" PRIu64 ", %zu bytes",
                                               seed, tested.size));
        }
        free(tested.stream.data);
    }
}

static void bytes_after_the_stream_are_ignored(hr_context *context) {
    for (uint64_t seed = 0; seed < 3; seed++) {
        const test_deflate_settings settings = {.codec = test_deflate_codec(seed), .level = 6};
        test_inflate_case tested = sample_case(&settings, &(test_random){seed}, TEST_SKY, 500);
        test_bytes_add(&tested.stream, "padding", 7);
        assert_true(test_agrees_with_zlib(context, &tested, "seed %" PRIu64, seed));
        free(tested.stream.data);
    }
}

static void refuse_written(hr_context *context, test_writer *writer, const char *flaw) {
    test_write_symbol(writer, TEST_END_OF_BLOCK);
    const test_inflate_case tested = {HR_CODEC_DEFLATE, writer->stream, writer->produced, 0};
    assert_false(test_agrees_with_zlib(context, &tested, "%s", flaw));
    free(writer->stream.data);
}

static void forbidden_codes(hr_context *context) {
    enum {
        END = TEST_END_OF_BLOCK,
        NEAR = TEST_FIRST_DISTANCE
    };
    static const struct {
        const char *flaw;
        uint8_t lengths[TEST_SYMBOLS];
    } cases[] = {
        {"too many literal codes", {['x'] = 1, ['y'] = 1, [END] = 1}},
        {"too few literal codes", {['x'] = 2, [END] = 2}},
        {"too many distance codes", {['x'] = 1, [END] = 1, [NEAR] = 1, 1, 1}},
        {"too few distance codes", {['x'] = 1, [END] = 1, [NEAR] = 2, 2}},
        {"one distance code of two bits", {['x'] = 1, [END] = 1, [NEAR] = 2}},
        {"no end-of-block code", {['x'] = 1, ['y'] = 1}},
        {"a code for length symbol 286", {['x'] = 1, [END] = 2, [286] = 2}},
        {"a code for distance symbol 30", {['x'] = 1, [END] = 1, [NEAR] = 1, [NEAR + 30] = 1}},
    };
    for (size_t index = 0; index < HR_COUNT_OF(cases); index++) {
        test_writer writer = {0};
        test_write_dynamic(&writer, true, cases[index].lengths, &(test_random){index});
        test_write_symbol(&writer, 'x');
        refuse_written(context, &writer, cases[index].flaw);
    }
}

static test_writer fixed_block_after_zeros(uint16_t zeros) {
    test_writer writer = {0};
    test_write_stored(&writer, false, NULL, zeros);
    test_write_fixed(&writer, true);
    return writer;
}

static void forbidden_symbols(hr_context *context) {
    for (uint32_t beyond = 0; beyond < 2; beyond++) {
        test_writer writer = fixed_block_after_zeros(1);
        test_write_symbol(&writer, 286 + beyond);
        test_write_symbol(&writer, TEST_FIRST_DISTANCE);
        writer.produced += 258;
        refuse_written(context, &writer, "length symbol 286 or 287");

        writer = fixed_block_after_zeros(UINT16_MAX);
        test_write_symbol(&writer, TEST_FIRST_LENGTH);
        test_write_symbol(&writer, TEST_FIRST_DISTANCE + 30 + beyond);
        test_write_bits(&writer, 0, 13);
        writer.produced += 3;
        refuse_written(context, &writer, "distance symbol 30 or 31");
    }
}

static void matches_from_before_the_start(hr_context *context) {
    static const uint16_t sizes[] = {0, 1, 16383, 16384, 32767};
    for (size_t index = 0; index < HR_COUNT_OF(sizes); index++) {
        test_writer writer = fixed_block_after_zeros(sizes[index]);
        test_write_match(&writer, 10, sizes[index] + 1U);
        refuse_written(context, &writer, "a match from one byte before the start");
    }
}

static void the_lowest_bad_tile_is_named(hr_context *context) {
    static const uint64_t damaged[] = {39, 22, 21, 0};
    test_plan plan = test_plan_sample(1, 40, 200, 1U << HR_CODEC_GZIP | 1U << HR_CODEC_ZLIB);
    for (size_t index = 0; index < 2 * HR_COUNT_OF(damaged); index++) {
        const hr_tile *tile = &plan.tiles[damaged[index % HR_COUNT_OF(damaged)]];
        plan.file.data[tile->offset + tile->size / 2] ^= 0x10;
        if (index < HR_COUNT_OF(damaged)) {
            test_plan_assert_refused(context, &plan, NULL, tile->index);
        }
    }
    test_plan_assert_loads(context, &plan, NULL, 0);
    test_plan_free(&plan);
}

enum {
    GROUP = 100, /* streams that lie side by side on the GPU */
    FAULT_KINDS = HR_FAULT_TINY_BLOCKS + 1
};

static size_t streams_per_launch = 1;

/* Counts the sound streams as HR_FAULT_NONE, and of the others the first in each launch. */
static void decode_group(hr_context *context, uint64_t first_seed, size_t count, bool is_split,
                         uint64_t kinds[FAULT_KINDS]) {
    test_inflate_case cases[GROUP];
    test_bytes contents[GROUP] = {0};
    test_stream streams[GROUP];
    for (size_t index = 0; index < count; index++) {
        const uint64_t seed = first_seed + index;
        const test_inflate_case *made = &cases[index];
        cases[index] = test_damaged_case(seed, seed % (is_split ? 10 : 100) == 7);
        const bool is_sound =
            test_inflate(made->codec, &made->stream, made->size, &contents[index]) &&
            contents[index].size == made->size;
        streams[index] = (test_stream){.tile = {.offset = made->place % 32,
                                                .size = made->stream.size,
                                                .count = made->size,
                                                .codec = (uint8_t)made->codec,
                                                .widths = 1,
                                                .is_split = is_split},
                                       .bytes = made->stream.data,
                                       .values = is_sound ? contents[index].data : NULL};
    }
    test_vary_thread_order();
    test_decode_streams(context, streams, count, streams_per_launch, 0);
    for (size_t index = 0; index < count; index++) {
        const test_stream *stream = &streams[index];
        kinds[stream->fault] += stream->values != NULL || stream->fault != HR_FAULT_NONE;
        free(cases[index].stream.data);
        free(contents[index].data);
    }
}

static void decode_many(hr_context *context, uint64_t count, bool is_split) {
    uint64_t kinds[FAULT_KINDS] = {0};
    for (uint64_t first = 0; first < count; first += GROUP) {
        decode_group(context, first, hr_min_u64(GROUP, count - first), is_split, kinds);
    }
    print_message("%" PRIu64 " damaged streams: %" PRIu64 " are still sound, and the rest were "
                  "refused. The first fault in each launch of %zu:\n",
                  count, kinds[HR_FAULT_NONE], streams_per_launch);
    for (hr_fault kind = HR_FAULT_NONE + 1; kind <= HR_FAULT_TINY_BLOCKS; kind++) {
        if (kinds[kind] > 0) {
            print_message("%6" PRIu64 "  %s\n", kinds[kind], hr_fault_text(kind));
        }
    }
    assert_in_range(kinds[HR_FAULT_NONE], 0, count / 2);
    for (hr_fault kind = HR_FAULT_TRUNCATED;
         count / streams_per_launch >= 1000 && kind <= HR_FAULT_CHECKSUM; kind++) {
        assert_true(kinds[kind] > 0);
    }
}

static void many_streams(hr_context *context) {
    decode_many(context, test_case_count(100), false);
}

static void many_split_streams(hr_context *context) {
    decode_many(context, test_case_count(10), true);
}

/* With a number it runs only the last two tests, with that many streams in each launch. */
int main(int argc, char **argv) {
    if (argc > 1) {
        streams_per_launch = hr_max_u64(strtoul(argv[1], NULL, 10), 1);
        cmocka_set_test_filter("many_*");
    }
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(flipped_bits),
        TEST_ON_BOTH(every_bit_of_the_wrappers),
        TEST_ON_BOTH(truncation),
        TEST_ON_BOTH(tiles_of_the_wrong_length),
        TEST_ON_BOTH(bytes_after_the_stream_are_ignored),
        TEST_ON_GPU(forbidden_codes),
        TEST_ON_GPU(forbidden_symbols),
        TEST_ON_BOTH(matches_from_before_the_start),
        TEST_ON_BOTH(the_lowest_bad_tile_is_named),
        TEST_ON_GPU(many_streams),
        TEST_ON_GPU(many_split_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
