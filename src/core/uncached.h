/* Writing memory that a device is about to read. */
#ifndef HR_CORE_UNCACHED_H
#define HR_CORE_UNCACHED_H

#include "core/basics.h"

#include <headrace/context.h>

/* Copies past the caches. A DMA engine that has to fetch lines from the caches of busy cores runs
 * at two thirds of its speed, and halves theirs. Both addresses and `size` are multiples of 32. */
void hr_copy_uncached(void *to, const void *from, size_t size, hr_simd simd);

/* The same for a source of any alignment that is not in the cache, or for many short copies in a
 * row. Other threads and devices may see the bytes only after this thread's next fence. */
void hr_stream_uncached(void *to, const void *from, size_t size, hr_simd simd);
void hr_uncached_fence(void);

/* Asks for the lines that lie a page after these bytes, which need not exist. The CPU's own
 * prefetcher stops at each page, and streaming stores leave it too few buffers to catch up. */
HR_INLINE void hr_prefetch_next_page(const void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += 64) {
        __builtin_prefetch((const void *)((uintptr_t)bytes + done + 4096), 0, 2);
    }
}

#endif
