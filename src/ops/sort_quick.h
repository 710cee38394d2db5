/* A vectorised quicksort of signed integers, on one thread. */
#ifndef HR_OPS_SORT_QUICK_H
#define HR_OPS_SORT_QUICK_H

#include "core/basics.h"

#include <headrace/context.h>

/* What the sort operation gives it at once. */
#define HR_QUICK_MAX_WORDS ((uint64_t)1 << 21)

/* Sorts up to 2^31 words in place. `spare` has room for as many. */
typedef void (*hr_quick_fn)(void *words, void *spare, size_t count);

/* For words of 4 or 8 bytes. */
hr_quick_fn hr_quick_sorter(size_t word_bytes, hr_simd simd);

#endif
