/* The C interface to .h5ad files: names, progress, cancelling and faults. The Python tests cover
 * the layouts. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/together.h"

#include "hdf5/library.h"

#include <headrace/h5ad.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CELLS = 300,
    GENES = 40,
    RESULTS = 2 * GENES,
    TIGHT = (4 << 20) + (32 << 10) /* reading takes the 4 MiB */
};

static char path[] = "/tmp/headrace-test-XXXXXX";
static const char *const layers[] = {"csr_matrix", "csc_matrix", "dense"};
static const char *const texts[] = {"b", "a10", "a", "a9x", "a09x", "10", "9", "a9", "B"};
static const double reals[] = {0.1, -2, 1e16, 123456.789, 1e-5, 0.0001, INFINITY, NAN, 1e15};

static float value_of(int cell, int gene) {
    return (float)((cell * 7 + gene * cell / 5 + cell % 2 * gene) % 4);
}

static void put(hid_t group, const char *name, hid_t type, int axes, const hsize_t *shape,
                const void *values) {
    const hid_t space = H5Screate_simple(axes, shape, NULL);
    const hid_t id = H5Dcreate2(group, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Dwrite(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    hr_h5_close(id);
    hr_h5_close(space);
}

static void mark(hid_t group, const char *name, hid_t type, hsize_t count, const void *values) {
    const hid_t space = H5Screate_simple(1, &count, NULL);
    const hid_t id = H5Acreate2(group, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Awrite(id, type, values) >= 0);
    hr_h5_close(id);
    hr_h5_close(space);
}

static hid_t new_group(hid_t parent, const char *name) {
    return H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
}

static void put_sparse(hid_t parent, hid_t text, int by_gene) {
    static float values[CELLS * GENES];
    static int indices[CELLS * GENES];
    int indptr[CELLS + 1] = {0};
    int count = 0;
    const int lines = by_gene ? GENES : CELLS;
    for (int line = 0; line < lines; indptr[++line] = count) {
        for (int index = by_gene ? CELLS : GENES; index-- > 0;) {
            values[count] = by_gene ? value_of(index, line) : value_of(line, index);
            indices[count] = index;
            count += values[count] != 0;
        }
    }
    const hid_t group = new_group(parent, layers[by_gene]);
    mark(group, "encoding-type", text, 1, (const void *)&layers[by_gene]);
    mark(group, "shape", H5T_NATIVE_INT, 2, (int[]){CELLS, GENES});
    put(group, "data", H5T_NATIVE_FLOAT, 1, &(hsize_t){(hsize_t)count}, values);
    put(group, "indices", H5T_NATIVE_INT, 1, &(hsize_t){(hsize_t)count}, indices);
    put(group, "indptr", H5T_NATIVE_INT, 1, &(hsize_t){(hsize_t)lines + 1}, indptr);
    hr_h5_close(group);
}

static int write_file(void **state) {
    (void)state;
    static float dense[CELLS][GENES];
    const char *text_column[CELLS];
    double real_column[CELLS];
    int parity[CELLS];
    for (int cell = 0; cell < CELLS; cell++) {
        for (int gene = 0; gene < GENES; gene++) {
            dense[cell][gene] = value_of(cell, gene);
        }
        text_column[cell] = texts[cell % 9];
        real_column[cell] = reals[cell % 9];
        parity[cell] = cell % 2;
    }
    (void)close(mkstemp(path));
    const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t text = H5Tcopy(H5T_C_S1);
    (void)H5Tset_size(text, H5T_VARIABLE);
    const hid_t groups[] = {new_group(file, "layers"), new_group(file, "obs")};
    put_sparse(groups[0], text, 0);
    put_sparse(groups[0], text, 1);
    put(groups[0], "dense", H5T_NATIVE_FLOAT, 2, (hsize_t[]){CELLS, GENES}, dense);
    put(groups[1], "text", text, 1, &(hsize_t){CELLS}, (const void *)text_column);
    put(groups[1], "double", H5T_NATIVE_DOUBLE, 1, &(hsize_t){CELLS}, real_column);
    put(groups[1], "parity", H5T_NATIVE_INT, 1, &(hsize_t){CELLS}, parity);
    hr_h5_close(groups[0]);
    hr_h5_close(groups[1]);
    hr_h5_close(text);
    return H5Fclose(file);
}

static int remove_file(void **state) {
    (void)state;
    return unlink(path);
}

static hr_h5ad *open_layer(const char *layer) {
    const hr_h5ad_open_options options = {.struct_size = sizeof options, .layer = layer};
    hr_h5ad *file = NULL;
    hr_error error;
    assert_ok(hr_h5ad_open(path, &options, &file, &error), error);
    return file;
}

static const hr_h5ad_column *column_of(hr_h5ad *file, const char *name) {
    const hr_h5ad_column *column = NULL;
    hr_error error;
    assert_ok(hr_h5ad_obs_column(file, name, &column, &error), error);
    return column;
}

static void assert_groups(const hr_h5ad_column *column, const char *wanted) {
    char joined[200] = "";
    for (int64_t group = 0; group < column->labels->groups; group++) {
        const size_t length = strlen(joined);
        (void)snprintf(joined + length, sizeof joined - length, "%s ", column->names[group]);
    }
    assert_string_equal(joined, wanted);
}

static void groups_are_ordered_and_spelled_as_in_python(void **state) {
    (void)state;
    hr_h5ad *file = open_layer("dense");
    const hr_h5ad_column *text = column_of(file, "text");
    assert_groups(text, "9 10 B a a9 a09x a9x a10 b ");
    for (int cell = 0; cell < CELLS; cell++) {
        assert_string_equal(text->names[text->labels->codes[cell]], texts[cell % 9]);
    }
    const hr_h5ad_column *real = column_of(file, "double");
    assert_groups(real, "-2.0 1e-05 0.0001 0.1 123456.789 1000000000000000.0 1e+16 inf ");
    assert_int_equal(real->labels->codes[7], -1);
    assert_int_equal(hr_h5ad_obs_column(file, "absent", &real, NULL), HR_ERROR_NOT_FOUND);
    hr_h5ad_close(file);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_GROUP | H5F_OBJ_DATASET),
                     0);
}

typedef struct trial {
    uint64_t limit;
    int64_t normalize;
    uint64_t stop_at; /* the report of progress that cancels; 0 for none */
    uint64_t reports;
    uint64_t done;
    uint64_t longest_step;
    hr_h5ad_report report;
    double u[RESULTS];
} trial;

static int watch(void *user_data, uint64_t done, uint64_t total) {
    trial *self = user_data;
    assert_int_equal(total, 1000000);
    assert_in_range(done, self->done, total);
    assert_true(self->stop_at == 0 || self->reports < self->stop_at);
    self->longest_step = hr_max_u64(self->longest_step, done - self->done);
    self->done = done;
    return ++self->reports == self->stop_at;
}

static hr_status run(hr_context *context, hr_h5ad *file, trial *self) {
    self->report.struct_size = sizeof self->report;
    const hr_h5ad_test_options how = {sizeof how, &self->report, "/tmp", self->normalize, NULL};
    const hr_options options = {.struct_size = sizeof options,
                                .memory_limit = self->limit,
                                .progress = watch,
                                .progress_data = self};
    const hr_ranksum_results results = {.struct_size = sizeof results, .u = self->u};
    return hr_ranksum_h5ad(context, file, column_of(file, "parity")->labels, NULL, &how, &options,
                           &results, NULL);
}

static void assert_counts_pairs(const double *u) {
    for (int result = 0; result < RESULTS; result++) {
        int twice = 0;
        for (int own = result / GENES; own < CELLS; own += 2) {
            const float value = value_of(own, result % GENES);
            for (int other = 1 - result / GENES; other < CELLS; other += 2) {
                const float rival = value_of(other, result % GENES);
                twice += (value > rival) + (value >= rival);
            }
        }
        assert_true(u[result] == twice / 2.0);
    }
}

static int lowest_free_descriptor(void) {
    const int descriptor = dup(STDERR_FILENO);
    (void)close(descriptor);
    return descriptor;
}

static void progress_rises_and_any_report_can_cancel(hr_context *context) {
    const bool is_slow = hr_context_device(context).kind == HR_DEVICE_CUDA;
    for (int variant = 0; variant < (is_slow ? 6 : 12); variant++) {
        hr_h5ad *file = open_layer(layers[variant % 3]);
        const int descriptor = lowest_free_descriptor();
        const trial start = {.limit = variant % 2 ? TIGHT : 0, .normalize = variant / 6};
        trial whole = start;
        assert_int_equal(run(context, file, &whole), HR_OK);
        assert_int_equal(whole.done, 1000000);
        assert_true(whole.report.looks_like_counts && whole.report.passes == 1);
        assert_true(start.limit == 0 || whole.longest_step < 400000);
        if (!start.normalize) {
            assert_counts_pairs(whole.u);
        }
        /* How many reports there are depends on the threads, so a late stop may never come. */
        for (uint64_t stop = 1; stop <= whole.reports;
             stop += 1 + whole.reports / (is_slow ? 2 : 40)) {
            trial stopped = start;
            stopped.stop_at = stop;
            const hr_status status = run(context, file, &stopped);
            assert_int_equal(status, stopped.reports == stop ? HR_ERROR_CANCELLED : HR_OK);
        }
        assert_int_equal(lowest_free_descriptor(), descriptor);
        hr_h5ad_close(file);
    }
}

/* Every call of the driver up to the ranking, which has its own such test. */
static void driver_faults_leak_nothing(void **state) {
    (void)state;
    const test_standin standin = test_need_standin();
    hr_h5ad *file = open_layer("csr_matrix");
    bool is_reading = true;
    for (uint64_t nth = 1; is_reading; nth++) {
        const standin_counts before = test_standin_counts();
        hr_context *context = test_gpu_context();
        trial self = {0};
        standin.fail_call(STANDIN_ANY_CALL, nth);
        const hr_status status = run(context, file, &self);
        standin.fail_call(STANDIN_ANY_CALL, 0);
        if (status == HR_OK) { /* tuning the pool may fail unnoticed */
            assert_counts_pairs(self.u);
        }
        is_reading = test_standin_counts().injected_faults > before.injected_faults &&
                     (status == HR_OK || self.done <= 570000);
        hr_context_destroy(context);
        test_assert_same_objects(before);
    }
    hr_h5ad_close(file);
}

typedef struct columns {
    float values[CELLS * GENES];
    int32_t indices[CELLS * GENES];
    int64_t indptr[GENES + 1];
} columns;

static hr_status read_block(hr_context *context, hr_h5ad *file, hr_h5ad_block block,
                            int64_t normalize, columns *to) {
    block.struct_size = sizeof block;
    const hr_h5ad_test_options how = {.struct_size = sizeof how, .normalize = normalize};
    if (to == NULL) {
        return hr_h5ad_read_block(context, file, &block, &how, NULL, NULL, NULL);
    }
    const hr_csc_arrays arrays = {sizeof arrays, HR_COUNT_OF(to->values), to->values, to->indices,
                                  to->indptr};
    return hr_h5ad_read_block(context, file, &block, &how, NULL, &arrays, NULL);
}

static void assert_holds(const columns *found, hr_h5ad_block block, const double *totals) {
    for (int gene = 0; gene < block.genes; gene++) {
        float column[CELLS] = {0};
        for (int64_t entry = found->indptr[gene]; entry < found->indptr[gene + 1]; entry++) {
            column[found->indices[entry]] += found->values[entry];
        }
        for (int cell = 0; cell < block.cells; cell++) {
            const float value =
                value_of((int)block.first_cell + cell, (int)block.first_gene + gene);
            const bool is_scaled = totals != NULL && value != 0;
            assert_true(column[cell] ==
                        (is_scaled ? log1pf(value / ((float)totals[cell] / 10000)) : value));
        }
    }
}

static void blocks_come_by_gene_and_scaled_by_whole_cells(hr_context *context) {
    static columns found;
    const hr_h5ad_block blocks[] = {
        {0, 7, 100, 0, GENES, NULL}, {0, 0, CELLS, 5, 20, NULL}, {0, 200, 100, 39, 1, NULL}};
    for (int layer = 0; layer < 3; layer++) {
        hr_h5ad *file = open_layer(layers[layer]);
        hr_h5ad_block block = blocks[layer];
        assert_int_equal(read_block(context, file, block, 0, &found), HR_OK);
        assert_holds(&found, block, NULL);
        assert_int_equal(read_block(context, file, block, 0, NULL), HR_ERROR_ARGUMENT);
        assert_int_equal(read_block(context, file, block, 1, &found),
                         block.genes == GENES ? HR_OK : HR_ERROR_ARGUMENT);

        double totals[CELLS] = {0};
        const hr_h5ad_block whole = {0, block.first_cell, block.cells, 0, GENES, totals};
        assert_int_equal(read_block(context, file, whole, 1, NULL), HR_OK);
        block.totals = totals;
        assert_int_equal(read_block(context, file, block, 1, &found), HR_OK);
        assert_holds(&found, block, totals);

        const hr_h5ad_block refused[] = {{0, -1, CELLS, 0, GENES, NULL},
                                         {0, 0, CELLS, 1, GENES, NULL},
                                         {0, INT64_MAX, CELLS, 0, GENES, NULL},
                                         {0, 0, 9, 0, layer == 2 ? -9 : 9, NULL}};
        for (size_t i = 0; i < HR_COUNT_OF(refused); i++) {
            assert_int_equal(read_block(context, file, refused[i], 0, &found), HR_ERROR_ARGUMENT);
        }
        hr_h5ad_close(file);
    }
}

typedef struct sharing {
    hr_context *context;
    hr_h5ad *file;
    double u[8][RESULTS];
} sharing;

static bool rank_shared_file(void *argument, int thread) {
    sharing *shared = argument;
    const hr_h5ad_column *column = NULL;
    const hr_options options = {.struct_size = sizeof options,
                                .memory_limit = thread % 2 ? TIGHT : 0};
    const hr_ranksum_results results = {.struct_size = sizeof results, .u = shared->u[thread]};
    return hr_h5ad_obs_column(shared->file, "parity", &column, NULL) == HR_OK &&
           hr_ranksum_h5ad(shared->context, shared->file, column->labels, NULL, NULL, &options,
                           &results, NULL) == HR_OK;
}

static void eight_threads_share_a_file(hr_context *context) {
    sharing shared = {.context = context, .file = open_layer("csr_matrix")};
    test_together(rank_shared_file, &shared);
    assert_counts_pairs(shared.u[0]);
    assert_memory_equal(shared.u[0], shared.u[1], sizeof shared.u - sizeof shared.u[0]);
    hr_h5ad_close(shared.file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_CPU(eight_threads_share_a_file),
        cmocka_unit_test(groups_are_ordered_and_spelled_as_in_python),
        TEST_ON_BOTH(progress_rises_and_any_report_can_cancel),
        TEST_ON_BOTH(blocks_come_by_gene_and_scaled_by_whole_cells),
        cmocka_unit_test(driver_faults_leak_nothing),
    };
    return cmocka_run_group_tests(tests, write_file, remove_file);
}
