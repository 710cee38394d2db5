/* Restoration and placement at every SIMD level, against the plain reference. */
#include "codecs/decode_cpu.h"
#include "core/cpu.h"
#include "support/check.h"
#include "support/tile_case.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const hr_pixel_format float32 = {HR_FLOAT32, HR_FLOAT32, 4, 4, .scale = 1};
static const hr_pixel_format float64 = {HR_FLOAT64, HR_FLOAT64, 8, 8, .scale = 1};

static void check_stretch(test_random *random, const test_image *image, const hr_tile *stretch) {
    uint8_t *values = test_random_values(random, image, stretch);
    test_tile_case made = test_tile_case_of(image, stretch, values, HR_CODEC_NONE, 0);
    for (hr_simd simd = HR_SIMD_PORTABLE; simd <= hr_cpu_simd(); simd++) {
        assert_int_equal(test_tile_case_decode(&made, simd), HR_FAULT_NONE);
        test_tile_case_check(&made);
    }
    test_tile_case_free(&made);
    free(values);
}

static void tiles_and_stretches_of_any_format_and_grid(void **state) {
    (void)state;
    test_random random = {1};
    for (uint64_t round = 0; round < test_case_count(3000); round++) {
        const test_image image = test_random_image(&random, round % 4 == 0 ? 60000 : 2000);
        const hr_tile tile = test_random_tile(
            &random, &image, test_random_below(&random, image.tile_count), TEST_ANY_WIDTH);
        check_stretch(&random, &image, &tile);
        const uint64_t first = test_random_below(&random, tile.count);
        const hr_tile stretch =
            test_stretch_of(&tile, first, 1 + test_random_below(&random, tile.count - first));
        check_stretch(&random, &image, &stretch);
    }
}

/* The image's length also sets the output's offset within a vector. */
static void every_input_offset_at_every_short_length(void **state) {
    (void)state;
    test_random random = {2};
    for (int64_t length = 1; length <= 200; length++) {
        for (size_t offset = 0; offset < 64; offset++) {
            const test_image image =
                test_image_of(test_random_format(&random), 1, &length, &length);
            const hr_tile tile = test_random_tile(&random, &image, 0, TEST_ANY_WIDTH);
            uint8_t *values = test_random_values(&random, &image, &tile);
            test_tile_case made = test_tile_case_of(&image, &tile, values, HR_CODEC_NONE, 0);
            _Alignas(64) uint8_t input[64 + 200 * sizeof(double)];
            memcpy(input + offset, made.encoded, tile.size);
            for (hr_simd simd = HR_SIMD_PORTABLE; simd <= hr_cpu_simd(); simd++) {
                const hr_cpu_target target = {&image.format, &image.grid, made.pixels, simd, NULL};
                hr_restore_cpu(&target, &tile, input + offset, tile.widths);
                test_tile_case_check(&made);
            }
            test_tile_case_free(&made);
            free(values);
        }
    }
}

static void dither_runs_on_past_the_last_seed(void **state) {
    (void)state;
    test_random random = {3};
    const int64_t shape[] = {3, 14000};
    const int64_t tile_shape[] = {3, 13000};
    hr_pixel_format format = float64;
    format.dither = HR_DITHER_SUBTRACT;
    const test_image image = test_image_of(format, 2, shape, tile_shape);
    const hr_tile tile = {.count = 39000,
                          .size = 39000,
                          .scale = 0.3,
                          .dither = {.seed = 9998},
                          .kind = HR_VALUES_QUANTIZED,
                          .widths = 1};
    check_stretch(&random, &image, &tile);
}

enum {
    COPIES = 67 /* enough for the vector loop and its tail */
};

/* Restores copies of one value at every level, and checks each pixel's bits. */
static void expect_pixel(hr_pixel_format format, hr_tile tile, uint64_t value, uint64_t pixel) {
    const int64_t length = COPIES;
    const test_image image = test_image_of(format, 1, &length, &length);
    uint8_t values[COPIES * sizeof value];
    for (size_t index = 0; index < COPIES; index++) {
        memcpy(values + index * tile.widths, &value, tile.widths);
    }
    tile.count = COPIES;
    tile.byte_order = HR_BYTES_LITTLE_ENDIAN;
    for (hr_simd simd = HR_SIMD_PORTABLE; simd <= hr_cpu_simd(); simd++) {
        _Alignas(double) uint8_t pixels[COPIES * sizeof pixel];
        hr_restore_cpu(&(hr_cpu_target){&format, &image.grid, pixels, simd, NULL}, &tile, values,
                       tile.widths);
        for (size_t index = 0; index < COPIES; index++) {
            assert_memory_equal(pixels + index * format.output_size, &pixel, format.output_size);
        }
    }
}

static void values_worked_by_hand(void **state) {
    (void)state;
    const hr_pixel_format uint16 = {HR_INT16, HR_UINT16, 2, 2, .flip_sign = 1};
    expect_pixel(uint16, (hr_tile){.widths = 4}, 0xFFFF8001, 1);
    expect_pixel(uint16, (hr_tile){.widths = 1}, 0xFF, 0x80FF);

    /* A signalling NaN keeps its bits, and a scaled NaN stays one. */
    const hr_tile lossless = {.kind = HR_VALUES_FLOAT, .widths = 4};
    expect_pixel(float32, lossless, 0xFF800001, 0xFF800001);
    hr_pixel_format doubled = float32;
    doubled.scaled = 1;
    doubled.scale = -2;
    expect_pixel(doubled, lossless, 0x7FC00000, 0x7FC00000);

    hr_tile quantized = {.kind = HR_VALUES_QUANTIZED,
                         .widths = 4,
                         .scale = 1,
                         .zero = 5,
                         .blank = -INT32_MAX,
                         .has_blank = 1};
    expect_pixel(doubled, quantized, 0x80000001, 0x7FC00000);
    hr_pixel_format keeps_zero = float64;
    keeps_zero.dither = HR_DITHER_SUBTRACT_KEEP_ZERO;
    expect_pixel(keeps_zero, quantized, 0x80000002, 0);
    quantized.blank = -INT32_MAX + 1;
    expect_pixel(keeps_zero, quantized, 0x80000002, 0x7FF8000000000000);

    /* 3 x (1 / 3) rounds to 1; fused with the sum, it would leave -2^-54. */
    quantized.scale = 1.0 / 3;
    quantized.zero = -1;
    expect_pixel(float64, quantized, 3, 0);
}

static void pixels_past_four_billion(void **state) {
    (void)state;
    const hr_pixel_format format = {HR_UINT8, HR_INT8, 1, 1, .flip_sign = 1};
    const int64_t shape[] = {70000, 70000};
    const int64_t tile_shape[] = {70000, 69000};
    const test_image image = test_image_of(format, 2, shape, tile_shape);
    uint8_t *pixels = mmap(NULL, image.pixel_count, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(pixels != MAP_FAILED);
    const hr_tile stretch = {.first = (uint64_t)69999 * 69000 - 1, .count = 2, .widths = 1};
    hr_restore_cpu(&(hr_cpu_target){&format, &image.grid, pixels, hr_cpu_simd(), NULL}, &stretch,
                   (const uint8_t[]){1, 2}, 1);
    assert_int_equal(pixels[(uint64_t)69998 * 70000 + 68999], 0x81);
    assert_int_equal(pixels[(uint64_t)69999 * 70000], 0x82);
    assert_int_equal(munmap(pixels, image.pixel_count), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_and_stretches_of_any_format_and_grid),
        cmocka_unit_test(every_input_offset_at_every_short_length),
        cmocka_unit_test(dither_runs_on_past_the_last_seed),
        cmocka_unit_test(values_worked_by_hand),
        cmocka_unit_test(pixels_past_four_billion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
