/* What the CPU ranks: small counts by their bins, and all other values as words. A word is a signed
 * integer of 4 bytes, or the value's 8, that sorts as the value does. Unlike a key it is the same
 * for -0.0 and +0.0. NaNs lie at both ends. Pass these functions constant types and sizes. */
#ifndef HR_RANKSUM_CPU_WORDS_H
#define HR_RANKSUM_CPU_WORDS_H

#include "core/dtype.h"

#include <string.h>

enum {
    /* For the counts from 0 to 15, which are 97 to 99% of those in droplet data. */
    HR_BINS = 16
};

HR_INLINE size_t hr_word_bytes(hr_dtype dtype) {
    return dtype == HR_INT64 || dtype == HR_UINT64 || dtype == HR_FLOAT64 ? 8 : 4;
}

HR_INLINE int64_t hr_greatest_word(size_t bytes) {
    return bytes == 8 ? INT64_MAX : INT32_MAX;
}

HR_INLINE int64_t hr_word_at(const void *words, uint64_t place, size_t bytes) {
    return bytes == 8 ? ((const int64_t *)words)[place] : ((const int32_t *)words)[place];
}

HR_INLINE void hr_set_word(void *words, uint64_t place, int64_t word, size_t bytes) {
    if (bytes == 8) {
        ((int64_t *)words)[place] = word;
    } else {
        ((int32_t *)words)[place] = (int32_t)word;
    }
}

HR_INLINE int64_t hr_zero_word(hr_dtype dtype) {
    return dtype == HR_UINT64 ? INT64_MIN : dtype == HR_UINT32 ? INT32_MIN : 0;
}

/* Turns a sign and a magnitude into two's complement, and back again. */
HR_INLINE int64_t hr_swap_sign_form(int64_t bits, size_t bytes) {
    return bits < 0 ? -hr_greatest_word(bytes) - 1 - bits : bits;
}

HR_INLINE int64_t hr_word_of(hr_dtype dtype, const void *element) {
    switch (dtype) {
    case HR_INT8:
        return *(const int8_t *)element;
    case HR_UINT8:
        return *(const uint8_t *)element;
    case HR_INT16:
        return *(const int16_t *)element;
    case HR_UINT16:
        return *(const uint16_t *)element;
    default:
        break;
    }
    int32_t narrow = 0;
    int64_t wide = 0;
    const size_t bytes = hr_word_bytes(dtype);
    memcpy(bytes == 8 ? (void *)&wide : (void *)&narrow, element, bytes);
    const int64_t bits = bytes == 8 ? wide : narrow;
    return hr_dtype_is_float(dtype) ? hr_swap_sign_form(bits, bytes) : bits ^ hr_zero_word(dtype);
}

HR_INLINE double hr_value_of_word(hr_dtype dtype, int64_t word) {
    if (dtype == HR_FLOAT32) {
        const int32_t bits = (int32_t)hr_swap_sign_form(word, sizeof bits);
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    if (dtype == HR_FLOAT64) {
        const int64_t bits = hr_swap_sign_form(word, sizeof bits);
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    return dtype == HR_UINT64 ? (double)(uint64_t)(word ^ INT64_MIN)
                              : (double)(word - hr_zero_word(dtype));
}

HR_INLINE int64_t hr_word_of_bin(hr_dtype dtype, uint32_t bin) {
    return dtype == HR_FLOAT32   ? hr_word_of(dtype, &(float){(float)bin})
           : dtype == HR_FLOAT64 ? hr_word_of(dtype, &(double){bin})
                                 : hr_zero_word(dtype) + bin;
}

/* Whether the element has a bin; -0.0 has none. Adding 2^23, or 2^52, leaves a whole number in the
 * last bits of a float, and unlike a cast it is defined for every value. */
HR_INLINE bool hr_find_bin(hr_dtype dtype, const void *element, uint32_t *bin) {
    static const float floats[HR_BINS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static const double doubles[HR_BINS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (dtype == HR_FLOAT32) {
        const float shifted = *(const float *)element + 0x1p23F;
        memcpy(bin, &shifted, sizeof *bin);
        *bin %= HR_BINS;
        return memcmp(element, (const void *)&floats[*bin], sizeof *floats) == 0;
    }
    if (dtype == HR_FLOAT64) {
        const double shifted = *(const double *)element + 0x1p52;
        uint64_t bits;
        memcpy(&bits, &shifted, sizeof bits);
        *bin = bits % HR_BINS;
        return memcmp(element, (const void *)&doubles[*bin], sizeof *doubles) == 0;
    }
    const uint64_t value = (uint64_t)hr_word_of(dtype, element) - (uint64_t)hr_zero_word(dtype);
    *bin = (uint32_t)value;
    return value < HR_BINS;
}

#endif
