/* How hr_count_distinct tells values apart, and what distinct_cuda.c passes to distinct.cu. */
#ifndef HR_OPS_DISTINCT_PARAMS_H
#define HR_OPS_DISTINCT_PARAMS_H

#include "core/basics.h"

#define HR_DISTINCT_THREADS 1024U

/* A number, as wide as the element, that is equal for equal values. Numbers of successive values
 * follow each other, modulo that width, and NaN's comes after infinity's. */
HR_INLINE uint64_t hr_ordinal(uint64_t bits, uint32_t bytes, bool is_float) {
    if (!is_float || bytes < sizeof(float)) {
        return bits;
    }
    if (bytes == sizeof(float)) {
        const uint32_t infinity = 0x7f800000U;
        const uint32_t magnitude = (uint32_t)bits & INT32_MAX;
        return magnitude > infinity ? infinity + 1 : magnitude == bits ? magnitude : 0 - magnitude;
    }
    const uint64_t infinity = 0x7ff0000000000000U;
    const uint64_t magnitude = bits & INT64_MAX;
    return magnitude > infinity ? infinity + 1 : magnitude == bits ? magnitude : 0 - magnitude;
}

/* The values that a bitmap has a bit for. One more bit, at `length`, stands for any other: NaN. */
typedef struct hr_value_range {
    uint64_t first; /* an ordinal */
    uint64_t length;
    bool is_float;
} hr_value_range;

HR_INLINE uint64_t hr_value_bit(const hr_value_range *range, uint64_t bits, uint32_t bytes) {
    const uint64_t offset = hr_ordinal(bits, bytes, range->is_float) - range->first;
    const uint64_t wrapped = offset & UINT64_MAX >> (64 - 8 * bytes);
    return bytes < sizeof(float) ? bits : hr_min_u64(wrapped, range->length);
}

/* In whole 64-bit words. */
HR_INLINE uint64_t hr_bitmap_bytes(const hr_value_range *range) {
    return (range->length / 64 + 1) * sizeof(uint64_t);
}

typedef struct hr_distinct_mark_params {
    const void *input;
    uint64_t count;
    uint32_t *bitmap;
    hr_value_range range;
    uint32_t shared_words; /* the whole bitmap, if each block has one of its own; or 0 */
} hr_distinct_mark_params;

typedef struct hr_distinct_totals {
    unsigned long long sum;
    uint32_t arrivals;
} hr_distinct_totals;

typedef struct hr_distinct_count_params {
    const void *input; /* a bitmap's words, or sorted elements */
    uint64_t count;
    hr_distinct_totals *totals; /* zeros */
    uint64_t *result;
    bool is_float;
} hr_distinct_count_params;

#endif
