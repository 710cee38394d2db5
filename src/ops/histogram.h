/* The parts of hr_histogram and hr_histogram_even. */
#ifndef HR_OPS_HISTOGRAM_H
#define HR_OPS_HISTOGRAM_H

#include "context/call.h"
#include "ops/bins.h"
#include "ops/flat.h"

HR_NODISCARD hr_status hr_even_spacing_of(double low, double high, uint64_t count, bool is_float32,
                                          hr_even_spacing *even, hr_error *error);

/* Both need the format and count of `bins`, and fill in the rest. The second takes a dense view of
 * count + 1 edges, and room for as many `keys`. */
HR_NODISCARD hr_status hr_bins_even(double low, double high, hr_bins *bins, hr_error *error);
HR_NODISCARD hr_status hr_bins_of_edges(const hr_call *call, const hr_view *edges, uint64_t *keys,
                                        hr_bins *bins);

typedef struct hr_histogram_job {
    hr_flat input;
    hr_bins bins;
    uint64_t *counts;
    hr_device counts_device;
} hr_histogram_job;

/* These need at least one element and one used bin. */
HR_NODISCARD hr_status hr_histogram_cpu(const hr_call *call, const hr_histogram_job *job);
HR_NODISCARD hr_status hr_histogram_cuda(const hr_call *call, const hr_histogram_job *job);

#endif
