#include "ops/flat.h"

#include <stdlib.h>
#include <string.h>

/* The axes of a view that have more than one element, in the order to step through them. */
typedef struct walk {
    uint32_t count;
    uint8_t axes[HR_MAX_AXES];
    uint64_t backwards; /* a bit for each axis of the view */
} walk;

static int64_t stride_of(const hr_view *view, int32_t axis) {
    if (view->strides != NULL) {
        return view->strides[axis];
    }
    int64_t stride = 1;
    for (int32_t later = axis + 1; later < view->ndim; later++) {
        stride *= view->shape[later];
    }
    return stride;
}

static uint64_t count_of(const hr_view *view) {
    uint64_t count = 1;
    for (int32_t axis = 0; axis < view->ndim; axis++) {
        count *= (uint64_t)view->shape[axis];
    }
    return count;
}

/* The strides of a view without elements are never checked, so it gets no axes. */
static walk walk_in_c_order(const hr_view *view) {
    walk order = {0};
    for (int32_t axis = count_of(view) > 0 ? view->ndim - 1 : -1; axis >= 0; axis--) {
        if (view->shape[axis] > 1) {
            order.axes[order.count++] = (uint8_t)axis;
        }
    }
    return order;
}

/* Broadcast axes rank last, where they do not break up runs. */
static uint64_t rank_of(const hr_view *view, uint8_t axis) {
    return (uint64_t)llabs(view->strides[axis]) - 1;
}

static walk walk_in_memory_order(const hr_view *view) {
    walk order = walk_in_c_order(view);
    for (uint32_t sorted = 0; view->strides != NULL && sorted < order.count; sorted++) {
        const uint8_t axis = order.axes[sorted];
        uint32_t place = sorted;
        for (; place > 0 && rank_of(view, order.axes[place - 1]) > rank_of(view, axis); place--) {
            order.axes[place] = order.axes[place - 1];
        }
        order.axes[place] = axis;
        order.backwards |= (uint64_t)(view->strides[axis] < 0) << axis;
    }
    return order;
}

static void flatten(const hr_view *view, const walk *order, hr_flat *flat) {
    const int64_t element_bytes = (int64_t)hr_dtype_size(view->dtype);
    flat->data = view->data;
    flat->count = count_of(view);
    flat->element_bytes = (uint32_t)element_bytes;
    for (uint32_t i = 0; i < order->count; i++) {
        const int64_t extent = view->shape[order->axes[i]];
        int64_t stride = stride_of(view, order->axes[i]) * element_bytes;
        if (order->backwards >> order->axes[i] & 1) {
            flat->data += (extent - 1) * stride;
            stride = -stride;
        }
        flat->axes[i] = (hr_axis){(uint64_t)extent, stride};
    }
    flat->axis_count = hr_axes_join(flat->axes, order->count, element_bytes, flat->axes);
}

void hr_flat_in_c_order(const hr_view *view, hr_flat *flat) {
    const walk order = walk_in_c_order(view);
    flatten(view, &order, flat);
}

void hr_flat_in_any_order(const hr_view *view, hr_flat *flat) {
    const walk order = walk_in_memory_order(view);
    flatten(view, &order, flat);
}

void hr_flat_pair(const hr_view *leader, const hr_view *follower, hr_flat *flat_leader,
                  hr_flat *flat_follower) {
    const walk order = walk_in_memory_order(leader);
    flatten(leader, &order, flat_leader);
    flatten(follower, &order, flat_follower);
}

void hr_flat_of_frame(const hr_frames *frames, const char *start, uint32_t element_bytes,
                      hr_flat *flat) {
    flat->data = (char *)start;
    flat->count = frames->length;
    flat->element_bytes = element_bytes;
    flat->axis_count = frames->inner_axes;
    memcpy(flat->axes, frames->axes, frames->inner_axes * sizeof(hr_axis));
}

HR_INLINE void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                            uint64_t count, size_t bytes) {
#pragma GCC unroll 4
    for (uint64_t i = 0; i < count; i++) {
        memcpy(to + (int64_t)i * to_stride, from + (int64_t)i * from_stride, bytes);
    }
}

/* Rows along the second axis are reached by adding, since short ones would not repay a division. */
HR_INLINE void copy_rows(const hr_flat *flat, uint64_t first, uint64_t count, char *run,
                         bool gathering, size_t bytes) {
    const hr_axis row = flat->axes[0];
    const hr_axis rows = flat->axis_count > 1 ? flat->axes[1] : (hr_axis){1, 0};
    for (const uint64_t end = first + count; first < end;) {
        uint64_t column = first % row.extent;
        char *const start = hr_flat_element(flat, first - column);
        const uint64_t rows_left = rows.extent - first / row.extent % rows.extent;
        for (uint64_t i = 0; i < rows_left && first < end; i++, column = 0) {
            char *at = start + (int64_t)i * rows.stride + (int64_t)column * row.stride;
            const uint64_t length = hr_min_u64(end - first, row.extent - column);
            if (row.stride == (int64_t)bytes) {
                memcpy(gathering ? run : at, gathering ? at : run, length * bytes);
            } else if (gathering) {
                copy_strided(run, (int64_t)bytes, at, row.stride, length, bytes);
            } else {
                copy_strided(at, row.stride, run, (int64_t)bytes, length, bytes);
            }
            run += length * bytes;
            first += length;
        }
    }
}

HR_INLINE void copy_elements(const hr_flat *flat, uint64_t first, uint64_t count, char *run,
                             bool gathering) {
    if (flat->element_bytes == 1) {
        copy_rows(flat, first, count, run, gathering, 1);
    } else if (flat->element_bytes == 2) {
        copy_rows(flat, first, count, run, gathering, 2);
    } else if (flat->element_bytes == 4) {
        copy_rows(flat, first, count, run, gathering, 4);
    } else {
        copy_rows(flat, first, count, run, gathering, 8);
    }
}

void hr_flat_gather(const hr_flat *flat, uint64_t first, uint64_t count, void *run) {
    copy_elements(flat, first, count, run, true);
}

void hr_flat_scatter(const hr_flat *flat, uint64_t first, uint64_t count, const void *run) {
    copy_elements(flat, first, count, (char *)run, false);
}

const void *hr_flat_run(const hr_flat *flat, uint64_t first, uint64_t count, void *buffer) {
    const hr_axis row = flat->axes[0];
    if (count > 0 && row.stride == flat->element_bytes &&
        (flat->axis_count == 1 || first % row.extent + count <= row.extent)) {
        return hr_flat_element(flat, first);
    }
    hr_flat_gather(flat, first, count, buffer);
    return buffer;
}
