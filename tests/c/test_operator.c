/* The caller's own predicate, comparator, reduction and transform: callbacks, and source for NVRTC.
 * Each source is compiled for one type only, since that takes a second on the stand-in. */
#include "ops/sweep.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t edges[] = {HR_SWEEP_TILE_BYTES, HR_TASK_BYTES + HR_CHUNK_BYTES, 0};

static hr_operator own(hr_callback callback, const char *source, void *user_data) {
    return (hr_operator){.struct_size = sizeof(hr_operator),
                         .callback = callback,
                         .source = source,
                         .user_data = user_data};
}

static int is_marked(void *user_data, const void *a, const void *b, void *results, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        ((uint8_t *)results)[i] = ((const uint8_t *)user_data)[((const uint8_t *)a)[i]];
    }
    return b != NULL;
}

static void predicate_case(const test_case *each) {
    if (each->dtype != HR_UINT8) {
        return;
    }
    uint8_t *values = test_values_new(HR_UINT8, each->length + 1, each->fill, each->seed);
    uint8_t marks[256] = {0};
    marks[values[each->seed % (each->length + 1)]] = 0x80;
    uint64_t expected = 0;
    while (marks[values[expected]] == 0) {
        expected++;
    }
    test_array *array = test_array_new(each->context, HR_UINT8, each->length, each->first, values);
    void *table = test_device_new(each->context, marks, sizeof marks);
    const hr_operator predicate =
        own(is_marked, "int f(T x, const uint8_t *marks) { return 2 * marks[x]; }", table);
    test_result result;
    hr_error error;
    uint64_t index = 0;
    test_result_open(&result, each->context, each->seed);
    assert_ok(
        hr_find(each->context, &array->view, &predicate, &result.options, result.address, &error),
        error);
    test_result_close(&result, &index, sizeof index);
    assert_int_equal(index, expected < each->length ? expected : HR_NO_INDEX);
    test_device_free(each->context, table, sizeof marks);
    test_array_free(array);
    free(values);
}

static void finds_by_predicate(hr_context *context) {
    test_run_cases(context, edges, predicate_case);
}

static int is_smaller(void *user_data, const void *a, const void *b, void *results,
                      uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        ((uint8_t *)results)[i] = fabsf(((const float *)a)[i]) < fabsf(((const float *)b)[i]);
    }
    return user_data != NULL;
}

/* The second is the first negated, which is equivalent, but for a change or two. */
static void comparator_case(const test_case *each) {
    if (each->dtype != HR_FLOAT32) {
        return;
    }
    float *a = test_values_new(HR_FLOAT32, each->length + 1, each->fill, each->seed);
    float *b = test_values_new(HR_FLOAT32, each->length + 1, each->fill, each->seed);
    for (uint64_t i = 0; i <= each->length; i++) {
        b[i] *= i == each->seed % (each->length * 2 + 1)       ? 2.0F
                : i == each->seed / 7 % (each->length * 2 + 1) ? 0.5F
                                                               : -1.0F;
    }
    const uint64_t other_length = each->length + each->seed / 3 % 2;
    uint64_t i = 0;
    while (i < each->length && !islessgreater(fabsf(a[i]), fabsf(b[i]))) {
        i++;
    }
    test_array *first = test_array_new(each->context, HR_FLOAT32, each->length, each->first, a);
    test_array *second = test_array_new(each->context, HR_FLOAT32, other_length, each->second, b);
    const hr_operator comparator =
        own(is_smaller,
            "#include <math.h>\n"
            "static float size(float x) { return fabsf(x); }\n"
            "bool f(float a, float b) { return size(a) < size(b); } // ends here",
            NULL);
    int64_t precedes = 0;
    hr_error error;
    assert_ok(hr_lexicographical_compare(each->context, &first->view, &second->view, &comparator,
                                         NULL, &precedes, &error),
              error);
    assert_int_equal(precedes, i < each->length ? fabsf(a[i]) < fabsf(b[i]) : i < other_length);
    test_array_free(first);
    test_array_free(second);
    free(a);
    free(b);
}

static void compares_by_comparator(hr_context *context) {
    test_run_cases(context, edges, comparator_case);
}

/* Its identity is -1, so a stray zero shows, and so does an element or initial value taken twice.
 */
static int add_and_one(void *user_data, const void *a, const void *b, void *results,
                       uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        ((int16_t *)results)[i] = (int16_t)(((const int16_t *)a)[i] + ((const int16_t *)b)[i] + 1);
    }
    return user_data != NULL;
}

static void reduction_case(const test_case *each) {
    if (each->dtype != HR_INT16) {
        return;
    }
    int16_t *values = test_values_new(HR_INT16, each->length, each->fill, each->seed);
    int16_t expected = -5;
    for (uint64_t i = 0; i < each->length; i++) {
        expected = (int16_t)(expected + values[i] + 1);
    }
    test_array *array = test_array_new(each->context, HR_INT16, each->length, each->first, values);
    const hr_operator reduction = own(add_and_one, "T f(T a, T b) { return a + b + 1; }", NULL);
    test_result result;
    hr_error error;
    hr_scalar total;
    test_result_open(&result, each->context, each->seed);
    assert_ok(hr_reduce(each->context, &array->view, &reduction, (hr_scalar){-5}, &result.options,
                        result.address, &error),
              error);
    test_result_close(&result, &total, sizeof total);
    assert_int_equal(total.as_int, expected);
    test_array_free(array);
    free(values);
}

static void reduces_by_reduction(hr_context *context) {
    test_run_cases(context, edges, reduction_case);
}

static int halve(void *user_data, const void *a, const void *b, void *results, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        ((double *)results)[i] = ((const int8_t *)a)[i] * 0.5;
    }
    atomic_fetch_add((atomic_ullong *)user_data, count);
    return b != NULL;
}

static void transform_case(const test_case *each) {
    if (each->dtype != HR_INT8) {
        return;
    }
    int8_t *values = test_values_new(HR_INT8, each->length, each->fill, each->seed);
    double *expected = malloc((each->length + 1) * sizeof *expected);
    for (uint64_t i = 0; i < each->length; i++) {
        expected[i] = values[i] * 0.5;
    }
    test_array *input = test_array_new(each->context, HR_INT8, each->length, each->first, values);
    test_array *output = test_array_like(input, HR_FLOAT64, each->second, NULL);
    uint64_t calls = 0;
    void *counter = test_device_new(each->context, &calls, sizeof calls);
    const hr_operator operation =
        own(halve,
            "#define N 0.5\n"
            "R f(T x, void *calls) { atomicAdd((unsigned long long *)calls, 1); return x * N; }",
            counter);
    hr_error error;
    assert_ok(hr_transform(each->context, &input->view, &output->view, &operation, NULL, &error),
              error);
    test_array_expect(output, expected);
    test_device_read(each->context, &calls, counter, sizeof calls);
    assert_int_equal(calls, each->length);
    test_device_free(each->context, counter, sizeof calls);
    test_array_free(output);
    test_array_free(input);
    free(expected);
    free(values);
}

static void transforms_each_element_once(hr_context *context) {
    test_run_cases(context,
                   (uint64_t[]){HR_CHUNK_BYTES / sizeof(double), HR_TASK_BYTES + HR_CHUNK_BYTES, 0},
                   transform_case);
}

/* One text for two types is two kernels, and each is compiled once. */
static void source_is_cached_by_type(hr_context *context) {
    const hr_operator operation = own(
        NULL, "static const int steps[] = {1, 2};\nT f(T x) { return x / steps[x > 0]; }", NULL);
    hr_array *integers = test_filled_array(context, HR_INT32, 3, (hr_scalar){.as_int = 29});
    hr_array *floats = test_filled_array(context, HR_FLOAT32, 3, (hr_scalar){.as_float = 29});
    hr_error error;
    int64_t modules = 0;
    for (int turn = 0; turn < 2; turn++) {
        modules = test_standin_counts().modules;
        assert_ok(hr_for_each(context, hr_array_view(integers), &operation, NULL, &error), error);
        assert_ok(hr_for_each(context, hr_array_view(floats), &operation, NULL, &error), error);
    }
    assert_int_equal(test_standin_counts().modules, modules);
    hr_scalar sum;
    assert_ok(hr_sum(context, hr_array_view(integers), NULL, NULL, &sum, &error), error);
    assert_int_equal(sum.as_int, 3 * 7);
    assert_ok(hr_sum(context, hr_array_view(floats), NULL, NULL, &sum, &error), error);
    assert_true(sum.as_float == 3 * 7.25);
    hr_array_free(integers);
    hr_array_free(floats);
}

/* The square root is in double, and the rest would be ambiguous or unknown in NVRTC's own C++. */
static void source_follows_cs_rules(hr_context *context) {
    hr_array *input = test_filled_array(context, HR_FLOAT32, 1, (hr_scalar){.as_float = 2});
    double sum = 0;
    void *on_gpu = test_device_new(context, &sum, sizeof sum);
    const hr_operator operation = own(
        NULL,
        "#include <float.h>\n"
        "static const float limits[] = {FLT_MAX, INFINITY};\n"
        "void f(T x, double *sum) { *sum = sqrt(x) + floor((int)x) + fmin(limits[x > 0], 1.0); }",
        on_gpu);
    hr_error error;
    assert_ok(hr_for_each(context, hr_array_view(input), &operation, NULL, &error), error);
    test_device_read(context, &sum, on_gpu, sizeof sum);
    assert_true(sum == sqrt(2.0) + 2 + 1);
    float kept = 0;
    test_device_read(context, &kept, hr_array_view(input)->data, sizeof kept);
    assert_true(kept == 2);
    test_device_free(context, on_gpu, sizeof sum);
    hr_array_free(input);
}

static void bad_source_gets_the_compilers_message(hr_context *context) {
    const char *const cases[][2] = {
        {"T f(T x) {\n  return x + oops;\n}", "source(2): error: identifier \"oops\" is undefined"},
        {"T g(T x) { return x; }", "\"f\" is undefined"},
        {"T f(T a, T b) { return a; }", "f must take one element"},
        {"T f(T x) { x * 2; }", "missing return"},
        {"void f(T x) { x *= 2; }", "f must return its result"},
    };
    hr_array *array = test_filled_array(context, HR_INT32, 3, (hr_scalar){0});
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        const hr_operator operation = own(NULL, cases[i][0], NULL);
        hr_error error;
        assert_refused(hr_for_each(context, hr_array_view(array), &operation, NULL, &error), error,
                       HR_ERROR_COMPILE, cases[i][1]);
        assert_null(strchr(error.message, '\n'));
    }
    hr_array_free(array);
}

static void needs_code_for_its_device(hr_context *context) {
    const bool on_gpu = context->gpu != NULL;
    hr_array *array = test_filled_array(context, HR_INT16, 3, (hr_scalar){0});
    const hr_view *view = hr_array_view(array);
    hr_operator operation = own(on_gpu ? add_and_one : NULL, on_gpu ? NULL : "", NULL);
    hr_scalar total;
    hr_error error;
    assert_refused(hr_reduce(context, view, &operation, (hr_scalar){0}, NULL, &total, &error),
                   error, HR_ERROR_ARGUMENT, on_gpu ? "no source" : "no callback");
    operation = own(add_and_one, "", NULL);
    assert_refused(hr_reduce(context, view, &operation, (hr_scalar){1 << 15}, NULL, &total, &error),
                   error, HR_ERROR_ARGUMENT, "does not fit");
    operation.builtin = HR_ADD;
    assert_refused(hr_for_each(context, view, &operation, NULL, &error), error, HR_ERROR_ARGUMENT,
                   "as well");
    hr_array_free(array);
}

static int count_and_stop(void *user_data, const void *a, const void *b, void *results,
                          uint64_t count) {
    (void)a;
    (void)b;
    (void)results;
    atomic_fetch_add((atomic_ullong *)user_data, count);
    return 1;
}

static int count_and_match(void *user_data, const void *a, const void *b, void *results,
                           uint64_t count) {
    memset(results, 1, count);
    return !count_and_stop(user_data, a, b, results, count);
}

static void stops_early(hr_context *context) {
    hr_array *array = test_filled_array(context, HR_UINT8, 40 * HR_TASK_BYTES, (hr_scalar){0});
    const hr_view *view = hr_array_view(array);
    const hr_options options = {.struct_size = sizeof options, .threads = 2};
    atomic_ullong shown = 0;
    hr_operator operation = own(count_and_stop, NULL, &shown);
    hr_scalar total;
    uint64_t index = 7;
    hr_error error;
    assert_refused(hr_for_each(context, view, &operation, &options, &error), error,
                   HR_ERROR_CANCELLED, "callback");
    assert_refused(hr_find(context, view, &operation, &options, &index, &error), error,
                   HR_ERROR_CANCELLED, "callback");
    assert_refused(hr_reduce(context, view, &operation, (hr_scalar){0}, &options, &total, &error),
                   error, HR_ERROR_CANCELLED, "callback");
    operation.callback = count_and_match;
    assert_ok(hr_find(context, view, &operation, &options, &index, &error), error);
    assert_int_equal(index, 0);
    assert_in_range(shown, 4, 8 * HR_CHUNK_BYTES);
    hr_array_free(array);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(finds_by_predicate),
        TEST_ON_BOTH(compares_by_comparator),
        TEST_ON_BOTH(reduces_by_reduction),
        TEST_ON_BOTH(transforms_each_element_once),
        TEST_ON_GPU(source_is_cached_by_type),
        TEST_ON_GPU(source_follows_cs_rules),
        TEST_ON_GPU(bad_source_gets_the_compilers_message),
        TEST_ON_BOTH(needs_code_for_its_device),
        TEST_ON_CPU(stops_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
