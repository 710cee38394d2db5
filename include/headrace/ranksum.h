/* The Wilcoxon rank-sum test, or Mann-Whitney U test, for every group of cells and every gene. */
#ifndef HEADRACE_RANKSUM_H
#define HEADRACE_RANKSUM_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hr_matrix_format {
    HR_MATRIX_DENSE = 0,
    HR_MATRIX_CSR = 1, /* a line of entries for each cell */
    HR_MATRIX_CSC = 2, /* a line for each gene */
    HR_MATRIX_FORMAT_RANGE = INT32_MAX
} hr_matrix_format;

/* Cells by genes, fewer than 2^31 of each. Its views are all in host memory, or all on the
 * context's GPU. A sparse line may be unsorted and hold zeros. Entries with one index stand for
 * their sum, taken in stored order and in their own type, as SciPy does. */
typedef struct hr_matrix {
    size_t struct_size;
    hr_matrix_format format;
    int64_t cells;
    int64_t genes;
    /* Of any type. Dense: (cells, genes), with any strides. Sparse: one dense axis. */
    const hr_view *values;
    /* Sparse only: one dense axis each, of 32- or 64-bit integers. Line i has the entries from
     * indptr[i] up to indptr[i + 1]. */
    const hr_view *indices;
    const hr_view *indptr;
} hr_matrix;

/* Which group each cell is in. The arrays are in host memory. */
typedef struct hr_labels {
    size_t struct_size;
    int64_t cells;
    int64_t groups; /* which are numbered from 0 */
    /* A cell's group, or -1. A cell without one belongs to every group's rest. */
    const int32_t *codes;
    const uint8_t *mask; /* 0 leaves a cell out altogether; NULL keeps every cell */
} hr_labels;

typedef enum hr_alternative {
    HR_ALTERNATIVE_TWO_SIDED = 0,
    HR_ALTERNATIVE_GREATER = 1, /* the group's values tend to be greater than the other side's */
    HR_ALTERNATIVE_LESS = 2,
    HR_ALTERNATIVE_RANGE = INT32_MAX
} hr_alternative;

/* For each group, over all genes that hold no NaN. */
typedef enum hr_correction {
    HR_CORRECTION_BENJAMINI_HOCHBERG = 0,
    HR_CORRECTION_BONFERRONI = 1,
    HR_CORRECTION_RANGE = INT32_MAX
} hr_correction;

/* What the values are, which matters to means and fold changes alone. */
typedef enum hr_value_scale {
    HR_SCALE_LOG = 0,            /* log(1 + x); fold changes undo the log of the means, as scanpy */
    HR_SCALE_LOG_UNDO_FIRST = 1, /* the same, but the means are those of x */
    HR_SCALE_LINEAR = 2,
    HR_VALUE_SCALE_RANGE = INT32_MAX
} hr_value_scale;

typedef struct hr_ranksum_options {
    size_t struct_size;
    /* The groups to test, each at most once, in the order of the results' rows. NULL: all in
     * order, but for the reference. */
    const int32_t *groups;
    int64_t group_count;
    const int32_t *reference; /* the group to compare with; NULL: each group's rest */
    int32_t no_tie_correction;
    int32_t continuity; /* nonzero: U is moved half a unit against the alternative */
    hr_alternative alternative;
    hr_correction correction;
    hr_value_scale scale;
    int32_t top_by_magnitude;  /* nonzero: `top` goes by descending |z| */
    double log_base;           /* above 1; 0: e */
    const double *pseudocount; /* added to both sides of a fold change; NULL: 1e-9 */
    /* Nonzero: each row has only the first `top` genes, by descending z, or by ascending z for
     * HR_ALTERNATIVE_LESS. Equal scores are in order of position, and NaN comes last. */
    int64_t top;
} hr_ranksum_options;

/* Tables in host memory that share no byte: dense, with a row for each tested group and a column
 * for each gene, or min(top, genes) columns. What is NULL is not computed. */
typedef struct hr_ranksum_results {
    size_t struct_size;
    double *u; /* the group's own: above half of the product of the sizes, the group is higher */
    double *z;
    double *p; /* asymptotic; 0 from about |z| = 38.5 */
    double *p_adjusted;
    double *log2_fold_change;
    double *neg_log10_p; /* finite where p is 0 */
    double *auc;
    double *mean;
    double *mean_other;
    double *share; /* of the cells whose value is not 0 */
    double *share_other;
    int32_t *gene;    /* only with `top`: the gene that each result is for */
    uint8_t *has_nan; /* one for each gene of the matrix, whatever `top` is: 1 or 0 */
} hr_ranksum_results;

/* Ranks are exact, in the values' own type. A gene with NaN in any cell that takes part gets NaN
 * throughout. Where both sides hold one value alone, or a side has no cell, z is 0 and p is 1.
 *
 * Results are the same bit for bit for every memory limit, thread count and layout, and U is also
 * the same on every device. The default memory_limit is half of what is free. A limit that has no
 * room for one gene gives HR_ERROR_LIMIT. Returns when the results are complete; after a failure
 * they hold anything. */
HR_API HR_NODISCARD hr_status hr_ranksum(hr_context *context, const hr_matrix *matrix,
                                         const hr_labels *labels,
                                         const hr_ranksum_options *ranksum_options,
                                         const hr_options *options,
                                         const hr_ranksum_results *results, hr_error *error);

/* The rest let processes share a test. Each gathers all cells of some genes with hr_matrix_stack,
 * and runs hr_ranksum on them without `top` and `p_adjusted`, which hr_ranksum_finish then adds.
 * Both work in host memory and on CPU threads, whatever the context's device. */

/* The caller's host memory for a CSC matrix. */
typedef struct hr_csc_arrays {
    size_t struct_size;
    uint64_t room; /* for this many values and indices */
    void *values;
    int32_t *indices;
    int64_t *indptr; /* one for each gene and one more; the last tells how much room was used */
} hr_csc_arrays;

/* Puts the cells of `count` matrices of any formats, but of one type and number of genes, one after
 * another. A gene's entries keep their order. Dense matrices lose their zeros, so room for every
 * stored value is always enough. */
HR_API HR_NODISCARD hr_status hr_matrix_stack(hr_context *context, const hr_matrix *matrices,
                                              int64_t count, const hr_options *options,
                                              const hr_csc_arrays *stacked, hr_error *error);

/* Fills `results` as hr_ranksum would have, from `tables` of `rows` groups and all `genes`, which
 * it only reads. They must have `has_nan`, `p` for `p_adjusted`, `z` for `top`, and each other
 * table that is wanted. Without `top`, a result may be its own table. */
HR_API HR_NODISCARD hr_status hr_ranksum_finish(hr_context *context,
                                                const hr_ranksum_results *tables, int64_t rows,
                                                int64_t genes,
                                                const hr_ranksum_options *ranksum_options,
                                                const hr_options *options,
                                                const hr_ranksum_results *results, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
