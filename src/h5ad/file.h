/* The inside of an open .h5ad file. */
#ifndef HR_H5AD_FILE_H
#define HR_H5AD_FILE_H

#include "h5ad/visit.h"
#include "hdf5/dataset.h"

struct hr_h5ad {
    hr_hdf5 *hdf5;
    hr_h5ad_matrix matrix;
    const char *var; /* the path of the table of the matrix's genes */
    hr_h5_dataset *values;
    hr_h5_dataset *indices; /* sparse only */
    hr_arena arena;         /* all that is handed out; used under libhdf5's lock */
};

/* The rows of a CSR matrix, or the columns of a CSC one. */
HR_INLINE uint64_t hr_h5ad_lines(const hr_h5ad_matrix *matrix) {
    return (uint64_t)(matrix->format == HR_MATRIX_CSC ? matrix->genes : matrix->cells);
}

#endif
