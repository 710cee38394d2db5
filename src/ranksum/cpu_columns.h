/* From the matrix to the column of each gene: see cpu_plan.h. */
#ifndef HR_RANKSUM_CPU_COLUMNS_H
#define HR_RANKSUM_CPU_COLUMNS_H

#include "ranksum/cpu_plan.h"

/* For a plan with tiles. Pieces must come in order. */
HR_NODISCARD hr_status hr_make_tiles(const hr_call *call, const hr_cpu_plan *plan, hr_piece piece);

/* Fills the ranker's column with a gene, which is numbered within its piece. */
void hr_load_column(const hr_cpu_plan *plan, hr_piece piece, uint32_t gene,
                    const hr_ranker *ranker);

#endif
