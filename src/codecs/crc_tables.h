/* What a thread block needs to share out a CRC-32.
 *
 * A CRC is a polynomial over GF(2) with x^0 in its top bit, and linear in the data: each word adds
 * itself times x^32 for every word from it to the end. So each thread sums the words that lie a
 * block's width apart, and multiplies its sum by the power that the remaining distance calls for.
 */
#ifndef HR_CODECS_CRC_TABLES_H
#define HR_CODECS_CRC_TABLES_H

#include "codecs/inflate_shape.h"

#define HR_CRC_POLYNOMIAL 0xedb88320U
#define HR_CRC_ONE 0x80000000U

/* Tables of 32 words have one word in each bank of shared memory, so look-ups never conflict. */
#define HR_CRC_DIGIT_BITS 5U
#define HR_CRC_DIGIT_VALUES 32U
#define HR_CRC_DIGITS 7U

typedef struct hr_crc_tables {
    /* Each value of each digit of a word, times x^(32 x HR_INFLATE_THREADS). */
    uint32_t stride[HR_CRC_DIGITS * HR_CRC_DIGIT_VALUES];
    uint32_t to_end[HR_INFLATE_THREADS]; /* x^(32 x (HR_INFLATE_THREADS - thread)) */
    uint32_t past_bytes[32];             /* x^(8 x 2^index) */
} hr_crc_tables;

HR_INLINE uint32_t hr_crc_times_x(uint32_t value) {
    return (value >> 1) ^ ((value & 1) != 0 ? HR_CRC_POLYNOMIAL : 0);
}

HR_INLINE uint32_t hr_crc_multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (uint32_t bit = 0; bit < 32; bit++) {
        product ^= (a & (HR_CRC_ONE >> bit)) != 0 ? b : 0;
        b = hr_crc_times_x(b);
    }
    return product;
}

#endif
