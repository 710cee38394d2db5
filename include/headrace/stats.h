/* One-pass statistics. ops.h has the rules that all operations share. */
#ifndef HEADRACE_STATS_H
#define HEADRACE_STATS_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With a count of 0, mean and std are NaN, and min and max are NaN for floats and 0 for integers.
 * Infinities are counted and propagate as in NumPy's nanmean and nanstd, and -0.0 is below +0.0. */
typedef struct hr_summary {
    uint64_t count;     /* elements that are neither NaN nor the blank value */
    uint64_t nan_count; /* all the others */
    hr_scalar min;
    hr_scalar max;
    double mean;
    double std; /* of the population: the divisor is `count` */
} hr_summary;

typedef struct hr_stats_options {
    size_t struct_size;
    /* Bit k keeps axis k: there is one summary for each index of the kept axes, in C order.
     * 0 summarises the whole view; 1 gives one summary for each frame of a stack. */
    uint64_t keep_axes;
    const hr_scalar *blank; /* integer input only: a value to treat as NaN; NULL for none */
} hr_stats_options;

/* Summarises `input` in one pass. `summaries` is on options->result_device and has `summary_count`
 * entries, which must be the product of the kept extents. On the CPU, or on one model of GPU, the
 * result is the same to the last bit whatever the thread count or the alignment of the data. */
HR_API HR_NODISCARD hr_status hr_stats(hr_context *context, const hr_view *input,
                                       const hr_stats_options *stats_options,
                                       const hr_options *options, hr_summary *summaries,
                                       uint64_t summary_count, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
