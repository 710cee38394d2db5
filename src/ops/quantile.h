/* The two halves of hr_quantile. */
#ifndef HR_OPS_QUANTILE_H
#define HR_OPS_QUANTILE_H

#include "context/call.h"
#include "ops/flat.h"
#include "ops/quantile_ranks.h"

typedef struct hr_quantile_job {
    hr_flat input;
    hr_quantile_rules rules;
    const double *q;
    uint64_t count; /* at least one */
    hr_scalar *quantiles;
} hr_quantile_job;

HR_NODISCARD hr_status hr_quantile_cpu(const hr_call *call, const hr_quantile_job *job);
HR_NODISCARD hr_status hr_quantile_cuda(const hr_call *call, const hr_quantile_job *job);

#endif
