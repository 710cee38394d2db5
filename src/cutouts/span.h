/* Which pixels of an image a box takes, and where they go. Kernels read these structs as they are.
 */
#ifndef HR_CUTOUTS_SPAN_H
#define HR_CUTOUTS_SPAN_H

#include "core/basics.h"

#define HR_CUT_MAX_AXES 64

/* Along one axis. Places always rise: a backward slice has a negative stride instead. */
typedef struct hr_span {
    uint64_t start;
    uint64_t step;
    uint64_t count;
    int64_t stride; /* in the result, in pixels */
} hr_span;

HR_INLINE uint64_t hr_span_last(const hr_span *span) {
    return span->start + (span->count - 1) * span->step;
}

/* How many of every `step`th place from `start` on lie before `end`, which is past `start`. */
HR_INLINE uint64_t hr_places_before(uint64_t start, uint64_t step, uint64_t end) {
    return step == 1 ? end - start : hr_divide_up(end - start, step);
}

/* One span for each axis of the image, slowest first. */
typedef struct hr_selection {
    int64_t origin; /* where in the result the pixel at the spans' starts goes */
    hr_span spans[HR_CUT_MAX_AXES];
} hr_selection;

/* The places from `low` to `high`, both included, along each axis. */
typedef struct hr_region {
    uint64_t low[HR_CUT_MAX_AXES];
    uint64_t high[HR_CUT_MAX_AXES];
} hr_region;

/* Keeps only what lies in the region, of a selection that has pixels. False if nothing does. */
HR_INLINE bool hr_selection_clip(hr_selection *box, uint32_t ndim, const hr_region *region) {
    for (uint32_t axis = 0; axis < ndim; axis++) {
        hr_span *span = &box->spans[axis];
        const uint64_t low = region->low[axis];
        const uint64_t high = region->high[axis];
        if (span->start > high || hr_span_last(span) < low) {
            return false;
        }
        if (hr_span_last(span) > high) {
            span->count = hr_places_before(span->start, span->step, high + 1);
        }
        const uint64_t skipped =
            span->start < low ? hr_places_before(span->start, span->step, low) : 0;
        if (skipped >= span->count) {
            return false;
        }
        span->start += skipped * span->step;
        span->count -= skipped;
        box->origin += (int64_t)skipped * span->stride;
    }
    return true;
}

#endif
