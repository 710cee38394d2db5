/* Turns an image's HDU into a plan for the loader. */
#ifndef HR_FITS_PLANNER_H
#define HR_FITS_PLANNER_H

#include "fits/hdu.h"
#include "loader/loader.h"

/* Serves one read. The plan points back at it, so it must not move. */
typedef struct hr_planner {
    hr_plan plan;
    const hr_hdu *hdu;
    uint8_t *rows; /* HR_MAX_ROW_BYTES of the tile table */
} hr_planner;

/* Refuses an image that the file is too small to hold, so its pixels can be allocated afterwards.
 * The planner must be released even if this fails. */
HR_NODISCARD hr_status hr_planner_init(hr_planner *planner, hr_source *source, const hr_hdu *hdu,
                                       bool raw, const hr_watch *watch, hr_error *error);

/* The same for a read of only some tiles, whose memory does not depend on what the header claims.
 * It leaves the other tiles' descriptions unread, unless the file is cut short. */
HR_NODISCARD hr_status hr_planner_init_for_some(hr_planner *planner, hr_source *source,
                                                const hr_hdu *hdu, bool raw, const hr_watch *watch,
                                                hr_error *error);

/* Goes to where the pixels start, which under gzip is a long way: the loader's own reads cannot be
 * cancelled. It comes after their memory is found, so that a refusal does not wait for it. */
HR_NODISCARD hr_status hr_planner_approach(const hr_planner *planner, const hr_watch *watch,
                                           hr_error *error);

/* Makes sure that the image's bytes are all there, or under gzip the first of them. */
HR_NODISCARD hr_status hr_planner_confirm(hr_planner *planner, const hr_watch *watch,
                                          hr_error *error);

void hr_planner_release(hr_planner *planner);

#endif
