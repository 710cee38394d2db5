/* The two halves of the searches, which get checked arguments. */
#ifndef HR_OPS_SEARCH_H
#define HR_OPS_SEARCH_H

#include "context/call.h"
#include "ops/flat.h"
#include "ops/keys.h"
#include "ops/sweep_params.h"

#include <headrace/search.h>

typedef struct hr_search_job {
    hr_dtype dtype;
    hr_key_format format;
    hr_search_rule rule;
    const hr_operator *custom; /* or NULL */
    const hr_flat *a;
    const hr_flat *b; /* or NULL */
    uint64_t count;   /* how many elements to look at */
    uint64_t *result;
} hr_search_job;

HR_NODISCARD hr_status hr_search_cpu(const hr_call *call, const hr_search_job *job);
HR_NODISCARD hr_status hr_search_cuda(const hr_call *call, const hr_search_job *job);

#endif
