/* HDF5's Fletcher-32. The bytes are big-endian 16-bit words, the last padded with zero. One sum is
 * of the words, and the other of that sum's running values, both modulo 65535. They follow the
 * bytes in that order, each little-endian. */
#ifndef HR_CODECS_FLETCHER_H
#define HR_CODECS_FLETCHER_H

#include "core/basics.h"

#define HR_FLETCHER_BYTES 4U
#define HR_FLETCHER_MODULUS 65535U

typedef struct hr_fletcher {
    uint64_t words;
    uint64_t running;
} hr_fletcher;

HR_INLINE bool hr_fletcher_half_is(uint64_t sum, uint32_t high, uint32_t low) {
    return sum % HR_FLETCHER_MODULUS == (high << 8 | low) % HR_FLETCHER_MODULUS;
}

/* Releases of HDF5 before 1.6.3 swapped the bytes of each sum, and libhdf5 accepts that too. */
HR_INLINE bool hr_fletcher_matches(hr_fletcher sums, const uint8_t *stored) {
    return (hr_fletcher_half_is(sums.words, stored[1], stored[0]) &&
            hr_fletcher_half_is(sums.running, stored[3], stored[2])) ||
           (hr_fletcher_half_is(sums.words, stored[0], stored[1]) &&
            hr_fletcher_half_is(sums.running, stored[2], stored[3]));
}

/* Adds bytes to sums that start as zeros. Only the last `size` may be odd. */
void hr_fletcher_add(hr_fletcher *sums, const uint8_t *bytes, size_t size);

#endif
