#include "cutouts/section.h"

#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

_Static_assert(HR_CUT_MAX_AXES == HR_MAX_AXES, "a selection must have room for any image");

#define CONVENTION "sections count from 0, leave out the stop, and give the slowest axis first"

static const hr_subscript whole_axis = {.start = HR_OPEN_END, .stop = HR_OPEN_END};

static void append(hr_label *label, const char *text) {
    const size_t used = strlen(label->text);
    (void)snprintf(label->text + used, sizeof label->text - used, "%s", text);
}

static void append_place(hr_label *label, const char *before, int64_t place) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, place);
    append(label, before);
    append(label, place != HR_OPEN_END ? digits : "");
}

hr_label hr_shape_label(int32_t ndim, const int64_t *shape) {
    hr_label label = {"("};
    for (int32_t axis = 0; axis < ndim; axis++) {
        append_place(&label, axis > 0 ? ", " : "", shape[axis]);
    }
    append(&label, ")");
    return label;
}

static hr_label section_label(const hr_section *section) {
    hr_label label = {"["};
    for (int64_t k = 0; k < section->count && k <= HR_MAX_AXES; k++) {
        const hr_subscript *each = &section->subscripts[k];
        append(&label, k > 0 ? ", " : "");
        if (each->kind == HR_SUBSCRIPT_ELLIPSIS) {
            append(&label, "...");
            continue;
        }
        append_place(&label, "", each->start);
        if (each->kind == HR_SUBSCRIPT_SLICE) {
            append_place(&label, ":", each->stop);
        }
        if (each->kind == HR_SUBSCRIPT_SLICE && each->step != 0 && each->step != 1) {
            append_place(&label, ":", each->step);
        }
    }
    append(&label, "]");
    return label;
}

typedef enum verdict {
    FITS,
    OUTSIDE,
    BACKWARDS
} verdict;

static hr_status refuse(verdict why, const hr_section *section, const hr_view *image, int32_t axis,
                        hr_error *error) {
    return HR_FAIL(error, HR_ERROR_ARGUMENT,
                   "the section %s %s along axis %d of the image, whose shape is %s; " CONVENTION,
                   section_label(section).text,
                   why == OUTSIDE ? "is out of bounds" : "has its start past its stop", axis,
                   hr_shape_label(image->ndim, image->shape).text);
}

static int64_t place_of(int64_t given, int64_t extent, int64_t if_open) {
    return given == HR_OPEN_END ? if_open : given < 0 ? given + extent : given;
}

/* Leaves the stride as the slice's direction: 1 or -1. */
static verdict resolve_axis(const hr_subscript *given, int64_t extent, hr_span *span) {
    if (given->kind == HR_SUBSCRIPT_INDEX) {
        const int64_t place = place_of(given->start, extent, -1);
        *span = (hr_span){(uint64_t)place, 1, 1, 1};
        return place >= 0 && place < extent ? FITS : OUTSIDE;
    }
    const bool rises = given->step >= 0;
    const int64_t lowest = rises ? 0 : -1;
    const int64_t highest = extent + lowest;
    const int64_t low = place_of(rises ? given->start : given->stop, extent, lowest);
    const int64_t high = place_of(rises ? given->stop : given->start, extent, highest);
    if (low < lowest || low > highest || high < lowest || high > highest) {
        return OUTSIDE;
    }
    if (low > high) {
        return BACKWARDS;
    }
    const uint64_t step = rises ? hr_max_u64((uint64_t)given->step, 1) : -(uint64_t)given->step;
    const uint64_t count = hr_places_before(0, step, (uint64_t)(high - low));
    *span = (hr_span){rises ? (uint64_t)low : (uint64_t)high - (count - 1) * step,
                      count > 1 ? step : 1, count, rises ? 1 : -1};
    return FITS;
}

static void lay_out(hr_resolved *resolved, int32_t image_ndim) {
    hr_selection *box = &resolved->box;
    box->origin = 0;
    resolved->pixels = 1;
    for (int32_t axis = image_ndim - 1; axis >= 0; axis--) {
        hr_span *span = &box->spans[axis];
        span->stride *= (int64_t)resolved->pixels;
        box->origin -= span->stride < 0 ? ((int64_t)span->count - 1) * span->stride : 0;
        resolved->pixels *= span->count;
    }
}

/* Finds the ellipsis, or else the end, where whole axes are put in. */
static hr_status find_ellipsis(const hr_section *section, const hr_view *image, int64_t *place,
                               hr_error *error) {
    if (section->count < 0 || (section->count > 0 && section->subscripts == NULL)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the section has %s",
                       section->count < 0 ? "a negative count" : "NULL for its subscripts");
    }
    *place = section->count;
    for (int64_t k = 0; k < section->count; k++) {
        const hr_subscript_kind kind = section->subscripts[k].kind;
        if ((uint32_t)kind > HR_SUBSCRIPT_ELLIPSIS) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT, "%d is not a kind of subscript", (int)kind);
        }
        if (kind == HR_SUBSCRIPT_ELLIPSIS && *place < k) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT, "the section %s has more than one ellipsis",
                           section_label(section).text);
        }
        *place = kind == HR_SUBSCRIPT_ELLIPSIS ? k : *place;
    }
    if (section->count - (*place < section->count) > image->ndim) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "the section %s has more axes than the image, whose shape is %s",
                       section_label(section).text, hr_shape_label(image->ndim, image->shape).text);
    }
    return HR_OK;
}

hr_status hr_section_resolve(const hr_section *section, const hr_view *image, hr_resolved *resolved,
                             hr_error *error) {
    int64_t ellipsis = 0;
    HR_TRY(find_ellipsis(section, image, &ellipsis, error));
    resolved->ndim = 0;
    for (int32_t axis = 0; axis < image->ndim; axis++) {
        const int64_t from_end = section->count - (image->ndim - axis);
        const hr_subscript *given = axis < ellipsis       ? &section->subscripts[axis]
                                    : from_end > ellipsis ? &section->subscripts[from_end]
                                                          : &whole_axis;
        hr_span *span = &resolved->box.spans[axis];
        const verdict found = resolve_axis(given, image->shape[axis], span);
        if (found != FITS) {
            return refuse(found, section, image, axis, error);
        }
        if (given->kind == HR_SUBSCRIPT_SLICE) {
            resolved->shape[resolved->ndim++] = (int64_t)span->count;
        }
    }
    lay_out(resolved, image->ndim);
    return HR_OK;
}

static hr_status refuse_bounds(verdict why, const int64_t *bounds, const hr_view *image,
                               int32_t axis, hr_error *error) {
    hr_subscript slices[HR_MAX_AXES];
    for (int32_t k = 0; k < image->ndim; k++, bounds += 2) {
        slices[k] = (hr_subscript){.start = bounds[0], .stop = bounds[1]};
    }
    return refuse(why, &(hr_section){slices, image->ndim}, image, axis, error);
}

hr_status hr_bounds_resolve(const int64_t *bounds, const hr_view *image, hr_resolved *resolved,
                            hr_error *error) {
    resolved->ndim = image->ndim;
    for (int32_t axis = 0; axis < image->ndim; axis++) {
        const int64_t start = bounds[2 * (size_t)axis];
        const int64_t stop = bounds[2 * (size_t)axis + 1];
        const bool outside = start < 0 || stop > image->shape[axis];
        if (outside || start > stop) {
            return refuse_bounds(outside ? OUTSIDE : BACKWARDS, bounds, image, axis, error);
        }
        resolved->shape[axis] = stop - start;
        resolved->box.spans[axis] = (hr_span){(uint64_t)start, 1, (uint64_t)(stop - start), 1};
    }
    lay_out(resolved, image->ndim);
    return HR_OK;
}

hr_status hr_section_shape(const hr_section *section, int32_t image_ndim,
                           const int64_t *image_shape, int32_t *ndim, int64_t *shape,
                           hr_error *error) {
    HR_REQUIRE(ndim, error);
    HR_REQUIRE(shape, error);
    uint64_t pixels = 0;
    HR_TRY(hr_shape_check(HR_UINT8, image_ndim, image_shape, &pixels, error));
    const hr_view image = {.ndim = image_ndim, .shape = image_shape};
    const hr_section whole = {&whole_axis, 0};
    hr_resolved resolved;
    HR_TRY(hr_section_resolve(section != NULL ? section : &whole, &image, &resolved, error));
    *ndim = resolved.ndim;
    memcpy(shape, resolved.shape, (size_t)resolved.ndim * sizeof *shape);
    return HR_OK;
}
