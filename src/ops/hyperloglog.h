/* The two halves of the HyperLogLog functions, which get checked arguments. */
#ifndef HR_OPS_HYPERLOGLOG_H
#define HR_OPS_HYPERLOGLOG_H

#include "context/call.h"
#include "ops/flat.h"

typedef struct hr_sketch {
    uint8_t *registers;
    uint32_t precision;
} hr_sketch;

/* `input` has elements. */
HR_NODISCARD hr_status hr_sketch_add_cpu(const hr_call *call, const hr_flat *input, hr_dtype dtype,
                                         hr_sketch sketch);
HR_NODISCARD hr_status hr_sketch_add_cuda(const hr_call *call, const hr_flat *input, hr_dtype dtype,
                                          hr_sketch sketch);

void hr_sketch_merge_cpu(const uint8_t *other, hr_sketch sketch);
HR_NODISCARD hr_status hr_sketch_merge_cuda(const hr_call *call, const uint8_t *other,
                                            hr_sketch sketch);

double hr_sketch_estimate_cpu(hr_sketch sketch);
HR_NODISCARD hr_status hr_sketch_estimate_cuda(const hr_call *call, hr_sketch sketch,
                                               double *estimate);

#endif
