/* Where the values of chunks belong. Unlike the tiles of a grid, chunks all have the same shape,
 * and the image is a box cut out of them, so those at its edges hold values that go nowhere. */
#ifndef HR_CODECS_CROP_H
#define HR_CODECS_CROP_H

#include "core/basics.h"

#define HR_CROP_MAX_AXES 32

typedef struct hr_crop_axis {
    uint64_t chunks; /* that the image touches */
    uint64_t extent; /* of the image */
    uint32_t chunk;  /* a chunk's extent */
    uint32_t skip;   /* how far the first chunk starts before the image */
} hr_crop_axis;

/* Fastest axis first. Chunks are numbered in that order, and hold under 2^32 values. */
typedef struct hr_crop {
    uint32_t axes;
    hr_crop_axis axis[HR_CROP_MAX_AXES];
} hr_crop;

/* Adds a slower axis to a crop that starts as zeros. If the image spans one whole chunk along the
 * axis before, the two become one, which makes rows longer. */
HR_INLINE void hr_crop_add_axis(hr_crop *crop, hr_crop_axis added) {
    if (crop->axes > 0) {
        const hr_crop_axis last = crop->axis[crop->axes - 1];
        if (last.skip == 0 && last.extent == last.chunk) {
            added.extent *= last.chunk;
            added.chunk *= last.chunk;
            added.skip *= last.chunk;
            crop->axes--;
        }
    }
    crop->axis[crop->axes++] = added;
}

/* The image coordinates of the first value of chunk `index`. Those before the image wrap round. */
HR_INLINE void hr_crop_corner(const hr_crop *crop, uint64_t index, uint64_t *corner) {
    for (uint32_t axis = 0; axis < crop->axes; axis++) {
        const hr_crop_axis *along = &crop->axis[axis];
        corner[axis] = index % along->chunks * along->chunk - along->skip;
        index /= along->chunks;
    }
}

/* Finds the image offset of the line on which a chunk's row lies. False if that is outside. */
HR_INLINE bool hr_crop_line(const hr_crop *crop, const uint64_t *corner, uint32_t row,
                            uint64_t *offset) {
    uint64_t stride = crop->axis[0].extent;
    *offset = 0;
    for (uint32_t axis = 1; axis < crop->axes; axis++) {
        const hr_crop_axis *along = &crop->axis[axis];
        const uint32_t beyond = axis + 1 < crop->axes ? row / along->chunk : 0;
        const uint64_t coordinate = corner[axis] + (row - beyond * along->chunk);
        if (coordinate >= along->extent) {
            return false;
        }
        *offset += coordinate * stride;
        stride *= along->extent;
        row = beyond;
    }
    return true;
}

#endif
