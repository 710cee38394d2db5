/* Finds the bins of many keys on the CPU. The ruler puts each key in a cell, and most cells lie
 * within one bin. The keys of the others take a binary search of fixed depth, from the first bin
 * that their cell touches. Each stage is a loop over a whole batch, without a branch. */
#ifndef HR_OPS_BINS_INDEX_H
#define HR_OPS_BINS_INDEX_H

#include "context/call.h"
#include "ops/bins.h"

#define HR_MAX_INDEXED_BINS ((uint64_t)1 << 29) /* so that the cells can be numbered in 31 bits */

typedef struct hr_bin_index {
    const hr_bins *bins;
    hr_simd simd;
    double scale; /* of the ruler, in cells */
    double bias;
    double last_cell;
    uint32_t first_step; /* of the search: a power of two, or 0 if there is none */
    uint32_t *entries;   /* twice a cell's first bin, plus one if it needs a search */
    uint64_t *starts;    /* followed by enough copies of the last for any step */
} hr_bin_index;

/* The index is as fine as `key_count` keys repay. Free `starts` afterwards. */
HR_NODISCARD hr_status hr_bin_index_make(const hr_call *call, const hr_bins *bins,
                                         uint64_t key_count, hr_bin_index *index);

/* For up to HR_BATCH_KEYS keys. Those that are not counted get the bin after the used ones. */
void hr_bin_index_find(const hr_bin_index *index, const uint64_t *keys, size_t count,
                       uint32_t *found);

#endif
