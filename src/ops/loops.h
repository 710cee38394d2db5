/* The CPU's inner loops for reductions, searches and transforms. Each takes dense runs of at most
 * HR_CHUNK_BYTES, and gives the same result at every SIMD level. */
#ifndef HR_OPS_LOOPS_H
#define HR_OPS_LOOPS_H

#include "ops/keys.h"
#include "ops/sweep_params.h"

#include <headrace/context.h>

typedef struct hr_loops {
    /* Adds the run's sum to *sum. */
    void (*add_up)(const hr_reduce_rule *rule, const void *run, size_t count, hr_scalar *sum);
    /* Lowers *rank to the least in the run. */
    void (*lower)(const hr_reduce_rule *rule, const void *run, size_t count, uint64_t *rank);
    /* Sets *place to the first hit, or to `count`. `b` is NULL for a search by interval. */
    void (*search)(const hr_search_rule *rule, const void *a, const void *b, size_t count,
                   size_t *place);
    /* `output` is `input`, or lies apart from it. */
    void (*transform)(const hr_transform_rule *rule, const void *input, void *output, size_t count);
} hr_loops;

const hr_loops *hr_loops_for(const hr_key_format *format, hr_simd simd);

#endif
