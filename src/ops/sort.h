/* Sorting within a call, on dense runs: for hr_sort, and for operations that sort on their way. */
#ifndef HR_OPS_SORT_H
#define HR_OPS_SORT_H

#include "context/call.h"
#include "ops/segments.h"
#include "ops/sort_order.h"

/* The four runs are on the call's device. Each output is its input, or shares no byte with any. */
typedef struct hr_sort_job {
    hr_dtype dtype;
    bool descending;
    uint64_t count;
    const void *keys;
    void *sorted_keys;
    uint32_t value_bytes; /* 1, 2, 4 or 8; 0 for keys alone */
    const void *values;
    void *sorted_values;
    bool must_finish; /* since stopping would lose elements of an input that is sorted in place */
    hr_segments segments;   /* all zero for one sort of everything */
    uint64_t memory_in_use; /* the caller's own working memory, which counts towards the limit */
    void *lent_keys;        /* on a GPU, room for `count` keys in place of new scratch; or NULL */
} hr_sort_job;

/* What hr_sort does once it has dense runs. It checks the offsets and the memory limit before it
 * writes. On a GPU it only queues the sort, but waits for the stream first if there are offsets. */
HR_NODISCARD hr_status hr_sort_dense(const hr_call *call, const hr_sort_job *job);

/* Its two halves, and what they share. The first takes host memory, whatever the call's device. */
HR_NODISCARD hr_status hr_sort_cpu(const hr_call *call, const hr_sort_job *job);
HR_NODISCARD hr_status hr_sort_cuda(const hr_call *call, const hr_sort_job *job);

/* The most scratch that hr_sort_cuda takes for `items` in `segments` of any lengths, whose offsets
 * are on the GPU. */
uint64_t hr_sort_cuda_most_bytes(const hr_call *call, uint32_t key_bytes, uint32_t value_bytes,
                                 uint64_t items, uint64_t segments);

hr_sort_order hr_sort_order_of(const hr_sort_job *job);

#define HR_SORT_CARVE_BYTES ((uint64_t)256) /* whole cache lines on either device */

/* Takes the next part of a block of working memory. NULL if either is empty. */
HR_INLINE void *hr_sort_carve(char *block, size_t *used, size_t bytes) {
    void *part = block != NULL && bytes != 0 ? block + *used : NULL;
    *used += hr_round_up(bytes, HR_SORT_CARVE_BYTES);
    return part;
}

#endif
