/* Finding the tiles that boxes touch, a range of tile numbers at a time. */
#ifndef HR_CUTOUTS_TOUCHED_H
#define HR_CUTOUTS_TOUCHED_H

#include "cutouts/boxes.h"
#include "cutouts/gather_params.h"

/* `tile_shape` may exceed the image. */
void hr_tiling_init(hr_tiling *tiling, const hr_view *image, const int64_t *tile_shape);

/* Tiles for a plain image: runs of adjacent pixels, of a length that suits the boxes. A pixel takes
 * `stored_bytes` in the file, and a run at most `most_bytes`. */
void hr_tiling_init_plain(hr_tiling *tiling, const hr_boxes *boxes, uint32_t stored_bytes,
                          uint64_t most_bytes);

/* The tile that holds a pixel. */
uint64_t hr_tiling_tile_at(const hr_tiling *tiling, const uint64_t *place);

/* The smallest region that holds the tiles from `first` to `last`. */
void hr_tiling_region(const hr_tiling *tiling, uint64_t first, uint64_t last, hr_region *region);

/* Narrows the region of one tile to that of its pixels from `first` to `last`. */
void hr_region_narrow(hr_region *region, uint32_t ndim, uint64_t first, uint64_t last);

/* Of the `range` tiles from `first` on, the touched ones get slots, in order. */
typedef struct hr_touched {
    uint64_t first;
    uint64_t range;
    uint64_t count;
    uint32_t *slots; /* for each tile of the range */
    uint32_t *tiles; /* for each slot, counting from `first` */
} hr_touched;

/* Fills in `count` and the two arrays, which have room for `range` entries each. */
void hr_touched_find(hr_touched *touched, const hr_tiling *tiling, const hr_boxes *boxes);

HR_INLINE uint64_t hr_touched_tile(const hr_touched *touched, uint64_t slot) {
    return touched->first + touched->tiles[slot];
}

#endif
