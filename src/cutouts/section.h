/* Turning what a caller wrote into places in an image. */
#ifndef HR_CUTOUTS_SECTION_H
#define HR_CUTOUTS_SECTION_H

#include "core/view.h"
#include "cutouts/span.h"

#include <headrace/section.h>

/* A section of a known image, as if it were the only one in a dense result. */
typedef struct hr_resolved {
    hr_selection box;
    uint64_t pixels;
    int32_t ndim; /* of the result */
    int64_t shape[HR_MAX_AXES];
} hr_resolved;

/* Of `image` only the shape counts, whose pixels fit 63 bits. */
HR_NODISCARD hr_status hr_section_resolve(const hr_section *section, const hr_view *image,
                                          hr_resolved *resolved, hr_error *error);

/* The same for a start and a stop along each axis. */
HR_NODISCARD hr_status hr_bounds_resolve(const int64_t *bounds, const hr_view *image,
                                         hr_resolved *resolved, hr_error *error);

hr_label hr_shape_label(int32_t ndim, const int64_t *shape); /* "(300, 440)" */

#endif
