/* HCOMPRESS: every SIMD level gives the same fault or the same values. CFITSIO cannot judge here,
 * as it trusts its input. */
#include "host_tile.h"

enum {
    LONGEST_SIDE = 2500, /* past the values of one stretch */
    MOST_VALUES = 5000
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_input input = {data, size};
    const uint8_t width = (uint8_t)(1U << fuzz_take(&input, 1) % 3);
    const uint32_t flags = fuzz_take(&input, 1);
    const hr_pixel_format format = {.smooth = flags & 1};

    /* The tile has the shape that the stream claims, if that is small. */
    fuzz_input header = input;
    (void)fuzz_take(&header, 2);
    const uint32_t rows = 1 + (fuzz_take(&header, 4) - 1) % LONGEST_SIDE;
    const uint32_t columns = 1 + (fuzz_take(&header, 4) - 1) % (MOST_VALUES / rows);
    const hr_tile tile = {.size = input.size,
                          .count = (uint64_t)rows * columns,
                          .columns = flags & 2 ? rows : columns,
                          .codec = HR_CODEC_HCOMPRESS,
                          .widths = width};

    const size_t bytes = tile.count * width;
    uint8_t *expected = fuzz_filled(bytes, 0);
    const hr_fault fault =
        fuzz_decode_host_tile(&format, &tile, input.data, HR_SIMD_PORTABLE, expected);
    uint8_t *values = fuzz_filled(bytes, 0);
    FUZZ_REQUIRE(fuzz_decode_host_tile(&format, &tile, input.data, hr_cpu_simd(), values) == fault);
    FUZZ_REQUIRE(memcmp(values, expected, bytes) == 0);
    free(values);
    free(expected);
    return 0;
}
