/* A copy within one device, in its simplest form, and its division into tiles. */
#ifndef HR_OPS_COPY_PLAN_H
#define HR_OPS_COPY_PLAN_H

#include "core/view.h"

typedef struct hr_copy_axis {
    uint64_t extent;
    int64_t to_stride; /* in bytes */
    int64_t from_stride;
} hr_copy_axis;

typedef struct hr_copy_plan {
    char *to;
    const char *from;
    uint32_t item_bytes; /* 1, 2, 4 or 8 */
    uint32_t axis_count;
    hr_copy_axis axes[HR_MAX_AXES];
} hr_copy_plan;

/* Makes a plan that has items simple, which the rest need. It then has at least one axis, the
 * destination's strides are positive and rising, axes that continue one another on both sides are
 * joined, and neighbours that travel together are one wider item. */
void hr_copy_plan_simplify(hr_copy_plan *plan);

uint64_t hr_copy_plan_items(const hr_copy_plan *plan);

/* Whether the first axis is adjacent items on both sides. */
HR_INLINE bool hr_copy_plan_has_rows(const hr_copy_plan *plan) {
    return plan->axes[0].to_stride == plan->item_bytes &&
           plan->axes[0].from_stride == plan->item_bytes;
}

/* The numbers of the axes, the source's fastest first. */
void hr_copy_plan_source_order(const hr_copy_plan *plan, uint8_t *order);

/* The extents of a tile whose runs are long on both sides. It has at most `most_items`, and on
 * neither side are two of them more than `most_reach` bytes apart. */
void hr_copy_plan_tile(const hr_copy_plan *plan, const uint8_t *source_order, uint64_t most_items,
                       uint64_t most_reach, uint64_t *extents);

#endif
