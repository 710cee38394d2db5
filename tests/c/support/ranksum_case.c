#include "support/ranksum_case.h"

#include "core/dtype.h"
#include "support/cases.h"
#include "support/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNWRITTEN_BYTE = 0xc5
};

typedef struct gene_maker {
    hr_dtype dtype;
    test_random *random;
    long double least; /* that the type holds, with every whole number up to `greatest` */
    long double greatest;
} gene_maker;

static long double draw(const gene_maker *maker, uint64_t limit) {
    return (long double)test_random_below(maker->random, limit);
}

static long double any_count(const gene_maker *maker) {
    return 1 + (long double)test_random_scaled(maker->random, 18);
}

static long double any_value(const gene_maker *maker, test_gene_kind kind) {
    const bool is_rare = draw(maker, 16) == 0;
    const bool is_float = hr_dtype_is_float(maker->dtype);
    switch (kind) {
    case TEST_GENE_MIXED_COUNTS:
        return !is_rare              ? any_count(maker)
               : draw(maker, 2) == 0 ? draw(maker, 40) / 2 - 3
                                     : draw(maker, 300);
    case TEST_GENE_LOGS:
        return log1pl(any_count(maker) * 40 / (10 + draw(maker, 30))) * (is_float ? 1 : 25);
    case TEST_GENE_SIGNED:
        return (draw(maker, 200001) - 100000) / (is_float ? 50000 : 1) * (is_rare ? 100 : 1);
    case TEST_GENE_NEIGHBOURS:
        return is_rare ? maker->least + draw(maker, 3) : maker->greatest - draw(maker, 5);
    case TEST_GENE_INFINITIES:
        return !is_rare ? any_count(maker) : draw(maker, 8) == 0 ? -INFINITY : INFINITY;
    default:
        return any_count(maker);
    }
}

static void fill_gene(const test_problem *problem, int64_t gene, test_gene_kind kind,
                      const gene_maker *maker) {
    static const uint64_t percents[] = {1, 10, 50, 90, 100};
    const uint64_t percent = percents[test_random_below(maker->random, HR_COUNT_OF(percents))];
    const bool is_float = hr_dtype_is_float(problem->dtype);
    const long double constant = any_value(maker, gene % 2 ? TEST_GENE_LOGS : TEST_GENE_COUNTS);
    const int64_t odd_cell = (int64_t)test_random_below(maker->random, (uint64_t)problem->cells);
    for (int64_t cell = 0; cell < problem->cells; cell++) {
        /* Odd groups express more, so that some scores are far from 0. */
        const uint64_t chance = percent * (problem->codes[cell] % 2 == 1 ? 3 : 1);
        long double value = draw(maker, 4) == 0 ? -0.0L : 0;
        if (kind == TEST_GENE_CONSTANT) {
            value = constant + (cell == odd_cell && percent < 50);
        } else if (kind == TEST_GENE_NAN && cell == odd_cell && is_float) {
            value = percent < 50 ? NAN : -NAN;
        } else if (kind != TEST_GENE_ZERO && draw(maker, 100) < chance) {
            value = any_value(maker, kind);
        }
        test_set_value(problem->dtype, problem->values, (uint64_t)(cell * problem->genes + gene),
                       is_float ? value
                                : truncl(fminl(fmaxl(value, maker->least), maker->greatest)));
    }
}

test_problem test_problem_new(hr_dtype dtype, int64_t cells, int64_t genes, int64_t groups,
                              test_gene_kind usual, test_random *random) {
    const test_problem problem = {dtype,
                                  cells,
                                  genes,
                                  groups,
                                  calloc((size_t)(cells * genes) + 1, hr_dtype_size(dtype)),
                                  calloc((size_t)cells + 1, sizeof(int32_t)),
                                  NULL,
                                  {.struct_size = sizeof problem.options}};
    for (int64_t cell = 1; cell < cells; cell++) {
        const uint64_t reach = 1 + test_random_scaled(random, (uint64_t)groups);
        problem.codes[cell] =
            (int32_t)test_random_scaled(random, cell % 4 ? reach : (uint64_t)groups);
    }
    const bool is_signed = !hr_dtype_is_unsigned(dtype);
    const int bits = dtype == HR_FLOAT32   ? 24
                     : dtype == HR_FLOAT64 ? 53
                                           : 8 * (int)hr_dtype_size(dtype) - is_signed;
    const gene_maker maker = {dtype, random, is_signed ? -ldexpl(1, bits) : 0, ldexpl(1, bits) - 1};
    for (int64_t gene = 0; gene < genes && cells != 0; gene++) {
        const test_gene_kind any = (test_gene_kind)test_random_below(random, TEST_GENE_KINDS);
        fill_gene(&problem, gene, gene % 2 == 0 ? usual : any, &maker);
    }
    return problem;
}

void test_problem_free(const test_problem *problem) {
    free(problem->values);
    free(problem->codes);
    free(problem->mask);
}

int64_t test_problem_rows(const test_problem *problem) {
    return problem->options.groups != NULL ? problem->options.group_count
                                           : problem->groups - (problem->options.reference != NULL);
}

int32_t test_problem_group(const test_problem *problem, int64_t row) {
    const hr_ranksum_options *options = &problem->options;
    return options->groups != NULL
               ? options->groups[row]
               : (int32_t)row + (options->reference != NULL && row >= *options->reference);
}

hr_labels test_problem_labels(const test_problem *problem) {
    return (hr_labels){sizeof(hr_labels), problem->cells, problem->groups, problem->codes,
                       problem->mask};
}

static void *unwritten(int64_t count, size_t size) {
    const size_t bytes = hr_max_u64((size_t)count * size, 1);
    return memset(malloc(bytes), UNWRITTEN_BYTE, bytes);
}

test_answer test_answer_new(const test_problem *problem, uint32_t wanted) {
    const int64_t top = problem->options.top;
    test_answer answer = {.rows = test_problem_rows(problem),
                          .width = top != 0 && top < problem->genes ? top : problem->genes,
                          .genes = problem->genes};
    const int64_t count = answer.rows * answer.width;
    double **of = answer.of;
    for (int table = 0; table < TEST_TABLES; table++) {
        of[table] = wanted >> table & 1 ? unwritten(count, sizeof(double)) : NULL;
    }
    answer.results =
        (hr_ranksum_results){sizeof answer.results,
                             of[TEST_U],
                             of[TEST_Z],
                             of[TEST_P],
                             of[TEST_P_ADJUSTED],
                             of[TEST_FOLD_CHANGE],
                             of[TEST_NEG_LOG10_P],
                             of[TEST_AUC],
                             of[TEST_MEAN],
                             of[TEST_MEAN_OTHER],
                             of[TEST_SHARE],
                             of[TEST_SHARE_OTHER],
                             top != 0 ? unwritten(count, sizeof(int32_t)) : NULL,
                             wanted >> TEST_U & 1 ? unwritten(problem->genes, 1) : NULL};
    return answer;
}

void test_answer_free(const test_answer *answer) {
    for (int table = 0; table < TEST_TABLES; table++) {
        free(answer->of[table]);
    }
    free(answer->results.gene);
    free(answer->results.has_nan);
}

hr_status test_ranksum(const test_problem *problem, const test_matrix *matrix, hr_options options,
                       const test_answer *answer, hr_error *error) {
    const hr_labels labels = test_problem_labels(problem);
    options.struct_size = sizeof options;
    return hr_ranksum(matrix->context, &matrix->matrix, &labels, &problem->options, &options,
                      &answer->results, error);
}

void test_expect_same_result(double got, double expected, test_table table, int64_t place) {
    if (!(isnan(got) && isnan(expected)) &&
        (got != expected || !signbit(got) != !signbit(expected))) {
        fail_msg("table %d has %.17g at %" PRId64 ", but had %.17g", table, got, place, expected);
    }
}

void test_expect_same_answer(const test_answer *got, const test_answer *expected) {
    for (test_table table = 0; table < TEST_TABLES; table++) {
        for (int64_t i = 0; got->of[table] != NULL && i < got->rows * got->width; i++) {
            test_expect_same_result(got->of[table][i], expected->of[table][i], table, i);
        }
    }
    if (got->results.has_nan != NULL) {
        assert_memory_equal(got->results.has_nan, expected->results.has_nan, (size_t)got->genes);
    }
}
