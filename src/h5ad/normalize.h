/* scanpy's normalize_total(target_sum=1e4) and log1p, with its types and its order of operations,
 * so that the same values tie. Blocks are on the host, with floats and checked 32-bit indices. */
#ifndef HR_H5AD_NORMALIZE_H
#define HR_H5AD_NORMALIZE_H

#include "h5ad/block.h"

/* Adds the block's values to the totals of the matrix's cells, gene after gene, so a cell's blocks
 * must come in that order too. First it moves the sum of entries that share an index into the first
 * of them, since the log of a sum is not the sum of the logs. */
HR_NODISCARD hr_status hr_add_to_totals(const hr_call *call, const hr_block *block, double *totals);

/* With complete totals. Zeros stay zeros. */
HR_NODISCARD hr_status hr_normalize(const hr_call *call, const hr_block *block,
                                    const double *totals);

#endif
