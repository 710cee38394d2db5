/* A view seen as frames of equal length, each of which a reduction turns into one result. */
#ifndef HR_OPS_FRAMES_H
#define HR_OPS_FRAMES_H

#include "core/view.h"

typedef struct hr_axis {
    uint64_t extent;
    int64_t stride; /* in bytes */
} hr_axis;

/* Frames are in C order. The elements of a frame are in the order that suits memory best. */
typedef struct hr_frames {
    const char *data;
    uint64_t count;
    uint64_t length;
    uint32_t inner_axes; /* within a frame; at least one */
    uint32_t outer_axes; /* across frames; at least one */
    /* The inner ones and then the outer ones, each fastest first. Extents of 1 are dropped, and a
     * checked view has at most 62 others. */
    hr_axis axes[HR_MAX_AXES];
} hr_frames;

/* Bit k of `keep_axes` says that axis k of the checked view runs across frames. */
void hr_frames_of_view(const hr_view *view, uint64_t keep_axes, hr_frames *frames);

/* Writes `axes` to `joined`, which may be the same, with each axis that continues the one before it
 * made part of that. Returns how many are left, which is at least one. */
uint32_t hr_axes_join(const hr_axis *axes, uint32_t count, int64_t element_bytes, hr_axis *joined);

HR_INLINE int64_t hr_axes_offset(const hr_axis *axes, uint32_t count, uint64_t index) {
    int64_t offset = 0;
    for (; count > 1; count--, axes++) {
        offset += (int64_t)(index % axes->extent) * axes->stride;
        index /= axes->extent;
    }
    return offset + (int64_t)index * axes->stride;
}

HR_INLINE const char *hr_frame_start(const hr_frames *frames, uint64_t frame) {
    return frames->data +
           hr_axes_offset(frames->axes + frames->inner_axes, frames->outer_axes, frame);
}

/* From the start of its frame. */
HR_INLINE int64_t hr_element_offset(const hr_frames *frames, uint64_t index) {
    return hr_axes_offset(frames->axes, frames->inner_axes, index);
}

HR_INLINE bool hr_frames_are_dense(const hr_frames *frames, uint32_t element_bytes) {
    return frames->inner_axes == 1 && frames->axes[0].stride == element_bytes;
}

#endif
