#include "cutouts/boxes.h"

#include "core/error.h"
#include "core/sized.h"

#include <inttypes.h>
#include <string.h>

static hr_status resolve(const hr_boxes *boxes, int64_t index, hr_resolved *resolved,
                         hr_error *error) {
    const hr_cutouts *given = &boxes->given;
    return given->sections != NULL
               ? hr_section_resolve(&given->sections[index], &boxes->image, resolved, error)
               : hr_bounds_resolve(given->bounds + 2 * given->ndim * index, &boxes->image, resolved,
                                   error);
}

static void widen_reach(hr_boxes *boxes, const hr_selection *box) {
    hr_region *reach = &boxes->reach;
    for (int32_t axis = 0; axis < boxes->image.ndim; axis++) {
        const hr_span *span = &box->spans[axis];
        reach->low[axis] = hr_min_u64(reach->low[axis], span->start);
        reach->high[axis] = hr_max_u64(reach->high[axis], hr_span_last(span));
    }
}

static bool has_shape(const hr_resolved *box, int32_t ndim, const int64_t *shape) {
    bool same = box->ndim == ndim;
    for (int32_t axis = 0; same && axis < ndim; axis++) {
        same = box->shape[axis] == shape[axis];
    }
    return same;
}

/* Leaves the shape of box 0 as the result's. After a failure *index is the box at fault. */
static hr_status survey(hr_boxes *boxes, int64_t *index, hr_error *error) {
    memset(boxes->reach.low, 0xff, sizeof boxes->reach.low);
    double widths = 0;
    uint64_t with_pixels = 0;
    for (*index = 0; *index < boxes->given.count; ++*index) {
        hr_resolved each;
        HR_TRY(resolve(boxes, *index, &each, error));
        if (*index == 0) {
            boxes->ndim = each.ndim;
            memcpy(boxes->shape, each.shape, (size_t)each.ndim * sizeof *each.shape);
        } else if (boxes->first_misfit == 0 && !has_shape(&each, boxes->ndim, boxes->shape)) {
            boxes->first_misfit = *index;
        }
        if (each.pixels > INT64_MAX - boxes->pixels) {
            return HR_FAIL(error, HR_ERROR_LIMIT, "the cutouts up to it have over 2^63 pixels");
        }
        boxes->pixels += each.pixels;
        if (each.pixels > 0) {
            const hr_span *columns = &each.box.spans[boxes->image.ndim - 1];
            widths += (double)(hr_span_last(columns) - columns->start + 1);
            with_pixels++;
            widen_reach(boxes, &each.box);
        }
    }
    boxes->mean_width = widths / (double)hr_max_u64(with_pixels, 1);
    return HR_OK;
}

hr_status hr_boxes_of_section(hr_boxes *boxes, const hr_section *section, const hr_view *image,
                              hr_error *error) {
    *boxes =
        (hr_boxes){.given = {.count = 1, .sections = section}, .image = *image, .noun = "section"};
    int64_t index = 0;
    return survey(boxes, &index, error);
}

static hr_status check_list(const hr_cutouts *given, const hr_view *image, hr_error *error) {
    if (given->count < 0) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the count of cutouts is negative");
    }
    if (given->count > 0 && (given->sections != NULL) == (given->bounds != NULL)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the cutouts need sections or bounds, not %s",
                       given->sections != NULL ? "both" : "two NULLs");
    }
    if (given->bounds != NULL && given->ndim != image->ndim) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "the bounds have the shape (%" PRId64 ", %" PRId64
                       ", 2), but those for an image of shape %s need (%" PRId64 ", %d, 2)",
                       given->count, given->ndim, hr_shape_label(image->ndim, image->shape).text,
                       given->count, image->ndim);
    }
    return HR_OK;
}

hr_status hr_boxes_of_cutouts(hr_boxes *boxes, const hr_cutouts *cutouts, const hr_view *image,
                              hr_error *error) {
    *boxes = (hr_boxes){.image = *image, .noun = "stack of cutouts", .ndim = image->ndim};
    HR_TRY(hr_sized_import(&boxes->given, sizeof boxes->given, cutouts, "hr_cutouts", error));
    HR_TRY(check_list(&boxes->given, image, error));
    int64_t index = 0;
    const hr_status status = survey(boxes, &index, error);
    if (status != HR_OK) {
        hr_error_prefix(error, "cutout %" PRId64, index);
    } else if (boxes->first_misfit != 0) {
        boxes->noun = "flat array of them all";
        boxes->ndim = 1;
        boxes->shape[0] = (int64_t)boxes->pixels;
    } else {
        memmove(boxes->shape + 1, boxes->shape, (size_t)boxes->ndim++ * sizeof *boxes->shape);
        boxes->shape[0] = boxes->given.count;
    }
    return status;
}

hr_view hr_boxes_result(const hr_boxes *boxes, const hr_view *out) {
    const bool is_free = boxes->given.count == 0 && out != NULL && out->ndim > 0 &&
                         out->shape != NULL && out->shape[0] == 0;
    return (hr_view){.dtype = boxes->image.dtype,
                     .ndim = is_free ? out->ndim : boxes->ndim,
                     .shape = is_free ? out->shape : boxes->shape};
}

void hr_boxes_explain_misfit(const hr_boxes *boxes, hr_error *error) {
    hr_resolved first;
    hr_resolved other;
    if (boxes->first_misfit != 0 && resolve(boxes, 0, &first, NULL) == HR_OK &&
        resolve(boxes, boxes->first_misfit, &other, NULL) == HR_OK) {
        hr_error_prefix(error, "cutout 0 is %s and cutout %" PRId64 " is %s, so they do not stack",
                        hr_shape_label(first.ndim, first.shape).text, boxes->first_misfit,
                        hr_shape_label(other.ndim, other.shape).text);
    }
}

const hr_selection *hr_boxes_next(const hr_boxes *boxes, const hr_region *region,
                                  hr_box_cursor *cursor) {
    hr_resolved *each = &cursor->resolved;
    while (cursor->next < boxes->given.count &&
           resolve(boxes, cursor->next++, each, NULL) == HR_OK &&
           each->pixels <= boxes->pixels - cursor->pixels_before) {
        each->box.origin += (int64_t)cursor->pixels_before;
        cursor->pixels_before += each->pixels;
        if (each->pixels > 0 &&
            hr_selection_clip(&each->box, (uint32_t)boxes->image.ndim, region)) {
            return &each->box;
        }
    }
    return NULL;
}
