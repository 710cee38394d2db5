/* What quantile_cuda.c passes to the kernels of quantile.cu. */
#ifndef HR_OPS_QUANTILE_PARAMS_H
#define HR_OPS_QUANTILE_PARAMS_H

#include "ops/quantile_ranks.h"

enum {
    HR_QUANTILE_THREADS = 1024,
    /* This many quantiles share their passes. Each has one or two targets, which are ranks. */
    HR_QUANTILE_BATCH = 128,
    HR_QUANTILE_TARGETS = 2 * HR_QUANTILE_BATCH,
    HR_QUANTILE_CHAIN_BITS = 11,
    HR_QUANTILE_MOST_BITS = 14 /* of the index of a counter */
};

typedef struct hr_target {
    uint64_t prefix; /* of its key: the digits that are known */
    uint64_t place;  /* among the keys with that prefix */
    uint32_t leader; /* the first target with that prefix, whose counters it uses */
} hr_target;

/* What one pass leaves for the next. */
typedef struct hr_selection {
    uint64_t present; /* keys that are not missing; 0 also if they spoil the results */
    hr_target targets[HR_QUANTILE_TARGETS];
} hr_selection;

/* The start of a block's shared memory. The 32-bit counters follow, and one more for the rest. */
typedef struct hr_quantile_shared {
    uint64_t prefixes[HR_QUANTILE_TARGETS];
    uint64_t warp_sums[HR_QUANTILE_THREADS / 32];
    uint64_t run_ends[HR_QUANTILE_THREADS];
    /* A hash table of the leaders' prefixes. Links are a target's index plus one. */
    uint32_t chains[1 << HR_QUANTILE_CHAIN_BITS];
    uint32_t links[HR_QUANTILE_TARGETS];
} hr_quantile_shared;

typedef struct hr_quantile_params {
    const void *data;
    uint64_t length;
    uint64_t whole_length;   /* of all pieces */
    uint64_t *totals;        /* zeros; NULL for a lone block, which makes all passes */
    uint32_t *arrivals;      /* zero; NULL unless this is the last piece */
    hr_selection *selection; /* NULL if `totals` is */
    hr_scalar *quantiles;
    hr_quantile_rules rules;
    uint32_t open_bits;    /* the low ones of the keys, that no earlier pass has settled */
    uint32_t counter_bits; /* the first digit has all of these */
    uint32_t digit_bits;   /* later digits leave the rest to tell the targets apart */
    uint32_t target_count;
    double q[HR_QUANTILE_BATCH];
} hr_quantile_params;

#endif
