/* What needs all the genes of a group at once: adjusting p, and choosing the top genes. */
#ifndef HR_RANKSUM_ROWS_H
#define HR_RANKSUM_ROWS_H

#include "context/call.h"
#include "ranksum/statistic.h"

typedef struct hr_rows_job {
    hr_tables tables; /* complete; their stride is the number of genes */
    hr_correction correction;
    bool orders; /* by z, keeping `width` genes */
    bool by_magnitude;
    bool is_ascending;
    uint64_t width;
    /* The caller's, from the tables' first row on. Each is NULL, its table or apart from it, but
     * `p_adjusted` may also be the table of p if p itself is not wanted. */
    double *results[HR_OUTPUTS];
    double *p_adjusted;
    int32_t *gene;
} hr_rows_job;

/* A job with the rules of checked options, and as yet no table. */
hr_rows_job hr_rows_job_of(const hr_ranksum_options *options, uint64_t genes);

/* The least host limit for rows that are adjusted or ordered. */
uint64_t hr_finishing_bytes(uint64_t genes);

/* On the call's threads, whatever its device. */
HR_NODISCARD hr_status hr_finish_rows(const hr_call *call, const hr_rows_job *job);

#endif
