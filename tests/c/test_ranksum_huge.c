/* Rank-sum tests too large for a plain reference, with answers from counting. They run on the CPU
 * too, but only where there is a real GPU, as such a machine has the cores and the memory. */
#include "context/tasks.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"

#include <headrace/ranksum.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    GROUPS = 3,
    MANY_CELLS = 10000019,
    FEW_GENES = 4,
    /* Their product is just above 2^32. */
    FULL_CELLS = 1 << 21,
    FULL_GENES = 2053,
    KINDS_OF_ROW = 61,
    TASK_CELLS = 4096
};

static const hr_device host = {HR_DEVICE_CPU, 0};

/* How many cells of each group have each value. Values are `step` times their level. */
typedef struct census {
    uint32_t (*cells)[GROUPS];
    uint32_t levels;
    double step;
} census;

/* Against the rest, and then against group 0. */
typedef struct answers {
    int64_t genes;
    double *u[2];
    double *z[2];
    double *mean[2];
} answers;

static answers answers_of(hr_context *context, const hr_matrix *matrices[2], const int32_t *codes) {
    const int32_t reference = 0;
    const hr_labels labels = {sizeof labels, matrices[0]->cells, GROUPS, codes, NULL};
    answers got = {.genes = matrices[0]->genes};
    for (int i = 0; i < 2; i++) {
        const size_t count = (size_t)(GROUPS * got.genes);
        got.u[i] = calloc(3 * count, sizeof(double));
        got.z[i] = got.u[i] + count;
        got.mean[i] = got.z[i] + count;
        const hr_ranksum_options options = {.struct_size = sizeof options,
                                            .reference = i == 1 ? &reference : NULL};
        const hr_ranksum_results results = {
            .struct_size = sizeof results, .u = got.u[i], .z = got.z[i], .mean = got.mean[i]};
        hr_error error;
        assert_ok(hr_ranksum(context, matrices[i], &labels, &options, NULL, &results, &error),
                  error);
    }
    return got;
}

/* Ties are counted by what they leave: with n values below a run of t, it adds 3nt(n + t) to the
 * difference between N^3 - N and the tie term, and so nothing cancels. */
static void expect_group(const answers got[2], const census *counted, int64_t gene, int group,
                         int has_reference) {
    long double own = 0;
    long double other = 0;
    long double u = 0;
    long double untied = 0;
    long double sum = 0;
    for (uint32_t level = 0; level < counted->levels; level++) {
        const uint32_t *cells = counted->cells[level];
        const long double theirs =
            has_reference ? cells[0] : cells[0] + cells[1] + cells[2] - cells[group];
        const long double run = cells[group] + theirs;
        u += cells[group] * (other + theirs / 2);
        untied += 3 * (own + other) * run * (own + other + run);
        sum += (long double)cells[group] * level * counted->step;
        own += cells[group];
        other += theirs;
    }
    const long double all = own + other;
    const long double z =
        untied == 0 ? 0
                    : (u - own * other / 2) / sqrtl(own * other * untied / (12 * all * (all - 1)));
    const int64_t place = (group - has_reference) * got->genes + gene;
    for (int device = 0; device < 2; device++) {
        assert_true(got[device].u[has_reference][place] == u);
        assert_true(fabsl(got[device].z[has_reference][place] - z) <= 1e-12L * fabsl(z));
        assert_true(fabsl(got[device].mean[has_reference][place] - sum / own) <=
                    1e-14L * sum / own);
    }
}

static void expect_gene(const answers got[2], const census *counted, int64_t gene) {
    for (int has_reference = 0; has_reference < 2; has_reference++) {
        for (int group = has_reference; group < GROUPS; group++) {
            expect_group(got, counted, gene, group, has_reference);
        }
    }
}

/* On the CPU, and then on the GPU, which gets the matrix once from the host and once in place. */
static void solve(hr_context *gpu, int64_t cells, int64_t genes, const hr_view views[3],
                  const int32_t *codes, answers got[2]) {
    hr_view moved[3];
    size_t bytes[3];
    for (int i = 0; i < 3; i++) {
        bytes[i] = (size_t)views[i].shape[0] * hr_dtype_size(views[i].dtype);
        moved[i] = views[i];
        moved[i].data = test_device_new(gpu, views[i].data, bytes[i]);
        moved[i].device = hr_context_device(gpu);
    }
    const hr_matrix here = {sizeof here, HR_MATRIX_CSR, cells,    genes,
                            &views[0],   &views[1],     &views[2]};
    const hr_matrix there = {sizeof there, HR_MATRIX_CSR, cells,    genes,
                             &moved[0],    &moved[1],     &moved[2]};
    hr_context *cpu = test_context_on(HR_DEVICE_CPU);
    got[0] = answers_of(cpu, (const hr_matrix *[]){&here, &here}, codes);
    hr_context_destroy(cpu);
    got[1] = answers_of(gpu, (const hr_matrix *[]){&here, &there}, codes);
    for (int i = 0; i < 3; i++) {
        test_device_free(gpu, moved[i].data, bytes[i]);
    }
}

static void answers_free(const answers got[2]) {
    for (int i = 0; i < 4; i++) {
        free(got[i / 2].u[i % 2]);
    }
}

/* The genes: nearly all zeros, whose t^3 passes 2^64; no two alike; counts; and many ties. */
static uint32_t level_among_many(uint64_t cell, int gene) {
    const uint64_t shuffled = cell * 2654435761U % MANY_CELLS;
    return (uint32_t)(gene == 0   ? cell % 1000003 == 1
                      : gene == 1 ? shuffled
                      : gene == 2 ? shuffled % (4 + cell % 7) * 2
                                  : shuffled % 1000 * (cell % 5 / 3));
}

static void ten_million_cells(hr_context *gpu) {
    test_need_real_gpu(gpu, 4096 * HR_MIB);
    float *values = malloc(sizeof *values * MANY_CELLS * FEW_GENES);
    int32_t *indices = malloc(sizeof *indices * MANY_CELLS * FEW_GENES);
    int64_t *offsets = calloc(MANY_CELLS + 1, sizeof *offsets);
    int32_t *codes = malloc(sizeof *codes * MANY_CELLS);
    int64_t entries = 0;
    for (uint64_t cell = 0; cell < MANY_CELLS; cell++) {
        codes[cell] = cell % 7 < 3 ? 0 : cell % 7000 == 6 ? 2 : 1;
        for (int gene = 0; gene < FEW_GENES; gene++) {
            values[entries] = (float)level_among_many(cell, gene) / 2;
            indices[entries] = gene;
            entries += values[entries] != 0;
        }
        offsets[cell + 1] = entries;
    }
    const hr_view views[] = {{values, host, HR_FLOAT32, 1, &entries, NULL},
                             {indices, host, HR_INT32, 1, &entries, NULL},
                             {offsets, host, HR_INT64, 1, &(int64_t){MANY_CELLS + 1}, NULL}};
    answers got[2];
    solve(gpu, MANY_CELLS, FEW_GENES, views, codes, got);
    for (int gene = 0; gene < FEW_GENES; gene++) {
        const uint32_t levels = gene == 1 ? MANY_CELLS : 1000;
        const census counted = {calloc(levels, sizeof *counted.cells), levels, 0.5};
        for (uint64_t cell = 0; cell < MANY_CELLS; cell++) {
            counted.cells[level_among_many(cell, gene)][codes[cell]]++;
        }
        expect_gene(got, &counted, gene);
        free(counted.cells);
    }
    answers_free(got);
    free(values);
    free(indices);
    free(offsets);
    free(codes);
}

/* A matrix without a zero, whose rows are of a few kinds. */
typedef struct full_matrix {
    uint8_t rows[KINDS_OF_ROW][FULL_GENES];
    int32_t genes[FULL_GENES];
    uint8_t *values;
    int32_t *indices;
} full_matrix;

/* The rows from about entry 2^32 on have a kind of their own. */
static uint64_t kind_of_row(uint64_t cell) {
    return cell >= FULL_CELLS - 5000 ? 0 : 1 + cell % (KINDS_OF_ROW - 1);
}

static bool fill_rows(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const full_matrix *full = shared;
    for (uint64_t cell = task * TASK_CELLS; cell < (task + 1) * TASK_CELLS; cell++) {
        memcpy(full->values + cell * FULL_GENES, full->rows[kind_of_row(cell)], FULL_GENES);
        memcpy(full->indices + cell * FULL_GENES, full->genes, sizeof full->genes);
    }
    return true;
}

static void fill_matrix(hr_context *context, full_matrix *full, uint64_t entries) {
    for (int32_t gene = 0; gene < FULL_GENES; gene++) {
        full->genes[gene] = gene;
        for (int32_t kind = 0; kind < KINDS_OF_ROW; kind++) {
            full->rows[kind][gene] =
                (uint8_t)(1 + (kind * kind + gene) % (gene % 8 != 4 ? 13 : 251));
        }
    }
    hr_call call;
    void *memory[2];
    assert_int_equal(hr_call_begin(&call, context, NULL, NULL), HR_OK);
    assert_int_equal(hr_call_allocate_host(&call, entries, &memory[0]), HR_OK);
    assert_int_equal(hr_call_allocate_host(&call, entries * sizeof(int32_t), &memory[1]), HR_OK);
    full->values = memory[0];
    full->indices = memory[1];
    assert_int_equal(hr_tasks_run(&call, FULL_CELLS / TASK_CELLS, fill_rows, full), HR_OK);
    hr_call_end(&call);
}

static void more_than_2_to_the_32_entries(hr_context *gpu) {
    const int64_t entries = (int64_t)FULL_CELLS * FULL_GENES;
    test_need_real_gpu(gpu, 8 * (uint64_t)entries);
    full_matrix *full = malloc(sizeof *full);
    fill_matrix(gpu, full, (uint64_t)entries);
    int64_t *offsets = calloc(FULL_CELLS + 1, sizeof *offsets);
    int32_t *codes = malloc(sizeof *codes * FULL_CELLS);
    uint32_t cells[KINDS_OF_ROW][GROUPS] = {{0}};
    for (uint64_t cell = 0; cell < FULL_CELLS; cell++) {
        offsets[cell + 1] = offsets[cell] + FULL_GENES;
        codes[cell] = (int32_t)(cell % 14 % GROUPS);
        cells[kind_of_row(cell)][codes[cell]]++;
    }
    const hr_view views[] = {{full->values, host, HR_UINT8, 1, &entries, NULL},
                             {full->indices, host, HR_INT32, 1, &entries, NULL},
                             {offsets, host, HR_INT64, 1, &(int64_t){FULL_CELLS + 1}, NULL}};
    answers got[2];
    solve(gpu, FULL_CELLS, FULL_GENES, views, codes, got);
    for (int64_t gene = 0; gene < FULL_GENES; gene++) {
        uint32_t by_level[UINT8_MAX + 1][GROUPS] = {{0}};
        for (int i = 0; i < KINDS_OF_ROW * GROUPS; i++) {
            by_level[full->rows[i / GROUPS][gene]][i % GROUPS] += cells[i / GROUPS][i % GROUPS];
        }
        expect_gene(got, &(census){by_level, UINT8_MAX + 1, 1}, gene);
    }
    answers_free(got);
    free(full->values);
    free(full->indices);
    free(full);
    free(offsets);
    free(codes);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_ON_GPU(ten_million_cells),
                                       TEST_ON_GPU(more_than_2_to_the_32_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
