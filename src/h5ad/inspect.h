/* What is done to a file's indices and values as they arrive. */
#ifndef HR_H5AD_INSPECT_H
#define HR_H5AD_INSPECT_H

#include "context/call.h"

/* Elements in a row. */
typedef struct hr_numbers {
    const void *data;
    hr_dtype dtype;
    uint64_t count;
} hr_numbers;

/* Whether all are whole and none is negative. They are on the host, or on the call's GPU. */
HR_NODISCARD hr_status hr_are_counts(const hr_call *call, hr_numbers values, hr_device_kind place,
                                     bool *are_counts);

/* The rest are for host memory. */

/* The place of the first integer that is not from 0 to extent - 1, or else HR_NO_INDEX. */
HR_NODISCARD hr_status hr_find_stray_index(const hr_call *call, hr_numbers indices, uint32_t extent,
                                           uint64_t *place);

/* To HR_FLOAT32, or to HR_UINT32 for numbers that fit it. */
HR_NODISCARD hr_status hr_convert_numbers(const hr_call *call, hr_numbers from, hr_dtype dtype,
                                          void *to);

#endif
