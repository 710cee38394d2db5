/* What both halves of the reductions know about ranks, and about views whose axes are permuted. */
#ifndef HR_OPS_REDUCE_PARAMS_H
#define HR_OPS_REDUCE_PARAMS_H

#include "ops/flat.h"
#include "ops/keys.h"
#include "ops/sweep_params.h"

#include <math.h>

HR_INLINE hr_scalar hr_rank_to_scalar(const hr_key_format *format, const hr_reduce_rule *rule,
                                      uint64_t rank) {
    hr_scalar scalar = hr_key_to_scalar(format, rank ^ rule->flip);
    if (format->is_float && rank == rule->nan_rank) {
        scalar.as_float = NAN;
    }
    return scalar;
}

/* Whether the least rank says that every element was skipped. */
HR_INLINE bool hr_rank_is_none(const hr_key_format *format, const hr_reduce_rule *rule,
                               uint64_t rank) {
    return format->is_float && rule->skip_nan && rank == rule->nan_rank;
}

/* Turns an element's place in memory into its index in C order. */
typedef struct hr_index_map {
    uint64_t origin;
    uint32_t axis_count;
    hr_axis axes[HR_MAX_AXES]; /* with strides in indices */
} hr_index_map;

HR_INLINE uint64_t hr_index_at(const hr_index_map *map, uint64_t place) {
    return map->origin + (uint64_t)hr_axes_offset(map->axes, map->axis_count, place);
}

typedef struct hr_locate_params {
    hr_reduce_params reduce;
    hr_index_map map;
} hr_locate_params;

#endif
