/* The alphabets and limits of DEFLATE (RFC 1951). */
#ifndef HR_CODECS_DEFLATE_FORMAT_H
#define HR_CODECS_DEFLATE_FORMAT_H

#include "core/basics.h"

#define HR_LONGEST_MATCH 258U
#define HR_INFLATE_HISTORY 32768U /* the longest distance of a match */

#define HR_PRECODE_TABLE_BITS 7U /* its longest code */
#define HR_LONGEST_CODE 15U
#define HR_LITERAL_SYMBOLS 288U
#define HR_DISTANCE_SYMBOLS 32U
#define HR_PRECODE_SYMBOLS 19U

/* A header has the precode's lengths in the order 16, 17, 18, 0, 8, 7, 9, 6, ... 1, 15. */
HR_INLINE uint32_t hr_precode_place(uint32_t symbol) {
    return symbol >= 16  ? symbol - 16
           : symbol >= 8 ? 2 * symbol - 12
           : symbol >= 1 ? 19 - 2 * symbol
                         : 3;
}

/* What the 29 symbols for lengths and the 30 for distances stand for: the least value, and how many
 * extra bits are added to it. */

HR_INLINE uint32_t hr_length_extra(uint32_t index) {
    return index < 4 || index == 28 ? 0 : index / 4 - 1;
}

HR_INLINE uint32_t hr_length_base(uint32_t index) {
    return index == 28 ? HR_LONGEST_MATCH
                       : 3 + (index < 4 ? index : (4 + index % 4) << hr_length_extra(index));
}

HR_INLINE uint32_t hr_distance_extra(uint32_t symbol) {
    return symbol < 2 ? 0 : symbol / 2 - 1;
}

HR_INLINE uint32_t hr_distance_base(uint32_t symbol) {
    return 1 + (symbol < 2 ? symbol : (2 + symbol % 2) << hr_distance_extra(symbol));
}

#endif
