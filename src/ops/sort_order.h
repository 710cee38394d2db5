/* The order of a sort. A key's ordinal is an unsigned integer of the same width that rises in that
 * order. Unlike in keys.h, keys that count as equal have one ordinal: both zeros, and all NaNs. */
#ifndef HR_OPS_SORT_ORDER_H
#define HR_OPS_SORT_ORDER_H

#include "core/basics.h"

/* The ordinal is the key's magnitude, negated if the key has any other bit, and then ^ flip. A
 * magnitude above infinity's is a NaN's, and counts as the greatest there is. */
typedef struct hr_sort_order {
    uint64_t magnitude_bits; /* all but a float's sign; all of an integer's */
    uint64_t infinity;       /* all ones for integers */
    uint64_t flip; /* the sign bit of signed types; every bit is inverted for a descending sort */
    uint64_t last_key; /* one with the greatest ordinal */
} hr_sort_order;

#endif
