/* Exact quantiles, by selection: the input is read a few times, and never sorted or changed. ops.h
 * has the rules that all operations share. */
#ifndef HEADRACE_QUANTILE_H
#define HEADRACE_QUANTILE_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What to give when quantile q of n elements, at rank q * (n - 1), lies between two of them. These
 * are numpy.quantile's methods of the same names. */
typedef enum hr_quantile_method {
    /* These give a float64, in `as_float`, whatever the input's type. */
    HR_QUANTILE_LINEAR = 0,
    HR_QUANTILE_MIDPOINT = 1,
    /* These give an element. */
    HR_QUANTILE_LOWER = 2,
    HR_QUANTILE_HIGHER = 3,
    HR_QUANTILE_NEAREST = 4,
    HR_QUANTILE_METHOD_RANGE = INT32_MAX
} hr_quantile_method;

typedef struct hr_quantile_options {
    size_t struct_size;
    hr_quantile_method method;
    int32_t skip_nan;       /* nonzero: leave NaN out; otherwise one NaN makes every result NaN */
    const hr_scalar *blank; /* integer input only: a value to leave out; NULL for none */
} hr_quantile_options;

/* `q` is in host memory and has `count` numbers from 0 to 1, in any order. `quantiles` has as many.
 * On a GPU, 128 of them at a time share their passes over the input.
 *
 * With no element to choose from, a result is NaN, or 0 where it would be an integer element. -0.0
 * is below +0.0. Where NumPy's arithmetic makes NaN of a rank that falls on an infinity, or between
 * one and anything but its opposite, the result is that infinity. */
HR_API HR_NODISCARD hr_status hr_quantile(hr_context *context, const hr_view *input,
                                          const double *q, uint64_t count,
                                          const hr_quantile_options *quantile_options,
                                          const hr_options *options, hr_scalar *quantiles,
                                          hr_error *error);

/* The quantile at 0.5. */
HR_API HR_NODISCARD hr_status hr_median(hr_context *context, const hr_view *input,
                                        const hr_quantile_options *quantile_options,
                                        const hr_options *options, hr_scalar *median,
                                        hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
