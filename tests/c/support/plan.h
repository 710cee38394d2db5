/* The plan of a tiled image in memory, with the pixels that loading it must give. */
#ifndef TEST_SUPPORT_PLAN_H
#define TEST_SUPPORT_PLAN_H

#include "loader/loader.h"
#include "support/bytes.h"

typedef struct test_plan {
    char label[96]; /* names the case in failures */
    hr_pixel_format format;
    hr_grid grid;
    hr_tile *tiles;
    uint64_t tile_count;
    test_bytes file;
    test_bytes expected;
} test_plan;

/* Its tiles have their place and count, and hold native integers, but have no bytes yet. */
test_plan test_plan_new(const hr_pixel_format *format, int32_t ndim, const int64_t *shape,
                        const int64_t *tile_shape);

/* `rows` tiles, each a row of integers that come out as they are stored. */
test_plan test_plan_of_rows(hr_dtype dtype, uint64_t rows, uint64_t columns);

void test_plan_free(test_plan *plan);

/* Appends a tile's bytes to the file, and frees them. */
void test_plan_store(test_plan *plan, uint64_t index, hr_codec codec, test_bytes encoded);

/* Encodes and stores a tile's values, which have its one width: for PLIO, two bytes. */
void test_plan_encode(test_plan *plan, uint64_t index, hr_codec codec, const void *values);

/* Rows of int16 sky. They take in turn the codecs whose bits are set in `codecs`. */
test_plan test_plan_sample(uint64_t seed, uint64_t rows, uint64_t columns, uint32_t codecs);

#define TEST_ALL_CODECS ((2U << HR_CODEC_DEFLATE) - 1)

typedef struct test_outcome {
    hr_status status;
    hr_error error;
    hr_read_report report;
} test_outcome;

/* hr_load and nothing more. With NULL `options` it never uses a decompression engine. */
test_outcome test_plan_load_into(hr_context *context, const test_plan *plan,
                                 const hr_options *options, void *pixels);

void test_plan_assert_pixels(hr_context *context, const test_plan *plan, const void *pixels);

/* Loads to `offset` bytes past an aligned address. Fails the test if anything around the pixels is
 * written, or if the load succeeds with wrong pixels. */
test_outcome test_plan_load(hr_context *context, const test_plan *plan, const hr_options *options,
                            size_t offset);

/* The same, and it must succeed with every tile decoded on the context's device. */
void test_plan_assert_loads(hr_context *context, const test_plan *plan, const hr_options *options,
                            size_t offset);

/* The same, and it must fail with HR_ERROR_FORMAT for this tile. */
void test_plan_assert_refused(hr_context *context, const test_plan *plan, const hr_options *options,
                              uint64_t tile);

#endif
