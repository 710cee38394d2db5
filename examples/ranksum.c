/* Tests each gene of a small sparse matrix in two groups of cells.
 *
 *     cc ranksum.c -lheadrace -o ranksum
 *     ./ranksum [cuda]
 */
#include <headrace/headrace.h>

#include <stdio.h>
#include <string.h>

enum {
    CELLS = 7,
    GENES = 3,
    GROUPS = 2,
    ENTRIES = 11
};

/* Counts as CSR, in host memory, which serves for either device. */
static float counts[ENTRIES] = {3, 1, 4, 5, 2, 3, 4, 6, 1, 2, 5};
static int32_t genes[ENTRIES] = {1, 0, 1, 1, 2, 1, 0, 0, 1, 2, 0};
static int32_t starts[CELLS + 1] = {0, 1, 3, 5, 6, 7, 10, 11};
static const int32_t group_of_cell[CELLS] = {0, 0, 0, 0, 1, 1, 1};

static hr_status test(hr_context *context, const hr_ranksum_results *results, hr_error *error) {
    const int64_t entries = ENTRIES;
    const int64_t edges = CELLS + 1;
    const hr_view values = {.data = counts, .dtype = HR_FLOAT32, .ndim = 1, .shape = &entries};
    const hr_view indices = {.data = genes, .dtype = HR_INT32, .ndim = 1, .shape = &entries};
    const hr_view indptr = {.data = starts, .dtype = HR_INT32, .ndim = 1, .shape = &edges};
    const hr_matrix matrix = {.struct_size = sizeof matrix,
                              .format = HR_MATRIX_CSR,
                              .cells = CELLS,
                              .genes = GENES,
                              .values = &values,
                              .indices = &indices,
                              .indptr = &indptr};
    const hr_labels labels = {
        .struct_size = sizeof labels, .cells = CELLS, .groups = GROUPS, .codes = group_of_cell};
    const hr_ranksum_options options = {.struct_size = sizeof options, .scale = HR_SCALE_LINEAR};
    return hr_ranksum(context, &matrix, &labels, &options, NULL, results, error);
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && strcmp(argv[1], "cuda") != 0)) {
        (void)fputs("usage: ranksum [cuda]\n", stderr);
        return 2;
    }
    double u[GROUPS * GENES];
    double p_adjusted[GROUPS * GENES];
    double fold_change[GROUPS * GENES];
    const hr_ranksum_results results = {.struct_size = sizeof results,
                                        .u = u,
                                        .p_adjusted = p_adjusted,
                                        .log2_fold_change = fold_change};
    const hr_context_options options = {.struct_size = sizeof options,
                                        .device = {argc == 2 ? HR_DEVICE_CUDA : HR_DEVICE_CPU, 0}};
    hr_context *context = NULL;
    hr_error error;
    const int done = hr_context_create(&options, &context, &error) == HR_OK &&
                     test(context, &results, &error) == HR_OK;
    hr_context_destroy(context);
    if (!done) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    (void)puts("group gene    U  adjusted p  log2 fold change");
    for (int at = 0; at < GROUPS * GENES; at++) {
        (void)printf("%5d %4d %4g %11g %17g\n", at / GENES, at % GENES, u[at], p_adjusted[at],
                     fold_change[at]);
    }
    return 0;
}
