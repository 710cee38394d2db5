/* hr_cumsum against sums made one by one: exact for integers, and in long double for floats. */
#include "context/context.h"
#include "core/dtype.h"
#include "ops/cumsum_params.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TILE_BYTES ((uint64_t)HR_CUMSUM_WARPS * HR_CUMSUM_LONGEST_STRETCH)

static const test_placement aligned = {TEST_LAYOUT_DENSE, 0};

static hr_dtype widest_of_kind(hr_dtype dtype) {
    return hr_dtype_is_float(dtype)      ? HR_FLOAT64
           : hr_dtype_is_unsigned(dtype) ? HR_UINT64
                                         : HR_INT64;
}

typedef struct problem {
    hr_dtype dtype;
    hr_dtype sum_dtype;
    uint64_t length;
    const void *values;
    hr_cumsum_options rules;
} problem;

static void check_integers(const problem *given, const void *sums) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * hr_dtype_size(given->sum_dtype));
    uint64_t sum = 0;
    for (uint64_t i = 0; i < given->length; i++) {
        const uint64_t item = test_scalar_at(given->dtype, given->values, i).as_uint;
        const uint64_t expected = given->rules.exclusive ? sum : sum + item;
        if (((test_scalar_at(given->sum_dtype, sums, i).as_uint ^ expected) & mask) != 0) {
            fail_msg("sum %" PRIu64 " is wrong", i);
        }
        sum += item;
    }
}

/* Any order of n additions errs by at most n half-ulps of the sum of the magnitudes. */
static bool is_close(long double got, long double exact, long double magnitudes, uint64_t terms,
                     hr_dtype dtype) {
    if (!isfinite(exact)) {
        return isnan(exact) ? isnan(got) : got == exact;
    }
    if (magnitudes == 0) {
        return got == 0 && !signbit(got) == !signbit(exact);
    }
    const long double error = magnitudes * (long double)terms * DBL_EPSILON / 2;
    return dtype == HR_FLOAT32 ? got >= (float)(exact - error) && got <= (float)(exact + error)
                               : fabsl(got - exact) <= error;
}

static void check_floats(const problem *given, const void *sums) {
    long double sum = given->rules.exclusive ? 0.0L : -0.0L;
    long double magnitudes = 0;
    bool has_nan = false;
    for (uint64_t i = 0; i < given->length; i++) {
        if (!given->rules.exclusive || i > 0) {
            long double item =
                test_value_at(given->dtype, given->values, i - !!given->rules.exclusive);
            item = given->rules.skip_nan && isnan(item) ? 0 : item;
            sum += item;
            magnitudes += isfinite(item) ? fabsl(item) : 0;
            has_nan = isnan(sum);
        }
        /* Once float64 may have overflowed, the order decides all but a NaN. */
        const bool is_decided = has_nan || magnitudes < DBL_MAX;
        const long double got = test_value_at(given->sum_dtype, sums, i);
        if (is_decided && !is_close(got, sum, magnitudes, i + 1, given->sum_dtype)) {
            fail_msg("sum %" PRIu64 " is %La, not %La", i, got, sum);
        }
    }
}

/* Checks the sums, and returns them, to be freed with free(). */
static void *solve(hr_context *context, const problem *given, test_placement from,
                   const test_placement *to, const hr_options *options) {
    test_array *input = test_array_new(context, given->dtype, given->length, from, given->values);
    test_array *output =
        to != NULL ? test_array_new(context, given->sum_dtype, given->length, *to, NULL) : input;
    hr_cumsum_options rules = given->rules;
    rules.struct_size = sizeof rules;
    hr_error error;
    assert_ok(hr_cumsum(context, &input->view, &output->view, &rules, options, &error), error);
    void *sums = test_array_read(output);
    (hr_dtype_is_float(given->dtype) ? check_floats : check_integers)(given, sums);
    if (output != input) {
        test_array_expect(input, given->values);
        test_array_free(output);
    }
    test_array_free(input);
    return sums;
}

static void check_case(const test_case *each) {
    void *values = test_values_new(each->dtype, each->length, each->fill, each->seed);
    const bool widens = each->seed % 3 == 0;
    const bool in_place = !widens && each->seed % 5 == 0;
    const problem given = {
        each->dtype,
        widens ? widest_of_kind(each->dtype) : each->dtype,
        each->length,
        values,
        {.exclusive = (each->seed & 256) != 0, .skip_nan = (each->seed & 512) != 0}};
    free(solve(each->context, &given, each->first, in_place ? NULL : &each->second, NULL));
    free(values);
}

static void sums_the_table_of_cases(hr_context *context) {
    const uint64_t on_cpu[] = {32 * HR_KIB, 64 * HR_KIB, 128 * HR_KIB, 256 * HR_KIB, 0};
    const uint64_t on_gpu[] = {512, (uint64_t)HR_CUMSUM_WARPS * HR_CUMSUM_STRETCH_STEP, TILE_BYTES,
                               0};
    test_run_cases(context, context->gpu != NULL ? on_gpu : on_cpu, check_case);
}

/* Several groups of tiles. The board must be clear again for each call. */
static void sums_long_sequences(hr_context *context) {
    const hr_dtype dtypes[] = {HR_INT8, HR_UINT32, HR_FLOAT64};
    for (size_t i = 0; i < HR_COUNT_OF(dtypes); i++) {
        const uint64_t tiles = test_gpu_is_standin() || context->gpu == NULL ? 33 + 16 * i : 3000;
        const uint64_t length = tiles * TILE_BYTES / sizeof(uint64_t) + 77;
        void *values = test_values_new(dtypes[i], length, TEST_FILL_RANDOM, i);
        const problem given = {
            dtypes[i], widest_of_kind(dtypes[i]), length, values, {.exclusive = i == 1}};
        test_vary_thread_order();
        free(solve(context, &given, (test_placement){TEST_LAYOUT_DENSE, 1}, &aligned, NULL));
        free(values);
    }
}

/* A strided view passes through 32 MiB of scratch at a time, and each launch hands its sum on. */
static void sums_across_pieces(hr_context *context) {
    const uint64_t length = 32 * HR_MIB / sizeof(double) + 1001;
    void *values = test_values_new(HR_FLOAT64, length, TEST_FILL_TIES, 1);
    const problem given = {HR_FLOAT64, HR_FLOAT64, length, values, {.exclusive = 1}};
    free(solve(context, &given, aligned, &(test_placement){TEST_LAYOUT_REVERSED, 0}, NULL));
    free(values);
}

static void float_sums_keep_their_bits(hr_context *context) {
    hr_context *portable = NULL;
    const hr_context_options plain = {.struct_size = sizeof plain, .max_simd = HR_SIMD_PORTABLE};
    assert_int_equal(hr_context_create(&plain, &portable, NULL), HR_OK);
    const bool is_real_gpu = context->gpu != NULL && !test_gpu_is_standin();
    const uint64_t length = is_real_gpu ? 6000011 : 100003;
    for (int variant = 0; variant < 3; variant++) {
        const hr_dtype dtype = variant == 0 ? HR_FLOAT32 : HR_FLOAT64;
        void *values =
            test_values_new(dtype, length, variant < 2 ? TEST_FILL_RANDOM : TEST_FILL_SPRINKLED, 5);
        const problem given = {dtype, HR_FLOAT64, length, values, {0}};
        void *first =
            solve(context->gpu != NULL ? context : portable, &given, aligned, &aligned, NULL);
        for (uint32_t run = 0; run < 3; run++) {
            const hr_options options = {.struct_size = sizeof options, .threads = 1 + 3 * run};
            test_vary_thread_order();
            void *again = solve(context, &given, (test_placement){TEST_LAYOUT_DENSE, run},
                                &(test_placement){TEST_LAYOUT_DENSE, 3 * run % 4}, &options);
            assert_int_equal(memcmp(first, again, length * sizeof(double)), 0);
            free(again);
        }
        free(first);
        free(values);
    }
    hr_context_destroy(portable);
}

/* In float32, 2^24 + 1 is 2^24. */
static void adds_float32_in_float64(hr_context *context) {
    const float values[] = {0x1p24F, 1, 1, 1, 1, -0x1p24F};
    const problem given = {HR_FLOAT32, HR_FLOAT32, HR_COUNT_OF(values), values, {0}};
    float *sums = solve(context, &given, aligned, &aligned, NULL);
    assert_true(sums[2] == 0x1p24F + 2 && sums[5] == 4);
    free(sums);
}

static void refuses_bad_arguments(hr_context *context) {
    int32_t values[16] = {1, 2, 3, 4};
    int32_t *memory = test_device_new(context, values, sizeof values);
    const hr_device device = hr_context_device(context);
    const int64_t four = 4;
    const hr_view input = {memory, device, HR_INT32, 1, &four, NULL};
    const struct {
        hr_view output;
        const char *cause;
    } cases[] = {
        {{memory + 4, device, HR_UINT64, 1, &four, NULL}, "widen to int64"},
        {{memory + 4, device, HR_FLOAT32, 1, &four, NULL}, "the output is float32"},
        {{memory + 4, device, HR_INT32, 1, (int64_t[]){5}, NULL}, "the output has 5"},
        {{memory + 4, device, HR_INT32, 1, &four, (int64_t[]){0}}, "overlap one another"},
        {{memory + 1, device, HR_INT32, 1, &four, NULL}, "overlap"},
        {{memory, device, HR_INT64, 1, &four, NULL}, "overlap"},
        {{memory + 3, device, HR_INT32, 1, &four, (int64_t[]){-1}}, "overlap"},
        {{NULL, device, HR_INT32, 1, &four, NULL}, "NULL"},
        {{memory + 4, {HR_DEVICE_CUDA, 7}, HR_INT32, 1, &four, NULL}, "cuda:7"},
    };
    hr_error error;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        assert_int_equal(hr_cumsum(context, &input, &cases[i].output, NULL, NULL, &error),
                         HR_ERROR_ARGUMENT);
        assert_non_null(strstr(error.message, cases[i].cause));
    }
    assert_int_equal(hr_cumsum(context, NULL, &input, NULL, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_cumsum(context, &input, NULL, NULL, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_cumsum(context, &input, &input, &(hr_cumsum_options){0}, NULL, NULL),
                     HR_ERROR_ARGUMENT);
    const hr_view stepped = {memory + 4, device, HR_INT32, 1, &four, (int64_t[]){2}};
    const hr_options tight = {.struct_size = sizeof tight, .memory_limit = 1};
    assert_int_equal(hr_cumsum(context, &input, &stepped, NULL, &tight, NULL), HR_ERROR_LIMIT);
    test_device_read(context, values, memory, sizeof values);
    assert_memory_equal(values, ((int32_t[16]){1, 2, 3, 4}), sizeof values);
    test_device_free(context, memory, sizeof values);
}

static int cancel(void *user_data, uint64_t done, uint64_t total) {
    (void)user_data;
    (void)total;
    return done > 0;
}

/* No thread may be left waiting for a chunk that was cancelled. */
static void stops_when_cancelled(hr_context *context) {
    test_array *data = test_array_new(context, HR_UINT8, 4 * HR_MIB, aligned, NULL);
    const hr_options options = {.struct_size = sizeof options, .progress = cancel, .threads = 4};
    for (int run = 0; run < 20; run++) {
        assert_int_equal(hr_cumsum(context, &data->view, &data->view, NULL, &options, NULL),
                         HR_ERROR_CANCELLED);
    }
    test_array_free(data);
}

static void survives_every_driver_fault(void **state) {
    (void)state;
    const test_standin standin = test_need_standin();
    const uint64_t length = TILE_BYTES / sizeof(int64_t) + 1;
    void *values = test_values_new(HR_INT64, length, TEST_FILL_RANDOM, 1);
    const problem given = {HR_INT64, HR_INT64, length, values, {0}};
    uint64_t failures = 0;
    bool struck = true;
    for (uint64_t nth = 1; struck; nth++) {
        const standin_counts before = test_standin_counts();
        hr_context *context = test_gpu_context();
        test_array *data = test_array_new(context, HR_INT64, length,
                                          (test_placement){TEST_LAYOUT_STEPPED, 0}, values);
        standin.fail_call(STANDIN_ANY_CALL, nth);
        failures += hr_cumsum(context, &data->view, &data->view, NULL, NULL, NULL) != HR_OK;
        standin.fail_call(STANDIN_ANY_CALL, 0);
        struck = test_standin_counts().injected_faults > before.injected_faults;
        free(solve(context, &given, aligned, NULL, NULL));
        test_array_free(data);
        hr_context_destroy(context);
        test_assert_same_objects(before);
    }
    assert_true(failures > 5);
    free(values);
}

/* The input is a broadcast 1 and so comes in pieces. Its sums are then summed in place. */
static void sums_past_2_to_the_32(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + 100003;
    const size_t bytes = (size_t)length * sizeof(uint64_t);
    test_need_real_gpu(context, bytes);
    const hr_device gpu = hr_context_device(context);
    uint8_t *one = test_device_new(context, &(uint8_t){1}, 1);
    uint64_t *sums = test_device_new(context, NULL, bytes);
    const hr_view ones = {one, gpu, HR_UINT8, 1, &length, (int64_t[]){0}};
    const hr_view output = {sums, gpu, HR_UINT64, 1, &length, NULL};
    hr_error error;
    assert_ok(hr_cumsum(context, &ones, &output, NULL, NULL, &error), error);
    assert_ok(hr_cumsum(context, &output, &output, NULL, NULL, &error), error);
    for (int64_t i = length - 1; i >= 0; i -= 100003 + (length - i) / 8) {
        uint64_t sum = 0;
        test_device_read(context, &sum, sums + i, sizeof sum);
        const uint64_t n = (uint64_t)i + 1;
        assert_int_equal(sum, n % 2 == 0 ? n / 2 * (n + 1) : (n + 1) / 2 * n);
    }
    test_device_free(context, one, 1);
    test_device_free(context, sums, bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(sums_the_table_of_cases),
        TEST_ON_BOTH(sums_long_sequences),
        TEST_ON_BOTH(sums_across_pieces),
        TEST_ON_EVERY_LEVEL(float_sums_keep_their_bits),
        TEST_ON_BOTH(adds_float32_in_float64),
        TEST_ON_BOTH(refuses_bad_arguments),
        TEST_ON_CPU(stops_when_cancelled),
        cmocka_unit_test(survives_every_driver_fault),
        TEST_ON_GPU(sums_past_2_to_the_32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
