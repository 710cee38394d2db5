/* Whether values look like raw counts. Kernels include this too. */
#ifndef HR_H5AD_COUNTS_H
#define HR_H5AD_COUNTS_H

#include "core/dtype.h"

enum {
    HR_COUNTS_THREADS = 256
};

typedef struct hr_counts_params {
    const void *values;
    uint64_t count;
    hr_dtype dtype;
    uint32_t *has_other; /* set to 1 by a value that is no count */
} hr_counts_params;

HR_INLINE double hr_number_at(const void *values, hr_dtype dtype, uint64_t place) {
    switch (dtype) {
#define HR_NUMBER_CASE(constant, name, type)                                                       \
    case constant:                                                                                 \
        return (double)((const type *)values)[place];
        HR_DTYPES(HR_NUMBER_CASE)
#undef HR_NUMBER_CASE
    default:
        return 0;
    }
}

/* Adding 2^52 rounds a smaller number to a whole one. Nothing larger was ever counted. */
HR_INLINE bool hr_is_count(double value) {
    return (value >= 0) & (value < 0x1p52) & (value + 0x1p52 - 0x1p52 == value);
}

#endif
