/* HyperLogLog against a sketch that is made bit by bit from the rules in hyperloglog_math.h. */
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include "context/context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const test_placement aligned = {TEST_LAYOUT_DENSE, 0};

static uint64_t reference_hash(long double value, bool is_float) {
    uint64_t bits = 0;
    if (is_float) {
        const double number = value == 0 ? 0 : (double)value;
        memcpy(&bits, &number, sizeof bits);
        bits = (isnan(number) ? 0x7ff8000000000000 : bits) ^ 0x3c6ef372fe94f82b;
    } else if (value >= 0x1p63L) {
        bits = (uint64_t)value ^ 0xbb67ae8584caa73b;
    } else {
        bits = (uint64_t)(int64_t)value ^ 0x6a09e667f3bcc908;
    }
    bits ^= bits >> 33;
    bits *= 0xff51afd7ed558ccd;
    bits ^= bits >> 33;
    bits *= 0xc4ceb9fe1a85ec53;
    return bits ^ bits >> 33;
}

static void reference_add(uint8_t *sketch, int precision, hr_dtype dtype, const void *values,
                          uint64_t length) {
    for (uint64_t i = 0; i < length; i++) {
        const uint64_t hash = reference_hash(test_value_at(dtype, values, i), dtype >= HR_FLOAT32);
        uint8_t rank = 1;
        for (int bit = 63 - precision; bit >= 0 && (hash >> bit & 1) == 0; bit--) {
            rank++;
        }
        uint8_t *kept = &sketch[hash >> (64 - precision)];
        *kept = rank > *kept ? rank : *kept;
    }
}

static test_array *sketch_new(hr_context *context, int precision, uint32_t offset,
                              const uint8_t *registers) {
    return test_array_new(context, HR_UINT8, (uint64_t)1 << precision,
                          (test_placement){TEST_LAYOUT_DENSE, offset}, registers);
}

/* Adds `values` to a sketch that has a few registers set already. */
static void expect_added(const test_array *input, const void *values, int precision,
                         uint32_t offset, const hr_options *options) {
    uint8_t *expected = calloc((size_t)1 << precision, 1);
    for (size_t i = 0; i < (size_t)1 << precision; i += 7) {
        expected[i] = (uint8_t)(i % 4);
    }
    test_array *sketch = sketch_new(input->context, precision, offset, expected);
    hr_error error;
    assert_ok(hr_hyperloglog_add(input->context, &input->view, &sketch->view, options, &error),
              error);
    reference_add(expected, precision, input->view.dtype, values, input->length);
    test_array_expect(sketch, expected);
    test_array_free(sketch);
    free(expected);
}

static void check_case(const test_case *each) {
    void *values = test_values_new(each->dtype, each->length, each->fill, each->seed);
    test_array *input =
        test_array_new(each->context, each->dtype, each->length, each->first, values);
    expect_added(input, values, 4 + (int)(each->seed % 11), each->second.offset, NULL);
    test_array_free(input);
    free(values);
}

static void the_table_of_cases(hr_context *context) {
    test_run_cases(context, (const uint64_t[]){8 * HR_KIB, 16 * HR_KIB, 128 * HR_KIB, 0},
                   check_case);
}

static void every_precision_thread_count_and_limit(hr_context *context) {
    const uint64_t length = 200003;
    for (int precision = 4; precision <= 18; precision++) {
        const hr_dtype dtype = (hr_dtype)(HR_INT8 + precision % 10);
        void *values = test_values_new(dtype, length, TEST_FILL_SPRINKLED, (uint64_t)precision);
        const test_placement placement = {precision % 3 ? TEST_LAYOUT_DENSE : TEST_LAYOUT_STEPPED,
                                          1};
        test_array *input = test_array_new(context, dtype, length, placement, values);
        const hr_options options = {.struct_size = sizeof options,
                                    .threads = 1 + precision % 4,
                                    .memory_limit = context->gpu == NULL ? 40000 : 0};
        test_vary_thread_order();
        expect_added(input, values, precision, 3, &options);
        test_array_free(input);
        free(values);
    }
}

/* The hash is a bijection, so values can be made for any rank. */
static uint64_t unmixed(uint64_t hash) {
    hash = (hash ^ hash >> 33) * 0x9cb4b2f8129337db;
    hash = (hash ^ hash >> 33) * 0x4f74430c22a54005;
    return hash ^ hash >> 33;
}

static void every_rank_up_to_the_highest(hr_context *context) {
    for (int precision = 6; precision <= 18; precision += 6) {
        const uint64_t ranks = 65 - (uint64_t)precision;
        uint64_t values[64 * 2];
        for (uint64_t rank = 1; rank <= ranks; rank++) {
            const uint64_t rest = (uint64_t)1 << (64 - precision) >> rank;
            const uint64_t hash = rank << (64 - precision) | rest;
            values[rank - 1] = unmixed(hash + rest + (rest == 0)) ^ 0x6a09e667f3bcc908;
            values[ranks + rank - 1] = unmixed(hash) ^ 0x6a09e667f3bcc908;
            assert_int_equal(reference_hash((int64_t)values[ranks + rank - 1], false), hash);
        }
        test_array *input = test_array_new(context, HR_INT64, 2 * ranks, aligned, values);
        expect_added(input, values, precision, 0, NULL);
        test_array_free(input);
    }
}

static double estimate_of(hr_context *context, int precision, const uint8_t *registers) {
    test_array *sketch = sketch_new(context, precision, (uint32_t)precision % 5, registers);
    double estimate = NAN;
    hr_error error;
    assert_ok(hr_hyperloglog_estimate(context, &sketch->view, NULL, &estimate, &error), error);

    test_array *result = test_array_new(context, HR_FLOAT64, 1, aligned, NULL);
    const hr_options on_device = {.struct_size = sizeof on_device,
                                  .result_device = hr_context_device(context)};
    assert_ok(
        hr_hyperloglog_estimate(context, &sketch->view, &on_device, result->view.data, &error),
        error);
    test_array_expect(result, &estimate);
    test_array_free(result);
    test_array_free(sketch);
    return estimate;
}

/* The mean of many estimates is within four of its standard errors of the truth, and their spread
 * is as promised, for values that count up in steps. */
static void estimates_have_no_bias(hr_context *context) {
    enum {
        TRIALS = 2000,
        MOST = 2048
    };
    for (int precision = 4; precision <= 8; precision += 2) {
        double sums[12][2] = {{0}};
        for (int64_t trial = 0; trial < TRIALS; trial++) {
            uint8_t registers[256] = {0};
            const int64_t size = (int64_t)1 << precision;
            const hr_view sketch = {registers, {0}, HR_UINT8, 1, &size, NULL};
            double floats[MOST];
            int64_t integers[MOST];
            for (int64_t i = 0; i < MOST; i++) {
                integers[i] = (trial * MOST + i) << (trial / 2 % 40);
                floats[i] = (double)integers[i];
            }
            for (int power = 0; power < 12; power++) {
                const int64_t count = (int64_t)1 << power;
                const hr_view input = {trial % 2 ? (void *)floats : integers,
                                       {0},
                                       trial % 2 ? HR_FLOAT64 : HR_INT64,
                                       1,
                                       &count,
                                       NULL};
                double estimate = 0;
                assert_int_equal(hr_hyperloglog_add(context, &input, &sketch, NULL, NULL), HR_OK);
                assert_int_equal(hr_hyperloglog_estimate(context, &sketch, NULL, &estimate, NULL),
                                 HR_OK);
                const double deviation = estimate / (double)count - 1;
                sums[power][0] += deviation;
                sums[power][1] += deviation * deviation;
            }
        }
        const double standard_error = 1.04 / sqrt(1 << precision);
        for (int power = 0; power < 12; power++) {
            assert_true(fabs(sums[power][0] / TRIALS) < 4 * standard_error / sqrt(TRIALS));
            assert_true(sqrt(sums[power][1] / TRIALS) < 1.15 * standard_error);
        }
    }
}

/* Registers drawn as a Poisson number of values would leave them: each is at most r with
 * probability exp(-mean / m / 2^r). That reaches counts that could never be added. */
static void estimates_cover_the_whole_range(hr_context *context) {
    hr_context *cpu = test_context_on(HR_DEVICE_CPU);
    test_random random = {5};
    for (int power = 10; power <= 63; power++) {
        const int precision = power > 58 ? 12 : 8 + power % 11;
        uint8_t *registers = malloc((size_t)1 << precision);
        for (size_t i = 0; i < (size_t)1 << precision; i++) {
            const double chance = ldexp((double)(test_random_next(&random) >> 12) + 0.5, -52);
            const double rank = ceil(power - precision - log2(-log(chance)));
            registers[i] = (uint8_t)fmin(fmax(rank, 0), 65 - precision);
        }
        const double estimate = estimate_of(context, precision, registers);
        const double variance = ldexp(1.04 * 1.04, -precision) + ldexp(1, -power);
        assert_true(fabs(ldexp(estimate, -power) - 1) < 4 * sqrt(variance));
        assert_true(estimate == estimate_of(cpu, precision, registers));
        free(registers);
    }
    hr_context_destroy(cpu);
}

static void impossible_registers_count_as_full(hr_context *context) {
    uint8_t registers[1024] = {0};
    assert_true(estimate_of(context, 10, registers) == 0);
    test_random_fill(&(test_random){3}, registers, sizeof registers);
    const double estimate = estimate_of(context, 10, registers);
    for (size_t i = 0; i < sizeof registers; i++) {
        registers[i] = registers[i] > 55 ? 55 : registers[i];
    }
    assert_true(estimate > 0 && estimate == estimate_of(context, 10, registers));
    memset(registers, 255, sizeof registers);
    assert_true(estimate_of(context, 10, registers) == 0x1p64);
}

static void merging_keeps_the_higher_register(hr_context *context) {
    for (int precision = 4; precision <= 18; precision += 7) {
        const size_t size = (size_t)1 << precision;
        uint8_t *a = test_values_new(HR_UINT8, size, TEST_FILL_RANDOM, 1);
        uint8_t *b = test_values_new(HR_UINT8, size, TEST_FILL_RANDOM, 2);
        test_array *sketch = sketch_new(context, precision, 1, a);
        test_array *other = sketch_new(context, precision, 6, b);
        hr_error error;
        assert_ok(hr_hyperloglog_merge(context, &other->view, &sketch->view, NULL, &error), error);
        assert_ok(hr_hyperloglog_merge(context, &other->view, &other->view, NULL, &error), error);
        for (size_t i = 0; i < size; i++) {
            a[i] = a[i] > b[i] ? a[i] : b[i];
        }
        test_array_expect(sketch, a);
        test_array_expect(other, b);
        test_array_free(sketch);
        test_array_free(other);
        free(a);
        free(b);
    }
}

static void bad_sketches_are_refused(hr_context *context) {
    test_array *memory = test_array_new(context, HR_UINT8, 1 << 20, aligned, NULL);
    test_array *good = sketch_new(context, 5, 0, NULL);
    static const struct {
        hr_dtype dtype;
        int64_t length;
        int64_t stride;
    } bad[] = {{HR_INT8, 32, 1},  {HR_UINT8, 0, 1},  {HR_UINT8, 8, 1},      {HR_UINT8, 48, 1},
               {HR_UINT8, 32, 2}, {HR_UINT8, 32, 0}, {HR_UINT8, 1 << 19, 1}};
    double estimate = -1;
    for (size_t i = 0; i < HR_COUNT_OF(bad); i++) {
        const hr_view view = {memory->view.data, memory->view.device, bad[i].dtype, 1,
                              &bad[i].length,    &bad[i].stride};
        assert_int_equal(hr_hyperloglog_add(context, &good->view, &view, NULL, NULL),
                         HR_ERROR_ARGUMENT);
        assert_int_equal(hr_hyperloglog_merge(context, &good->view, &view, NULL, NULL),
                         HR_ERROR_ARGUMENT);
        assert_int_equal(hr_hyperloglog_merge(context, &view, &good->view, NULL, NULL),
                         HR_ERROR_ARGUMENT);
        assert_int_equal(hr_hyperloglog_estimate(context, &view, NULL, &estimate, NULL),
                         HR_ERROR_ARGUMENT);
    }
    const hr_view finer = {
        memory->view.data, memory->view.device, HR_UINT8, 1, &(int64_t){64}, NULL};
    assert_int_equal(hr_hyperloglog_merge(context, &finer, &good->view, NULL, NULL),
                     HR_ERROR_ARGUMENT);
    assert_int_equal(hr_hyperloglog_add(context, &memory->view, &finer, NULL, NULL),
                     HR_ERROR_ARGUMENT);
    assert_int_equal(hr_hyperloglog_add(context, NULL, &finer, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_hyperloglog_add(context, &finer, NULL, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_hyperloglog_estimate(context, &finer, NULL, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_true(estimate == -1);
    test_array_free(memory);
    test_array_free(good);
}

static void a_driver_fault_leaks_and_spoils_nothing(hr_context *context) {
    const test_standin standin = test_need_standin();
    void *values = test_values_new(HR_INT32, 20000, TEST_FILL_RANDOM, 1);
    test_array *input =
        test_array_new(context, HR_INT32, 20000, (test_placement){TEST_LAYOUT_STEPPED, 0}, values);
    for (int precision = 10; precision <= 16; precision += 6) {
        test_array *sketch = sketch_new(context, precision, 0, NULL);
        bool struck = true;
        for (uint64_t nth = 1; struck; nth++) {
            const int64_t faults = test_standin_counts().injected_faults;
            double estimate = 0;
            standin.fail_call(STANDIN_ANY_CALL, nth);
            const bool succeeded =
                hr_hyperloglog_add(context, &input->view, &sketch->view, NULL, NULL) == HR_OK &&
                hr_hyperloglog_estimate(context, &sketch->view, NULL, &estimate, NULL) == HR_OK;
            standin.fail_call(STANDIN_ANY_CALL, 0);
            struck = test_standin_counts().injected_faults > faults;
            assert_true(succeeded || struck);
            expect_added(input, values, 11, 0, NULL);
        }
        test_array_free(sketch);
    }
    test_array_free(input);
    free(values);
}

static void values_past_2_to_the_32_are_added(hr_context *context) {
    const int64_t length = ((int64_t)1 << 32) + 100003;
    test_need_real_gpu(context, (uint64_t)length);
    uint8_t *data = test_device_new(context, NULL, (size_t)length);
    const hr_driver *driver = context->gpu->driver;
    const uint8_t values[] = {1, 2, 3};
    assert_int_equal(hr_gpu_enter(context->gpu, NULL), HR_OK);
    assert_cuda(driver->cuMemsetD8Async(data, values[0], (size_t)length, NULL));
    assert_cuda(driver->cuMemsetD8Async(data + length - 50000, values[1], 1, NULL));
    assert_cuda(driver->cuMemsetD8Async(data + length - 1, values[2], 1, NULL));
    hr_gpu_leave(context->gpu);
    const test_array input = {.view = {data, context->device, HR_UINT8, 1, &length, NULL},
                              .context = context,
                              .length = sizeof values};
    expect_added(&input, values, 12, 0, NULL);
    expect_added(&input, values, 17, 0, NULL);
    test_device_free(context, data, (size_t)length);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(the_table_of_cases),
        TEST_ON_EVERY_LEVEL(every_rank_up_to_the_highest),
        TEST_ON_BOTH(every_precision_thread_count_and_limit),
        TEST_ON_CPU(estimates_have_no_bias),
        TEST_ON_BOTH(estimates_cover_the_whole_range),
        TEST_ON_BOTH(impossible_registers_count_as_full),
        TEST_ON_BOTH(merging_keeps_the_higher_register),
        TEST_ON_BOTH(bad_sketches_are_refused),
        TEST_ON_GPU(a_driver_fault_leaks_and_spoils_nothing),
        TEST_ON_GPU(values_past_2_to_the_32_are_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
