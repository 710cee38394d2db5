/* What hyperloglog_cuda.c passes to the kernels of hyperloglog.cu. */
#ifndef HR_OPS_HYPERLOGLOG_PARAMS_H
#define HR_OPS_HYPERLOGLOG_PARAMS_H

#include <stdint.h>

#define HR_SKETCH_THREADS 1024U

typedef struct hr_sketch_add_params {
    const void *input;
    uint64_t count;
    uint8_t *sketch;
    uint32_t *wide;     /* zeros, a word for each register */
    uint32_t *arrivals; /* a zero */
    uint32_t precision;
} hr_sketch_add_params;

typedef struct hr_sketch_merge_params {
    const void *other;
    uint8_t *sketch;
    uint32_t other_bytes; /* of each register: 1 or 4 */
    uint32_t registers;
} hr_sketch_merge_params;

typedef struct hr_sketch_estimate_params {
    const uint8_t *sketch;
    double *estimate;
    uint32_t precision;
} hr_sketch_estimate_params;

#endif
