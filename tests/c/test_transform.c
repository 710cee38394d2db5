/* The built-in transforms, against plain arithmetic, and the rule that outputs may not overlap. */
#include "core/dtype.h"
#include "ops/sweep.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"
#include "support/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static hr_operator built_in(hr_builtin builtin, hr_scalar operand) {
    return (hr_operator){
        .struct_size = sizeof(hr_operator), .builtin = builtin, .operand = operand};
}

/* A double has enough digits that rounding its result again gives float32's own. */
static double plain_float(hr_builtin builtin, double x, double c) {
    const double results[] = {c,
                              x + c,
                              x - c,
                              x * c,
                              x / c,
                              isnan(x) || x < c ? x : c,
                              isnan(x) || x > c ? x : c,
                              -x,
                              fabs(x),
                              x * x,
                              sqrt(x),
                              isnan(x) ? c : x};
    return results[builtin - HR_FILL];
}

static uint64_t plain_integer(hr_builtin builtin, hr_scalar element, hr_scalar operand,
                              bool is_signed) {
    const uint64_t x = element.as_uint;
    const uint64_t c = operand.as_uint;
    const bool is_below = is_signed ? element.as_int < operand.as_int : x < c;
    const uint64_t results[] = {c,
                                x + c,
                                x - c,
                                x * c,
                                0,
                                is_below ? x : c,
                                is_below ? c : x,
                                0 - x,
                                is_signed && element.as_int < 0 ? 0 - x : x,
                                x * x,
                                0,
                                x};
    return results[builtin - HR_FILL];
}

static void expect_results(const test_array *output, const void *values, hr_operator operation) {
    const hr_dtype dtype = output->view.dtype;
    const uint64_t mask = UINT64_MAX >> (64 - 8 * hr_dtype_size(dtype));
    void *results = test_array_read(output);
    for (uint64_t i = 0; i < output->length; i++) {
        const hr_scalar x = test_scalar_at(dtype, values, i);
        hr_scalar got = test_scalar_at(dtype, results, i);
        hr_scalar expected;
        if (hr_dtype_is_float(dtype)) {
            expected.as_float =
                plain_float(operation.builtin, x.as_float, operation.operand.as_float);
            expected.as_float = dtype == HR_FLOAT32 ? (float)expected.as_float : expected.as_float;
        } else {
            expected.as_uint = mask & plain_integer(operation.builtin, x, operation.operand,
                                                    !hr_dtype_is_unsigned(dtype));
            got.as_uint &= mask;
        }
        test_assert_same_scalar(dtype, got, expected);
    }
    free(results);
}

static void check_operator(const test_case *each, hr_builtin builtin) {
    const hr_dtype dtype = each->dtype;
    if (!hr_dtype_is_float(dtype) && (builtin == HR_DIVIDE || builtin == HR_SQRT)) {
        builtin = HR_ADD;
    }
    void *values = test_values_new(dtype, each->length + 1, each->fill, each->seed);
    const hr_operator operation =
        built_in(builtin, test_scalar_at(dtype, values, each->seed % (each->length + 1)));
    const hr_options options = {.struct_size = sizeof options,
                                .threads = (int64_t)(each->seed % 3 + 1)};
    test_array *input = test_array_new(each->context, dtype, each->length, each->first, values);
    test_array *output = test_array_like(input, dtype, each->second, NULL);
    hr_error error;
    assert_ok(
        hr_transform(each->context, &input->view, &output->view, &operation, &options, &error),
        error);
    expect_results(output, values, operation);
    test_array_expect(input, values);
    assert_ok(hr_for_each(each->context, &input->view, &operation, &options, &error), error);
    expect_results(input, values, operation);
    test_array_free(output);
    test_array_free(input);
    free(values);
}

static void check_case(const test_case *each) {
    check_operator(each, (hr_builtin)(HR_FILL + each->seed / 5 % (HR_REPLACE_NAN - HR_FILL + 1)));
}

static void matches_the_reference(hr_context *context) {
    const uint64_t edges[] = {HR_SWEEP_TILE_BYTES, HR_TASK_BYTES, 0};
    test_run_cases(context, edges, check_case);
}

static void every_operator_on_special_values(hr_context *context) {
    test_case each = {.context = context, .length = 200, .fill = TEST_FILL_SPECIAL};
    for (each.dtype = HR_INT8; (int)each.dtype < HR_DTYPE_END; each.dtype++) {
        for (hr_builtin builtin = HR_FILL; builtin <= HR_REPLACE_NAN; builtin++) {
            for (uint64_t turn = 0; turn < (context->gpu != NULL ? 2U : 20U); turn++, each.seed++) {
                check_operator(&each, builtin);
            }
        }
    }
}

/* A GPU takes whole tiles only from some 2^18 elements on. */
static void long_runs(hr_context *context) {
    test_case each = {.context = context, .fill = TEST_FILL_SPRINKLED};
    for (each.dtype = HR_INT8; (int)each.dtype < HR_DTYPE_END; each.dtype++) {
        each.length = (1 << 18) + HR_SWEEP_TILE_BYTES + each.dtype % 3 - 1;
        each.first.offset = each.dtype / 2;
        each.second.offset = each.dtype % 4;
        each.seed = (uint64_t)each.dtype * 35;
        check_case(&each);
    }
}

static void long_enough_for_threads(hr_context *context) {
    test_run_long_cases(context, check_case);
}

static void past_32_bits(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + 100;
    test_need_real_gpu(context, (uint64_t)length);
    hr_array *array = test_filled_array(context, HR_UINT8, length, (hr_scalar){3});
    const hr_view *all = hr_array_view(array);
    test_set_element(context, all, length - 1, (hr_scalar){4});
    const hr_operator square = built_in(HR_SQUARE, (hr_scalar){0});
    hr_scalar sum;
    hr_error error;
    assert_ok(hr_for_each(context, all, &square, NULL, &error), error);
    assert_ok(hr_sum(context, all, NULL, NULL, &sum, &error), error);
    assert_int_equal(sum.as_uint, 9 * length + 7);
    hr_array_free(array);
}

static void refuses_bad_calls(hr_context *context) {
    const int8_t values[6] = {1, 2, 3, 4, 5, 6};
    test_array *array = test_array_new(context, HR_INT8, 6, (test_placement){0}, values);
    const hr_view *view = &array->view;
    hr_error error;
    hr_operator operation = built_in(HR_ADD, (hr_scalar){128});
    assert_refused(hr_for_each(context, view, &operation, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "128, does not fit in int8");
    operation = built_in(HR_DIVIDE, (hr_scalar){2});
    assert_refused(hr_for_each(context, view, &operation, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "for floats");
    operation.builtin = HR_LESS;
    assert_refused(hr_for_each(context, view, &operation, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "not a transform");
    operation.builtin = HR_ADD;
    hr_view other = *view;
    other.strides = (int64_t[]){0};
    assert_refused(hr_for_each(context, &other, &operation, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "overlap one another");
    other = *view;
    other.dtype = HR_UINT8;
    assert_refused(hr_transform(context, view, &other, &operation, NULL, &error), error,
                   HR_ERROR_ARGUMENT, "keeps the type");
    other.shape = (int64_t[]){5};
    assert_refused(hr_transform(context, view, &other, &operation, NULL, &error), error,
                   HR_ERROR_ARGUMENT, "uint8 (5)");
    assert_refused(hr_transform(context, view, NULL, &operation, NULL, &error), error,
                   HR_ERROR_ARGUMENT, "output");
    test_array_expect(array, values);
    test_array_free(array);
}

enum {
    ARENA = 400
};

/* Counts, for each element of the arena, how often a view of two axes holds it. */
static void count_uses(const hr_view *view, const int16_t *arena, uint8_t *uses) {
    for (int64_t i = 0; i < view->shape[0] * view->shape[1]; i++) {
        uses[(const int16_t *)view->data - arena + i / view->shape[1] * view->strides[0] +
             i % view->shape[1] * view->strides[1]]++;
    }
}

/* Random pairs of views into one arena: sharing is always refused, and interleaving never is. */
static void overlap_is_judged_exactly(hr_context *context) {
    int16_t arena[ARENA] = {0};
    const hr_operator operation = built_in(HR_NEGATE, (hr_scalar){0});
    test_random random = {1};
    uint64_t accepted = 0;
    for (uint64_t turn = 0; turn < test_case_count(20000); turn++) {
        const int64_t shape[] = {1 + (int64_t)test_random_below(&random, 5),
                                 1 + (int64_t)test_random_below(&random, 5)};
        int64_t strides[2][2];
        hr_view views[2];
        uint8_t uses[2][ARENA] = {{0}};
        for (size_t side = 0; side < 2; side++) {
            strides[side][0] = (int64_t)test_random_below(&random, 41) - 20;
            strides[side][1] = (int64_t)test_random_below(&random, 9) - 4;
            views[side] = (hr_view){arena + 190 + test_random_below(&random, 20),
                                    {0},
                                    HR_INT16,
                                    2,
                                    shape,
                                    strides[side]};
            count_uses(&views[side], arena, uses[side]);
        }
        bool shared = false;
        bool repeated = false;
        for (size_t i = 0; i < ARENA; i++) {
            shared |= uses[0][i] > 0 && uses[1][i] > 0;
            repeated |= uses[1][i] > 1;
        }
        const bool same = views[0].data == views[1].data &&
                          (shape[0] == 1 || strides[0][0] == strides[1][0]) &&
                          (shape[1] == 1 || strides[0][1] == strides[1][1]);
        hr_error error = {0};
        const hr_status status =
            hr_transform(context, &views[0], &views[1], &operation, NULL, &error);
        assert_int_equal(strstr(error.message, "the input and the output overlap") != NULL,
                         shared && !same);
        assert_true(status != HR_OK || !repeated);
        accepted += status == HR_OK;
    }
    assert_true(accepted > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(matches_the_reference),
        TEST_ON_EVERY_LEVEL(every_operator_on_special_values),
        TEST_ON_GPU(long_runs),
        TEST_ON_CPU(long_enough_for_threads),
        TEST_ON_GPU(past_32_bits),
        TEST_ON_BOTH(refuses_bad_calls),
        TEST_ON_CPU(overlap_is_judged_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
