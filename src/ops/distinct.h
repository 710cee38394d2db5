/* The two halves of hr_count_distinct, which get checked arguments. */
#ifndef HR_OPS_DISTINCT_H
#define HR_OPS_DISTINCT_H

#include "context/call.h"
#include "ops/distinct_params.h"
#include "ops/flat.h"

/* Marks the values in `bitmap`, which holds anything at first, and counts its bits. */
HR_NODISCARD hr_status hr_count_marked_cpu(const hr_call *call, const hr_flat *input,
                                           const hr_value_range *range, void *bitmap,
                                           uint64_t *count);
HR_NODISCARD hr_status hr_count_marked_cuda(const hr_call *call, const hr_flat *input,
                                            const hr_value_range *range, void *bitmap,
                                            uint64_t *count);

/* One or more dense elements of 4 or 8 bytes, in order, and aligned to 16 bytes. */
typedef struct hr_sorted {
    const void *data;
    uint64_t count;
    uint32_t element_bytes;
    bool is_float;
} hr_sorted;

HR_NODISCARD hr_status hr_count_runs_cpu(const hr_call *call, const hr_sorted *sorted,
                                         uint64_t *count);
HR_NODISCARD hr_status hr_count_runs_cuda(const hr_call *call, const hr_sorted *sorted,
                                          uint64_t *count);

#endif
