/* What lets processes share a test: stacking matrices, and finishing tables. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include <headrace/ranksum.h>

#include <stdlib.h>
#include <string.h>

static const hr_device host = {HR_DEVICE_CPU, 0};

/* Seven cells of three genes, whose indices are unsorted and repeated:
 *   dense  1 0 2    CSR  0 3+4 5    CSC  6 0 8
 *          0 0 9         0 0   0         7 0 0
 *                                        0 0 1 */
typedef struct sample {
    int16_t dense[6];
    int16_t row_values[3];
    int64_t row_indices[3];
    int32_t row_starts[3];
    int16_t column_values[4];
    int32_t column_indices[4];
    int64_t column_starts[4];
    hr_view views[7];
    hr_matrix parts[3];
    int16_t values[10];
    int32_t indices[10];
    int64_t indptr[4];
    hr_csc_arrays arrays;
} sample;

static void make_sample(sample *self) {
    static const int64_t shape[] = {2, 3};
    static const int64_t by_columns[] = {1, 2};
    static const int64_t three = 3;
    static const int64_t four = 4;
    const hr_view *views = self->views;
    *self = (sample){
        .dense = {1, 0, 0, 0, 2, 9},
        .row_values = {3, 5, 4},
        .row_indices = {1, 2, 1},
        .row_starts = {0, 3, 3},
        .column_values = {7, 6, 8, 1},
        .column_indices = {1, 0, 0, 2},
        .column_starts = {0, 2, 2, 4},
        .views = {{self->dense, host, HR_INT16, 2, shape, by_columns},
                  {self->row_values, host, HR_INT16, 1, &three, NULL},
                  {self->row_indices, host, HR_INT64, 1, &three, NULL},
                  {self->row_starts, host, HR_INT32, 1, &three, NULL},
                  {self->column_values, host, HR_INT16, 1, &four, NULL},
                  {self->column_indices, host, HR_INT32, 1, &four, NULL},
                  {self->column_starts, host, HR_INT64, 1, &four, NULL}},
        .parts = {{sizeof(hr_matrix), HR_MATRIX_DENSE, 2, 3, views, NULL, NULL},
                  {sizeof(hr_matrix), HR_MATRIX_CSR, 2, 3, views + 1, views + 2, views + 3},
                  {sizeof(hr_matrix), HR_MATRIX_CSC, 3, 3, views + 4, views + 5, views + 6}},
        .arrays = {sizeof(hr_csc_arrays), 10, self->values, self->indices, self->indptr}};
}

static void formats_stack_with_their_entries_in_order(hr_context *context) {
    for (int32_t threads = 1; threads <= 3; threads++) {
        sample self;
        make_sample(&self);
        const hr_options options = {.struct_size = sizeof options, .threads = threads};
        hr_error error;
        assert_ok(hr_matrix_stack(context, self.parts, 3, &options, &self.arrays, &error), error);
        assert_memory_equal(self.indptr, ((int64_t[]){0, 3, 5, 10}), sizeof self.indptr);
        assert_memory_equal(self.values, ((int16_t[]){1, 7, 6, 3, 4, 2, 9, 5, 8, 1}),
                            sizeof self.values);
        assert_memory_equal(self.indices, ((int32_t[]){0, 5, 4, 2, 2, 0, 1, 2, 4, 6}),
                            sizeof self.indices);
    }
}

enum {
    MANY_CELLS = 9001, /* two bands for each of one thread's runs */
    MANY_GENES = 1100,
    MOST_ENTRIES = MANY_CELLS * MANY_GENES / 4
};

/* Each value is its own place, so a gene's entries are in order if its values rise. */
typedef struct numbered_rows {
    int32_t values[MOST_ENTRIES];
    int32_t genes[MOST_ENTRIES];
    int32_t starts[MANY_CELLS + 1];
    int32_t stacked_values[MOST_ENTRIES];
    int32_t stacked_cells[MOST_ENTRIES];
    int64_t stacked_starts[MANY_GENES + 1];
} numbered_rows;

static void check_stacking(hr_context *context, numbered_rows *rows, int32_t threads) {
    const int64_t entries = rows->starts[MANY_CELLS];
    const hr_view views[] = {{rows->values, host, HR_INT32, 1, &entries, NULL},
                             {rows->genes, host, HR_INT32, 1, &entries, NULL},
                             {rows->starts, host, HR_INT32, 1, &(int64_t){MANY_CELLS + 1}, NULL}};
    const hr_matrix matrix = {sizeof matrix, HR_MATRIX_CSR, MANY_CELLS, MANY_GENES,
                              views,         views + 1,     views + 2};
    const hr_csc_arrays arrays = {sizeof arrays, (uint64_t)entries, rows->stacked_values,
                                  rows->stacked_cells, rows->stacked_starts};
    const hr_options options = {.struct_size = sizeof options, .threads = threads};
    memset(rows->stacked_values, -1, sizeof rows->stacked_values);
    hr_error error;
    assert_ok(hr_matrix_stack(context, &matrix, 1, &options, &arrays, &error), error);
    assert_true(arrays.indptr[0] == 0 && arrays.indptr[MANY_GENES] == entries);
    for (int32_t gene = 0; gene < MANY_GENES; gene++) {
        int32_t previous = -1;
        for (int64_t at = arrays.indptr[gene]; at < arrays.indptr[gene + 1]; at++) {
            const int32_t entry = rows->stacked_values[at];
            const int32_t *start = rows->starts + rows->stacked_cells[at];
            assert_true(entry > previous && rows->genes[entry] == gene);
            assert_true(start[0] <= entry && entry < start[1]);
            previous = entry;
        }
    }
}

static void many_rows_keep_their_order_sorted_or_not(hr_context *context) {
    numbered_rows *rows = calloc(1, sizeof *rows);
    test_random random = {1};
    int32_t entry = 0;
    for (int32_t cell = 0; cell < MANY_CELLS; cell++) {
        /* Some cells are empty, and a step of 0 repeats a gene. */
        for (int32_t gene = cell % 50 == 7 ? MANY_GENES : cell % 3; gene < MANY_GENES; entry++) {
            rows->values[entry] = entry;
            rows->genes[entry] = gene;
            gene += (int32_t)test_random_below(&random, 20);
        }
        rows->starts[cell + 1] = entry;
    }
    check_stacking(context, rows, 1);
    check_stacking(context, rows, 3);
    rows->genes[rows->starts[100]] = MANY_GENES - 1;
    check_stacking(context, rows, 1);
    free(rows);
}

static void assert_refused(hr_context *context, sample *self, hr_status status, const char *text) {
    hr_error error;
    assert_int_equal(hr_matrix_stack(context, self->parts, 3, NULL, &self->arrays, &error), status);
    assert_non_null(strstr(error.message, text));
    make_sample(self);
}

static void bad_stacks_are_refused(hr_context *context) {
    sample self;
    make_sample(&self);
    assert_int_equal(hr_matrix_stack(context, self.parts, 0, NULL, &self.arrays, NULL),
                     HR_ERROR_ARGUMENT);
    self.arrays.room = 9;
    assert_refused(context, &self, HR_ERROR_ARGUMENT, "10 entries, but the arrays have room for 9");
    self.row_indices[2] = -1;
    assert_refused(context, &self, HR_ERROR_FORMAT, "indices[2], of cell 0, is -1");
    self.column_indices[3] = 3;
    assert_refused(context, &self, HR_ERROR_FORMAT, "indices[3], of gene 2, is 3");
    self.views[4].dtype = HR_UINT16;
    assert_refused(context, &self, HR_ERROR_ARGUMENT, "matrix 2 must");
    self.parts[1].genes = 4;
    assert_refused(context, &self, HR_ERROR_ARGUMENT, "the first one's 3 genes of int16");
    self.parts[2].cells = INT32_MAX;
    assert_refused(context, &self, HR_ERROR_LIMIT, "cells");
}

static void rows_are_adjusted_over_clean_genes_before_the_top_are_chosen(hr_context *context) {
    double z[] = {1, 9, 3, 2, 4, 4, 0, -1};
    double p[] = {0.75, 0, 0.0625, 0.25, 0.125, 0, 1, 0.125};
    uint8_t has_nan[] = {0, 1, 0, 0};
    hr_ranksum_results tables = {.struct_size = sizeof tables, .z = z, .p = p, .has_nan = has_nan};
    double adjusted[4];
    double top_z[4];
    int32_t gene[4];
    hr_ranksum_results results = {
        .struct_size = sizeof results, .z = top_z, .p_adjusted = adjusted, .gene = gene};
    const hr_ranksum_options top = {.struct_size = sizeof top, .top = 2};
    hr_error error;
    assert_ok(hr_ranksum_finish(context, &tables, 2, 4, &top, NULL, &results, &error), error);
    assert_memory_equal(gene, ((int32_t[]){2, 3, 0, 2}), sizeof gene);
    assert_memory_equal(top_z, ((double[]){3, 2, 4, 0}), sizeof top_z);
    assert_memory_equal(adjusted, ((double[]){0.1875, 0.375, 0.1875, 1}), sizeof adjusted);

    results.gene = NULL;
    assert_ok(hr_ranksum_finish(context, &tables, 1, 4, NULL, NULL, &results, &error), error);
    assert_memory_equal(top_z, z, sizeof top_z);
    assert_true(adjusted[0] == 0.75 && adjusted[1] != adjusted[1] && adjusted[3] == 0.375);

    has_nan[1] = 2;
    assert_int_equal(hr_ranksum_finish(context, &tables, 1, 4, NULL, NULL, &results, NULL),
                     HR_ERROR_ARGUMENT);
    has_nan[1] = 1;
    tables.p = NULL;
    assert_int_equal(hr_ranksum_finish(context, &tables, 1, 4, NULL, NULL, &results, NULL),
                     HR_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(formats_stack_with_their_entries_in_order),
        TEST_ON_CPU(many_rows_keep_their_order_sorted_or_not),
        TEST_ON_CPU(bad_stacks_are_refused),
        TEST_ON_BOTH(rows_are_adjusted_over_clean_genes_before_the_top_are_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
