/* Ranking all the genes of one matrix. */
#ifndef HR_RANKSUM_RANK_H
#define HR_RANKSUM_RANK_H

#include "context/call.h"
#include "ranksum/cells.h"
#include "ranksum/design.h"
#include "ranksum/statistic.h"

typedef struct hr_rank_job {
    hr_cells matrix; /* with at least one gene; it may have no cell */
    const hr_design *design;
    hr_test_rules rules;
    hr_tables tables; /* in host memory; they may have no row */
} hr_rank_job;

/* Each checks every index, also those of cells that take no part, and fills the tables. The call's
 * host_limit and device_limit are what is left for it. */
HR_NODISCARD hr_status hr_rank_cpu(const hr_call *call, const hr_rank_job *job);
HR_NODISCARD hr_status hr_rank_cuda(const hr_call *call, const hr_rank_job *job);

/* HR_ERROR_LIMIT if `bytes`, the least that `purpose` can do with, are more than `limit`. */
HR_NODISCARD hr_status hr_rank_check_room(const hr_call *call, uint64_t bytes, uint64_t limit,
                                          const char *purpose);

#endif
