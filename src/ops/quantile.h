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

/* Sorting s sampled keys, and the 3n / sqrt(s) between two of them, is quickest for about this. */
HR_INLINE uint32_t hr_sample_size(uint64_t length) {
    return (uint32_t)fmin(pow((double)length, 2.0 / 3), UINT32_MAX);
}

/* One in each of `size` equal stretches, and out of step with any period of the input. */
HR_INLINE uint64_t hr_sample_place(uint64_t length, uint32_t size, uint32_t i) {
    return (uint64_t)((i + (i * 0x9e3779b9U >> 16) * 0x1p-16) * ((double)length / size));
}

/* The CPU's shortcut, for an input with elements. It finds nothing if its sample misleads, or if it
 * would need too much memory. */
HR_NODISCARD hr_status hr_quantile_by_sample(const hr_call *call, const hr_quantile_job *job,
                                             double q, hr_scalar *quantile, bool *is_found);

#endif
