/* Prefix sums of one dense run on the CPU. */
#ifndef HR_OPS_CUMSUM_CHUNK_H
#define HR_OPS_CUMSUM_CHUNK_H

#include "ops/cumsum.h"

/* Sums are in `as_float` or `as_uint`. */
typedef struct hr_cumsum_kernels {
    hr_scalar (*total[HR_SIMD_AVX512 + 1])(const void *items, size_t count, hr_cumsum_rules rules);
    /* Adds the items to `before` one by one, and stores each sum. */
    void (*store_sums)(const void *items, size_t count, hr_cumsum_rules rules, hr_scalar before,
                       void *sums);
} hr_cumsum_kernels;

const hr_cumsum_kernels *hr_cumsum_kernels_of(hr_cumsum_kind kind);

#endif
