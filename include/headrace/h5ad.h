/* AnnData's .h5ad files, and the rank-sum test straight from one. As in hdf5.h, the first
 * open loads libhdf5. */
#ifndef HEADRACE_H5AD_H
#define HEADRACE_H5AD_H

#include <headrace/context.h>
#include <headrace/ranksum.h>
#include <headrace/report.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open file, and the one matrix that was chosen from it. Any number of threads and contexts may
 * use it at once. What it hands out is its own, and valid until it is closed. */
typedef struct hr_h5ad hr_h5ad;

typedef enum hr_h5ad_raw {
    HR_H5AD_RAW_AUTO = 0, /* as scanpy: raw if the file has it, unless a layer is named */
    HR_H5AD_RAW_ALWAYS = 1,
    HR_H5AD_RAW_NEVER = 2,
    HR_H5AD_RAW_RANGE = INT32_MAX
} hr_h5ad_raw;

typedef struct hr_h5ad_open_options {
    size_t struct_size;
    const char *layer; /* NULL: X, or raw's */
    hr_h5ad_raw use_raw;
    int32_t follow_external; /* nonzero: links to other files, and data kept in them, are read */
} hr_h5ad_open_options;

/* Later releases may add fields at the end of the next two. */
typedef struct hr_h5ad_matrix {
    size_t struct_size; /* set by the library; fields past it are not there */
    const char *name;   /* "X", "raw/X" or "layers/NAME" */
    hr_matrix_format format;
    hr_dtype dtype;
    int64_t cells;
    int64_t genes;
    uint64_t entries; /* the values that are stored */
    double log_base;  /* uns/log1p/base, whichever matrix this is; 0 if there is none */
    /* Sparse only: the entries before each cell, or each gene for CSC, and before one more. */
    const uint64_t *indptr;
    /* Dense only: the shape of what is read as one, which is a chunk or else a cell. */
    int64_t chunk_cells;
    int64_t chunk_genes;
} hr_h5ad_matrix;

typedef enum hr_h5ad_kind {
    HR_H5AD_TEXT = 0,
    HR_H5AD_INTEGER = 1,
    HR_H5AD_FLOAT = 2,
    HR_H5AD_BOOLEAN = 3,
    HR_H5AD_KIND_RANGE = INT32_MAX
} hr_h5ad_kind;

/* A column of obs, as groups of cells. Categories keep their order, less those that no cell has.
 * Other columns have a group for each value: numbers rising, and text by code point, but with
 * "g2" before "g10" and accented Latin letters beside their base. */
typedef struct hr_h5ad_column {
    size_t struct_size;      /* set by the library; fields past it are not there */
    const hr_labels *labels; /* without a mask; a missing value or NaN has the code -1 */
    /* One for each group, in UTF-8. Other kinds are spelled as Python does: "7", "0.5", "True". */
    const char *const *names;
    hr_h5ad_kind kind;
    hr_dtype dtype; /* of integers and floats; otherwise HR_DTYPE_NONE */
    int64_t is_categorical;
} hr_h5ad_column;

typedef struct hr_h5ad_report {
    size_t struct_size;     /* set by the caller; fields past it are not written */
    uint64_t spilled_bytes; /* written to temp_dir */
    int32_t passes;         /* over the matrix in the file: 1 or 2 */
    /* Nonzero: every stored value is a whole number and none is negative, before any scaling. */
    int32_t looks_like_counts;
} hr_h5ad_report;

typedef struct hr_h5ad_test_options {
    size_t struct_size;
    hr_h5ad_report *report; /* filled in on success, if not NULL */
    const char *temp_dir;   /* NULL: $TMPDIR, or else /var/tmp */
    /* Nonzero: each cell is scaled to a total of 10,000, and log(1 + x) is taken. */
    int64_t normalize;
    /* Filled in on success, if not NULL. A chunk of the matrix counts each time that it is read. */
    hr_read_report *read_report;
} hr_h5ad_test_options;

/* HR_ERROR_NOT_FOUND, for a matrix that is not there, lists those that are. */
HR_API HR_NODISCARD hr_status hr_h5ad_open(const char *path, const hr_h5ad_open_options *options,
                                           hr_h5ad **file, hr_error *error);

/* No call may be running on the file. NULL is ignored. */
HR_API void hr_h5ad_close(hr_h5ad *file);

HR_API const hr_h5ad_matrix *hr_h5ad_describe(const hr_h5ad *file);

/* A name in UTF-8 for each gene of the matrix: the index of its var if `name` is NULL, or else
 * that column, with "" for a missing value. HR_ERROR_NOT_FOUND lists the columns. */
HR_API HR_NODISCARD hr_status hr_h5ad_gene_names(hr_h5ad *file, const char *name,
                                                 const char *const **names, hr_error *error);

/* HR_ERROR_NOT_FOUND lists the columns. */
HR_API HR_NODISCARD hr_status hr_h5ad_obs_column(hr_h5ad *file, const char *name,
                                                 const hr_h5ad_column **groups, hr_error *error);

/* hr_ranksum on the file's matrix, with the same results. A log_base of 0 means the file's. With
 * `normalize` the values are natural logs, and any other base or a linear scale is refused.
 *
 * A matrix that does not fit the memory limit is streamed, in at most two passes over the file. Its
 * entries may then be spilled to temp_dir, in files without a name, which no ending of the process
 * leaves behind. Progress counts millionths of the whole job. */
HR_API HR_NODISCARD hr_status hr_ranksum_h5ad(hr_context *context, hr_h5ad *file,
                                              const hr_labels *labels,
                                              const hr_ranksum_options *ranksum_options,
                                              const hr_h5ad_test_options *test_options,
                                              const hr_options *options,
                                              const hr_ranksum_results *results, hr_error *error);

/* A part of the matrix. Of CSR it must have all genes, and of CSC all cells. */
typedef struct hr_h5ad_block {
    size_t struct_size;
    int64_t first_cell;
    int64_t cells;
    int64_t first_gene;
    int64_t genes;
    /* Only with `normalize`, and needed if the block lacks some genes: the total of each of its
     * cells over all genes. */
    double *totals;
} hr_h5ad_block;

/* Reads a block as CSC, for hr_matrix_stack or hr_ranksum, decoding only the chunks that it
 * touches. Cells and genes count from the block's first. Values have the matrix's type, except that
 * `normalize` makes integers float32. The memory limit must hold the block, and 4 MiB more.
 *
 * If `arrays` is NULL, the values are added to the block's `totals` instead. Those of the whole
 * matrix come from starting at 0 and taking blocks in order of gene; for counts any order does. */
HR_API HR_NODISCARD hr_status hr_h5ad_read_block(hr_context *context, hr_h5ad *file,
                                                 const hr_h5ad_block *block,
                                                 const hr_h5ad_test_options *test_options,
                                                 const hr_options *options,
                                                 const hr_csc_arrays *arrays, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
