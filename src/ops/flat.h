/* A view seen as one sequence of elements. Kernels work on dense runs, so a sequence that is not
 * dense is gathered into one, a piece at a time. */
#ifndef HR_OPS_FLAT_H
#define HR_OPS_FLAT_H

#include "ops/frames.h"

typedef struct hr_flat {
    char *data; /* the first element of the sequence */
    uint64_t count;
    uint32_t element_bytes;
    uint32_t axis_count;       /* at least one */
    hr_axis axes[HR_MAX_AXES]; /* fastest first, joined where one continues another */
} hr_flat;

/* These take a checked view. The first keeps C order. The second takes the order of memory, and so
 * is dense for any view that is contiguous in fact. */
void hr_flat_in_c_order(const hr_view *view, hr_flat *flat);
void hr_flat_in_any_order(const hr_view *view, hr_flat *flat);

/* Two views of one shape, both in the order that suits the memory of `leader`. */
void hr_flat_pair(const hr_view *leader, const hr_view *follower, hr_flat *flat_leader,
                  hr_flat *flat_follower);

/* The frame that begins at `start`. */
void hr_flat_of_frame(const hr_frames *frames, const char *start, uint32_t element_bytes,
                      hr_flat *flat);

HR_INLINE bool hr_flat_is_dense(const hr_flat *flat) {
    return flat->axis_count == 1 && flat->axes[0].stride == flat->element_bytes;
}

HR_INLINE char *hr_flat_element(const hr_flat *flat, uint64_t index) {
    return flat->data + hr_axes_offset(flat->axes, flat->axis_count, index);
}

/* On the host: copy `count` elements, from index `first` on, to or from a dense run. */
void hr_flat_gather(const hr_flat *flat, uint64_t first, uint64_t count, void *run);
void hr_flat_scatter(const hr_flat *flat, uint64_t first, uint64_t count, const void *run);

/* Those elements as a dense run: where they lie if they are one, and otherwise in `buffer`. */
const void *hr_flat_run(const hr_flat *flat, uint64_t first, uint64_t count, void *buffer);

#endif
