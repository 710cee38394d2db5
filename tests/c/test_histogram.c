/* hr_histogram and hr_histogram_even against a reference that compares values with edges. */
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include "context/context.h"
#include "core/dtype.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct row {
    hr_dtype dtype;
    uint64_t length;
    void *values;
} row;

static row row_new(hr_dtype dtype, uint64_t length) {
    return (row){dtype, length, calloc(length + 1, hr_dtype_size(dtype))};
}

static long double at(row of, uint64_t index) {
    return test_value_at(of.dtype, of.values, index);
}

static long double highest(hr_dtype dtype) {
    const int bits = 8 * (int)hr_dtype_size(dtype) - !hr_dtype_is_unsigned(dtype);
    return hr_dtype_is_float(dtype) ? INFINITY : ldexpl(1, bits) - 1;
}

static long double lowest(hr_dtype dtype) {
    return hr_dtype_is_unsigned(dtype) ? 0 : -highest(dtype) - 1;
}

static void set_nearest(row of, uint64_t index, long double value) {
    value = hr_dtype_is_float(of.dtype) ? value : roundl(value);
    test_set_value(of.dtype, of.values, index,
                   fminl(fmaxl(value, lowest(of.dtype)), highest(of.dtype)));
}

/* NumPy finds an integer type for any two, unless one is uint64 and the other has a sign. */
static bool compared_exactly(hr_dtype a, hr_dtype b) {
    return !hr_dtype_is_float(a) && !hr_dtype_is_float(b) &&
           !((a == HR_UINT64 || b == HR_UINT64) &&
             hr_dtype_is_unsigned(a) != hr_dtype_is_unsigned(b));
}

static long double promoted(row of, uint64_t index, bool is_exact) {
    return is_exact ? at(of, index) : (double)at(of, index);
}

static uint64_t *reference_counts(row input, row edges) {
    const bool is_exact = compared_exactly(input.dtype, edges.dtype);
    const uint64_t bins = edges.length - 1;
    uint64_t *counts = calloc(bins + 1, sizeof *counts);
    for (uint64_t i = 0; i < input.length; i++) {
        const long double value = promoted(input, i, is_exact);
        if (value >= promoted(edges, 0, is_exact) && value <= promoted(edges, bins, is_exact)) {
            uint64_t bin = 0;
            for (uint64_t beyond = bins; beyond - bin > 1;) {
                const uint64_t middle = (bin + beyond) / 2;
                *(promoted(edges, middle, is_exact) <= value ? &bin : &beyond) = middle;
            }
            counts[bin]++;
        }
    }
    return counts;
}

static row even_edges(hr_dtype input, double low, double high, uint64_t bins) {
    const row edges = row_new(input == HR_FLOAT32 ? HR_FLOAT32 : HR_FLOAT64, bins + 1);
    for (uint64_t i = 0; i <= bins; i++) {
        test_set_value(edges.dtype, edges.values, i,
                       i == bins ? high : (double)i * ((high - low) / (double)bins) + low);
    }
    return edges;
}

/* Calls hr_histogram_even if there is a `range`. Odd seeds leave the counts on the device. */
static void check_counts(hr_context *context, row input, test_placement placement, row edges,
                         const double *range, uint64_t seed) {
    const int64_t edge_count = (int64_t)edges.length;
    const int64_t bins = edge_count - 1;
    const hr_view edge_view = {edges.values, {0}, edges.dtype, 1, &edge_count, NULL};
    uint64_t *expected = reference_counts(input, edges);
    uint64_t *on_host = malloc((size_t)(bins + 1) * sizeof *on_host);
    memset(on_host, 0x5a, (size_t)bins * sizeof *on_host);
    test_array *array = test_array_new(context, input.dtype, input.length, placement, input.values);
    test_array *counts =
        test_array_new(context, seed % 4 < 2 ? HR_INT64 : HR_UINT64, (uint64_t)bins,
                       (test_placement){TEST_LAYOUT_DENSE, 1}, NULL);
    const hr_view host_view = {on_host, {0}, HR_INT64, 1, &bins, NULL};
    const hr_view *output = seed % 2 == 1 ? &counts->view : &host_view;
    const hr_options options = {.struct_size = sizeof options, .threads = 3};
    hr_error error;
    assert_ok(
        range != NULL
            ? hr_histogram_even(context, &array->view, range[0], range[1], output, &options, &error)
            : hr_histogram(context, &array->view, &edge_view, output, &options, &error),
        error);
    if (output == &host_view) {
        assert_memory_equal(on_host, expected, (size_t)bins * sizeof *expected);
    } else {
        test_array_expect(counts, expected);
    }
    test_array_free(counts);
    test_array_free(array);
    free(on_host);
    free(expected);
}

static int compare_values(const void *a, const void *b) {
    const long double left = *(const long double *)a;
    const long double right = *(const long double *)b;
    return (left > right) - (left < right);
}

/* Edges at some of the elements, so that there are repeated and infinite ones. */
static row edges_among(row input, hr_dtype dtype, uint64_t bins, test_random *random) {
    long double *chosen = malloc((bins + 1) * sizeof *chosen);
    for (uint64_t i = 0; i <= bins; i++) {
        chosen[i] = input.length > 0 ? at(input, test_random_below(random, input.length)) : 0;
        chosen[i] = isnan(chosen[i]) ? 1 : chosen[i];
    }
    qsort(chosen, bins + 1, sizeof *chosen, compare_values);
    const row edges = row_new(dtype, bins + 1);
    for (uint64_t i = 0; i <= bins; i++) {
        set_nearest(edges, i, chosen[i]);
    }
    free(chosen);
    return edges;
}

static void check_case(const test_case *each) {
    test_random random = {each->seed};
    const row input = {each->dtype, each->length,
                       test_values_new(each->dtype, each->length, each->fill, each->seed)};
    const uint64_t bins = 1 + test_random_scaled(&random, 600);
    const bool is_wide = each->fill != TEST_FILL_TIES && !hr_dtype_is_float(each->dtype);
    const double range[] = {is_wide ? 0.9 * (double)lowest(each->dtype) : -2,
                            is_wide ? 0.8 * (double)highest(each->dtype) : 3};
    const uint64_t kind = test_random_below(&random, 3);
    const hr_dtype edge_type =
        kind == 1 ? each->dtype : (hr_dtype)(HR_INT8 + test_random_below(&random, 10));
    const row edges = kind == 0 ? even_edges(each->dtype, range[0], range[1], bins)
                                : edges_among(input, edge_type, bins, &random);
    check_counts(each->context, input, each->first, edges, kind == 0 ? range : NULL,
                 test_random_next(&random));
    free(edges.values);
    free(input.values);
}

static void the_table_of_cases(hr_context *context) {
    static const uint64_t tile_bytes[] = {4096, 16384, 0};
    test_run_cases(context, tile_bytes, check_case);
}

/* Each edge as an element and the elements beside it, and those where 64-bit integers start to
 * round to it. */
static row values_about(row edges, hr_dtype dtype) {
    const bool rounds = dtype == HR_INT64 || dtype == HR_UINT64;
    const uint64_t each = rounds ? 9 : 3;
    const row input = row_new(dtype, each * edges.length);
    for (uint64_t i = 0; i < input.length; i++) {
        const long double edge = at(edges, i / each);
        const int side = (int)(i % 3) - 1;
        const double towards = side * (double)INFINITY;
        if (!hr_dtype_is_float(dtype)) {
            const long double beside = nextafter((double)edge, i % each < 6 ? -DBL_MAX : DBL_MAX);
            set_nearest(input, i, (i % each < 3 ? edge : (edge + beside) / 2) + side);
        } else if (side == 0) {
            set_nearest(input, i, edge);
        } else {
            set_nearest(input, i,
                        dtype == HR_FLOAT32 ? nextafterf((float)edge, (float)towards)
                                            : nextafter((double)edge, towards));
        }
    }
    return input;
}

static void check_about_edges(hr_context *context, hr_dtype dtype, row edges, const double *range,
                              uint64_t seed) {
    const row input = values_about(edges, dtype);
    check_counts(context, input, (test_placement){TEST_LAYOUT_DENSE, 1}, edges, range, seed);
    free(input.values);
}

static void values_on_and_beside_even_edges(hr_context *context) {
    static const struct {
        double range[2];
        uint64_t bins;
    } cases[] = {{{0.1, 0.9}, 1000},      {{-1, 1}, 2},
                 {{0, 1000}, 300},        {{0, 65536}, 2048},
                 {{-40000, 70000}, 997},  {{-100.5, 100.5}, 201},
                 {{3, 13}, 100},          {{1e6, 1e6 + 99}, 700},
                 {{-3e38, 3e38}, 77},     {{0, 1e-40}, 50},
                 {{-0x1p63, 0x1p64}, 96}, {{9e15, 9.01e15}, 8},
                 {{-4e18, -3.9e18}, 333}, {{2.3, 2.7}, 3},
                 {{-7, 60000}, 1}};
    for (int dtype = HR_INT8; dtype < HR_DTYPE_END; dtype++) {
        for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
            const double *range = cases[i].range;
            const row edges = even_edges((hr_dtype)dtype, range[0], range[1], cases[i].bins);
            check_about_edges(context, (hr_dtype)dtype, edges, range, i);
            check_about_edges(context, (hr_dtype)dtype, edges, NULL, i + 1);
            free(edges.values);
        }
    }
}

static void every_type_against_every_type_of_edge(hr_context *context) {
    static const long double values[] = {-INFINITY,
                                         -1e300L,
                                         -0x1p63L,
                                         -0x1p63L + 513,
                                         -0x1p53L - 1,
                                         -0x1p53L,
                                         -0x1p31L,
                                         -16777217,
                                         -129,
                                         -0.1L,
                                         -1e-320L,
                                         0,
                                         -0.0L,
                                         1e-46L,
                                         0.1L,
                                         1,
                                         1,
                                         127,
                                         255.5L,
                                         65535,
                                         16777217,
                                         0x1p32L,
                                         0x1p53L,
                                         0x1p53L + 1,
                                         0x1p53L + 3,
                                         0x1p63L - 1,
                                         0x1p63L + 1025,
                                         0x1p64L - 1,
                                         1e39L,
                                         INFINITY,
                                         INFINITY};
    test_random random = {5};
    for (int pair = 0; pair < 300; pair++) {
        /* Each pair of types gets all the values, and then two stretches of them. */
        const uint64_t first = pair < 100 ? 0 : test_random_below(&random, HR_COUNT_OF(values) - 1);
        const uint64_t most = HR_COUNT_OF(values) - first;
        const row edges = row_new((hr_dtype)(HR_INT8 + pair % 10),
                                  pair < 100 ? most : 2 + test_random_below(&random, most - 1));
        for (uint64_t i = 0; i < edges.length; i++) {
            set_nearest(edges, i, values[first + i]);
        }
        check_about_edges(context, (hr_dtype)(HR_INT8 + pair / 10 % 10), edges, NULL,
                          (uint64_t)pair);
        free(edges.values);
    }
}

/* Around what shared memory holds, and far beyond; even, and spaced like logarithms. */
static void many_bins(hr_context *context) {
    static const uint64_t counts[] = {4095, 5119, 7679, 40000};
    static const double range[] = {-100, 50000.5};
    for (int dtype = HR_INT8; dtype < HR_DTYPE_END; dtype++) {
        for (size_t i = (size_t)dtype % 2; i < HR_COUNT_OF(counts); i += 2) {
            const row edges = even_edges((hr_dtype)dtype, range[0], range[1], counts[i]);
            check_about_edges(context, (hr_dtype)dtype, edges, range, (uint64_t)dtype / 2);
            for (uint64_t edge = 0; edge < edges.length; edge++) {
                set_nearest(edges, edge, exp(20 * (double)edge / (double)edges.length - 8));
            }
            const row input = values_about(edges, (hr_dtype)dtype);
            const test_placement dense = {TEST_LAYOUT_DENSE, 0};
            check_counts(context, input, dense, edges, NULL, (uint64_t)dtype / 2 + 1);
            check_counts(context, (row){input.dtype, counts[i], input.values}, dense, edges, NULL,
                         0);
            free(input.values);
            free(edges.values);
        }
    }
}

/* Long enough for several threads, and for each block to load whole rounds ahead. */
static void long_inputs(hr_context *context) {
    static const hr_dtype types[] = {HR_INT8, HR_UINT16, HR_FLOAT32, HR_INT64};
    static const double range[] = {-100, 40001};
    for (size_t i = 0; i < HR_COUNT_OF(types); i++) {
        const uint64_t length = 200000 + 600000 / hr_dtype_size(types[i]);
        const row input = {types[i], length,
                           test_values_new(types[i], length, TEST_FILL_RANDOM, i)};
        for (uint64_t place = 0; place < length; place += place < 5000 ? 1 : 2) {
            set_nearest(input, place, place < 5000 ? 7 : (long double)(place % 50021) - 200);
        }
        const row edges = even_edges(types[i], range[0], range[1], 1000);
        check_counts(context, input, (test_placement){TEST_LAYOUT_DENSE, 3}, edges, range, i);
        free(edges.values);
        free(input.values);
    }
}

/* From one frequent value to more than the CPU counts apart, some of them outside the edges, with
 * and without others in between. */
static void frequent_values(hr_context *context) {
    static const hr_dtype types[] = {HR_INT32, HR_UINT64, HR_FLOAT32, HR_FLOAT64};
    test_random random = {9};
    for (uint64_t i = 0; i < 48; i++) {
        const row input = row_new(types[i % 4], 1500 + 37 * i);
        for (uint64_t place = 0; place < input.length; place++) {
            const bool is_rare = i % 3 == 0 && test_random_below(&random, 4) == 0;
            const uint64_t run = i % 3 == 1 ? place / 33 : test_random_next(&random);
            set_nearest(input, place, is_rare ? run % 1000 : run % (1 + i / 2) * 40);
        }
        const row edges = edges_among(input, input.dtype, 5, &random);
        check_counts(context, input, (test_placement){TEST_LAYOUT_DENSE, 1}, edges, NULL, i);
        free(edges.values);
        free(input.values);
    }
}

/* Enough elements for two sweeps, whatever the size of shared memory. The given edges repeat at
 * first, so that one sweep has no keys at all. */
static void several_sweeps(hr_context *context) {
    static const hr_dtype types[] = {HR_UINT8, HR_INT16, HR_FLOAT32, HR_UINT64};
    static const double range[] = {-20.5, 20011};
    const uint64_t length = (uint64_t)context->gpu->multiprocessors * 17000;
    for (size_t i = 0; i < HR_COUNT_OF(types); i++) {
        const size_t bytes = hr_dtype_size(types[i]);
        const uint64_t bins = (context->gpu->max_shared_bytes - (bytes == 1 ? 32768 : 0)) /
                              (bytes == 8 ? 12 : 8) * 3 / 2;
        const row input = row_new(types[i], length);
        for (uint64_t place = 0; place < length; place++) {
            set_nearest(input, place,
                        (long double)(place * 7919 % (bytes == 1 ? 256 : 20100)) - 50);
        }
        const row edges = even_edges(types[i], range[0], bytes == 1 ? 200 : range[1], bins);
        const test_placement placement = {i == 1 ? TEST_LAYOUT_STEPPED : TEST_LAYOUT_DENSE, 1};
        check_counts(context, input, placement, edges,
                     (double[]){range[0], bytes == 1 ? 200 : range[1]}, i);
        for (uint64_t edge = 0; edge < bins * 2 / 3; edge++) {
            set_nearest(edges, edge,
                        i % 2 == 0 ? 3 : 3 + (long double)edge / (long double)bins * 50);
        }
        check_counts(context, input, placement, edges, NULL, i + 1);
        free(edges.values);
        free(input.values);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(the_table_of_cases),
        TEST_ON_EVERY_LEVEL(values_on_and_beside_even_edges),
        TEST_ON_EVERY_LEVEL(every_type_against_every_type_of_edge),
        TEST_ON_BOTH(many_bins),
        TEST_ON_BOTH(long_inputs),
        TEST_ON_EVERY_LEVEL(frequent_values),
        TEST_ON_GPU(several_sweeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
