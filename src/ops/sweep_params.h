/* What the kernels that sweep once over dense runs are given: reductions, searches and transforms.
 * NVRTC compiles this too, so it holds plain types only. */
#ifndef HR_OPS_SWEEP_PARAMS_H
#define HR_OPS_SWEEP_PARAMS_H

#include "core/basics.h"

/* A block takes a tile at a time. More than one wave of blocks was slower for every type. */
#define HR_SWEEP_THREADS 256U
#define HR_SWEEP_TILE_BYTES 16384U
#define HR_SWEEP_RESIDENT_BLOCKS 4U /* on each multiprocessor */

/* In the zeros of a pad. */
typedef struct hr_sweep_counters {
    unsigned long long first_hit; /* inverted, so that zero is none */
    uint32_t finished_blocks;
} hr_sweep_counters;

/* One piece of a sequence, or of two. */
typedef struct hr_sweep {
    const void *data;
    const void *other;
    uint64_t first; /* the index of data[0] in the sequence */
    uint64_t count;
    /* The first tile is short by this many elements, so that the others start at a cache line. */
    uint32_t shortfall;
    hr_sweep_counters *counters;
    void *scratch; /* of a pad */
    void *result;  /* NULL for all but the last piece */
    void *user_data;
} hr_sweep;

/* The elements whose key, less `start`, is at most `span`, in arithmetic that wraps. Every built-in
 * predicate is one of these: for != it goes round through the NaNs. Integers are their own keys
 * here, since the sign only moves the start. */
typedef struct hr_interval {
    uint64_t start;
    uint64_t span;
} hr_interval;

/* Bit k says that a pair with k NaNs is a hit. */
#define HR_ONE_NAN_IS_HIT 2
#define HR_ANY_NAN_IS_HIT 6

typedef struct hr_search_rule {
    hr_interval interval; /* for one sequence */
    uint64_t sign_bit;    /* for two, as are the rest; 0 for unsigned integers */
    uint8_t nan_hits;     /* one of those above, or 0 */
    bool descending;
    bool gives_order;     /* whether the first comes before the second at the hit, not its index */
    uint64_t without_hit; /* the result if there is none */
} hr_search_rule;

typedef struct hr_search_params {
    hr_sweep sweep;
    hr_search_rule rule;
} hr_search_params;

/* Minima and maxima are both the least of some rank: a key, with `flip` applied. */
typedef struct hr_reduce_rule {
    uint64_t sign_bit; /* of keys.h */
    uint64_t flip;     /* all of an element's bits for a maximum */
    uint64_t nan_rank; /* below all others, or above them if NaN is skipped */
    uint64_t initial;  /* an element's bits, for the caller's own reduction */
    bool skip_nan;
    bool wants_index; /* then -0.0 also ranks as +0.0 */
} hr_reduce_rule;

typedef struct hr_reduce_params {
    hr_sweep sweep;
    hr_reduce_rule rule;
} hr_reduce_params;

typedef struct hr_transform_rule {
    int32_t builtin;  /* an hr_builtin, of those that transform_element.h has */
    uint64_t operand; /* an element's bits */
    uint64_t sign_bit;
} hr_transform_rule;

typedef struct hr_transform_params {
    const void *input;
    void *output;
    uint64_t count;
    /* The first blocks take a whole tile each, from element `head` on. The rest take the elements
     * before and after those, one for each thread. */
    uint32_t head;
    uint32_t tiles;
    hr_transform_rule rule;
    void *user_data;
} hr_transform_params;

#endif
