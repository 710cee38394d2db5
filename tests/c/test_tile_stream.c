/* A streamed tile gives the reference's pixels, and the faults that a whole one gives. */
#include "codecs/decode_cpu.h"
#include "codecs/tile_stream.h"
#include "core/cpu.h"
#include "core/error.h"
#include "support/check.h"
#include "support/deflate.h"
#include "support/guarded.h"
#include "support/rice_encoder.h"
#include "support/tile_case.h"

#include <stdlib.h>
#include <string.h>

enum {
    CAPACITY = 64 * HR_KIB,
    TILE_OFFSET = 3 /* in the source, so that it does not pass for a gzipped file */
};

static hr_status drain(hr_tile_stream *stream, const test_tile_case *made, hr_simd simd,
                       uint8_t *values, hr_error *error) {
    const hr_cpu_target target = {&made->image.format, &made->image.grid, made->pixels, simd, NULL};
    for (uint64_t done = 0;;) {
        hr_tile stretch;
        HR_TRY(hr_tile_stream_next(stream, values, CAPACITY, &stretch, error));
        if (stretch.count == 0) {
            assert_int_equal(done, made->tile.count);
            return HR_OK;
        }
        assert_int_equal(stretch.codec, HR_CODEC_NONE);
        assert_int_equal(stretch.first, done);
        assert_int_equal(stretch.size, stretch.count * stretch.widths);
        hr_restore_cpu(&target, &stretch, values, stretch.widths);
        done += stretch.count;
    }
}

/* From a source that lacks the last `missing` bytes of the tile. */
static hr_status stream_tile(const test_tile_case *made, size_t missing, hr_simd simd,
                             hr_error *error) {
    hr_tile tile = made->tile;
    tile.offset = TILE_OFFSET;
    const size_t size = TILE_OFFSET + tile.size - missing;
    uint8_t *file = test_guarded_new(NULL, size, TEST_GUARD_END);
    memcpy(file + TILE_OFFSET, made->encoded, size - TILE_OFFSET);
    uint8_t *values = test_guarded_new(NULL, CAPACITY, TEST_GUARD_END);
    hr_source *source = NULL;
    assert_ok(hr_source_open_memory(file, size, &source, error), *error);
    hr_tile_stream *stream = NULL;
    hr_status status =
        hr_tile_stream_open(source, &made->image.format, &tile, simd, &stream, error);
    if (status == HR_OK) {
        status = drain(stream, made, simd, values, error);
    }
    hr_tile_stream_close(stream);
    hr_source_close(source);
    test_guarded_free(values, CAPACITY);
    test_guarded_free(file, size);
    return status;
}

static void expect_pixels_and_free(test_tile_case *made) {
    for (hr_simd simd = HR_SIMD_PORTABLE; simd <= hr_cpu_simd(); simd++) {
        hr_error error;
        assert_ok(stream_tile(made, 0, simd, &error), error);
        test_tile_case_check(made);
    }
    test_tile_case_free(made);
}

static void expect_as_when_whole(const test_tile_case *made) {
    hr_error error;
    const hr_status status = stream_tile(made, 0, hr_cpu_simd(), &error);
    const hr_fault fault = test_tile_case_decode(made, hr_cpu_simd());
    assert_string_equal(status == HR_OK ? hr_fault_text(HR_FAULT_NONE) : error.message,
                        hr_fault_text(fault));
    assert_int_equal(status, fault == HR_FAULT_NONE ? HR_OK : HR_ERROR_FORMAT);
}

/* Two tiles side by side, so that stretches cross rows. The larger have many windows of input. */
static test_tile_case random_case(test_random *random, uint64_t most_rows, hr_codec codec) {
    const int64_t shape[] = {1 + (int64_t)test_random_below(random, most_rows), 601};
    const int64_t tile_shape[] = {shape[0], 301};
    const test_image image = test_image_of(test_random_format(random), 2, shape, tile_shape);
    return test_random_tile_case(random, &image, codec);
}

static void tiles_of_every_codec_order_and_width(void **state) {
    (void)state;
    test_random random = {1};
    for (uint64_t round = 0; round < test_case_count(400); round++) {
        test_tile_case made =
            random_case(&random, round % 3 == 0 ? 400 : 8, (hr_codec)(HR_CODEC_RICE + round % 4));
        expect_pixels_and_free(&made);
    }
}

static void tiles_of_a_few_pixels(void **state) {
    (void)state;
    test_random random = {2};
    for (uint64_t round = 0; round < test_case_count(600); round++) {
        const test_image image = test_random_image(&random, 4);
        test_tile_case made =
            test_random_tile_case(&random, &image, (hr_codec)(HR_CODEC_RICE + round % 4));
        expect_pixels_and_free(&made);
    }
}

static void spare_bytes_cannot_pass_for_the_gzip_trailer(void **state) {
    (void)state;
    test_random random = {3};
    for (uint64_t round = 0; round < test_case_count(100); round++) {
        test_tile_case made = random_case(&random, 8, HR_CODEC_GZIP);
        made.tile.widths |= 4 | 8;
        const uint32_t false_trailer[] = {0, (uint32_t)made.tile.count << round % 4};
        test_tile_case_append(&made, false_trailer, sizeof false_trailer);
        expect_pixels_and_free(&made);
    }
}

static void a_gzip_header_may_have_every_field_and_span_windows(void **state) {
    (void)state;
    test_random random = {6};
    static uint8_t extra[UINT16_MAX];
    for (uint8_t damage = 0; damage < 8; damage++) {
        test_tile_case made = random_case(&random, 8, HR_CODEC_NONE);
        gz_header header = {.extra = extra,
                            .extra_len = sizeof extra,
                            .name = (uint8_t[]){"ab"},
                            .comment = (uint8_t[]){"c"},
                            .hcrc = 1};
        const test_deflate_settings settings = {
            .codec = HR_CODEC_GZIP, .level = 1, .header = &header};
        const test_bytes deflated = test_deflate(&settings, made.encoded, made.tile.size);
        deflated.data[4] ^= damage; /* the time, which only the header's own CRC covers */
        made.tile.codec = HR_CODEC_GZIP;
        made.tile.size = 0;
        test_tile_case_append(&made, deflated.data, deflated.size);
        free(deflated.data);
        expect_as_when_whole(&made);
        test_tile_case_check(&made);
        expect_pixels_and_free(&made);
    }
}

static void a_zero_run_may_span_many_windows(void **state) {
    (void)state;
    const int32_t values[] = {0, 5, 9000000, 9000001, -3000000};
    const int64_t length = HR_COUNT_OF(values);
    const hr_pixel_format format = {HR_INT32, HR_INT32, 4, 4, .rice_block = 32};
    const test_image image = test_image_of(format, 1, &length, &length);
    const hr_tile plain = {.count = HR_COUNT_OF(values), .widths = 4};
    test_tile_case made =
        test_tile_case_of(&image, &plain, (const uint8_t *)values, HR_CODEC_RICE, 0);
    const test_bits bits = test_rice_encode(values, plain.count, 4, 32, 2);
    assert_true(bits.size > 2 * HR_TILE_STREAM_BYTES);
    made.tile.size = 0;
    test_tile_case_append(&made, bits.bytes, bits.size);
    free(bits.bytes);
    expect_pixels_and_free(&made);
}

static void damage_gives_the_same_fault_as_in_a_whole_tile(void **state) {
    (void)state;
    test_random random = {4};
    for (uint64_t round = 0; round < test_case_count(300); round++) {
        test_tile_case made =
            random_case(&random, round % 10 == 0 ? 200 : 4, (hr_codec)(HR_CODEC_RICE + round % 3));
        const hr_tile sound = made.tile;
        made.tile.size = test_random_below(&random, sound.size);
        expect_as_when_whole(&made);
        made.tile.size = sound.size - 1;
        expect_as_when_whole(&made);

        made.tile = sound;
        made.tile.count--;
        expect_as_when_whole(&made);
        made.tile = sound;
        if (hr_codec_is_deflate(sound.codec)) {
            made.tile.widths = sound.kind == HR_VALUES_FLOAT ? 8 : (uint8_t)(1 + round / 3 % 15);
            expect_as_when_whole(&made);
            made.tile = sound;
        }

        made.encoded[sound.size - 1 - test_random_below(&random, 5)] ^= 0x10;
        expect_as_when_whole(&made);
        made.encoded[test_random_below(&random, sound.size)] ^= 0x10;
        expect_as_when_whole(&made);
        test_tile_case_free(&made);
    }
}

static void a_source_that_ends_early_is_an_error(void **state) {
    (void)state;
    test_random random = {5};
    for (hr_codec codec = HR_CODEC_RICE; codec <= HR_CODEC_DEFLATE; codec++) {
        test_tile_case made = random_case(&random, 400, codec);
        hr_error error;
        assert_int_equal(stream_tile(&made, 1, hr_cpu_simd(), &error), HR_ERROR_FORMAT);
        assert_non_null(strstr(error.message, "truncated"));
        test_tile_case_free(&made);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_of_every_codec_order_and_width),
        cmocka_unit_test(tiles_of_a_few_pixels),
        cmocka_unit_test(spare_bytes_cannot_pass_for_the_gzip_trailer),
        cmocka_unit_test(a_gzip_header_may_have_every_field_and_span_windows),
        cmocka_unit_test(a_zero_run_may_span_many_windows),
        cmocka_unit_test(damage_gives_the_same_fault_as_in_a_whole_tile),
        cmocka_unit_test(a_source_that_ends_early_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
