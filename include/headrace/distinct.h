/* Counting distinct values, exactly or with a HyperLogLog sketch. All NaNs are one value, and so
 * are -0.0 and +0.0. ops.h has the rules that all operations share.
 *
 * A sketch of precision p, from 4 to 18, is a dense view of 2^p uint8 on the context's device, and
 * starts as zeros. Its estimates have a relative standard error of 1.04 / sqrt(2^p). Its bytes are
 * the same on every device and in every release, so it can be copied or stored. A number counts as
 * the same value in every integer type, and in both float types; 1 and 1.0 differ.
 */
#ifndef HEADRACE_DISTINCT_H
#define HEADRACE_DISTINCT_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Exact. On a GPU it waits for the stream, wherever the result is. Values that span a wide range
 * are sorted, which takes working memory of twice their size. */
HR_API HR_NODISCARD hr_status hr_count_distinct(hr_context *context, const hr_view *input,
                                                const hr_options *options, uint64_t *count,
                                                hr_error *error);

/* On a GPU this is several times slower once a word for each register no longer fits in shared
 * memory: above precision 15, or 14 on a GPU with less than 128 KiB for a block. */
HR_API HR_NODISCARD hr_status hr_hyperloglog_add(hr_context *context, const hr_view *input,
                                                 const hr_view *sketch, const hr_options *options,
                                                 hr_error *error);

/* Makes `sketch` what it would be had it also seen the values of `other`, of the same precision. */
HR_API HR_NODISCARD hr_status hr_hyperloglog_merge(hr_context *context, const hr_view *other,
                                                   const hr_view *sketch, const hr_options *options,
                                                   hr_error *error);

/* From 0 to 2^64, and the same on every device. A byte too high for a register counts as full. */
HR_API HR_NODISCARD hr_status hr_hyperloglog_estimate(hr_context *context, const hr_view *sketch,
                                                      const hr_options *options, double *estimate,
                                                      hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
