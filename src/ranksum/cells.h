/* A matrix of cells by genes, checked but for its indices. Kernels read this struct as it is. */
#ifndef HR_RANKSUM_CELLS_H
#define HR_RANKSUM_CELLS_H

#include "core/basics.h"

#include <headrace/ranksum.h>

typedef struct hr_cells {
    hr_matrix_format format;
    hr_device device; /* of the values and indices */
    hr_dtype dtype;
    uint32_t cells;
    uint32_t genes;
    const void *values;
    int64_t cell_stride; /* dense only, in elements */
    int64_t gene_stride;
    const void *indices;
    hr_dtype index_dtype; /* an integer of 32 or 64 bits */
    /* In host memory wherever the rest is: one for each line and one more, and never falling. */
    const uint64_t *offsets;
} hr_cells;

/* All that are stored, zeros and duplicates included. */
HR_INLINE uint64_t hr_cells_entries(const hr_cells *matrix) {
    if (matrix->format == HR_MATRIX_DENSE) {
        return (uint64_t)matrix->cells * matrix->genes;
    }
    return matrix->offsets[matrix->format == HR_MATRIX_CSC ? matrix->genes : matrix->cells] -
           matrix->offsets[0];
}

/* The rest are for sparse matrices. */

HR_INLINE uint32_t hr_line_count(const hr_cells *matrix) {
    return matrix->format == HR_MATRIX_CSC ? matrix->genes : matrix->cells;
}

/* Every index must be below this. */
HR_INLINE uint32_t hr_line_extent(const hr_cells *matrix) {
    return matrix->format == HR_MATRIX_CSC ? matrix->cells : matrix->genes;
}

HR_INLINE uint32_t hr_index_bytes(const hr_cells *matrix) {
    return matrix->index_dtype == HR_INT32 || matrix->index_dtype == HR_UINT32 ? 4 : 8;
}

/* A negative index becomes one that is beyond any extent. */
HR_INLINE uint64_t hr_index_at(const hr_cells *matrix, uint64_t entry) {
    return hr_index_bytes(matrix) == 4 ? ((const uint32_t *)matrix->indices)[entry]
                                       : ((const uint64_t *)matrix->indices)[entry];
}

#endif
