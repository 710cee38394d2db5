/* Rank-sum tests against a plain reference, and against themselves in other layouts and limits. */
#include "context/context.h"
#include "core/dtype.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/ranksum_case.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_GROUPS = 300
};

/* A problem with what its options point to. */
typedef struct trial {
    hr_context *context;
    test_random random;
    test_problem problem;
    int32_t reference;
    int32_t tested[MAX_GROUPS];
    double pseudocount;
} trial;

/* A failure jumps out of its case, and leaves this for main to print. */
static char running[200];

static int64_t below(trial *self, int64_t limit) {
    return (int64_t)test_random_below(&self->random, (uint64_t)limit);
}

static bool is_slow(const hr_context *context) {
    return context->gpu != NULL && (test_gpu_is_standin() || getenv("HEADRACE_SKIP_HUGE") != NULL);
}

static void choose_cells(trial *self) {
    test_problem *problem = &self->problem;
    const bool has_missing_labels = below(self, 3) == 0;
    if (below(self, 3) == 0) {
        problem->mask = calloc((size_t)problem->cells + 1, 1);
    }
    for (int64_t cell = 0; cell < problem->cells; cell++) {
        if (has_missing_labels && below(self, 8) == 0) {
            problem->codes[cell] = -1;
        }
        if (problem->mask != NULL) {
            problem->mask[cell] = (uint8_t)below(self, 5);
        }
    }
}

static void choose_groups(trial *self, bool has_reference) {
    test_problem *problem = &self->problem;
    const int64_t cell = problem->cells != 0 ? below(self, problem->cells) : -1;
    self->reference = -1;
    if (has_reference && cell >= 0) {
        self->reference = problem->codes[cell] =
            problem->codes[cell] < 0 ? 0 : problem->codes[cell];
        problem->options.reference = &self->reference;
        if (problem->mask != NULL) {
            problem->mask[cell] = 1;
        }
    }
    if (below(self, 4) == 0) {
        problem->options.groups = self->tested;
        for (int32_t group = (int32_t)problem->groups - 1; group >= 0; group--) {
            self->tested[problem->options.group_count] = group;
            problem->options.group_count += group != self->reference && below(self, 3) != 0;
        }
    }
}

static void choose_options(trial *self) {
    hr_ranksum_options *options = &self->problem.options;
    options->no_tie_correction = below(self, 4) == 0;
    options->continuity = below(self, 3) == 0;
    options->alternative = (hr_alternative)below(self, 3);
    options->correction = (hr_correction)below(self, 2);
    options->scale = (hr_value_scale)below(self, 3);
    options->log_base = below(self, 3) == 0 ? 2 : 0;
    self->pseudocount = (double)below(self, 2);
    options->pseudocount = below(self, 3) == 0 ? &self->pseudocount : NULL;
}

/* Without a limit, or with about the least that is accepted. */
static test_answer solve(trial *self, test_storage storage, uint32_t wanted, bool is_limited) {
    test_matrix *matrix = test_matrix_new(self->context, &self->problem, storage, &self->random);
    const test_answer answer = test_answer_new(&self->problem, wanted);
    hr_options options = {.threads = 1 + below(self, 4), .memory_limit = is_limited ? 1024 : 0};
    const size_t length = strcspn(running, ";");
    (void)snprintf(running + length, sizeof running - length,
                   "; format %d, by gene %d, untidy %d, on the device %d, limited %d",
                   storage.format, storage.is_by_gene, storage.is_untidy, storage.is_on_device,
                   is_limited);
    if (self->context->gpu != NULL) {
        test_vary_thread_order();
    }
    hr_error error;
    hr_status status = HR_OK;
    while ((status = test_ranksum(&self->problem, matrix, options, &answer, &error)) ==
               HR_ERROR_LIMIT &&
           is_limited && options.memory_limit < 256 * HR_MIB) {
        options.memory_limit *= 2 + (uint64_t)below(self, 2);
    }
    assert_ok(status, error);
    test_matrix_free(matrix);
    return answer;
}

static bool comes_before(const hr_ranksum_options *options, const double *z, int64_t a, int64_t b) {
    const double sign = options->alternative == HR_ALTERNATIVE_LESS ? -1 : 1;
    const double first = options->top_by_magnitude ? fabs(z[a]) : sign * z[a];
    const double second = options->top_by_magnitude ? fabs(z[b]) : sign * z[b];
    if (isnan(first) != isnan(second)) {
        return isnan(second);
    }
    return first > second || (!(first < second) && a < b);
}

static void expect_top_of(const hr_ranksum_options *options, const test_answer *top,
                          const test_answer *all) {
    for (int64_t place = 0; place < top->rows * top->width; place++) {
        const int64_t start = place / top->width * all->genes;
        const int64_t gene = top->results.gene[place];
        assert_in_range(gene, 0, all->genes - 1);
        int64_t earlier = 0;
        for (int64_t other = 0; other < all->genes; other++) {
            earlier += comes_before(options, all->of[TEST_Z] + start, other, gene);
        }
        assert_int_equal(earlier, place % top->width);
        for (test_table table = 0; table < TEST_TABLES; table++) {
            if (top->of[table] != NULL) {
                test_expect_same_result(top->of[table][place], all->of[table][start + gene], table,
                                        place);
            }
        }
    }
}

/* Again in another layout, perhaps with a limit, fewer tables, or only the top genes. */
static void expect_same_again(trial *self, const test_answer *first) {
    hr_ranksum_options *options = &self->problem.options;
    options->top = below(self, 4) == 0 ? 1 + below(self, self->problem.genes % 20 + 2) : 0;
    options->top_by_magnitude = options->top != 0 && below(self, 2);
    const uint32_t wanted =
        below(self, 2) ? TEST_ALL_TABLES : (uint32_t)below(self, TEST_ALL_TABLES);
    const test_storage storage = test_any_storage(&self->random);
    const bool affords_limit = !is_slow(self->context) || self->problem.genes < 100;
    const test_answer again = solve(self, storage, wanted, below(self, 2) && affords_limit);
    if (options->top != 0) {
        expect_top_of(options, &again, first);
    } else {
        test_expect_same_answer(&again, first);
    }
    test_answer_free(&again);
}

/* Cases in a row go through both comparisons, every type, and counts as well as other values. */
static void check_case(hr_context *context, uint64_t number, int64_t cells, int64_t genes,
                       int64_t groups, bool starts_as_host_csr) {
    static const hr_dtype dtypes[] = {HR_FLOAT32, HR_FLOAT64, HR_INT32,  HR_INT64,   HR_FLOAT32,
                                      HR_UINT16,  HR_UINT64,  HR_INT8,   HR_FLOAT32, HR_UINT32,
                                      HR_UINT8,   HR_INT16,   HR_FLOAT64};
    static const test_gene_kind kinds[] = {TEST_GENE_LOGS, TEST_GENE_COUNTS, TEST_GENE_SIGNED,
                                           TEST_GENE_MIXED_COUNTS, TEST_GENE_NEIGHBOURS};
    const hr_dtype dtype = dtypes[number % HR_COUNT_OF(dtypes)];
    (void)snprintf(running, sizeof running,
                   "number %" PRIu64 ", %" PRId64 " x %" PRId64 " %s in %" PRId64 " groups", number,
                   cells, genes, hr_dtype_name(dtype), groups);
    trial self = {.context = context, .random = {number * 1000003 + (uint64_t)cells}};
    self.problem = test_problem_new(dtype, cells, genes, groups, kinds[number % HR_COUNT_OF(kinds)],
                                    &self.random);
    choose_cells(&self);
    choose_groups(&self, number % 2 != 0);
    choose_options(&self);
    test_storage storage = test_any_storage(&self.random);
    if (starts_as_host_csr) {
        storage.format = HR_MATRIX_CSR;
        storage.is_untidy = storage.is_on_device = false;
    }
    const test_answer first = solve(&self, storage, TEST_ALL_TABLES, false);
    test_expect_right_answer(&self.problem, &first);
    for (int i = 0; i < (is_slow(context) ? 1 : 3); i++) {
        expect_same_again(&self, &first);
    }
    test_answer_free(&first);
    test_problem_free(&self.problem);
    running[0] = '\0';
}

static void name_failed_case(void) {
    if (running[0] != '\0') {
        print_error("The case that failed before: %s\n", running);
        running[0] = '\0';
    }
}

typedef struct family {
    uint64_t cases;
    uint64_t slow_cases; /* on the stand-in, or under compute-sanitizer */
    int64_t least[3];    /* cells, genes and groups */
    int64_t most[3];
    bool starts_as_host_csr;
} family;

/* Each SIMD level has cases of its own. */
static void check_family(hr_context *context, family sizes) {
    name_failed_case();
    const uint64_t count = test_case_count(is_slow(context) ? sizes.slow_cases : sizes.cases);
    const uint64_t first = context->gpu != NULL ? 0 : (uint64_t)(context->simd - 1) * count;
    for (uint64_t number = first; number < first + count; number++) {
        test_random random = {number + 1};
        int64_t size[3];
        for (int i = 0; i < 3; i++) {
            const uint64_t choices = (uint64_t)(sizes.most[i] - sizes.least[i] + 1);
            size[i] = sizes.least[i] + (int64_t)test_random_below(&random, choices);
        }
        check_case(context, number, size[0], size[1], size[2], sizes.starts_as_host_csr);
    }
}

static void next_to_nothing(hr_context *context) {
    check_family(context, (family){130, 20, {0, 0, 1}, {5, 3, 4}, false});
}

static void small_groups(hr_context *context) {
    check_family(context, (family){130, 26, {10, 2, 2}, {200, 12, 9}, false});
}

static void groups_of_thousands(hr_context *context) {
    check_family(context, (family){14, 4, {3000, 3, 3}, {8000, 6, 12}, false});
}

static void hundreds_of_groups(hr_context *context) {
    check_family(context, (family){6, 2, {500, 2, 100}, {1200, 5, MAX_GROUPS}, false});
}

static void thousands_of_genes(hr_context *context) {
    check_family(context, (family){4, 1, {8, 2100, 2}, {20, 2600, 3}, false});
}

/* On a GPU, rows that are long enough for bands.cu. */
static void rows_of_dozens_of_genes(hr_context *context) {
    check_family(context, (family){130, 13, {10, 50, 1}, {150, 90, 9}, true});
}

/* The same with several windows of genes. */
static void many_rows_of_many_genes(hr_context *context) {
    check_family(context, (family){13, 2, {330, 1100, 12}, {400, 1300, 14}, true});
}

/* On a GPU, too many keys for a block to sort, so that the uploaded copy becomes its scratch. */
static void long_genes(hr_context *context) {
    check_family(context, (family){26, 2, {40000, 3, 2}, {50000, 4, 3}, true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_EVERY_LEVEL(next_to_nothing),     TEST_ON_EVERY_LEVEL(small_groups),
        TEST_ON_EVERY_LEVEL(groups_of_thousands), TEST_ON_EVERY_LEVEL(hundreds_of_groups),
        TEST_ON_EVERY_LEVEL(thousands_of_genes),  TEST_ON_GPU(rows_of_dozens_of_genes),
        TEST_ON_GPU(many_rows_of_many_genes),     TEST_ON_GPU(long_genes),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    name_failed_case();
    return failures;
}
