#include "codecs/lzf.h"

#include <string.h>

enum {
    STEP = HR_LZF_MOST_LITERALS /* bytes that are copied at once, wanted or not */
};

HR_INLINE void copy_bytes(uint8_t *to, const uint8_t *from, uint32_t length) {
    for (uint32_t index = 0; index < length; index++) {
        to[index] = from[index];
    }
}

/* A match that is longer than a step, or that repeats its own output. It may write a word more. */
static void copy_long_match(uint8_t *to, uint32_t distance, uint32_t length) {
    uint32_t done = 0;
    if (distance < sizeof(uint64_t)) {
        /* The pattern also repeats at a multiple of its distance that a word fits in. */
        done = sizeof(uint64_t);
        copy_bytes(to, to - distance, done);
        distance *= (uint32_t)hr_divide_up(sizeof(uint64_t), distance);
    }
    for (; done < length; done += sizeof(uint64_t)) {
        memcpy(to + done, to + done - distance, sizeof(uint64_t));
    }
}

/* Decodes for as long as any token fits both buffers with a step to spare, up to any fault. */
static void decode_bulk(const uint8_t *encoded, size_t size, uint8_t *decoded, size_t capacity,
                        size_t *taken, size_t *made) {
    size_t in = 0;
    size_t out = 0;
    while (in + 1 + STEP <= size && out + HR_LZF_LONGEST_MATCH + STEP <= capacity) {
        const hr_lzf_token token = hr_lzf_token_at(encoded + in);
        if (token.distance > out) {
            break;
        }
        if (token.distance == 0) {
            memcpy(decoded + out, encoded + in + 1, STEP);
        } else if (token.length <= sizeof(uint64_t) && token.length <= token.distance) {
            memmove(decoded + out, decoded + out - token.distance, sizeof(uint64_t));
        } else {
            copy_long_match(decoded + out, token.distance, token.length);
        }
        in += token.size;
        out += token.length;
    }
    *taken = in;
    *made = out;
}

hr_fault hr_lzf_decode(const uint8_t *encoded, size_t size, uint8_t *decoded, size_t capacity,
                       size_t *made) {
    size_t taken = 0;
    decode_bulk(encoded, size, decoded, capacity, &taken, made);
    while (taken < size) {
        uint8_t start[3] = {0};
        memcpy(start, encoded + taken, hr_min_u64(size - taken, sizeof start));
        const hr_lzf_token token = hr_lzf_token_at(start);
        const hr_fault fault = hr_lzf_check(token, size - taken, *made, capacity - *made);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
        uint8_t *to = decoded + *made;
        copy_bytes(to, token.distance == 0 ? encoded + taken + 1 : to - token.distance,
                   token.length);
        taken += token.size;
        *made += token.length;
    }
    return HR_FAULT_NONE;
}
