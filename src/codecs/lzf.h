/* LZF, h5py's fast codec. A stream is a row of tokens, each led by a control byte. One below 32
 * stands before that many literals and one more. In any other, the top three bits give a match's
 * length less 2, to which a further byte is added if they are all set; then the low five bits and
 * one last byte give its distance less 1. */
#ifndef HR_CODECS_LZF_H
#define HR_CODECS_LZF_H

#include "codecs/tile.h"

#define HR_LZF_MOST_LITERALS 32U
#define HR_LZF_LONGEST_MATCH 264U
#define HR_LZF_FARTHEST_MATCH 8192U
#define HR_LZF_MAX_RATIO (HR_LZF_LONGEST_MATCH / 3)

typedef struct hr_lzf_token {
    uint32_t size;     /* in the stream, with its literals */
    uint32_t length;   /* of its output */
    uint32_t distance; /* 0 for literals, which follow the control byte */
} hr_lzf_token;

/* Looks at three bytes, whatever the token's size. */
HR_INLINE hr_lzf_token hr_lzf_token_at(const uint8_t *bytes) {
    const uint32_t control = bytes[0];
    const uint32_t second = bytes[1];
    const uint32_t third = bytes[2];
    const bool is_long = control >> 5 == 7;
    const hr_lzf_token literals = {control + 2, control + 1, 0};
    const hr_lzf_token match = {is_long ? 3U : 2U, (control >> 5) + 2 + (is_long ? second : 0),
                                ((control & 31) << 8 | (is_long ? third : second)) + 1};
    return control < HR_LZF_MOST_LITERALS ? literals : match;
}

/* What is wrong with a token, given the bytes of input left, of output made, and of room left. */
HR_INLINE hr_fault hr_lzf_check(hr_lzf_token token, uint64_t left, uint64_t made, uint64_t room) {
    return token.size > left       ? HR_FAULT_TRUNCATED
           : token.distance > made ? HR_FAULT_DISTANCE
           : token.length > room   ? HR_FAULT_TOO_LONG
                                   : HR_FAULT_NONE;
}

/* Decodes `size` bytes into at most `capacity`, and sets *made. Touches nothing outside either,
 * but may write anywhere within the capacity. */
HR_NODISCARD hr_fault hr_lzf_decode(const uint8_t *encoded, size_t size, uint8_t *decoded,
                                    size_t capacity, size_t *made);

#endif
