/* Keys: unsigned integers, as wide as the elements they stand for, that sort as those do. With
 * them signed and unsigned types share their kernels, and -0.0 is less than +0.0 everywhere.
 *
 * An integer's key is its bits, with the sign flipped if it has one. A float's key is its bits with
 * the sign flipped if it is positive, and all of them flipped otherwise; NaNs lie at both ends.
 */
#ifndef HR_OPS_KEYS_H
#define HR_OPS_KEYS_H

#include "core/dtype.h"

#include <string.h>

typedef struct hr_key_format {
    uint32_t bytes;
    bool is_float;
    bool has_blank;
    uint64_t sign_bit; /* 0 for unsigned integers */
    uint64_t blank_key;
} hr_key_format;

/* `blank` may be NULL. */
hr_key_format hr_key_format_of(hr_dtype dtype, const hr_scalar *blank);

HR_INLINE uint64_t hr_greatest_key(const hr_key_format *format) {
    return UINT64_MAX >> (64 - 8 * format->bytes);
}

/* The bits of `scalar` as an element: a float is rounded, and an integer wraps. */
uint64_t hr_scalar_to_bits(const hr_key_format *format, hr_scalar scalar);

HR_INLINE uint64_t hr_bits_to_key(const hr_key_format *format, uint64_t bits) {
    const bool negative_float = format->is_float && (bits & format->sign_bit) != 0;
    return bits ^ (negative_float ? hr_greatest_key(format) : format->sign_bit);
}

HR_INLINE hr_scalar hr_key_to_scalar(const hr_key_format *format, uint64_t key) {
    hr_scalar scalar;
    if (!format->is_float) {
        scalar.as_uint = key - format->sign_bit;
        return scalar;
    }
    const uint64_t bits = key & format->sign_bit ? key ^ format->sign_bit : ~key;
    if (format->bytes == sizeof(float)) {
        const uint32_t low_bits = (uint32_t)bits;
        float value;
        memcpy(&value, &low_bits, sizeof value);
        scalar.as_float = value;
    } else {
        memcpy(&scalar.as_float, &bits, sizeof bits);
    }
    return scalar;
}

/* For one element in host memory. */
uint64_t hr_element_to_key(const hr_key_format *format, const void *element);
hr_scalar hr_element_to_scalar(const hr_key_format *format, const void *element);

/* a - b for the keys of integers, rounded once, although it may need 65 bits. */
HR_INLINE double hr_key_difference(uint64_t a, uint64_t b) {
    const double high = (double)(uint32_t)(a >> 32) - (double)(uint32_t)(b >> 32);
    return high * 0x1p32 + ((double)(uint32_t)a - (double)(uint32_t)b);
}

#endif
