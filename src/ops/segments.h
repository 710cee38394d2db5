/* A list of offsets that cuts a sequence into segments. */
#ifndef HR_OPS_SEGMENTS_H
#define HR_OPS_SEGMENTS_H

#include "core/basics.h"

#include <headrace/view.h>

typedef struct hr_segments {
    const void *offsets; /* count + 1 of them */
    uint64_t count;
    hr_dtype dtype; /* an integer of 32 or 64 bits */
    bool on_host;
} hr_segments;

HR_INLINE size_t hr_offset_bytes(const hr_segments *segments) {
    return segments->dtype == HR_INT32 || segments->dtype == HR_UINT32 ? 4 : 8;
}

/* A negative offset becomes one that is beyond any sequence. */
HR_INLINE uint64_t hr_offset_at(const hr_segments *segments, uint64_t index) {
    if (hr_offset_bytes(segments) == 8) {
        return ((const uint64_t *)segments->offsets)[index];
    }
    const uint32_t bits = ((const uint32_t *)segments->offsets)[index];
    return segments->dtype == HR_INT32 ? (uint64_t)(int32_t)bits : bits;
}

/* One offset, with the one before it, or 0 before the first. */
typedef struct hr_offset_step {
    uint64_t index;
    uint64_t before;
    uint64_t offset;
} hr_offset_step;

HR_INLINE hr_offset_step hr_offset_step_to(const hr_segments *segments, uint64_t index) {
    const hr_offset_step step = {index, index > 0 ? hr_offset_at(segments, index - 1) : 0,
                                 hr_offset_at(segments, index)};
    return step;
}

HR_INLINE bool hr_offset_step_is_valid(const hr_segments *segments, hr_offset_step step,
                                       uint64_t items) {
    return step.before <= step.offset && step.offset <= (step.index > 0 ? items : 0) &&
           (step.index < segments->count || step.offset == items);
}

/* Checks the type and shape of a checked view, but not yet its offsets. */
HR_NODISCARD hr_status hr_segments_of_view(const hr_view *offsets, hr_segments *segments,
                                           hr_error *error);

/* Says what is wrong with the first step that is not valid. */
HR_NODISCARD hr_status hr_segments_refuse(const hr_segments *segments, hr_offset_step step,
                                          uint64_t items, hr_error *error);

#endif
