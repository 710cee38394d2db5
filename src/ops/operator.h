/* Checking a caller's operator, and building a kernel around its source. */
#ifndef HR_OPS_OPERATOR_H
#define HR_OPS_OPERATOR_H

#include "context/call.h"

#include <headrace/operator.h>

typedef enum hr_operator_use {
    HR_AS_PREDICATE,
    HR_AS_COMPARATOR,
    HR_AS_REDUCTION,
    HR_AS_TRANSFORM
} hr_operator_use;

/* Refuses one that does not suit the use, or has no code for the call's device. */
HR_NODISCARD hr_status hr_operator_import(const hr_call *call, const hr_operator *theirs,
                                          hr_operator_use use, hr_operator *ours);

/* The bits of `value` as an element. Refuses an integer that the type cannot hold. */
HR_NODISCARD hr_status hr_operand_bits(const hr_call *call, hr_dtype dtype, hr_scalar value,
                                       const char *role, uint64_t *bits);

/* The kernel for an operator's source, or NULL for one that is built in. */
HR_NODISCARD hr_status hr_operator_kernel(const hr_call *call, const hr_operator *operation,
                                          hr_operator_use use, hr_dtype input, hr_dtype output,
                                          void **kernel);

/* What a call returns after its tasks, which set `stopped` if the callback returned nonzero. */
HR_NODISCARD hr_status hr_callback_status(const hr_call *call, bool stopped);

#endif
