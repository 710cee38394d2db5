#include "support/results.h"

#include "core/dtype.h"
#include "support/check.h"
#include "support/gpu.h"

#include <math.h>
#include <string.h>

#define UNTOUCHED 0x5a5a5a5a5a5a5a5aU

void test_result_open(test_result *result, hr_context *context, uint64_t choice) {
    *result = (test_result){
        .context = context,
        .options = {.struct_size = sizeof(hr_options), .threads = (int64_t)(choice / 2 % 3 + 1)},
        .address = &result->on_host,
        .on_host = {{.as_uint = UNTOUCHED}, UNTOUCHED}};
    if (choice % 2 != 0) {
        result->options.result_device = hr_context_device(context);
        result->address = test_device_new(context, &result->on_host, sizeof result->on_host);
    }
}

void test_result_close(test_result *result, void *value, size_t bytes) {
    if (result->address != &result->on_host) {
        test_device_read(result->context, &result->on_host, result->address,
                         sizeof result->on_host);
        test_device_free(result->context, result->address, sizeof result->on_host);
    }
    assert_true(bytes == sizeof result->on_host || result->on_host.index == UNTOUCHED);
    memcpy(value, &result->on_host, bytes);
}

void test_assert_same_scalar(hr_dtype dtype, hr_scalar got, hr_scalar expected) {
    if (!hr_dtype_is_float(dtype)) {
        assert_int_equal(got.as_uint, expected.as_uint);
    } else if (got.as_uint != expected.as_uint &&
               !(isnan(got.as_float) && isnan(expected.as_float))) {
        fail_msg("%.17g is not %.17g", got.as_float, expected.as_float);
    }
}

static void fill(hr_context *context, const hr_view *view, hr_scalar value) {
    const hr_operator operation = {
        .struct_size = sizeof operation, .builtin = HR_FILL, .operand = value};
    hr_error error;
    assert_ok(hr_for_each(context, view, &operation, NULL, &error), error);
}

hr_array *test_filled_array(hr_context *context, hr_dtype dtype, int64_t length, hr_scalar value) {
    hr_array *array = NULL;
    hr_error error;
    assert_ok(hr_array_create(context, dtype, 1, &length, NULL, &array, &error), error);
    fill(context, hr_array_view(array), value);
    return array;
}

void test_set_element(hr_context *context, const hr_view *dense, int64_t index, hr_scalar value) {
    hr_view element = *dense;
    element.data = (char *)dense->data + index * (int64_t)hr_dtype_size(dense->dtype);
    element.ndim = 0;
    fill(context, &element, value);
}
