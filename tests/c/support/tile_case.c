#include "support/tile_case.h"

#include "codecs/decode_cpu.h"
#include "support/check.h"
#include "support/deflate.h"
#include "support/guarded.h"
#include "support/rice_encoder.h"

#include <stdlib.h>
#include <string.h>

enum {
    SENTINEL = 0xA5
};

static size_t image_bytes(const test_image *image) {
    return image->pixel_count * image->format.output_size;
}

/* Whole pixels, and by the image's size any number of them within the widest vector. */
static size_t margin(const test_image *image) {
    return (64 + image->pixel_count % 64) * image->format.output_size;
}

static void clear(const test_image *image, uint8_t *pixels) {
    memset(pixels - margin(image), SENTINEL, image_bytes(image) + 2 * margin(image));
}

static uint8_t *new_pixels(const test_image *image) {
    uint8_t *allocation = malloc(image_bytes(image) + 2 * margin(image));
    assert_non_null(allocation);
    clear(image, allocation + margin(image));
    return allocation + margin(image);
}

test_tile_case test_tile_case_of(const test_image *image, const hr_tile *plain,
                                 const uint8_t *values, hr_codec codec, int deflate_level) {
    test_tile_case made = {*image, *plain, NULL, new_pixels(image), new_pixels(image)};
    test_restore_reference(image, plain, values, made.expected);
    made.tile.codec = (uint8_t)codec;
    if (codec == HR_CODEC_RICE) {
        const test_bits bits = test_rice_encode(values, plain->count, plain->widths,
                                                image->format.rice_block, TEST_RICE_SHORTEST);
        made.encoded = bits.bytes;
        made.tile.size = bits.size;
        made.tile.byte_order = HR_BYTES_LITTLE_ENDIAN;
        return made;
    }
    made.encoded =
        test_arrange_bytes(values, plain->count, plain->widths, (hr_byte_order)plain->byte_order);
    if (codec != HR_CODEC_NONE) {
        const test_deflate_settings settings = {.codec = codec, .level = deflate_level};
        const test_bytes deflated = test_deflate(&settings, made.encoded, plain->size);
        free(made.encoded);
        made.encoded = deflated.data;
        made.tile.size = deflated.size;
    }
    return made;
}

test_tile_case test_random_tile_case(test_random *random, const test_image *image, hr_codec codec) {
    const hr_tile plain =
        test_random_tile(random, image, test_random_below(random, image->tile_count),
                         codec == HR_CODEC_RICE ? TEST_RICE_WIDTHS : TEST_ANY_WIDTH);
    uint8_t *values = test_random_values(random, image, &plain);
    test_tile_case made =
        test_tile_case_of(image, &plain, values, codec, (int)test_random_below(random, 5));
    free(values);
    if (hr_codec_is_deflate(made.tile.codec)) {
        const uint64_t possible = plain.kind == HR_VALUES_FLOAT ? 4 | 8 : TEST_ANY_WIDTH;
        made.tile.widths |= (uint8_t)(test_random_next(random) & possible);
    }
    return made;
}

void test_tile_case_append(test_tile_case *tile_case, const void *bytes, size_t size) {
    uint8_t *longer = realloc(tile_case->encoded, tile_case->tile.size + size);
    assert_non_null(longer);
    memcpy(longer + tile_case->tile.size, bytes, size);
    tile_case->encoded = longer;
    tile_case->tile.size += size;
}

hr_fault test_tile_case_decode(const test_tile_case *tile_case, hr_simd simd) {
    const test_image *image = &tile_case->image;
    const hr_tile *tile = &tile_case->tile;
    const hr_cpu_target target = {&image->format, &image->grid, tile_case->pixels, simd, NULL};
    hr_cpu_decoder *decoder = hr_cpu_decoder_create(hr_decode_cpu_scratch(tile));
    assert_non_null(decoder);
    hr_fault faults[2];
    for (test_guard guard = TEST_GUARD_END; guard <= TEST_GUARD_START; guard++) {
        clear(image, tile_case->pixels);
        uint8_t *input = test_guarded_new(tile_case->encoded, tile->size, guard);
        faults[guard] = hr_decode_cpu(decoder, &target, tile, input);
        test_guarded_free(input, tile->size);
    }
    hr_cpu_decoder_destroy(decoder);
    assert_int_equal(faults[0], faults[1]);
    assert_memory_equal(tile_case->pixels - margin(image), tile_case->expected - margin(image),
                        margin(image));
    assert_memory_equal(tile_case->pixels + image_bytes(image),
                        tile_case->expected + image_bytes(image), margin(image));
    return faults[0];
}

void test_tile_case_check(const test_tile_case *tile_case) {
    const test_image *image = &tile_case->image;
    const uint8_t *actual = tile_case->pixels - margin(image);
    const uint8_t *expected = tile_case->expected - margin(image);
    const size_t size = image_bytes(image) + 2 * margin(image);
    if (memcmp(actual, expected, size) != 0) { /* cmocka's own comparison is much slower */
        assert_memory_equal(actual, expected, size);
    }
    clear(image, tile_case->pixels);
}

void test_tile_case_free(test_tile_case *tile_case) {
    free(tile_case->encoded);
    free(tile_case->expected - margin(&tile_case->image));
    free(tile_case->pixels - margin(&tile_case->image));
}
