/* Sums, extremes and their indices, against plain loops. */
#include "context/context.h"
#include "core/dtype.h"
#include "ops/sweep.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"
#include "support/results.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static hr_reduce_options skipping(bool skip_nan) {
    return (hr_reduce_options){sizeof(hr_reduce_options), skip_nan};
}

static hr_scalar sum_of(hr_context *context, const hr_view *view, bool skip_nan, uint64_t choice) {
    const hr_reduce_options options = skipping(skip_nan);
    test_result result;
    hr_error error;
    hr_scalar sum;
    test_result_open(&result, context, choice);
    assert_ok(hr_sum(context, view, &options, &result.options, result.address, &error), error);
    test_result_close(&result, &sum, sizeof sum);
    return sum;
}

static void check_sum(const test_array *array, const void *values, bool skip_nan, uint64_t choice) {
    const hr_dtype dtype = array->view.dtype;
    const hr_scalar got = sum_of(array->context, &array->view, skip_nan, choice);
    uint64_t wrapped = 0;
    long double sum = 0;
    long double magnitudes = 0;
    for (uint64_t i = 0; i < array->length; i++) {
        const long double x = test_value_at(dtype, values, i);
        wrapped += test_scalar_at(dtype, values, i).as_uint;
        sum += skip_nan && isnan(x) ? 0 : x;
        magnitudes += isfinite(x) ? fabsl(x) : 0;
    }
    if (!hr_dtype_is_float(dtype)) {
        assert_int_equal(got.as_uint, wrapped);
    } else if (magnitudes > DBL_MAX) {
        /* Whether a partial sum overflows depends on the order, but a NaN stays one. */
        assert_true(!isnan(sum) || isnan(got.as_float));
    } else if (isfinite(sum)) {
        assert_true(fabsl(got.as_float - sum) <= 1e-13 * magnitudes);
    } else {
        test_assert_same_scalar(dtype, got, (hr_scalar){.as_float = (double)sum});
    }
}

/* The first extreme, where zeros are equal, and the extreme value, where they are not. */
static hr_extreme plain_extreme(const test_array *array, const void *values, int sign,
                                bool skip_nan, hr_scalar *value) {
    const hr_dtype dtype = array->view.dtype;
    hr_extreme first = {{.as_float = NAN}, HR_NO_INDEX};
    *value = first.value;
    long double least = 0;
    for (uint64_t i = 0; i < array->length; i++) {
        const long double x = sign * test_value_at(dtype, values, i);
        if (isnan(x) ? !skip_nan : first.index == HR_NO_INDEX || x < least) {
            first = (hr_extreme){test_scalar_at(dtype, values, i), i};
            *value = first.value;
            least = x;
        } else if (x == least && signbit(x)) {
            *value = test_scalar_at(dtype, values, i);
        }
        if (isnan(least)) {
            break;
        }
    }
    return first;
}

static void check_extreme(const test_array *array, const void *values, bool greatest, bool skip_nan,
                          uint64_t choice) {
    hr_context *context = array->context;
    const hr_reduce_options options = skipping(skip_nan);
    hr_scalar value;
    const hr_extreme first = plain_extreme(array, values, greatest ? -1 : 1, skip_nan, &value);
    test_result result;
    hr_error error;
    hr_extreme got;
    test_result_open(&result, context, choice);
    assert_ok((greatest ? hr_max : hr_min)(context, &array->view, &options, &result.options,
                                           result.address, &error),
              error);
    test_result_close(&result, &got.value, sizeof got.value);
    test_assert_same_scalar(array->view.dtype, got.value, value);

    test_result_open(&result, context, choice / 7);
    assert_ok((greatest ? hr_argmax : hr_argmin)(context, &array->view, &options, &result.options,
                                                 result.address, &error),
              error);
    test_result_close(&result, &got, sizeof got);
    assert_int_equal(got.index, first.index);
    test_assert_same_scalar(array->view.dtype, got.value, first.value);
}

static void check_all(const test_array *array, const void *values, uint64_t seed) {
    check_sum(array, values, seed % 2, seed / 8);
    if (array->length > 0) {
        check_extreme(array, values, seed / 2 % 2, seed / 4 % 2, seed / 64);
    }
}

static void check_case(const test_case *each) {
    void *values = test_values_new(each->dtype, each->length, each->fill, each->seed);
    test_array *array =
        test_array_new(each->context, each->dtype, each->length, each->first, values);
    check_all(array, values, each->seed);
    test_array_expect(array, values);
    test_array_free(array);
    free(values);
}

static void matches_the_reference(hr_context *context) {
    /* The last gives the CPU a second task, and each block of the stand-in a second tile. */
    const uint64_t edges[] = {HR_SWEEP_TILE_BYTES / 4, HR_SWEEP_TILE_BYTES,
                              HR_TASK_BYTES + HR_CHUNK_BYTES, 0};
    test_run_cases(context, edges, check_case);
}

/* Each pair of special values, the first everywhere but in one place, under every rule. */
static void special_values(hr_context *context) {
    const double specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, FLT_MAX, -FLT_MAX};
    const uint64_t count = HR_COUNT_OF(specials);
    double values[70];
    for (uint64_t choice = 0; choice < 2 * count * count; choice++) {
        const hr_dtype dtype = choice / count / count ? HR_FLOAT32 : HR_FLOAT64;
        for (uint64_t i = 0; i < HR_COUNT_OF(values); i++) {
            test_set_value(dtype, values, i,
                           specials[i == choice % 67 ? choice % count : choice / count % count]);
        }
        test_array *array =
            test_array_new(context, dtype, HR_COUNT_OF(values), (test_placement){0}, values);
        for (uint64_t rule = 0; rule < 4; rule++) {
            check_extreme(array, values, rule % 2, rule / 2, 0);
        }
        check_sum(array, values, choice % 3 == 0, 0);
        test_array_free(array);
    }
}

/* Every order and direction of three axes, with ties that lie in several tiles and tasks. */
static void indices_in_permuted_views(hr_context *context) {
    const int64_t extents[] = {5, 61, 230};
    const int64_t steps[] = {(int64_t)61 * 230, 230, 1};
    const uint64_t length = (uint64_t)(extents[0] * steps[0]);
    float *stored = malloc(length * sizeof *stored);
    float *values = malloc(length * sizeof *values);
    test_random random = {3};
    for (uint64_t choice = 0; choice < 48; choice += context->gpu != NULL ? 5 : 1) {
        for (uint64_t i = 0; i < length; i++) {
            const bool is_least = test_random_below(&random, choice % 3 == 0 ? 3 : 9000) == 0;
            stored[i] = !is_least ? 1.0F : i % 2 ? -0.0F : 0.0F;
        }
        test_array *array =
            test_array_new(context, HR_FLOAT32, length, (test_placement){0}, stored);
        int64_t origin = 0;
        for (uint64_t axis = 0; axis < 3; axis++) {
            const uint64_t from = (choice / 16 + (choice / 8 % 2 ? 3 - axis : axis)) % 3;
            const bool backwards = choice >> axis & 1;
            array->shape[axis] = extents[from];
            array->strides[axis] = backwards ? -steps[from] : steps[from];
            origin += backwards ? (extents[from] - 1) * steps[from] : 0;
        }
        const int64_t *shape = array->shape;
        for (int64_t i = 0; i < (int64_t)length; i++) {
            values[i] = stored[origin + i / shape[2] / shape[1] * array->strides[0] +
                               i / shape[2] % shape[1] * array->strides[1] +
                               i % shape[2] * array->strides[2]];
        }
        array->view = (hr_view){(float *)array->view.data + origin,
                                array->view.device,
                                HR_FLOAT32,
                                3,
                                shape,
                                array->strides};
        const uint64_t gathers = test_gpu_is_standin() ? test_need_standin().launches("gather") : 0;
        check_extreme(array, values, false, false, choice);
        assert_int_equal(gathers,
                         test_gpu_is_standin() ? test_need_standin().launches("gather") : 0);
        test_array_free(array);
    }
    free(values);
    free(stored);
}

static void float_sums_are_reproducible(hr_context *context) {
    const uint64_t length = HR_CACHED_BYTES / sizeof(float) + 77;
    const hr_simd best = context->simd;
    for (hr_dtype dtype = HR_FLOAT32; dtype <= HR_FLOAT64; dtype++) {
        void *values = test_values_new(dtype, length, TEST_FILL_RANDOM, 5);
        hr_scalar first = {0};
        for (uint32_t offset = 0; offset < 8; offset++) {
            test_array *array = test_array_new(context, dtype, length,
                                               (test_placement){TEST_LAYOUT_DENSE, offset}, values);
            context->simd = (hr_simd)(offset % best + 1);
            test_vary_thread_order();
            const hr_scalar sum = sum_of(context, &array->view, false, offset);
            first = offset == 0 ? sum : first;
            assert_int_equal(sum.as_uint, first.as_uint);
            test_array_free(array);
        }
        free(values);
    }
}

/* A broadcast row is gathered in several pieces, whose totals must carry over. */
static void several_pieces(hr_context *context) {
    const int64_t shape[] = {4200, 1000};
    const int64_t strides[] = {1, 0};
    hr_array *array = test_filled_array(context, HR_INT64, shape[0], (hr_scalar){.as_int = -2});
    hr_view view = *hr_array_view(array);
    test_set_element(context, &view, 4199, (hr_scalar){.as_int = -7});
    view.ndim = 2;
    view.shape = shape;
    view.strides = strides;
    assert_int_equal(sum_of(context, &view, false, 1).as_int, -2 * 4200 * 1000 - 5 * 1000);
    hr_extreme extreme;
    hr_error error;
    assert_ok(hr_argmin(context, &view, NULL, NULL, &extreme, &error), error);
    assert_int_equal(extreme.index, 4199 * 1000);
    assert_ok(hr_argmax(context, &view, NULL, NULL, &extreme, &error), error);
    assert_int_equal(extreme.index, 0);
    assert_int_equal(extreme.value.as_int, -2);
    hr_array_free(array);
}

static void long_enough_for_threads(hr_context *context) {
    test_run_long_cases(context, check_case);
}

static void past_32_bits(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + (1 << 16);
    test_need_real_gpu(context, (uint64_t)length);
    hr_array *array = test_filled_array(context, HR_INT8, length, (hr_scalar){.as_int = -3});
    hr_view view = *hr_array_view(array);
    test_set_element(context, &view, length - 5, (hr_scalar){.as_int = -4});
    test_set_element(context, &view, ((int64_t)1 << 31) + 1, (hr_scalar){.as_int = 9});
    assert_int_equal(sum_of(context, &view, false, 0).as_int, -3 * length + 11);
    hr_extreme extreme;
    hr_error error;
    assert_ok(hr_argmin(context, &view, NULL, NULL, &extreme, &error), error);
    assert_int_equal(extreme.index, length - 5);
    assert_ok(hr_argmax(context, &view, NULL, NULL, &extreme, &error), error);
    assert_int_equal(extreme.index, ((int64_t)1 << 31) + 1);

    /* Transposed, and then without its first row, which leaves gaps. */
    int64_t shape[] = {1 << 16, (1 << 16) + 1};
    view = (hr_view){view.data, view.device, HR_INT8, 2, shape, (int64_t[]){1, 1 << 16}};
    assert_ok(hr_argmin(context, &view, NULL, NULL, &extreme, &error), error);
    assert_int_equal(extreme.index, (shape[0] - 5) * shape[1] + shape[1] - 1);
    view.data = (char *)view.data + 1;
    shape[0]--;
    assert_int_equal(sum_of(context, &view, false, 0).as_int, -3 * shape[0] * shape[1] + 11);
    hr_array_free(array);
}

static void refuses_bad_calls(hr_context *context) {
    test_array *array = test_array_new(context, HR_INT32, 6, (test_placement){0}, NULL);
    hr_view view = array->view;
    hr_extreme result = {{7}, 7};
    hr_error error;
    assert_refused(hr_sum(context, NULL, NULL, NULL, &result.value, &error), error,
                   HR_ERROR_ARGUMENT, "NULL");
    assert_refused(hr_sum(context, &view, NULL, NULL, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "result");
    assert_refused(hr_min(context, &view, &(hr_reduce_options){0}, NULL, &result.value, &error),
                   error, HR_ERROR_ARGUMENT, "struct_size");
    view.dtype = HR_DTYPE_NONE;
    assert_refused(hr_max(context, &view, NULL, NULL, &result.value, &error), error,
                   HR_ERROR_ARGUMENT, "type");
    view = array->view;
    view.shape = (int64_t[]){0};
    assert_refused(hr_argmax(context, &view, NULL, NULL, &result, &error), error, HR_ERROR_ARGUMENT,
                   "no maximum");
    if (context->gpu != NULL) {
        const hr_options on_gpu = {.struct_size = sizeof on_gpu, .result_device = view.device};
        assert_refused(hr_sum(context, &array->view, NULL, &on_gpu, &result.value, &error), error,
                       HR_ERROR_ARGUMENT, "result");
    }
    assert_int_equal(result.value.as_int, 7);
    test_array_free(array);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(matches_the_reference),
        TEST_ON_EVERY_LEVEL(special_values),
        TEST_ON_BOTH(indices_in_permuted_views),
        TEST_ON_BOTH(float_sums_are_reproducible),
        TEST_ON_BOTH(several_pieces),
        TEST_ON_CPU(long_enough_for_threads),
        TEST_ON_GPU(past_32_bits),
        TEST_ON_BOTH(refuses_bad_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
