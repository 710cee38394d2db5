/* Checking a caller's matrix, and saying where it is malformed. */
#ifndef HR_RANKSUM_MATRIX_H
#define HR_RANKSUM_MATRIX_H

#include "context/call.h"
#include "ranksum/cells.h"

/* Refuses a number of cells, genes or groups that is negative, or 2^31 or more. */
HR_NODISCARD hr_status hr_check_extent(int64_t count, const char *things, hr_error *error);

/* Checks all but the indices. A successful open must be matched by a close. */
HR_NODISCARD hr_status hr_cells_open(const hr_call *call, const hr_matrix *matrix, hr_cells *cells);
void hr_cells_close(const hr_cells *cells);

/* The host memory that an open matrix holds, which is within the limit that it was opened under. */
uint64_t hr_cells_own_bytes(const hr_cells *cells);

/* HR_ERROR_FORMAT for the first index that is out of range, which is that of `entry`. */
HR_NODISCARD hr_status hr_cells_refuse_index(const hr_call *call, const hr_cells *cells,
                                             uint64_t entry);

/* Whether a gene's values lie closer together than a cell's. */
bool hr_lines_are_genes(const hr_cells *cells);

/* The entries before each gene, and before one more. For CSR, starts[gene + 1] must hold the gene's
 * own at first. */
void hr_gene_starts(const hr_cells *cells, uint64_t *starts);

/* `count` genes from `first` on, of a dense or CSC matrix. It borrows from `cells`. */
hr_cells hr_cells_of_genes(const hr_cells *cells, uint32_t first, uint32_t count);

#endif
