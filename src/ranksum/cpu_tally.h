/* Ranking one gene. */
#ifndef HR_RANKSUM_CPU_TALLY_H
#define HR_RANKSUM_CPU_TALLY_H

#include "ranksum/cpu_plan.h"

/* Fills the plan's tallies for a gene, numbered within its piece, from the ranker's column, which
 * it may reorder. Returns false, and leaves them unfinished, if the gene has a NaN. */
bool hr_tally_gene(const hr_cpu_plan *plan, const hr_ranker *ranker, uint32_t gene);

#endif
