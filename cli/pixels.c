#include "pixels.h"

#include <math.h>
#include <stdlib.h>

enum {
    FETCHED_PIXELS = 1 << 20 /* enough that a transfer's fixed cost does not count */
};

/* The type's constant, its C type, and its member of hr_scalar. */
#define PIXEL_TYPES(X)                                                                             \
    X(HR_INT8, int8_t, as_int)                                                                     \
    X(HR_UINT8, uint8_t, as_uint)                                                                  \
    X(HR_INT16, int16_t, as_int)                                                                   \
    X(HR_UINT16, uint16_t, as_uint)                                                                \
    X(HR_INT32, int32_t, as_int)                                                                   \
    X(HR_UINT32, uint32_t, as_uint)                                                                \
    X(HR_INT64, int64_t, as_int)                                                                   \
    X(HR_UINT64, uint64_t, as_uint)                                                                \
    X(HR_FLOAT32, float, as_float)                                                                 \
    X(HR_FLOAT64, double, as_float)

pixels pixels_read(job *owner, const input *from, const part *wanted) {
    return (pixels){.owner = owner,
                    .array = job_read(owner, from, wanted),
                    .blank = part_blank(wanted, owner->asked)};
}

void pixels_free(pixels *self) {
    hr_array_free(self->array);
    free(self->fetched);
    *self = (pixels){0};
}

uint64_t pixels_count(const pixels *self) {
    const hr_view *view = hr_array_view(self->array);
    uint64_t count = 1;
    for (int32_t axis = 0; axis < view->ndim; axis++) {
        count *= (uint64_t)view->shape[axis];
    }
    return count;
}

static bool fetch(pixels *self, uint64_t start) {
    const hr_view *view = hr_array_view(self->array);
    const size_t item_bytes = hr_dtype_size(view->dtype);
    if (self->fetched == NULL) {
        self->fetched = or_exit(malloc(FETCHED_PIXELS * item_bytes));
    }
    const uint64_t left = pixels_count(self) - start;
    const int64_t count = left < FETCHED_PIXELS ? (int64_t)left : FETCHED_PIXELS;
    const hr_view there = {
        (char *)view->data + start * item_bytes, view->device, view->dtype, 1, &count, NULL};
    const hr_view here = {self->fetched, {HR_DEVICE_CPU, 0}, view->dtype, 1, &count, NULL};
    const hr_options options = job_quiet_options(self->owner);
    hr_error error;
    const hr_status status = hr_copy(self->owner->context, &there, &here, &options, &error);
    self->fetched_start = start;
    self->fetched_count = status == HR_OK ? (uint64_t)count : 0;
    return job_check(self->owner, NULL, status, &error);
}

/* NULL after a failure. */
static const void *on_host(pixels *self, uint64_t start, size_t count) {
    const hr_view *view = hr_array_view(self->array);
    const size_t item_bytes = hr_dtype_size(view->dtype);
    if (view->device.kind == HR_DEVICE_CPU) {
        return (const char *)view->data + start * item_bytes;
    }
    const bool is_here =
        start >= self->fetched_start && start + count <= self->fetched_start + self->fetched_count;
    return is_here || fetch(self, start)
               ? (const char *)self->fetched + (start - self->fetched_start) * item_bytes
               : NULL;
}

bool pixels_widen(pixels *self, uint64_t start, size_t count, double *values) {
    const void *stored = on_host(self, start, count);
    const hr_scalar *blank = self->blank;
    switch (stored != NULL ? hr_array_view(self->array)->dtype : HR_DTYPE_NONE) {
#define WIDEN(constant, type, member)                                                              \
    case constant:                                                                                 \
        for (size_t i = 0; i < count; i++) {                                                       \
            const type pixel = ((const type *)stored)[i];                                          \
            values[i] = blank != NULL && pixel == blank->member ? (double)NAN : (double)pixel;     \
        }                                                                                          \
        return true;
        PIXEL_TYPES(WIDEN)
    default:
        return false;
    }
}

bool pixels_at(pixels *self, uint64_t index, hr_scalar *value) {
    const void *stored = on_host(self, index, 1);
    switch (stored != NULL ? hr_array_view(self->array)->dtype : HR_DTYPE_NONE) {
#define LOAD(constant, type, member)                                                               \
    case constant:                                                                                 \
        *value = (hr_scalar){.member = *(const type *)stored};                                     \
        return true;
        PIXEL_TYPES(LOAD)
    default:
        return false;
    }
}
