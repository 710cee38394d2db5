/* The boxes that a read wants of one image. They stay in the caller's terms and are resolved anew
 * on each pass, so that memory does not grow with their number. */
#ifndef HR_CUTOUTS_BOXES_H
#define HR_CUTOUTS_BOXES_H

#include "context/call.h"
#include "cutouts/section.h"

typedef struct hr_boxes {
    hr_cutouts given;
    hr_view image;
    const char *noun; /* the result, in messages */
    /* The result: one box, a stack of them, or those of differing shapes end to end. */
    int32_t ndim;
    int64_t shape[HR_MAX_AXES + 1];
    uint64_t pixels;
    int64_t first_misfit; /* the first box whose shape is not that of box 0, or 0 */
    hr_region reach;      /* of them all, if they have pixels */
    double mean_width;    /* from first to last column, of those that have pixels */
} hr_boxes;

/* These check every box against the shape of `image`. The boxes must outlive `boxes`. */
HR_NODISCARD hr_status hr_boxes_of_section(hr_boxes *boxes, const hr_section *section,
                                           const hr_view *image, hr_error *error);
HR_NODISCARD hr_status hr_boxes_of_cutouts(hr_boxes *boxes, const hr_cutouts *cutouts,
                                           const hr_view *image, hr_error *error);

/* The result's type and shape. No boxes fit any `out` whose first extent is 0; it may be NULL. */
hr_view hr_boxes_result(const hr_boxes *boxes, const hr_view *out);

/* If the boxes differ in shape, says so before the message about an `out` that does not fit. */
void hr_boxes_explain_misfit(const hr_boxes *boxes, hr_error *error);

/* One pass over the boxes, which starts as zeros. */
typedef struct hr_box_cursor {
    int64_t next;
    uint64_t pixels_before;
    hr_resolved resolved;
} hr_box_cursor;

/* The part in `region` of the next box that has one, placed in the whole result; else NULL. */
const hr_selection *hr_boxes_next(const hr_boxes *boxes, const hr_region *region,
                                  hr_box_cursor *cursor);

#endif
