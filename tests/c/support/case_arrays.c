/* Laying the elements of a case out on a device, and getting them back. */
#include "support/cases.h"

#include "support/check.h"
#include "support/gpu.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MARGIN_BYTES = 64,
    SENTINEL = 0x5a,
    ROW_GAP = 5
};

static void choose_shape(test_array *array, test_layout layout) {
    const int64_t length = (int64_t)array->length;
    int64_t rows = 1;
    for (int64_t divisor = 2; divisor * divisor <= length; divisor++) {
        rows = length % divisor == 0 ? divisor : rows;
    }
    const bool has_rows = layout == TEST_LAYOUT_TRANSPOSED || layout == TEST_LAYOUT_PADDED;
    array->view.ndim = has_rows ? 2 : layout == TEST_LAYOUT_UNIT_AXES ? 3 : 1;
    array->shape[0] = has_rows ? rows : layout == TEST_LAYOUT_UNIT_AXES ? 1 : length;
    array->shape[1] = has_rows ? length / rows : length;
    array->shape[2] = 1;
}

/* Returns how many elements the array spans. */
static int64_t choose_strides(test_array *array, test_layout layout) {
    const int32_t ndim = array->view.ndim;
    int64_t stride = layout == TEST_LAYOUT_STEPPED ? 3 : 1;
    for (int32_t i = 0; i < ndim; i++) {
        const int32_t axis = layout == TEST_LAYOUT_TRANSPOSED ? i : ndim - 1 - i;
        array->strides[axis] = layout == TEST_LAYOUT_REVERSED ? -stride : stride;
        if (layout == TEST_LAYOUT_UNIT_AXES && array->shape[axis] == 1) {
            array->strides[axis] = -1000003;
        }
        stride = stride * array->shape[axis] + (layout == TEST_LAYOUT_PADDED ? ROW_GAP : 0);
    }
    return stride;
}

/* Copies each element between `values` and an image of the array's memory. */
static void exchange(const test_array *array, uint8_t *image, uint8_t *values, bool into_image) {
    const size_t size = hr_dtype_size(array->view.dtype);
    uint8_t *data = image + ((uint8_t *)array->view.data - array->memory);
    const uint64_t run = array->view.strides == NULL ? array->length : 1;
    for (uint64_t i = 0; i < array->length; i += run) {
        int64_t offset = 0;
        int64_t rest = (int64_t)i;
        for (int32_t axis = array->view.ndim - 1; axis >= 0; axis--) {
            offset += rest % array->shape[axis] * array->strides[axis];
            rest /= array->shape[axis];
        }
        uint8_t *element = data + offset * (int64_t)size;
        if (into_image) {
            memcpy(element, values + i * size, run * size);
        } else {
            memcpy(values + i * size, element, run * size);
            memset(element, SENTINEL, run * size);
        }
    }
}

static test_array *place(test_array *array, hr_dtype dtype, test_placement placement,
                         const void *values) {
    const size_t size = hr_dtype_size(dtype);
    const size_t span = (size_t)choose_strides(array, placement.layout);
    const size_t backwards = placement.layout == TEST_LAYOUT_REVERSED && span > 0 ? span - 1 : 0;
    const size_t start = MARGIN_BYTES + (placement.offset + backwards) * size;
    array->bytes = (placement.offset + span) * size + (size_t)2 * MARGIN_BYTES;
    uint8_t *image = malloc(array->bytes);
    assert_non_null(image);
    memset(image, SENTINEL, array->bytes);
    array->memory = image;
    array->view =
        (hr_view){.data = image + start,
                  .device = hr_context_device(array->context),
                  .dtype = dtype,
                  .ndim = array->view.ndim,
                  .shape = array->shape,
                  .strides = placement.layout == TEST_LAYOUT_DENSE ? NULL : array->strides};
    if (values != NULL) {
        exchange(array, image, (uint8_t *)values, true);
    }
    array->memory = test_device_new(array->context, image, array->bytes);
    array->view.data = array->memory + start;
    free(image);
    return array;
}

static test_array *copy_of(test_array model) {
    test_array *array = malloc(sizeof *array);
    assert_non_null(array);
    *array = model;
    return array;
}

test_array *test_array_new(hr_context *context, hr_dtype dtype, uint64_t length,
                           test_placement placement, const void *values) {
    test_array model = {.context = context, .length = length};
    choose_shape(&model, placement.layout);
    return place(copy_of(model), dtype, placement, values);
}

test_array *test_array_like(const test_array *model, hr_dtype dtype, test_placement placement,
                            const void *values) {
    return place(copy_of(*model), dtype, placement, values);
}

void *test_array_read(const test_array *array) {
    uint8_t *image = malloc(array->bytes);
    uint8_t *values = malloc((array->length + 1) * hr_dtype_size(array->view.dtype));
    assert_non_null(image);
    assert_non_null(values);
    test_device_read(array->context, image, array->memory, array->bytes);
    exchange(array, image, values, false);
    const bool intact = image[0] == SENTINEL && memcmp(image, image + 1, array->bytes - 1) == 0;
    free(image);
    if (!intact) {
        fail_msg("memory outside the array's elements has changed");
    }
    return values;
}

void test_array_expect(const test_array *array, const void *expected) {
    const hr_dtype dtype = array->view.dtype;
    const size_t size = hr_dtype_size(dtype);
    uint8_t *values = test_array_read(array);
    const bool same = array->length == 0 || memcmp(values, expected, array->length * size) == 0;
    for (uint64_t i = 0; !same && i < array->length; i++) {
        if (memcmp(values + i * size, (const uint8_t *)expected + i * size, size) != 0) {
            fail_msg("element %" PRIu64 " is %.20Lg, not %.20Lg", i,
                     test_value_at(dtype, values, i), test_value_at(dtype, expected, i));
        }
    }
    free(values);
}

void test_array_free(test_array *array) {
    test_device_free(array->context, array->memory, array->bytes);
    free(array);
}
