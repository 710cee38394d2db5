/* What a sketch's bytes mean, for both back ends. Sketches are stored, so the hash and the layout
 * must never change.
 *
 * A value becomes 64 bits: an integer its two's complement, and a float its float64 bits, with -0.0
 * as +0.0 and every NaN as HR_SKETCH_NAN. Those are XORed with a salt that keeps apart different
 * values with equal bits, and mixed by MurmurHash3's 64-bit finalizer. The top p bits of the result
 * choose a register, which keeps the highest rank that it has met: one more than the number of
 * zeros with which the other 64 - p bits start.
 */
#ifndef HR_OPS_HYPERLOGLOG_MATH_H
#define HR_OPS_HYPERLOGLOG_MATH_H

#include "core/basics.h"

#include <math.h>
#include <string.h>

#define HR_SKETCH_NAN 0x7ff8000000000000U

/* The fractions of the square roots of 2, 3 and 5. */
#define HR_SALT_INT64 0x6a09e667f3bcc908U
#define HR_SALT_ABOVE_INT64 0xbb67ae8584caa73bU
#define HR_SALT_FLOAT 0x3c6ef372fe94f82bU

enum {
    HR_MIN_PRECISION = 4,
    HR_MAX_PRECISION = 18,
    HR_RANKS = 64 /* more than any precision has */
};

HR_INLINE uint64_t hr_sketch_mix(uint64_t bits) {
    bits = (bits ^ bits >> 33) * 0xff51afd7ed558ccdU;
    bits = (bits ^ bits >> 33) * 0xc4ceb9fe1a85ec53U;
    return bits ^ bits >> 33;
}

HR_INLINE uint64_t hr_hash_signed(int64_t value) {
    return hr_sketch_mix((uint64_t)value ^ HR_SALT_INT64);
}

HR_INLINE uint64_t hr_hash_unsigned(uint64_t value) {
    return hr_sketch_mix(value ^ (value > INT64_MAX ? HR_SALT_ABOVE_INT64 : HR_SALT_INT64));
}

HR_INLINE uint64_t hr_hash_plain_float(double without_negative_zero, bool is_nan) {
    uint64_t bits = 0;
    memcpy(&bits, &without_negative_zero, sizeof bits);
    return hr_sketch_mix((is_nan ? HR_SKETCH_NAN : bits) ^ HR_SALT_FLOAT);
}

/* Apart, because most GPUs are slow at float64. */
HR_INLINE uint64_t hr_hash_float32(float value) {
    return hr_hash_plain_float(value + 0.0F, value != value);
}

HR_INLINE uint64_t hr_hash_float64(double value) {
    return hr_hash_plain_float(value + 0.0, value != value);
}

/* The bits whose leading zeros give the rank, with a one after them that ends the count. */
HR_INLINE uint64_t hr_rank_bits(uint64_t hash, uint32_t precision) {
    return hash << precision | (uint64_t)1 << (precision - 1);
}

HR_INLINE uint32_t hr_highest_rank(uint32_t precision) {
    return 65 - precision;
}

/* The estimator is the "improved" one of O. Ertl, "New cardinality estimation algorithms for
 * HyperLogLog sketches" (2017). Its series sigma and tau stand in for the registers that are still
 * empty and those that are full. They need only operations that IEEE 754 rounds in one way, so
 * every device gets the same bits. Both take a share between 0 and 1. */

HR_INLINE double hr_sketch_sigma(double share) {
    double sum = share;
    double weight = 1;
    for (double before = -1; sum != before;) {
        before = sum;
        share *= share;
        sum += share * weight;
        weight *= 2;
    }
    return sum;
}

HR_INLINE double hr_sketch_tau(double share) {
    double sum = 1 - share;
    double weight = 1;
    for (double before = 0; sum != before;) {
        before = sum;
        share = sqrt(share);
        weight /= 2;
        sum -= (1 - share) * (1 - share) * weight;
    }
    return sum / 3;
}

/* `with_rank` counts the registers of each rank, up to the highest. */
HR_INLINE double hr_sketch_estimate(const uint32_t *with_rank, uint32_t precision) {
    const uint32_t registers = 1U << precision;
    const uint32_t highest = hr_highest_rank(precision);
    const double hashes = 0x1p64;
    if (with_rank[0] == registers || with_rank[highest] == registers) {
        return with_rank[0] == registers ? 0 : hashes;
    }
    const double m = registers;
    double sum = m * hr_sketch_tau(1 - with_rank[highest] / m);
    for (uint32_t rank = highest - 1; rank > 0; rank--) {
        sum = (sum + with_rank[rank]) / 2;
    }
    const double empty = with_rank[0] / m;
    sum += m * hr_sketch_sigma(empty);
    /* As published it is too high by 1 / 2m of itself while nearly all registers are empty, and by
     * (3 ln 2 - 1) / m once none is: 7% at the lowest precision. */
    const double excess = (0.5 * empty + 1.0794415416798357 * (1 - empty)) / m;
    const double two_ln_2 = 1.3862943611198906;
    return fmin(m * m * (1 - excess) / (two_ln_2 * sum), hashes);
}

#endif
