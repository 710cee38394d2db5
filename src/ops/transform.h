/* The two halves of hr_transform and hr_for_each, which get checked arguments. */
#ifndef HR_OPS_TRANSFORM_H
#define HR_OPS_TRANSFORM_H

#include "context/call.h"
#include "ops/flat.h"
#include "ops/keys.h"
#include "ops/sweep_params.h"

#include <headrace/transform.h>

typedef struct hr_transform_job {
    hr_dtype input_dtype;
    hr_dtype output_dtype;
    hr_key_format format; /* of the input */
    hr_operator operation;
    hr_transform_rule rule; /* if that is built in */
    const hr_flat *input;
    const hr_flat *output;
} hr_transform_job;

HR_NODISCARD hr_status hr_transform_cpu(const hr_call *call, const hr_transform_job *job);
HR_NODISCARD hr_status hr_transform_cuda(const hr_call *call, const hr_transform_job *job);

#endif
