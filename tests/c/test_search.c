/* Find, mismatch and lexicographical compare, against plain loops. */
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

static const uint64_t edges[] = {HR_SWEEP_TILE_BYTES / 4, HR_SWEEP_TILE_BYTES,
                                 HR_TASK_BYTES + HR_CHUNK_BYTES, 0};

static hr_operator built_in(hr_builtin builtin, hr_scalar operand) {
    return (hr_operator){
        .struct_size = sizeof(hr_operator), .builtin = builtin, .operand = operand};
}

static uint64_t find(hr_context *context, const hr_view *view, hr_operator predicate,
                     uint64_t choice) {
    test_result result;
    hr_error error;
    uint64_t index = 0;
    test_result_open(&result, context, choice);
    assert_ok(hr_find(context, view, &predicate, &result.options, result.address, &error), error);
    test_result_close(&result, &index, sizeof index);
    return index;
}

static bool holds(hr_builtin predicate, long double x, long double c) {
    const bool answers[] = {
        [HR_EQUAL] = x == c,      [HR_NOT_EQUAL] = x != c, [HR_LESS] = (x < c),
        [HR_LESS_EQUAL] = x <= c, [HR_GREATER] = (x > c),  [HR_GREATER_EQUAL] = x >= c,
        [HR_IS_NAN] = isnan(x)};
    return answers[predicate];
}

static void check_find(const test_array *array, const void *values, hr_builtin predicate,
                       hr_scalar operand, uint64_t choice) {
    const hr_dtype dtype = array->view.dtype;
    const long double c = hr_dtype_is_float(dtype)      ? (long double)operand.as_float
                          : hr_dtype_is_unsigned(dtype) ? (long double)operand.as_uint
                                                        : (long double)operand.as_int;
    uint64_t expected = 0;
    while (expected < array->length &&
           !holds(predicate, test_value_at(dtype, values, expected), c)) {
        expected++;
    }
    assert_int_equal(find(array->context, &array->view, built_in(predicate, operand), choice),
                     expected < array->length ? expected : HR_NO_INDEX);
}

static void find_case(const test_case *each) {
    void *values = test_values_new(each->dtype, each->length + 1, each->fill, each->seed);
    test_array *array =
        test_array_new(each->context, each->dtype, each->length, each->first, values);
    test_random random = {each->seed};
    for (uint64_t turn = 0; turn < 2; turn++) {
        /* From the end, so that late hits are likely; the last value is not in the array. */
        const uint64_t at = each->length - test_random_scaled(&random, each->length + 1);
        const hr_builtin predicate =
            (hr_builtin)(HR_EQUAL + turn * test_random_below(&random, HR_IS_NAN));
        check_find(array, values, predicate, test_scalar_at(each->dtype, values, at),
                   test_random_next(&random));
    }
    test_array_free(array);
    free(values);
}

static void find_matches_the_reference(hr_context *context) {
    test_run_cases(context, edges, find_case);
}

/* Special elements, one at a time, against operands that the type may be unable to hold. */
static void predicates_compare_exactly(hr_context *context) {
    const int64_t integers[] = {
        INT64_MIN, INT32_MIN - 1L, -32769,          -129,     -128, -1, 0, 1, 127, 128, 255,
        256,       65535,          UINT32_MAX + 1L, INT64_MAX};
    const double floats[] = {NAN,
                             -INFINITY,
                             -DBL_MAX,
                             -FLT_MAX,
                             -FLT_TRUE_MIN * 1.1,
                             -DBL_TRUE_MIN,
                             -0.0,
                             0.0,
                             DBL_TRUE_MIN,
                             FLT_TRUE_MIN * 0.9,
                             FLT_TRUE_MIN,
                             FLT_MAX * (1 + 1e-9),
                             FLT_MAX * (1 - 1e-9),
                             1e300,
                             INFINITY};
    _Static_assert(HR_COUNT_OF(integers) == HR_COUNT_OF(floats), "one loop serves both");
    const uint64_t seeds = context->gpu != NULL ? 1 : 60;
    for (int dtype = HR_INT8; dtype < HR_DTYPE_END; dtype++) {
        for (uint64_t seed = 0; seed < seeds; seed++) {
            const uint64_t length = seed == 0 ? 20 : 1;
            void *values = test_values_new((hr_dtype)dtype, length, TEST_FILL_SPECIAL, seed);
            test_array *array =
                test_array_new(context, (hr_dtype)dtype, length, (test_placement){0}, values);
            for (uint64_t i = 0; i < HR_COUNT_OF(floats) * HR_IS_NAN; i++) {
                const hr_scalar operand = hr_dtype_is_float((hr_dtype)dtype)
                                              ? (hr_scalar){.as_float = floats[i / HR_IS_NAN]}
                                              : (hr_scalar){.as_int = integers[i / HR_IS_NAN]};
                check_find(array, values, (hr_builtin)(HR_EQUAL + i % HR_IS_NAN), operand, 0);
            }
            test_array_free(array);
            free(values);
        }
    }
}

typedef struct side {
    test_array *array;
    void *values;
} side;

static long double value_at(side each, uint64_t index) {
    return test_value_at(each.array->view.dtype, each.values, index);
}

static void check_mismatch(side a, side b, bool equal_nan, uint64_t choice) {
    const uint64_t shorter = hr_min_u64(a.array->length, b.array->length);
    uint64_t same = 0;
    while (same < shorter &&
           (value_at(a, same) == value_at(b, same) ||
            (equal_nan && isnan(value_at(a, same)) && isnan(value_at(b, same))))) {
        same++;
    }
    const hr_mismatch_options options = {sizeof options, equal_nan};
    test_result result;
    hr_error error;
    uint64_t index = 0;
    test_result_open(&result, a.array->context, choice);
    assert_ok(hr_mismatch(result.context, &a.array->view, &b.array->view, &options, &result.options,
                          result.address, &error),
              error);
    test_result_close(&result, &index, sizeof index);
    assert_int_equal(index,
                     same == a.array->length && same == b.array->length ? HR_NO_INDEX : same);
}

static void check_compare(side a, side b, hr_builtin order, uint64_t choice) {
    bool expected = a.array->length < b.array->length;
    for (uint64_t i = 0; i < hr_min_u64(a.array->length, b.array->length); i++) {
        const bool before = holds(order, value_at(a, i), value_at(b, i));
        if (before || holds(order, value_at(b, i), value_at(a, i))) {
            expected = before;
            break;
        }
    }
    const hr_operator comparator = built_in(order, (hr_scalar){0});
    test_result result;
    hr_error error;
    int64_t precedes = 0;
    test_result_open(&result, a.array->context, choice);
    assert_ok(hr_lexicographical_compare(result.context, &a.array->view, &b.array->view,
                                         order == HR_LESS && choice % 3 == 0 ? NULL : &comparator,
                                         &result.options, result.address, &error),
              error);
    test_result_close(&result, &precedes, sizeof precedes);
    assert_int_equal(precedes, expected);
}

/* The second sequence is the first with up to three changes, and perhaps another length. */
static void pair_case(const test_case *each) {
    const hr_dtype dtype = each->dtype;
    test_random random = {each->seed};
    side a = {NULL, test_values_new(dtype, each->length + 1, each->fill, each->seed)};
    side b = {NULL, test_values_new(dtype, each->length + 1, each->fill, each->seed)};
    void *others = test_values_new(dtype, 3, each->seed % 2 ? TEST_FILL_SPECIAL : TEST_FILL_RANDOM,
                                   ~each->seed);
    for (uint64_t change = test_random_below(&random, 4); change > 0; change--) {
        const uint64_t at = each->length - test_random_scaled(&random, each->length + 1);
        test_set_value(dtype, b.values, at, test_value_at(dtype, others, change - 1));
    }
    const uint64_t lengths[] = {each->length, each->length, each->length + 1, each->length / 2};
    a.array = test_array_new(each->context, dtype, each->length, each->first, a.values);
    b.array = test_array_new(each->context, dtype, lengths[test_random_below(&random, 4)],
                             each->second, b.values);
    check_mismatch(a, b, test_random_below(&random, 2), test_random_next(&random));
    check_compare(a, b, test_random_below(&random, 2) ? HR_LESS : HR_GREATER,
                  test_random_next(&random));
    test_array_free(a.array);
    test_array_free(b.array);
    free(a.values);
    free(b.values);
    free(others);
}

static void pairs_match_the_reference(hr_context *context) {
    test_run_cases(context, edges, pair_case);
}

static void compare_is_one_kernel(hr_context *context) {
    const test_standin standin = test_need_standin();
    hr_array *array = test_filled_array(context, HR_INT16, 100000, (hr_scalar){5});
    const uint64_t before = standin.launches("");
    int64_t precedes = 1;
    hr_error error;
    assert_ok(hr_lexicographical_compare(context, hr_array_view(array), hr_array_view(array), NULL,
                                         NULL, &precedes, &error),
              error);
    assert_int_equal(precedes, 0);
    assert_int_equal(standin.launches(""), before + 1);
    hr_array_free(array);
}

/* A broadcast row is gathered in several pieces, and a hit in any of them must last. */
static void several_pieces(hr_context *context) {
    const int64_t shape[] = {4200, 1000};
    hr_array *array = test_filled_array(context, HR_INT64, shape[0], (hr_scalar){0});
    const hr_view *row = hr_array_view(array);
    test_set_element(context, row, 17, (hr_scalar){1});
    test_set_element(context, row, 4199, (hr_scalar){2});
    const hr_view view = {row->data, row->device, HR_INT64, 2, shape, (int64_t[]){1, 0}};
    assert_int_equal(find(context, &view, built_in(HR_GREATER, (hr_scalar){0}), 0), 17 * 1000);
    assert_int_equal(find(context, &view, built_in(HR_GREATER, (hr_scalar){1}), 1), 4199 * 1000);
    assert_int_equal(find(context, &view, built_in(HR_GREATER, (hr_scalar){1}), 0), 4199 * 1000);
    assert_int_equal(find(context, &view, built_in(HR_GREATER, (hr_scalar){0}), 1), 17 * 1000);
    const hr_view endless = {
        row->data, row->device, HR_INT64, 2, (int64_t[]){1L << 40, 4200}, (int64_t[]){0, 1}};
    assert_int_equal(find(context, &endless, built_in(HR_GREATER, (hr_scalar){1}), 0), 4199);
    hr_array_free(array);
}

static void long_enough_for_threads(hr_context *context) {
    test_run_long_cases(context, find_case);
    test_run_long_cases(context, pair_case);
}

static void past_32_bits(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + 100;
    test_need_real_gpu(context, (uint64_t)length);
    hr_array *array = test_filled_array(context, HR_UINT8, length + 1, (hr_scalar){3});
    const hr_view *all = hr_array_view(array);
    test_set_element(context, all, length - 5, (hr_scalar){4});
    assert_int_equal(find(context, all, built_in(HR_NOT_EQUAL, (hr_scalar){3}), 0), length - 5);
    const hr_view a = {all->data, all->device, HR_UINT8, 1, &length, NULL};
    const hr_view b = {(char *)all->data + 1, all->device, HR_UINT8, 1, &length, NULL};
    uint64_t index = 0;
    int64_t precedes = 0;
    hr_error error;
    assert_ok(hr_mismatch(context, &a, &b, NULL, NULL, &index, &error), error);
    assert_int_equal(index, length - 6);
    assert_ok(hr_lexicographical_compare(context, &a, &b, NULL, NULL, &precedes, &error), error);
    assert_int_equal(precedes, 1);
    hr_array_free(array);
}

static void refuses_bad_calls(hr_context *context) {
    test_array *array = test_array_new(context, HR_INT32, 6, (test_placement){0}, NULL);
    const hr_view *view = &array->view;
    hr_view other = *view;
    other.dtype = HR_UINT32;
    uint64_t index = 7;
    int64_t precedes = 7;
    hr_error error;
    hr_operator wrong = built_in(HR_ADD, (hr_scalar){0});
    assert_refused(hr_find(context, view, NULL, NULL, &index, &error), error, HR_ERROR_ARGUMENT,
                   "predicate is NULL");
    assert_refused(hr_find(context, view, &wrong, NULL, &index, &error), error, HR_ERROR_ARGUMENT,
                   "not a predicate");
    wrong.builtin = HR_LESS_EQUAL;
    assert_refused(hr_find(context, view, &wrong, NULL, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "result");
    assert_refused(hr_lexicographical_compare(context, view, view, &wrong, NULL, &precedes, &error),
                   error, HR_ERROR_ARGUMENT, "not a comparator");
    assert_refused(hr_mismatch(context, view, &other, NULL, NULL, &index, &error), error,
                   HR_ERROR_ARGUMENT, "b is uint32");
    assert_refused(hr_mismatch(context, view, NULL, NULL, NULL, &index, &error), error,
                   HR_ERROR_ARGUMENT, "b: ");
    assert_true(index == 7 && precedes == 7);
    test_array_free(array);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(find_matches_the_reference),
        TEST_ON_BOTH(predicates_compare_exactly),
        TEST_ON_EVERY_LEVEL(pairs_match_the_reference),
        TEST_ON_GPU(compare_is_one_kernel),
        TEST_ON_BOTH(several_pieces),
        TEST_ON_CPU(long_enough_for_threads),
        TEST_ON_GPU(past_32_bits),
        TEST_ON_BOTH(refuses_bad_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
