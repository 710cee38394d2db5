/* The built-in predicates, as intervals of keys. */
#ifndef HR_OPS_INTERVAL_H
#define HR_OPS_INTERVAL_H

#include "ops/keys.h"
#include "ops/sweep_params.h"

#include <headrace/operator.h>

/* False if the predicate holds for no element of the format. */
bool hr_predicate_interval(const hr_key_format *format, hr_builtin predicate, hr_scalar operand,
                           hr_interval *interval);

#endif
