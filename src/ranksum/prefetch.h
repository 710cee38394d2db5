/* Asking for memory ahead of its use, where the hardware cannot guess. */
#ifndef HR_RANKSUM_PREFETCH_H
#define HR_RANKSUM_PREFETCH_H

#include "core/basics.h"

enum {
    HR_CACHE_LINE_BYTES = 64,
    HR_MAX_PREFETCH_BYTES = 1024 /* from there on the hardware follows */
};

/* Into the second cache, which can have more lines in flight than the first. The address is a
 * number because it may lie outside any array, where a pointer may not go. */
HR_INLINE void hr_prefetch(uintptr_t start, uint64_t bytes) {
    const uintptr_t end = start + hr_min_u64(bytes, HR_MAX_PREFETCH_BYTES);
    for (uintptr_t at = start - start % HR_CACHE_LINE_BYTES; at <= end; at += HR_CACHE_LINE_BYTES) {
        __builtin_prefetch((const void *)at, 0, 2);
    }
}

/* For one of many streams that are written in turn. */
HR_INLINE void hr_prefetch_next_line(const void *written) {
    __builtin_prefetch((const void *)((uintptr_t)written + HR_CACHE_LINE_BYTES), 1);
}

#endif
