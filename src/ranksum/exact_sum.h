/* Sums that do not depend on the order of their terms, and so not on layout, threads or device.
 *
 * The values of one class in one gene are cut to a fixed point, 61 bits below the greatest
 * magnitude among them, and added as integers. Whole numbers whose magnitudes add up to less than
 * 2^53 give their true sum, so a back end may add those as it likes. */
#ifndef HR_RANKSUM_EXACT_SUM_H
#define HR_RANKSUM_EXACT_SUM_H

#include "core/basics.h"

#include <math.h>
#include <string.h>

/* high x 2^32 + low. Neither overflows in 2^31 terms. */
typedef struct hr_exact_sum {
    int64_t high;
    uint64_t low;
} hr_exact_sum;

/* The power of two that terms from `least` to `greatest` are multiplied by; 0 if one is infinite.
 * Zeros may be left out of that range. */
HR_INLINE double hr_sum_scale(double least, double greatest) {
    const double magnitude = -least > greatest ? -least : greatest;
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    const uint64_t exponent = bits >> 52 & 0x7ff; /* the magnitude is below 2^(exponent - 1022) */
    bits = exponent == 0x7ff ? 0 : hr_min_u64(1023 + 61 + 1022 - exponent, 2046) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

/* The scale is not 0. */
HR_INLINE void hr_sum_add(hr_exact_sum *sum, double term, double scale, uint32_t times) {
    const int64_t fixed = (int64_t)(term * scale);
    sum->high += (fixed >> 32) * times;
    sum->low += (uint64_t)(uint32_t)fixed * times;
}

HR_INLINE double hr_sum_value(hr_exact_sum sum, double least, double greatest) {
    const double scale = hr_sum_scale(least, greatest);
    if (scale == 0) {
        return least + greatest;
    }
    const int64_t high = sum.high + (int64_t)(sum.low >> 32);
    return ((double)high * 0x1p32 + (double)(uint32_t)sum.low) / scale;
}

#endif
