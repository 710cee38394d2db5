/* Reductions of a whole view to one value. ops.h has the rules that all operations share. */
#ifndef HEADRACE_REDUCE_H
#define HEADRACE_REDUCE_H

#include <headrace/context.h>
#include <headrace/operator.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hr_reduce_options {
    size_t struct_size;
    int64_t skip_nan; /* nonzero: leave NaN out; otherwise one NaN makes the result NaN */
} hr_reduce_options;

/* Integers are added in 64 bits and wrap, and floats in float64. The sum of nothing is 0. On the
 * CPU, or on one model of GPU, a float sum is the same to the last bit from run to run, whatever
 * the thread count or the alignment of the data. */
HR_API HR_NODISCARD hr_status hr_sum(hr_context *context, const hr_view *input,
                                     const hr_reduce_options *reduce_options,
                                     const hr_options *options, hr_scalar *sum, hr_error *error);

/* -0.0 is below +0.0. If every element is a skipped NaN the result is NaN. An input without
 * elements is an HR_ERROR_ARGUMENT, here and in hr_argmin and hr_argmax. */
HR_API HR_NODISCARD hr_status hr_min(hr_context *context, const hr_view *input,
                                     const hr_reduce_options *reduce_options,
                                     const hr_options *options, hr_scalar *min, hr_error *error);
HR_API HR_NODISCARD hr_status hr_max(hr_context *context, const hr_view *input,
                                     const hr_reduce_options *reduce_options,
                                     const hr_options *options, hr_scalar *max, hr_error *error);

typedef struct hr_extreme {
    hr_scalar value;
    uint64_t index; /* HR_NO_INDEX, beside a NaN, if every element is a skipped NaN */
} hr_extreme;

/* The first element that equals the least or the greatest, or the first NaN that is not skipped.
 * As in NumPy, -0.0 equals +0.0 here. */
HR_API HR_NODISCARD hr_status hr_argmin(hr_context *context, const hr_view *input,
                                        const hr_reduce_options *reduce_options,
                                        const hr_options *options, hr_extreme *min,
                                        hr_error *error);
HR_API HR_NODISCARD hr_status hr_argmax(hr_context *context, const hr_view *input,
                                        const hr_reduce_options *reduce_options,
                                        const hr_options *options, hr_extreme *max,
                                        hr_error *error);

/* Combines `initial`, once, and the elements with the caller's own code, in the elements' type. The
 * reduction must be associative and commutative. Its order is as reproducible as hr_sum's. */
HR_API HR_NODISCARD hr_status hr_reduce(hr_context *context, const hr_view *input,
                                        const hr_operator *reduction, hr_scalar initial,
                                        const hr_options *options, hr_scalar *result,
                                        hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
