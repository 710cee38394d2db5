#include "compare.h"

#include "pixels.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

static const hr_view *view_of(const pixels *image) {
    return hr_array_view(image->array);
}

static bool exact_at(pixels *image, uint64_t index, long double *exact) {
    hr_scalar value;
    if (!pixels_at(image, index, &value)) {
        return false;
    }
    const char kind = dtype_kind(view_of(image)->dtype);
    *exact = kind == 'f'   ? (long double)value.as_float
             : kind == 'u' ? (long double)value.as_uint
                           : (long double)value.as_int;
    return true;
}

/* For unlike types or blanks, which hr_mismatch does not take. */
static bool find_by_value(pixels *a, pixels *b, uint64_t *index) {
    const uint64_t total = pixels_count(a);
    for (uint64_t start = 0; start < total; start += PIXEL_RUN) {
        const size_t count = total - start < PIXEL_RUN ? total - start : PIXEL_RUN;
        double x[PIXEL_RUN];
        double y[PIXEL_RUN];
        if (!pixels_widen(a, start, count, x) || !pixels_widen(b, start, count, y)) {
            return false;
        }
        for (size_t i = 0; i < count; i++) {
            bool is_same = x[i] == y[i] || (isnan(x[i]) && isnan(y[i]));
            if (is_same && fabs(x[i]) >= 0x1p53) { /* an integer may have been rounded */
                long double exact[2];
                if (!exact_at(a, start + i, &exact[0]) || !exact_at(b, start + i, &exact[1])) {
                    return false;
                }
                is_same = exact[0] == exact[1];
            }
            if (!is_same) {
                *index = start + i;
                return true;
            }
        }
    }
    *index = HR_NO_INDEX;
    return true;
}

static bool find_difference(job *self, pixels *a, pixels *b, uint64_t *index) {
    const bool has_same_blank = a->blank == NULL || b->blank == NULL
                                    ? a->blank == b->blank
                                    : a->blank->as_uint == b->blank->as_uint;
    if (view_of(a)->dtype != view_of(b)->dtype || !has_same_blank) {
        return find_by_value(a, b, index);
    }
    const hr_mismatch_options how = {.struct_size = sizeof how, .equal_nan = 1};
    const hr_options options = job_quiet_options(self);
    hr_error error;
    const hr_status status =
        hr_mismatch(self->context, view_of(a), view_of(b), &how, &options, index, &error);
    return job_check(self, NULL, status, &error);
}

static bool note_pixel(pixels *image, uint64_t index, side *noted) {
    if (!pixels_at(image, index, &noted->value)) {
        return false;
    }
    noted->is_blank = image->blank != NULL && noted->value.as_uint == image->blank->as_uint;
    return true;
}

static bool compare_pixels(job *self, pair *images) {
    pixels a = pixels_read(self, images->a.file, images->a.image);
    pixels b = a.array != NULL ? pixels_read(self, images->b.file, images->b.image) : (pixels){0};
    /* Under --device auto, a GPU with no room for the second has given way to the CPU. */
    if (b.array != NULL && view_of(&a)->device.kind != view_of(&b)->device.kind) {
        pixels_free(&a);
        a = pixels_read(self, images->a.file, images->a.image);
    }
    bool is_done =
        a.array != NULL && b.array != NULL && find_difference(self, &a, &b, &images->index);
    if (is_done && images->index != HR_NO_INDEX) {
        images->verdict = PIXEL_DIFFERS;
        is_done =
            note_pixel(&a, images->index, &images->a) && note_pixel(&b, images->index, &images->b);
    }
    pixels_free(&a);
    pixels_free(&b);
    return is_done;
}

static bool have_one_shape(const part *a, const part *b) {
    return a->ndim == b->ndim &&
           (a->ndim == 0 || memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0);
}

bool compare_pair(job *self, pair *images) {
    const part *a = images->a.image;
    const part *b = images->b.image;
    images->verdict = a == NULL || b == NULL ? UNPAIRED
                      : have_one_shape(a, b) ? SAME
                                             : SHAPE_DIFFERS;
    return images->verdict != SAME || compare_pixels(self, images);
}
