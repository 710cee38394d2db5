/* Seeded rank-sum problems, the ways to store their matrices, and calls on them. */
#ifndef TEST_SUPPORT_RANKSUM_CASE_H
#define TEST_SUPPORT_RANKSUM_CASE_H

#include "support/random.h"

#include <headrace/ranksum.h>

#include <stdbool.h>

typedef enum test_gene_kind {
    TEST_GENE_COUNTS,
    TEST_GENE_MIXED_COUNTS, /* with a few large, fractional and negative values */
    TEST_GENE_LOGS,         /* with many ties */
    TEST_GENE_SIGNED,       /* with few ties, and a few values far from the rest */
    TEST_GENE_NEIGHBOURS,   /* that a narrower type would confuse, at the type's ends */
    TEST_GENE_INFINITIES,
    TEST_GENE_NAN, /* in one cell */
    TEST_GENE_ZERO,
    TEST_GENE_CONSTANT, /* but, now and then, for one cell */
    TEST_GENE_KINDS
} test_gene_kind;

typedef struct test_problem {
    hr_dtype dtype;
    int64_t cells;
    int64_t genes;
    int64_t groups;
    void *values; /* dense, cells by genes */
    int32_t *codes;
    uint8_t *mask;
    hr_ranksum_options options;
} test_problem;

/* Group sizes span orders of magnitude, and group 0 has cell 0. Half of the genes are of the kind
 * `usual`, and the others of any. Options are the defaults. */
test_problem test_problem_new(hr_dtype dtype, int64_t cells, int64_t genes, int64_t groups,
                              test_gene_kind usual, test_random *random);
void test_problem_free(const test_problem *problem);

int64_t test_problem_rows(const test_problem *problem);
int32_t test_problem_group(const test_problem *problem, int64_t row);
hr_labels test_problem_labels(const test_problem *problem);

typedef struct test_storage {
    hr_matrix_format format;
    hr_dtype index_dtype;
    bool is_by_gene; /* dense: in Fortran order */
    bool is_untidy;  /* dense: reversed, with gaps. Sparse: shuffled, with duplicates and zeros. */
    bool is_on_device; /* rather than on the host */
} test_storage;

test_storage test_any_storage(test_random *random);

/* Values, indices and indptr, of which a dense matrix has the first. */
typedef struct test_matrix {
    hr_matrix matrix;
    hr_view views[3];
    int64_t shapes[3][2];
    int64_t strides[2];
    void *on_host[3];
    void *copies[3]; /* what the views show */
    size_t bytes[3];
    hr_context *context;
    bool is_on_device;
} test_matrix;

test_matrix *test_matrix_new(hr_context *context, const test_problem *problem, test_storage storage,
                             test_random *random);

/* Fails if the matrix has changed. */
void test_matrix_free(test_matrix *matrix);

/* In the order of hr_ranksum_results. */
typedef enum test_table {
    TEST_U,
    TEST_Z,
    TEST_P,
    TEST_P_ADJUSTED,
    TEST_FOLD_CHANGE,
    TEST_NEG_LOG10_P,
    TEST_AUC,
    TEST_MEAN,
    TEST_MEAN_OTHER,
    TEST_SHARE,
    TEST_SHARE_OTHER,
    TEST_TABLES
} test_table;

#define TEST_ALL_TABLES ((1U << TEST_TABLES) - 1)

typedef struct test_answer {
    int64_t rows;
    int64_t width;
    int64_t genes;
    double *of[TEST_TABLES];
    hr_ranksum_results results;
} test_answer;

/* Has the tables whose bits are set in `wanted`, filled with a value that no result has. */
test_answer test_answer_new(const test_problem *problem, uint32_t wanted);
void test_answer_free(const test_answer *answer);

hr_status test_ranksum(const test_problem *problem, const test_matrix *matrix, hr_options options,
                       const test_answer *answer, hr_error *error);

/* Fails unless both are NaN or they have the same bits. */
void test_expect_same_result(double got, double expected, test_table table, int64_t place);

/* The same, for every table that `got` has. */
void test_expect_same_answer(const test_answer *got, const test_answer *expected);

/* Fails unless an answer with all tables and genes agrees with a plain reference. */
void test_expect_right_answer(const test_problem *problem, const test_answer *got);

#endif
