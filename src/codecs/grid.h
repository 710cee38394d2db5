/* Where each pixel of each tile belongs in a dense image. */
#ifndef HR_CODECS_GRID_H
#define HR_CODECS_GRID_H

#include "core/basics.h"

/* A grid's axes have extents of 2 or more, so this many hold any image within HR_MAX_PIXELS. */
#define HR_GRID_MAX_AXES 44
#define HR_MAX_PIXELS ((uint64_t)1 << HR_GRID_MAX_AXES)
#define HR_MAX_TILES ((uint64_t)1 << 32) /* of a file's own; their table alone takes 32 GiB */

/* Fastest axis first. An axis that tiles span whole is merged into the next, so tiles that are
 * contiguous in the image, as rows and bands of rows are, make a grid of one axis. */
typedef struct hr_grid {
    uint32_t axes;
    uint64_t image[HR_GRID_MAX_AXES];
    uint64_t tile[HR_GRID_MAX_AXES]; /* tiles at the far edges are cut short */
} hr_grid;

/* One tile's place: rows of `run` adjacent pixels. */
typedef struct hr_box {
    uint64_t origin; /* image offset of the first pixel */
    uint64_t run;
    uint64_t rows; /* along the second axis alone */
    uint64_t pixels;
} hr_box;

/* `shape` and `tile_shape` are slowest axis first and positive, with at most HR_MAX_PIXELS in
 * `shape`. A tile may exceed the image, and a NULL `tile_shape` makes the image one tile. */
void hr_grid_init(hr_grid *grid, int32_t ndim, const int64_t *shape, const int64_t *tile_shape);

uint64_t hr_grid_tile_count(const hr_grid *grid);
uint64_t hr_grid_pixel_count(const hr_grid *grid);

/* Takes the tile's place along `axis` off *index, and returns its extent there. */
HR_INLINE uint64_t hr_grid_take_axis(const hr_grid *grid, uint32_t axis, uint64_t *index,
                                     uint64_t *start) {
    uint64_t place = *index;
    if (axis + 1 < grid->axes) {
        const uint64_t tiles = hr_divide_up(grid->image[axis], grid->tile[axis]);
        *index /= tiles;
        place -= *index * tiles;
    }
    *start = place * grid->tile[axis];
    return hr_min_u64(grid->tile[axis], grid->image[axis] - *start);
}

HR_INLINE hr_box hr_grid_box(const hr_grid *grid, uint64_t index) {
    hr_box box = {0, 1, 1, 1};
    uint64_t stride = 1;
    for (uint32_t axis = 0; axis < grid->axes; axis++) {
        uint64_t start = 0;
        const uint64_t extent = hr_grid_take_axis(grid, axis, &index, &start);
        box.origin += start * stride;
        box.run = axis == 0 ? extent : box.run;
        box.rows = axis == 1 ? extent : box.rows;
        box.pixels *= extent;
        stride *= grid->image[axis];
    }
    return box;
}

/* The image offset of row `row` of tile `index`, whose box is `box`. */
HR_INLINE uint64_t hr_grid_row_offset(const hr_grid *grid, uint64_t index, const hr_box *box,
                                      uint64_t row) {
    if (row < box->rows) {
        return box->origin + row * grid->image[0];
    }
    uint64_t offset = box->origin;
    uint64_t stride = 1;
    for (uint32_t axis = 0; axis < grid->axes; axis++) {
        uint64_t start = 0;
        const uint64_t extent = hr_grid_take_axis(grid, axis, &index, &start);
        if (axis > 0) {
            offset += row % extent * stride;
            row /= extent;
        }
        stride *= grid->image[axis];
    }
    return offset;
}

#endif
