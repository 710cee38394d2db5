/* Reads boxes of images. Only the tiles that they touch are described, read and decoded, each once:
 * into a pool, as many at a time as fit, from which the boxes are then gathered. */
#ifndef HR_CUTOUTS_CUTOUTS_H
#define HR_CUTOUTS_CUTOUTS_H

#include "cutouts/boxes.h"
#include "loader/loader.h"

typedef struct hr_cut_job {
    /* Of the whole image, without a crop. It is asked for tiles in rising order, with gaps. */
    const hr_plan *plan;
    const int64_t *tile_shape; /* NULL for a plain image */
    hr_codec codec;            /* of the tiles, fallback tiles aside */
    const hr_boxes *boxes;
    void *result;
} hr_cut_job;

/* As hr_load_all. Progress goes through the pixels of the whole images. */
HR_NODISCARD hr_status hr_cut_all(const hr_call *call, const hr_cut_job *jobs, size_t count,
                                  hr_read_report *report);

#endif
