/* The three ways to read a box. Their messages give the chunk and the cause. */
#ifndef HR_HDF5_ROUTES_H
#define HR_HDF5_ROUTES_H

#include "hdf5/index.h"

#include <headrace/report.h>

/* A box that is within the dataset, and has elements. */
typedef struct hr_h5_box {
    const hr_call *call;
    const hr_h5_description *about;
    const uint64_t *start;
    const uint64_t *extent;
    bool to_gpu;
    void *values;
    hr_read_report *report; /* may be NULL */
} hr_h5_box;

/* planner.c */
HR_NODISCARD hr_status hr_h5_load_runs(const hr_h5_box *box, hr_source *source);
HR_NODISCARD hr_status hr_h5_load_chunks(const hr_h5_box *box, hr_source *source,
                                         const hr_h5_index *index);

/* For a chunk that cannot be taken in parts: HR_ERROR_LIMIT if the caller has set a limit that has
 * no room for its `bytes`. */
HR_NODISCARD hr_status hr_h5_check_room(const hr_h5_box *box, uint64_t bytes, hr_error *error);

/* pieces.c: through H5Dread. */
HR_NODISCARD hr_status hr_h5_read_pieces(const hr_h5_box *box, hid_t dataset);

/* How many steps of this size, from place 0 on, the box touches along an axis. */
HR_INLINE uint64_t hr_h5_steps_touched(const hr_h5_box *box, int32_t axis, uint64_t step) {
    return hr_divide_up(box->start[axis] % step + box->extent[axis], step);
}

#endif
