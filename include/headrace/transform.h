/* Element-wise operations and prefix sums. ops.h has the rules that all operations share. */
#ifndef HEADRACE_TRANSFORM_H
#define HEADRACE_TRANSFORM_H

#include <headrace/context.h>
#include <headrace/operator.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces each element with the operator's result for it. */
HR_API HR_NODISCARD hr_status hr_for_each(hr_context *context, const hr_view *data,
                                          const hr_operator *operation, const hr_options *options,
                                          hr_error *error);

/* Writes the results to `output`, which has the input's shape, and may be the input itself. Its
 * type is the input's for a built-in operator, and any for the caller's own. */
HR_API HR_NODISCARD hr_status hr_transform(hr_context *context, const hr_view *input,
                                           const hr_view *output, const hr_operator *operation,
                                           const hr_options *options, hr_error *error);

typedef struct hr_cumsum_options {
    size_t struct_size;
    int32_t exclusive; /* nonzero: each sum stops before its own element, so the first is 0 */
    int32_t skip_nan;  /* nonzero: NaN counts as 0 */
} hr_cumsum_options;

/* Prefix sums. `output` has as many elements as the input, in any shape, and may be the input
 * itself. Its type is the input's, or the 64-bit type of the same kind. Integers wrap. Floats are
 * added in float64 and rounded when stored, and are as reproducible as hr_sum's. They are not
 * added strictly in turn, so if their magnitudes add up to more than DBL_MAX, a sum may be infinite
 * or NaN where NumPy's is not, or the reverse. */
HR_API HR_NODISCARD hr_status hr_cumsum(hr_context *context, const hr_view *input,
                                        const hr_view *output,
                                        const hr_cumsum_options *cumsum_options,
                                        const hr_options *options, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
