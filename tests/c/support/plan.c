#include "support/plan.h"

#include "support/check.h"
#include "support/deflate.h"
#include "support/gpu.h"
#include "support/rice_encoder.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARGIN ((size_t)512) /* around the pixels: more than a match or a warp's stores */
#define UNWRITTEN 0x5a

test_plan test_plan_new(const hr_pixel_format *format, int32_t ndim, const int64_t *shape,
                        const int64_t *tile_shape) {
    test_plan plan = {.label = "image", .format = *format};
    hr_grid_init(&plan.grid, ndim, shape, tile_shape);
    plan.tile_count = hr_grid_tile_count(&plan.grid);
    plan.tiles = calloc(plan.tile_count, sizeof *plan.tiles);
    for (uint64_t index = 0; index < plan.tile_count; index++) {
        plan.tiles[index] = (hr_tile){.index = index,
                                      .count = hr_grid_box(&plan.grid, index).pixels,
                                      .byte_order = HR_BYTES_LITTLE_ENDIAN,
                                      .widths = format->stored_size};
    }
    /* A first tile in gzip must not make the whole file look like one. */
    test_bytes_add(&plan.file, NULL, 4);
    test_bytes_add(&plan.expected, NULL, hr_grid_pixel_count(&plan.grid) * format->output_size);
    return plan;
}

test_plan test_plan_of_rows(hr_dtype dtype, uint64_t rows, uint64_t columns) {
    const uint8_t size = (uint8_t)hr_dtype_size(dtype);
    const hr_pixel_format format = {.stored_type = dtype,
                                    .output_type = dtype,
                                    .stored_size = size,
                                    .output_size = size,
                                    .rice_block = 32};
    return test_plan_new(&format, 2, (int64_t[]){(int64_t)rows, (int64_t)columns},
                         (int64_t[]){1, (int64_t)columns});
}

void test_plan_free(test_plan *plan) {
    free(plan->tiles);
    free(plan->file.data);
    free(plan->expected.data);
}

void test_plan_store(test_plan *plan, uint64_t index, hr_codec codec, test_bytes encoded) {
    hr_tile *tile = &plan->tiles[index];
    tile->codec = (uint8_t)codec;
    tile->offset = plan->file.size;
    tile->size = encoded.size;
    test_bytes_add(&plan->file, encoded.data, encoded.size);
    free(encoded.data);
}

/* The old header, and then for each value an instruction that sets it and one that stores it. */
static test_bytes plio_encode(const int16_t *values, size_t count) {
    test_bytes encoded = {0};
    test_bytes_add(&encoded, (uint16_t[]){0, 0, htobe16((uint16_t)(3 + 3 * count))}, 6);
    for (const int16_t *value = values; value < values + count; value++) {
        const uint16_t words[] = {htobe16(0x1000 | (*value & 0xFFF)),
                                  htobe16((uint16_t)(*value >> 12)), htobe16(0x4001)};
        test_bytes_add(&encoded, words, sizeof words);
    }
    return encoded;
}

void test_plan_encode(test_plan *plan, uint64_t index, hr_codec codec, const void *values) {
    const uint32_t width = plan->tiles[index].widths;
    const size_t count = plan->tiles[index].count;
    test_bytes encoded = {0};
    if (codec == HR_CODEC_NONE) {
        test_bytes_add(&encoded, values, count * width);
    } else if (codec == HR_CODEC_PLIO) {
        encoded = plio_encode(values, count);
    } else if (codec == HR_CODEC_RICE) {
        const test_bits bits =
            test_rice_encode(values, count, width, plan->format.rice_block, TEST_RICE_SHORTEST);
        encoded = (test_bytes){bits.bytes, bits.size, bits.size};
    } else {
        encoded = test_deflate(&(test_deflate_settings){.codec = codec, .level = 1}, values,
                               count * width);
    }
    test_plan_store(plan, index, codec, encoded);
}

test_plan test_plan_sample(uint64_t seed, uint64_t rows, uint64_t columns, uint32_t codecs) {
    test_plan plan = test_plan_of_rows(HR_INT16, rows, columns);
    const test_bytes sky = test_bytes_sample(&(test_random){seed}, TEST_SKY, plan.expected.size);
    memcpy(plan.expected.data, sky.data, sky.size);
    free(sky.data);
    uint32_t codec = HR_CODEC_PLIO;
    for (uint64_t row = 0; row < rows; row++) {
        do {
            codec = (codec + 1) % (HR_CODEC_PLIO + 1);
        } while ((codecs >> codec & 1) == 0);
        test_plan_encode(&plan, row, codec, plan.expected.data + row * columns * sizeof(int16_t));
    }
    return plan;
}

typedef struct planner {
    const test_plan *plan;
    uint64_t described;
} planner;

static hr_status describe(void *state, uint64_t first, size_t count, hr_tile *tiles,
                          hr_error *error) {
    (void)error;
    planner *asked = state;
    assert_true(first == asked->described || first == 0); /* a second attempt starts again */
    asked->described = first + count;
    assert_true(asked->described <= asked->plan->tile_count);
    memcpy(tiles, asked->plan->tiles + first, count * sizeof *tiles);
    return HR_OK;
}

test_outcome test_plan_load_into(hr_context *context, const test_plan *plan,
                                 const hr_options *options, void *pixels) {
    test_outcome outcome = {.report.struct_size = sizeof outcome.report};
    hr_plan loaded = {.format = plan->format,
                      .grid = plan->grid,
                      .tiled = true,
                      .describe = describe,
                      .planner = &(planner){plan, 0}};
    assert_ok(
        hr_source_open_memory(plan->file.data, plan->file.size, &loaded.source, &outcome.error),
        outcome.error);
    const hr_options kernels = {.struct_size = sizeof kernels,
                                .decompression_backend = HR_DECOMPRESSION_CUDA};
    hr_call call;
    outcome.status =
        hr_call_begin(&call, context, options != NULL ? options : &kernels, &outcome.error);
    if (outcome.status == HR_OK) {
        outcome.status = hr_load(&call, &loaded, pixels, &outcome.report);
        hr_call_end(&call);
    }
    hr_source_close(loaded.source);
    assert_int_equal(outcome.error.status, outcome.status);
    return outcome;
}

static void compare_pixels(const test_plan *plan, const uint8_t *pixels) {
    for (size_t at = 0; at < plan->expected.size; at++) {
        if (pixels[at] != plan->expected.data[at]) {
            fail_msg("%s: byte %zu of %zu is 0x%02x, not 0x%02x", plan->label, at,
                     plan->expected.size, pixels[at], plan->expected.data[at]);
        }
    }
}

void test_plan_assert_pixels(hr_context *context, const test_plan *plan, const void *pixels) {
    uint8_t *copy = malloc(plan->expected.size);
    test_device_read(context, copy, pixels, plan->expected.size);
    compare_pixels(plan, copy);
    free(copy);
}

test_outcome test_plan_load(hr_context *context, const test_plan *plan, const hr_options *options,
                            size_t offset) {
    const size_t begin = MARGIN + offset;
    const size_t end = begin + plan->expected.size;
    const size_t size = end + MARGIN;
    uint8_t *copy = memset(malloc(size), UNWRITTEN, size);
    uint8_t *memory = test_device_new(context, copy, size);
    if (hr_context_device(context).kind == HR_DEVICE_CUDA) {
        test_vary_thread_order();
    }
    const test_outcome outcome = test_plan_load_into(context, plan, options, memory + begin);
    test_device_read(context, copy, memory, size);
    test_device_free(context, memory, size);
    for (size_t at = 0; at < size; at = at + 1 == begin ? end : at + 1) {
        if (copy[at] != UNWRITTEN) {
            fail_msg("%s: byte %td, outside the pixels, was written", plan->label,
                     (ptrdiff_t)(at - begin));
        }
    }
    if (outcome.status == HR_OK) {
        compare_pixels(plan, copy + begin);
    }
    free(copy);
    return outcome;
}

void test_plan_assert_loads(hr_context *context, const test_plan *plan, const hr_options *options,
                            size_t offset) {
    const test_outcome outcome = test_plan_load(context, plan, options, offset);
    if (outcome.status != HR_OK) {
        fail_msg("%s: %s", plan->label, outcome.error.message);
    }
    hr_read_report expected = {.struct_size = sizeof expected};
    const bool on_gpu = hr_context_device(context).kind == HR_DEVICE_CUDA;
    for (uint64_t index = 0; index < plan->tile_count; index++) {
        *(on_gpu ? &expected.cuda_tiles : &expected.cpu_tiles) += 1;
        *(on_gpu ? &expected.cuda_bytes : &expected.cpu_bytes) += plan->tiles[index].size;
    }
    expected.hardware_tiles = outcome.report.hardware_tiles;
    expected.hardware_bytes = outcome.report.hardware_bytes;
    expected.cuda_tiles -= expected.hardware_tiles;
    expected.cuda_bytes -= expected.hardware_bytes;
    assert_memory_equal(&outcome.report, &expected, sizeof expected);
}

void test_plan_assert_refused(hr_context *context, const test_plan *plan, const hr_options *options,
                              uint64_t tile) {
    const test_outcome outcome = test_plan_load(context, plan, options, 0);
    char place[32];
    (void)snprintf(place, sizeof place, "tile %" PRIu64 ": ", tile);
    if (outcome.status != HR_ERROR_FORMAT ||
        strncmp(outcome.error.message, place, strlen(place)) != 0) {
        fail_msg("%s: expected a fault in %sgot %s \"%s\"", plan->label, place,
                 hr_status_name(outcome.status), outcome.error.message);
    }
}
