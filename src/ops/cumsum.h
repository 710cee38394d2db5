/* hr_cumsum within a call, and its two halves. */
#ifndef HR_OPS_CUMSUM_H
#define HR_OPS_CUMSUM_H

#include "context/call.h"
#include "ops/cumsum_params.h"
#include "ops/flat.h"

#include <headrace/transform.h>

HR_NODISCARD hr_status hr_cumsum_view(const hr_call *call, const hr_view *input,
                                      const hr_view *output,
                                      const hr_cumsum_options *cumsum_options);

#define HR_CUMSUM_KIND_CONSTANT(name, input, sum, output) HR_CUMSUM_##name,

typedef enum hr_cumsum_kind {
    HR_CUMSUM_KINDS(HR_CUMSUM_KIND_CONSTANT)
} hr_cumsum_kind;

/* A checked call, with at least one element. */
typedef struct hr_cumsum_job {
    hr_flat input;
    hr_flat output;
    hr_cumsum_kind kind;
    hr_cumsum_rules rules;
    bool is_float;
} hr_cumsum_job;

HR_NODISCARD hr_status hr_cumsum_cpu(const hr_call *call, const hr_cumsum_job *job);
HR_NODISCARD hr_status hr_cumsum_cuda(const hr_call *call, const hr_cumsum_job *job);

#endif
