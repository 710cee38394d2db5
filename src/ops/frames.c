#include "ops/frames.h"

#include <stdlib.h>

/* By rising stride, except that broadcast axes go last, where they do not break up runs. */
static int compare_axes(const void *first, const void *second) {
    const uint64_t a = (uint64_t)((const hr_axis *)first)->stride - 1;
    const uint64_t b = (uint64_t)((const hr_axis *)second)->stride - 1;
    return (a > b) - (a < b);
}

uint32_t hr_axes_join(const hr_axis *axes, uint32_t count, int64_t element_bytes, hr_axis *joined) {
    joined[0] = count > 0 ? axes[0] : (hr_axis){.extent = 1, .stride = element_bytes};
    hr_axis *last = joined;
    for (uint32_t i = 1; i < count; i++) {
        int64_t reach = 0;
        if (!__builtin_mul_overflow(last->stride, last->extent, &reach) &&
            reach == axes[i].stride) {
            last->extent *= axes[i].extent;
        } else {
            *++last = axes[i];
        }
    }
    return (uint32_t)(last - joined) + 1;
}

void hr_frames_of_view(const hr_view *view, uint64_t keep_axes, hr_frames *frames) {
    *frames = (hr_frames){.data = view->data, .count = 1, .length = 1};
    for (int32_t axis = 0; axis < view->ndim; axis++) {
        *(keep_axes >> axis & 1 ? &frames->count : &frames->length) *= (uint64_t)view->shape[axis];
    }
    const bool empty = frames->count == 0 || frames->length == 0;
    const int64_t element_bytes = (int64_t)hr_dtype_size(view->dtype);
    hr_axis inner[HR_MAX_AXES];
    hr_axis outer[HR_MAX_AXES];
    uint32_t inner_count = 0;
    uint32_t outer_count = 0;
    int64_t dense_stride = 1;
    for (int32_t axis = view->ndim - 1; !empty && axis >= 0; axis--) {
        const int64_t extent = view->shape[axis];
        if (extent == 1) {
            continue;
        }
        const int64_t stride =
            (view->strides != NULL ? view->strides[axis] : dense_stride) * element_bytes;
        dense_stride *= extent;
        if (keep_axes >> axis & 1) {
            outer[outer_count++] = (hr_axis){(uint64_t)extent, stride};
        } else {
            frames->data += stride < 0 ? (extent - 1) * stride : 0;
            inner[inner_count++] = (hr_axis){(uint64_t)extent, llabs(stride)};
        }
    }
    qsort(inner, inner_count, sizeof inner[0], compare_axes);
    frames->inner_axes = hr_axes_join(inner, inner_count, element_bytes, frames->axes);
    frames->outer_axes =
        hr_axes_join(outer, outer_count, element_bytes, frames->axes + frames->inner_axes);
}
