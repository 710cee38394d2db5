/* DEFLATE streams that thread blocks or CPU threads share, against zlib. */
#include "codecs/decode_cuda.h"
#include "codecs/split_layout.h"
#include "loader/relay.h"
#include "support/check.h"
#include "support/deflate_writer.h"
#include "support/gpu.h"
#include "support/inflate_case.h"
#include "support/plan.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#define PART ((size_t)HR_INFLATE_HISTORY) /* in a stream of up to 2 MiB */
#define SPAN ((size_t)HR_SPAN_BYTES)

/* The length that the CPU's threads inflate the stream to, or 0. No serial decoder stands behind
 * them here, so one that they wrongly refuse shows. */
static size_t relay(hr_context *context, const test_inflate_case *tested, uint32_t width,
                    const test_bytes *expected) {
    const hr_tile tile = {.size = tested->stream.size,
                          .count = tested->size,
                          .codec = (uint8_t)tested->codec,
                          .widths = 1};
    uint8_t *encoded = calloc(tile.size + HR_DEFLATE_PADDING, 1);
    uint8_t *values = malloc(tested->size);
    memcpy(encoded, tested->stream.data, tile.size);
    const hr_options options = {.struct_size = sizeof options, .threads = width};
    hr_error error;
    hr_call call;
    assert_ok(hr_call_begin(&call, context, &options, &error), error);
    hr_crew crew;
    hr_crew_init(&crew, &call, tile.count);
    size_t length = 0;
    assert_ok(hr_relay_inflate(&crew, width, &tile, encoded, values, &length), error);
    hr_crew_destroy(&crew);
    hr_call_end(&call);
    assert_true(length == 0 || length == expected->size);
    assert_memory_equal(values, expected->data, length);
    free(values);
    free(encoded);
    return length;
}

/* One thread takes the same steps as several, and also takes streams of too few blocks. */
static bool relay_agrees(hr_context *context, const test_inflate_case *tested) {
    test_bytes expected = {0};
    const bool valid = test_inflate(tested->codec, &tested->stream, tested->size, &expected);
    expected.size = valid ? expected.size : 0;
    assert_int_equal(relay(context, tested, 1, &expected), expected.size);
    (void)relay(context, tested, 4, &expected);
    free(expected.data);
    return expected.size == tested->size;
}

static bool is_gpu(const hr_context *context) {
    return hr_context_device(context).kind == HR_DEVICE_CUDA;
}

/* Frees the stream. */
static bool agrees(hr_context *context, hr_codec codec, test_bytes stream, size_t size,
                   uint64_t number) {
    test_vary_thread_order();
    const test_inflate_case tested = {codec, stream, size, number * 33};
    const bool valid = is_gpu(context)
                           ? test_split_agrees_with_zlib(context, &tested, "case %" PRIu64, number)
                           : relay_agrees(context, &tested);
    free(stream.data);
    return valid;
}

static void add_sample(test_bytes *data, test_random *random, test_texture texture, size_t size) {
    const test_bytes sample = test_bytes_sample(random, texture, size);
    test_bytes_add(data, sample.data, size);
    free(sample.data);
}

/* Stretches of several textures, as in the byte planes of an image. */
static test_bytes patchwork(test_random *random, size_t size) {
    test_bytes data = {0};
    while (data.size < size) {
        const size_t stretch =
            hr_min_u64(size - data.size, 1 + test_random_below(random, 2 * SPAN));
        add_sample(&data, random, test_random_below(random, TEST_TEXTURES), stretch);
    }
    return data;
}

static test_bytes by_libdeflate(const test_bytes *data, int level) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    test_bytes stream = {0};
    test_bytes_add(&stream, NULL, libdeflate_gzip_compress_bound(compressor, data->size));
    stream.size =
        libdeflate_gzip_compress(compressor, data->data, data->size, stream.data, stream.size);
    libdeflate_free_compressor(compressor);
    return stream;
}

static test_inflate_case random_case(uint64_t seed, size_t size) {
    static const int flushes[] = {Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_BLOCK};
    test_random random = {seed};
    const test_bytes data = patchwork(&random, size);
    const test_deflate_settings settings = {
        .codec = seed % 7 == 6 ? HR_CODEC_GZIP : test_deflate_codec(seed),
        .level = (int)((seed + 3) % 10),
        .strategy = seed % 2 == 0 ? Z_DEFAULT_STRATEGY : (int)(1 + seed / 2 % Z_FIXED),
        .memory_level = 5 + (int)test_random_below(&random, 5),
        .flush = flushes[test_random_below(&random, HR_COUNT_OF(flushes))],
        .flush_every = seed % 4 == 2 ? 1000 + test_random_below(&random, SPAN) : 0};
    const test_bytes stream = seed % 7 == 6 ? by_libdeflate(&data, (int)(seed % 13))
                                            : test_deflate(&settings, data.data, size);
    free(data.data);
    return (test_inflate_case){settings.codec, stream, size, seed};
}

static void streams_of_zlib_and_libdeflate(hr_context *context) {
    for (uint64_t seed = 0; seed < test_case_count(14); seed++) {
        const test_inflate_case made = random_case(seed, 4 * PART + seed * 7919 % (4 * PART));
        assert_true(agrees(context, made.codec, made.stream, made.size, seed));
    }
}

static void sizes_around_a_part(hr_context *context) {
    static const size_t sizes[] = {1, PART - 1, PART, PART + 1, 2 * PART, 2 * PART + 9};
    for (uint64_t number = 0; number < 2 * HR_COUNT_OF(sizes); number++) {
        const size_t size = sizes[number / 2];
        const test_deflate_settings settings = {.codec = test_deflate_codec(number / 3),
                                                .level = number % 2 == 0 ? 0 : 6};
        const test_bytes data = test_bytes_sample(&(test_random){number}, TEST_CONSTANT, size);
        const test_bytes stream = test_deflate(&settings, data.data, size);
        assert_true(agrees(context, settings.codec, stream, size, number));
        free(data.data);
    }
}

/* Every byte is a copy from the first part, through all the parts between. The last case has parts
 * longer than the history. */
static void copies_through_every_part(hr_context *context) {
    static const uint16_t distances[] = {1, 255, 32767, 32768, 30011};
    for (uint64_t number = 0; number < HR_COUNT_OF(distances); number++) {
        const size_t size = number + 1 < HR_COUNT_OF(distances) ? 5 * PART : 2 * HR_MIB + PART;
        const test_bytes noise = test_bytes_sample(&(test_random){number}, TEST_NOISE, PART);
        test_writer writer = {0};
        test_write_stored(&writer, false, noise.data, distances[number]);
        test_write_fixed(&writer, true);
        for (uint32_t match = 0; writer.produced < size; match++) {
            test_write_match(&writer, 258 - match % 3, distances[number]);
        }
        test_write_symbol(&writer, TEST_END_OF_BLOCK);
        assert_true(agrees(context, HR_CODEC_DEFLATE, writer.stream, writer.produced, number));
        free(noise.data);
    }
}

typedef struct starts {
    uint32_t spans;
    uint32_t found;
    uint32_t confirmed;
} starts;

/* What the kernels make of a raw stream, which decides only how fast they are. */
static starts count_starts(hr_context *context, const test_bytes *stream, size_t size) {
    const hr_tile tile = {
        .size = stream->size, .count = size, .codec = HR_CODEC_DEFLATE, .widths = 1, .is_split = 1};
    const hr_split_layout layout = hr_split_layout_of(&tile);
    const size_t bytes_start = hr_round_up(sizeof tile + sizeof(uint64_t), HR_GPU_ALIGNMENT);
    const size_t scratch_start = hr_round_up(bytes_start + stream->size, HR_GPU_ALIGNMENT);
    test_bytes memory = {0};
    test_bytes_add(&memory, &tile, sizeof tile);
    test_bytes_add(&memory, NULL, bytes_start - memory.size);
    test_bytes_add(&memory, stream->data, stream->size);
    test_bytes_add(&memory, NULL, scratch_start + hr_decode_cuda_scratch(&tile) - memory.size);
    uint8_t *device = test_device_new(context, memory.data, memory.size);
    hr_decode_params params = {.tiles = (const hr_tile *)device,
                               .tile_count = 1,
                               .encoded = device + bytes_start,
                               .scratch = device + scratch_start,
                               .fault = (unsigned long long *)(device + sizeof tile)};
    hr_error error;
    hr_call call;
    assert_ok(hr_call_begin(&call, context, NULL, &error), error);
    assert_ok(hr_decode_cuda_prepare(context->gpu, &params, &error), error);
    assert_ok(hr_decode_cuda(context->gpu, &params, HR_NEEDS_SPLIT, NULL, &error), error);
    hr_call_end(&call);
    test_device_read(context, memory.data, device, memory.size);
    const hr_span *spans = (const hr_span *)(memory.data + scratch_start + layout.spans);
    starts counted = {.spans = layout.span_count};
    for (uint32_t span = 0; span < counted.spans; span++) {
        counted.found += spans[span].start != HR_NO_POSITION;
        counted.confirmed += spans[span].bytes_before != HR_UNCONFIRMED;
    }
    test_device_free(context, device, memory.size);
    free(memory.data);
    return counted;
}

/* A start is real if zlib comes to the end of a block there. */
static starts count_starts_on_cpu(test_bytes stream, size_t size) {
    test_bytes padded = {0};
    test_bytes_add(&padded, stream.data, stream.size);
    test_bytes_add(&padded, NULL, HR_DEFLATE_PADDING);
    const hr_deflate_stream bits = {padded.data, 8 * stream.size};
    uint8_t *values = malloc(size);
    z_stream zlib = {.next_in = stream.data,
                     .avail_in = (uInt)stream.size,
                     .next_out = values,
                     .avail_out = (uInt)size};
    assert_int_equal(inflateInit2(&zlib, -MAX_WBITS), Z_OK);
    starts counted = {.spans = (uint32_t)(stream.size / SPAN + 1)};
    uint64_t real = 0;
    for (size_t from = 0; from < stream.size; from += SPAN) {
        const uint64_t found = hr_deflate_find_block(&bits, from, from + SPAN);
        while (real < found && inflate(&zlib, Z_BLOCK) == Z_OK) {
            real = hr_deflate_skip_padding(&bits, 8 * zlib.total_in - (uLong)zlib.data_type % 64);
        }
        counted.found += found < bits.end;
        counted.confirmed += found < bits.end && found == real;
    }
    (void)inflateEnd(&zlib);
    free(values);
    free(padded.data);
    return counted;
}

static void real_starts_are_found(hr_context *context) {
    test_random random = {1};
    test_bytes data = {0};
    for (uint32_t turn = 0; turn < 4; turn++) {
        add_sample(&data, &random, turn % 2 == 0 ? TEST_SKY : TEST_NOISE, 3 * SPAN);
    }
    const test_deflate_settings settings = {.codec = HR_CODEC_DEFLATE, .level = 1};
    const test_bytes stream = test_deflate(&settings, data.data, data.size);
    const starts counted = is_gpu(context) ? count_starts(context, &stream, data.size)
                                           : count_starts_on_cpu(stream, data.size);
    assert_int_equal(counted.confirmed, counted.found);
    assert_in_range(counted.found, counted.spans - 1, counted.spans);
    free(stream.data);
    free(data.data);
}

/* The longest stored blocks, whose contents are a stream of short blocks. In the last case the
 * first survey passes so many false starts that it gives up. */
static void streams_inside_stored_blocks(hr_context *context) {
    for (uint64_t number = 0; number < 3; number++) {
        const test_deflate_settings settings = {
            .codec = HR_CODEC_DEFLATE, .level = 1, .memory_level = 5};
        const test_bytes data =
            test_bytes_sample(&(test_random){number}, number == 0 ? TEST_SKY : TEST_NOISE,
                              (number < 2 ? 6 : 14) * SPAN);
        const test_bytes inner = test_deflate(&settings, data.data, data.size);
        test_writer writer = {0};
        const size_t step = number < 2 ? UINT16_MAX : SPAN + SPAN / 4 - 1;
        test_write_stored(&writer, false, data.data, SPAN / 8);
        for (size_t at = 0; at < inner.size; at += step) {
            const size_t size = hr_min_u64(step, inner.size - at);
            test_write_stored(&writer, at + size == inner.size, inner.data + at, (uint16_t)size);
        }
        if (is_gpu(context)) {
            const starts counted = count_starts(context, &writer.stream, writer.produced);
            assert_true(counted.confirmed < counted.found);
            assert_true(number < 2 || (counted.confirmed == 1 && counted.found > 10));
        }
        assert_true(agrees(context, HR_CODEC_DEFLATE, writer.stream, writer.produced, number));
        free(inner.data);
        free(data.data);
    }
}

static void streams_that_no_compressor_writes(hr_context *context) {
    for (uint64_t seed = 0; seed < test_case_count(is_gpu(context) ? 1 : 20); seed++) {
        const test_writer writer = test_write_random_stream(&(test_random){seed}, 30000);
        assert_true(agrees(context, HR_CODEC_DEFLATE, writer.stream, writer.produced, seed));
    }
}

static void a_guess_that_fills_its_entries(hr_context *context) {
    const test_bytes noise = test_bytes_sample(&(test_random){0}, TEST_NOISE, SPAN + 9);
    test_writer writer = {0};
    for (uint32_t block = 0; block < 5; block++) {
        test_write_stored(&writer, block == 4, noise.data, (uint16_t)noise.size);
        if (block == 2) {
            test_write_fixed(&writer, false);
            while (writer.produced < 3 * HR_MIB) {
                test_write_match(&writer, 258, 32768 - (uint32_t)writer.produced % 7);
            }
            test_write_symbol(&writer, TEST_END_OF_BLOCK);
        }
    }
    assert_true(agrees(context, HR_CODEC_DEFLATE, writer.stream, writer.produced, 0));
    free(noise.data);
}

static void damaged_streams(hr_context *context) {
    uint64_t refused = 0;
    for (uint64_t seed = 0; seed < test_case_count(12); seed++) {
        test_inflate_case made = random_case(seed, 3 * PART + 100);
        test_random random = {~seed};
        const size_t place = test_random_below(&random, made.stream.size);
        const uint8_t bit = (uint8_t)(1U << seed % 8);
        switch (seed % 10) {
        case 0: /* in the wrapper or the first block's header */
        case 1:
            made.stream.data[seed % 10 * place % 40] ^= bit;
            break;
        case 2:
            made.stream.size = place;
            break;
        case 3:
            made.stream.size--;
            break;
        case 4:
            made.stream.data[made.stream.size - 1 - place % 4] ^= bit;
            break;
        case 5:
            made.size = seed / 10 % 2 == 0 ? made.size + 1 : PART + place % (2 * PART);
            break;
        default:
            made.stream.data[place] ^= bit;
        }
        refused += !agrees(context, made.codec, made.stream, made.size, seed);
    }
    assert_true(refused > test_case_count(12) / 2);
}

static void a_match_from_before_the_start(hr_context *context) {
    test_writer writer = {0};
    test_write_stored(&writer, false, NULL, PART - 1);
    test_write_fixed(&writer, true);
    while (writer.produced < 3 * PART) {
        test_write_match(&writer, 258, PART);
    }
    test_write_symbol(&writer, TEST_END_OF_BLOCK);
    assert_false(agrees(context, HR_CODEC_DEFLATE, writer.stream, writer.produced, 0));
}

/* Each span's blocks are few enough for a kernel, but not all of them together. */
static void too_many_blocks_go_to_the_cpu(hr_context *context) {
    test_plan plan = test_plan_of_rows(HR_UINT8, 1, 3);
    test_writer writer = {0};
    for (uint32_t block = 0; block < 17000; block++) {
        test_write_stored(&writer, false, NULL, 0);
    }
    test_write_stored(&writer, true, plan.expected.data, 3);
    test_plan_store(&plan, 0, HR_CODEC_DEFLATE, writer.stream);
    plan.tiles[0].is_split = true;
    const test_outcome outcome = test_plan_load(context, &plan, NULL, 0);
    assert_ok(outcome.status, outcome.error);
    assert_int_equal(outcome.report.cpu_tiles, 1);
    test_plan_free(&plan);
}

static void split_and_whole_tiles_in_one_batch(hr_context *context) {
    test_plan plan = test_plan_sample(0, 10, PART / 2 + 999, TEST_ALL_CODECS);
    for (uint64_t index = 0; index < 8; index++) {
        plan.tiles[index].is_split = hr_codec_is_deflate(plan.tiles[index].codec);
    }
    test_plan_assert_loads(context, &plan, NULL, 2);
    plan.file.data[plan.tiles[7].offset + plan.tiles[7].size / 2] ^= 1;
    test_plan_assert_refused(context, &plan, NULL, 7);
    test_plan_free(&plan);
}

static void only_large_tiles_are_split(hr_context *context) {
    const test_standin standin = test_need_standin();
    for (uint64_t pixels = HR_MIB / 2 - 1; pixels <= HR_MIB / 2; pixels++) {
        test_plan plan = test_plan_of_rows(HR_UINT8, 1, pixels);
        test_plan_encode(&plan, 0, HR_CODEC_GZIP, plan.expected.data);
        const uint64_t before = standin.launches("split_write");
        test_plan_assert_loads(context, &plan, NULL, 0);
        assert_int_equal(standin.launches("split_write") - before, pixels == HR_MIB / 2);
        test_plan_free(&plan);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(streams_of_zlib_and_libdeflate),
        TEST_ON_BOTH(sizes_around_a_part),
        TEST_ON_BOTH(copies_through_every_part),
        TEST_ON_BOTH(real_starts_are_found),
        TEST_ON_BOTH(streams_inside_stored_blocks),
        TEST_ON_BOTH(streams_that_no_compressor_writes),
        TEST_ON_CPU(a_guess_that_fills_its_entries),
        TEST_ON_BOTH(damaged_streams),
        TEST_ON_BOTH(a_match_from_before_the_start),
        TEST_ON_GPU(too_many_blocks_go_to_the_cpu),
        TEST_ON_GPU(split_and_whole_tiles_in_one_batch),
        TEST_ON_GPU(only_large_tiles_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
