/* The two halves of the reductions, which get checked arguments. */
#ifndef HR_OPS_REDUCE_H
#define HR_OPS_REDUCE_H

#include "context/call.h"
#include "ops/reduce_params.h"

#include <headrace/reduce.h>

typedef enum hr_reduction {
    HR_REDUCTION_SUM,
    HR_REDUCTION_EXTREME,
    HR_REDUCTION_CUSTOM
} hr_reduction;

typedef struct hr_reduce_job {
    hr_reduction reduction;
    hr_dtype dtype;
    hr_key_format format;
    hr_reduce_rule rule;
    hr_operator custom;
    void *result; /* an hr_extreme if the rule wants an index, and otherwise an hr_scalar */
    hr_flat input;
    /* Only where an index is wanted, and the input is dense but not in C order. */
    bool is_mapped;
    hr_index_map map;
} hr_reduce_job;

HR_NODISCARD hr_status hr_reduce_cpu(const hr_call *call, const hr_reduce_job *job);
HR_NODISCARD hr_status hr_reduce_cuda(const hr_call *call, const hr_reduce_job *job);

#endif
