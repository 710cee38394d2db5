/* A plain LZF decoder. */
#ifndef TEST_SUPPORT_LZF_REFERENCE_H
#define TEST_SUPPORT_LZF_REFERENCE_H

#include "core/basics.h"

/* Whether the bytes are whole tokens that give at most `capacity`. Sets *length to what those
 * before any fault give. */
HR_INLINE bool test_lzf_decode(const uint8_t *bytes, size_t size, uint8_t *decoded, size_t capacity,
                               size_t *length) {
    *length = 0;
    for (size_t in = 0; in < size;) {
        const size_t control = bytes[in++];
        size_t count = control < 32 ? control + 1 : control / 32 + 2;
        if (size - in < (control < 32 ? count : control < 224 ? 1 : 2)) {
            return false;
        }
        count += control >= 224 ? bytes[in++] : 0;
        const size_t back = control < 32 ? 0 : control % 32 * 256 + bytes[in++] + 1;
        if (back > *length || count > capacity - *length) {
            return false;
        }
        for (; count > 0; count--, ++*length) {
            decoded[*length] = back == 0 ? bytes[in++] : decoded[*length - back];
        }
    }
    return true;
}

#endif
