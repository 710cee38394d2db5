#include "ops/copy_plan.h"

#include <stdlib.h>

/* With more along an axis, a tile keeps its power of two, and with that its alignment. */
#define FEW_TILES 8

static void sort_by_destination(hr_copy_plan *plan) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        hr_copy_axis axis = plan->axes[i];
        if (axis.extent == 1) {
            continue;
        }
        if (axis.to_stride < 0) {
            plan->to += (int64_t)(axis.extent - 1) * axis.to_stride;
            plan->from += (int64_t)(axis.extent - 1) * axis.from_stride;
            axis = (hr_copy_axis){axis.extent, -axis.to_stride, -axis.from_stride};
        }
        uint32_t place = kept++;
        for (; place > 0 && plan->axes[place - 1].to_stride > axis.to_stride; place--) {
            plan->axes[place] = plan->axes[place - 1];
        }
        plan->axes[place] = axis;
    }
    if (kept == 0) {
        plan->axes[kept++] = (hr_copy_axis){1, plan->item_bytes, plan->item_bytes};
    }
    plan->axis_count = kept;
}

static bool continues(uint64_t extent, int64_t stride, int64_t next_stride) {
    int64_t reach = 0;
    return !__builtin_mul_overflow(stride, extent, &reach) && reach == next_stride;
}

static void join_axes(hr_copy_plan *plan) {
    hr_copy_axis *last = plan->axes;
    for (const hr_copy_axis *next = last + 1; next < plan->axes + plan->axis_count; next++) {
        if (continues(last->extent, last->to_stride, next->to_stride) &&
            continues(last->extent, last->from_stride, next->from_stride)) {
            last->extent *= next->extent;
        } else {
            *++last = *next;
        }
    }
    plan->axis_count = (uint32_t)(last - plan->axes) + 1;
}

static void widen_items(hr_copy_plan *plan) {
    const uint64_t row_bytes = plan->axes[0].extent * plan->item_bytes;
    uint64_t multiples = sizeof(uint64_t) | row_bytes | (uintptr_t)plan->to | (uintptr_t)plan->from;
    for (uint32_t i = 1; i < plan->axis_count; i++) {
        multiples |= (uint64_t)(plan->axes[i].to_stride | plan->axes[i].from_stride);
    }
    const int shift = __builtin_ctzll(multiples);
    plan->item_bytes = 1U << shift;
    plan->axes[0] = (hr_copy_axis){row_bytes >> shift, plan->item_bytes, plan->item_bytes};
}

void hr_copy_plan_simplify(hr_copy_plan *plan) {
    sort_by_destination(plan);
    join_axes(plan);
    if (hr_copy_plan_has_rows(plan)) {
        widen_items(plan);
        sort_by_destination(plan); /* a whole row may have become one item */
    }
}

uint64_t hr_copy_plan_items(const hr_copy_plan *plan) {
    uint64_t items = 1;
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        items *= plan->axes[i].extent;
    }
    return items;
}

/* Broadcast axes rank last, where they do not break up runs. */
static uint64_t source_rank(const hr_copy_plan *plan, uint32_t axis) {
    return (uint64_t)llabs(plan->axes[axis].from_stride) - 1;
}

void hr_copy_plan_source_order(const hr_copy_plan *plan, uint8_t *order) {
    for (uint32_t axis = 0; axis < plan->axis_count; axis++) {
        uint32_t place = axis;
        for (; place > 0 && source_rank(plan, order[place - 1]) > source_rank(plan, axis);
             place--) {
            order[place] = order[place - 1];
        }
        order[place] = (uint8_t)axis;
    }
}

/* The fastest axis of one side along which a tile can still grow, and the items up to there. */
typedef struct frontier {
    uint32_t axis;
    uint64_t run; /* UINT64_MAX if there is no such axis */
} frontier;

static frontier find_frontier(const hr_copy_plan *plan, const uint8_t *order,
                              const uint64_t *extents, uint64_t closed_axes) {
    uint64_t run = 1;
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        const uint32_t axis = order != NULL ? order[i] : i;
        run *= extents[axis];
        if ((closed_axes >> axis & 1) == 0) {
            return (frontier){axis, run};
        }
    }
    return (frontier){0, UINT64_MAX};
}

/* The side with the shorter run doubles it, until neither can. A short axis is shared evenly among
 * its tiles, so that the last is not nearly empty. */
void hr_copy_plan_tile(const hr_copy_plan *plan, const uint8_t *source_order, uint64_t most_items,
                       uint64_t most_reach, uint64_t *extents) {
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        extents[i] = 1;
    }
    uint64_t items = 1;
    uint64_t closed_axes = 0;
    for (;;) {
        const frontier to = find_frontier(plan, NULL, extents, closed_axes);
        const frontier from = find_frontier(plan, source_order, extents, closed_axes);
        if (to.run == UINT64_MAX) {
            break;
        }
        const uint32_t chosen = to.run <= from.run ? to.axis : from.axis;
        const hr_copy_axis *axis = &plan->axes[chosen];
        const uint64_t grown = hr_min_u64(2 * extents[chosen], axis->extent);
        const uint64_t grown_items = items / extents[chosen] * grown;
        const uint64_t added_reach =
            (grown - extents[chosen]) *
            hr_max_u64((uint64_t)axis->to_stride, (uint64_t)llabs(axis->from_stride));
        const bool fits = grown_items <= most_items && added_reach <= most_reach;
        if (fits) {
            extents[chosen] = grown;
            items = grown_items;
            most_reach -= added_reach;
        }
        closed_axes |= (uint64_t)(!fits || grown == axis->extent) << chosen;
    }
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        const uint64_t tiles = hr_divide_up(plan->axes[i].extent, extents[i]);
        extents[i] = tiles < FEW_TILES ? hr_divide_up(plan->axes[i].extent, tiles) : extents[i];
    }
}
