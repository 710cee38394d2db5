#include "cutouts/touched.h"

#include <string.h>

/* A plain image's tiles. Copying the shortest costs about as much as a system call. */
#define SHORTEST_RUN_BYTES (2 * HR_KIB)
#define LONGEST_RUN_BYTES (256 * HR_KIB)

void hr_tiling_init(hr_tiling *tiling, const hr_view *image, const int64_t *tile_shape) {
    tiling->ndim = (uint32_t)image->ndim;
    tiling->pixel_bytes = (uint32_t)hr_dtype_size(image->dtype);
    tiling->tile_pixels = 1;
    for (int32_t axis = 0; axis < image->ndim; axis++) {
        const uint64_t extent = (uint64_t)image->shape[axis];
        const uint64_t tile = hr_min_u64((uint64_t)tile_shape[axis], extent);
        tiling->axis[axis] = (hr_tiling_axis){extent, tile, hr_divide_up(extent, tile)};
        tiling->tile_pixels *= tile;
    }
}

void hr_tiling_init_plain(hr_tiling *tiling, const hr_boxes *boxes, uint32_t stored_bytes,
                          uint64_t most_bytes) {
    const hr_view *image = &boxes->image;
    const uint64_t row = (uint64_t)image->shape[image->ndim - 1];
    const uint64_t width = (uint64_t)boxes->mean_width;
    /* What is read but not wanted is then at most half of a wide box's own bytes. */
    const uint64_t useful = 3 * width >= 2 * row ? row : width / 4;
    const uint64_t longest = hr_min_u64(most_bytes, LONGEST_RUN_BYTES) / stored_bytes;
    uint64_t pixels = hr_max_u64(SHORTEST_RUN_BYTES / stored_bytes, hr_min_u64(useful, longest));
    int64_t tile_shape[HR_MAX_AXES];
    for (int32_t axis = image->ndim - 1; axis >= 0; axis--) {
        tile_shape[axis] = (int64_t)hr_max_u64(pixels, 1);
        pixels /= (uint64_t)image->shape[axis];
    }
    hr_tiling_init(tiling, image, tile_shape);
}

uint64_t hr_tiling_tile_at(const hr_tiling *tiling, const uint64_t *place) {
    uint64_t tile = 0;
    for (uint32_t axis = 0; axis < tiling->ndim; axis++) {
        tile = tile * tiling->axis[axis].tiles + place[axis] / tiling->axis[axis].tile;
    }
    return tile;
}

void hr_region_narrow(hr_region *region, uint32_t ndim, uint64_t first, uint64_t last) {
    for (uint32_t axis = ndim; axis-- > 0;) {
        const uint64_t extent = region->high[axis] - region->low[axis] + 1;
        if (first / extent == last / extent) {
            region->high[axis] = region->low[axis] + last % extent;
            region->low[axis] += first % extent;
        }
        first /= extent;
        last /= extent;
    }
}

void hr_tiling_region(const hr_tiling *tiling, uint64_t first, uint64_t last, hr_region *region) {
    for (uint32_t axis = 0; axis < tiling->ndim; axis++) {
        region->low[axis] = 0;
        region->high[axis] = tiling->axis[axis].tiles - 1;
    }
    hr_region_narrow(region, tiling->ndim, first, last);
    for (uint32_t axis = 0; axis < tiling->ndim; axis++) {
        const hr_tiling_axis *along = &tiling->axis[axis];
        region->low[axis] *= along->tile;
        region->high[axis] = hr_min_u64((region->high[axis] + 1) * along->tile, along->extent) - 1;
    }
}

/* A box's tiles along one axis: adjacent ones, unless its step can pass over a tile. */
typedef struct walk {
    uint64_t first;
    uint64_t count;
    uint64_t at;
} walk;

static uint64_t tile_of(const walk *along, const hr_span *span, uint64_t tile) {
    return span->step <= tile ? along->first + along->at
                              : (span->start + along->at * span->step) / tile;
}

static void mark_box(hr_touched *touched, const hr_tiling *tiling, const hr_span *spans) {
    walk walks[HR_CUT_MAX_AXES];
    for (uint32_t axis = 0; axis < tiling->ndim; axis++) {
        const hr_span *span = &spans[axis];
        const uint64_t tile = tiling->axis[axis].tile;
        const uint64_t first = span->start / tile;
        walks[axis] = (walk){
            first, span->step <= tile ? hr_span_last(span) / tile - first + 1 : span->count, 0};
    }
    for (bool more = true; more;) {
        uint64_t tile = 0;
        for (uint32_t axis = 0; axis < tiling->ndim; axis++) {
            const hr_tiling_axis *along = &tiling->axis[axis];
            tile = tile * along->tiles + tile_of(&walks[axis], &spans[axis], along->tile);
        }
        if (tile - touched->first < touched->range) {
            touched->count += touched->slots[tile - touched->first] == 0;
            touched->slots[tile - touched->first] = 1;
        }
        more = false;
        for (uint32_t axis = tiling->ndim; !more && axis-- > 0;) {
            more = ++walks[axis].at < walks[axis].count;
            walks[axis].at *= more;
        }
    }
}

void hr_touched_find(hr_touched *touched, const hr_tiling *tiling, const hr_boxes *boxes) {
    memset(touched->slots, 0, touched->range * sizeof *touched->slots);
    hr_region region;
    hr_tiling_region(tiling, touched->first, touched->first + touched->range - 1, &region);
    hr_box_cursor cursor = {0};
    for (touched->count = 0; touched->count < touched->range;) {
        const hr_selection *box = hr_boxes_next(boxes, &region, &cursor);
        if (box == NULL) {
            break;
        }
        mark_box(touched, tiling, box->spans);
    }
    for (uint32_t tile = 0, slot = 0; slot < touched->count; tile++) {
        if (touched->slots[tile] != 0) {
            touched->tiles[slot] = tile;
            touched->slots[tile] = slot++;
        }
    }
}
