/* hr_sort against qsort, bit for bit, at each SIMD level and on the GPU. */
#include "core/dtype.h"
#include "ops/sort_params.h"
#include "ops/sort_quick.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct sort_case {
    hr_context *context;
    hr_dtype dtype;
    uint64_t length;
    const void *keys;
    hr_dtype value_dtype; /* or none */
    bool descending;
    bool keys_in_place;
    bool values_in_place;
    test_placement input;
    test_placement output;
    const uint64_t *offsets; /* or NULL */
    uint64_t segments;
    hr_dtype offset_dtype;
    bool offsets_on_host;
    int64_t threads;
} sort_case;

typedef struct entry {
    long double key; /* negated for a descending sort */
    uint64_t index;
    int band; /* NaNs have one of their own */
} entry;

static int compare_entries(const void *first, const void *second) {
    const entry *a = first;
    const entry *b = second;
    if (a->band != b->band) {
        return a->band - b->band;
    }
    if (a->key != b->key) {
        return a->key < b->key ? -1 : 1;
    }
    return a->index < b->index ? -1 : 1;
}

static entry *reference_order(const sort_case *each) {
    entry *entries = malloc((each->length + 1) * sizeof *entries);
    const int direction = each->descending ? -1 : 1;
    for (uint64_t i = 0; i < each->length; i++) {
        const long double key = test_value_at(each->dtype, each->keys, i);
        entries[i] = isnan(key) ? (entry){0, i, direction} : (entry){direction * key, i, 0};
    }
    const uint64_t whole[] = {0, each->length};
    const uint64_t *offsets = each->offsets != NULL ? each->offsets : whole;
    for (uint64_t i = 0; i < (each->offsets != NULL ? each->segments : 1); i++) {
        qsort(entries + offsets[i], offsets[i + 1] - offsets[i], sizeof *entries, compare_entries);
    }
    return entries;
}

typedef struct column {
    const char *items;
    test_array *input;
    test_array *output;
} column;

static column column_new(const sort_case *each, hr_dtype dtype, const void *items, bool in_place) {
    test_array *input = test_array_new(each->context, dtype, each->length, each->input, items);
    return (column){
        items, input,
        in_place ? input : test_array_new(each->context, dtype, each->length, each->output, NULL)};
}

static void column_check_and_free(column each, const entry *order) {
    const size_t bytes = hr_dtype_size(each.input->view.dtype);
    char *expected = malloc(each.input->length * bytes + 1);
    for (uint64_t i = 0; i < each.input->length; i++) {
        memcpy(expected + i * bytes, each.items + order[i].index * bytes, bytes);
    }
    test_array_expect(each.output, expected);
    if (each.output != each.input) {
        test_array_expect(each.input, each.items);
        test_array_free(each.output);
    }
    test_array_free(each.input);
    free(expected);
}

static void check_sort(const sort_case *each) {
    hr_sort_options sort_options = {.struct_size = sizeof sort_options,
                                    .descending = each->descending};
    const column keys = column_new(each, each->dtype, each->keys, each->keys_in_place);
    column values = {0};
    void *value_items = malloc(each->length * sizeof(uint64_t) + 1);
    if (each->value_dtype != HR_DTYPE_NONE) {
        test_random_fill(&(test_random){each->length}, value_items,
                         each->length * hr_dtype_size(each->value_dtype));
        values = column_new(each, each->value_dtype, value_items, each->values_in_place);
        sort_options.values = &values.input->view;
        sort_options.sorted_values = &values.output->view;
    }
    const int64_t offset_count = (int64_t)each->segments + 1;
    const size_t offset_bytes = (each->segments + 1) * hr_dtype_size(each->offset_dtype);
    void *on_host = malloc(offset_bytes);
    for (uint64_t i = 0; i <= each->segments; i++) {
        test_set_value(each->offset_dtype, on_host, i,
                       each->offsets != NULL ? each->offsets[i] : 0);
    }
    void *on_device = test_device_new(each->context, on_host, offset_bytes);
    hr_view offsets = {on_host, {HR_DEVICE_CPU, 0}, each->offset_dtype, 1, &offset_count, NULL};
    if (!each->offsets_on_host) {
        offsets.data = on_device;
        offsets.device = hr_context_device(each->context);
    }
    sort_options.offsets = each->offsets != NULL ? &offsets : NULL;

    const hr_options options = {.struct_size = sizeof options, .threads = each->threads};
    hr_error error;
    assert_ok(hr_sort(each->context, &keys.input->view, &keys.output->view, &sort_options, &options,
                      &error),
              error);
    free(on_host);
    test_device_free(each->context, on_device, offset_bytes);

    entry *order = reference_order(each);
    column_check_and_free(keys, order);
    if (values.input != NULL) {
        column_check_and_free(values, order);
    }
    free(order);
    free(value_items);
}

static bool coin(test_random *random) {
    return test_random_below(random, 2) != 0;
}

/* Dense, whole and with the other options at random. */
static sort_case any_case(hr_context *context, hr_dtype dtype, uint64_t length, const void *keys,
                          bool has_values, test_random *random) {
    sort_case each = {.context = context, .dtype = dtype, .length = length, .keys = keys};
    each.value_dtype =
        has_values ? (hr_dtype)(1 + test_random_below(random, HR_DTYPE_END - 1)) : HR_DTYPE_NONE;
    each.descending = coin(random);
    each.keys_in_place = coin(random);
    each.values_in_place = coin(random);
    each.input.offset = (uint32_t)test_random_below(random, 4);
    each.output.offset = (uint32_t)test_random_below(random, 4);
    each.offset_dtype = (hr_dtype)(HR_INT32 + test_random_below(random, 4));
    each.offsets_on_host = coin(random);
    each.threads = 1 + (int64_t)test_random_below(random, 4);
    return each;
}

static void check_table_case(const test_case *given) {
    test_random random = {given->seed};
    void *keys = test_values_new(given->dtype, given->length, given->fill, given->seed);
    sort_case each =
        any_case(given->context, given->dtype, given->length, keys, coin(&random), &random);
    each.input = given->first;
    each.output = given->second;
    check_sort(&each);

    uint64_t offsets[40] = {0};
    while (offsets[each.segments] < each.length) {
        const uint64_t end = offsets[each.segments] + test_random_scaled(&random, each.length + 1);
        each.segments++;
        offsets[each.segments] =
            each.segments + 1 < HR_COUNT_OF(offsets) ? hr_min_u64(end, each.length) : each.length;
    }
    each.offsets = offsets;
    check_sort(&each);
    free(keys);
}

static void the_case_table(hr_context *context) {
    test_run_cases(context, (const uint64_t[]){1024, 0}, check_table_case);
}

/* Each class's capacity and the lengths beside it, then the same for whole tiles. */
static uint64_t edge_length(uint64_t index) {
    const uint64_t edge = index / 3;
    return index % 3 - 1 +
           (edge < HR_SORT_LONG_CLASS ? hr_sort_class_capacity((uint32_t)edge)
                                      : (uint64_t)3 * HR_SORT_TILE_ITEMS);
}

enum {
    EDGE_LENGTHS = 3 * (HR_SORT_LONG_CLASS + 1)
};

static test_fill varied_fill(test_random *random) {
    const test_fill fills[] = {TEST_FILL_RANDOM, TEST_FILL_SPRINKLED, TEST_FILL_SPECIAL,
                               TEST_FILL_TIES};
    return fills[test_random_below(random, HR_COUNT_OF(fills))];
}

static const hr_dtype each_width[] = {HR_INT8, HR_UINT16, HR_FLOAT32, HR_FLOAT64};

static void segments_of_every_class(hr_context *context) {
    uint64_t offsets[EDGE_LENGTHS + 3000 + 1] = {0};
    test_random random = {2};
    for (uint64_t i = 0; i + 1 < HR_COUNT_OF(offsets); i++) {
        const bool is_edge = i % 50 == 0 && i / 50 < EDGE_LENGTHS;
        const uint64_t other = i < 200 ? i : test_random_scaled(&random, 12);
        offsets[i + 1] = offsets[i] + (is_edge ? edge_length(i / 50) : other);
    }
    const uint64_t length = offsets[HR_COUNT_OF(offsets) - 1];
    for (uint64_t i = 0; i < test_case_count(2 * HR_COUNT_OF(each_width)); i++) {
        const hr_dtype dtype = each_width[i / 2 % HR_COUNT_OF(each_width)];
        void *keys =
            test_values_new(dtype, length, i < 8 ? TEST_FILL_SPRINKLED : varied_fill(&random), i);
        sort_case each = any_case(context, dtype, length, keys, i % 2 != 0, &random);
        each.offsets = offsets;
        each.segments = HR_COUNT_OF(offsets) - 1;
        test_vary_thread_order();
        check_sort(&each);
        free(keys);
    }
}

static void whole_arrays_around_each_capacity(hr_context *context) {
    test_random random = {3};
    for (uint64_t i = 0; i < test_case_count((uint64_t)2 * EDGE_LENGTHS); i++) {
        const hr_dtype dtype = (hr_dtype)(1 + test_random_below(&random, HR_DTYPE_END - 1));
        const uint64_t length = edge_length(i / 2 % EDGE_LENGTHS);
        void *keys = test_values_new(dtype, length, varied_fill(&random), i);
        const sort_case each = any_case(context, dtype, length, keys, i % 2 != 0, &random);
        test_vary_thread_order();
        check_sort(&each);
        free(keys);
    }
}

static void tiles_with_values_of_every_width(hr_context *context) {
    test_random random = {4};
    const uint64_t length = 3 * HR_SORT_TILE_ITEMS + 77;
    for (uint64_t i = 0; i < 16; i++) {
        void *keys = test_values_new(each_width[i / 4], length, varied_fill(&random), i);
        sort_case each = any_case(context, each_width[i / 4], length, keys, true, &random);
        each.value_dtype = each_width[i % 4];
        each.keys_in_place = i & 1;
        each.values_in_place = i & 2;
        check_sort(&each);
        free(keys);
    }
}

/* Most keys differ only in their lowest bits, or not at all, while a few stretch the range. That
 * takes the CPU through several rounds, lopsided partitions and ties between tags. */
static void clustered_keys(hr_context *context) {
    test_random random = {5};
    const hr_dtype dtypes[] = {HR_INT16, HR_UINT32, HR_INT64, HR_FLOAT64, HR_UINT8};
    const bool on_cpu = hr_context_device(context).kind == HR_DEVICE_CPU;
    for (uint64_t i = 0; i < test_case_count(2 * HR_COUNT_OF(dtypes)); i++) {
        const hr_dtype dtype = dtypes[i / 2 % HR_COUNT_OF(dtypes)];
        const uint64_t length = !on_cpu ? 40000 : dtype == HR_UINT8 ? 400000 : 180000;
        const size_t bytes = hr_dtype_size(dtype);
        char *keys = malloc(length * bytes);
        for (uint64_t at = 0; at < length; at++) {
            const uint64_t kind = test_random_below(&random, 100);
            const uint64_t bits = test_random_next(&random) >> (kind == 0 ? 0 : kind < 5 ? 30 : 52);
            memcpy(keys + at * bytes, kind < 25 ? &bits : &(uint64_t){1000}, bytes);
        }
        sort_case each = any_case(context, dtype, length, keys, i % 2 != 0, &random);
        each.threads = i / 2 % 2 == 0 ? 3 : 1;
        check_sort(&each);
        free(keys);
    }
}

static void more_keys_than_one_quicksort_takes(hr_context *context) {
    const uint64_t length = HR_QUICK_MAX_WORDS + 1;
    uint32_t *keys = malloc(length * sizeof *keys);
    for (uint64_t i = 0; i < length; i++) {
        keys[i] = (uint32_t)(i * 1000003 % length); /* a prime, so each number comes once */
    }
    const hr_view view = {keys, {HR_DEVICE_CPU, 0},          HR_UINT32,
                          1,    &(int64_t){(int64_t)length}, NULL};
    const hr_options options = {.struct_size = sizeof options, .threads = 1};
    hr_error error;
    assert_ok(hr_sort(context, &view, &view, NULL, &options, &error), error);
    for (uint64_t i = 0; i < length; i++) {
        assert_int_equal(keys[i], i);
    }
    free(keys);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(the_case_table),
        TEST_ON_EVERY_LEVEL(segments_of_every_class),
        TEST_ON_EVERY_LEVEL(whole_arrays_around_each_capacity),
        TEST_ON_BOTH(tiles_with_values_of_every_width),
        TEST_ON_EVERY_LEVEL(clustered_keys),
        TEST_ON_CPU(more_keys_than_one_quicksort_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
