/* What histogram_cuda.c passes to the kernels of histogram.cu. */
#ifndef HR_OPS_HISTOGRAM_PARAMS_H
#define HR_OPS_HISTOGRAM_PARAMS_H

#include "ops/bins.h"

enum {
    HR_HISTOGRAM_THREADS = 1024,
    /* Up to this many given edges travel with the launch, which is quicker than a copy. */
    HR_HISTOGRAM_INLINE_EDGES = 256,
    /* Each lane of a warp counts 8-bit keys in a bank of its own. */
    HR_HISTOGRAM_BYTE_WORDS = 256 * 32,
    /* The kernels for many bins keep this many of them in shared memory. */
    HR_HISTOGRAM_CACHED_BINS = 4096
};

/* Cuts 16-bit keys into cells that are each within one even bin, so that they can be counted with
 * no look at the starts. A cell ends a quarter of a key before each edge and a quarter after it: so
 * the one key that rounding could put on either side is a cell by itself. */
typedef struct hr_comb {
    float scale; /* these take the keys that are counted to between 0 and 1 */
    float bias_before;
    float bias_after;
    uint32_t teeth; /* the steps from 0 to 1; with none, the comb is not tried */
} hr_comb;

/* Shared memory holds the used bins' starts, in 32 or 64 bits, then a 32-bit count for each and one
 * for what is not counted, and then `spare_words` for the cells or the directory. */
typedef struct hr_histogram_params {
    const void *data;
    uint64_t length;
    uint64_t *counts;
    uint64_t *totals;   /* zeros; NULL for a lone block that has the whole input */
    uint32_t *arrivals; /* zero; NULL unless this is the last piece */
    hr_bins bins;       /* those of one sweep */
    uint64_t first_bin; /* among the even ones */
    hr_comb comb;
    uint32_t spare_words;
    uint32_t directory_cells;
    bool has_inline_edges;
    uint64_t inline_edges[HR_HISTOGRAM_INLINE_EDGES];
} hr_histogram_params;

#endif
