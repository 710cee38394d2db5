#include "cutouts/cutter.h"

#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_RANGE_TILES ((uint64_t)1 << 24) /* so that slots fit 32 bits */

static uint64_t true_number(const hr_cutter *cutter, uint64_t planned) {
    return hr_touched_tile(&cutter->touched, cutter->first_slot + planned);
}

/* Adjacent tiles are asked for together, as their descriptions are adjacent in the file. */
static hr_status describe_tiled(void *opaque, uint64_t first, size_t count, hr_tile *tiles,
                                hr_error *error) {
    const hr_cutter *cutter = opaque;
    const hr_plan *whole = cutter->job.plan;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        const uint64_t number = true_number(cutter, first + start);
        while (end < count && true_number(cutter, first + end) == number + (end - start)) {
            end++;
        }
        HR_TRY(whole->describe(whole->planner, number, end - start, tiles + start, error));
    }
    for (size_t k = 0; k < count; k++) {
        tiles[k].index = first + k;
    }
    return HR_OK;
}

static hr_status describe_plain(void *opaque, uint64_t first, size_t count, hr_tile *tiles,
                                hr_error *error) {
    const hr_cutter *cutter = opaque;
    const hr_plan *whole = cutter->job.plan;
    hr_tile image;
    HR_TRY(whole->describe(whole->planner, 0, 1, &image, error));
    int64_t tile_shape[HR_MAX_AXES];
    for (uint32_t axis = 0; axis < cutter->tiling.ndim; axis++) {
        tile_shape[axis] = (int64_t)cutter->tiling.axis[axis].tile;
    }
    hr_grid runs;
    hr_grid_init(&runs, cutter->job.boxes->image.ndim, cutter->job.boxes->image.shape, tile_shape);
    for (size_t k = 0; k < count; k++) {
        const hr_box run = hr_grid_box(&runs, true_number(cutter, first + k));
        tiles[k] = image;
        tiles[k].index = first + k;
        tiles[k].offset += run.origin * image.widths;
        tiles[k].size = run.pixels * image.widths;
        tiles[k].count = run.pixels;
    }
    return HR_OK;
}

static void name_tile(void *opaque, uint64_t planned, hr_error *error) {
    hr_error_prefix(error, "tile %" PRIu64, true_number(opaque, planned));
}

hr_cutter *hr_cutter_create(const hr_cut_job *job, uint64_t memory) {
    hr_tiling tiling;
    if (job->tile_shape != NULL) {
        hr_tiling_init(&tiling, &job->boxes->image, job->tile_shape);
    } else {
        hr_tiling_init_plain(&tiling, job->boxes, job->plan->format.stored_size, memory);
    }
    const uint64_t first = hr_tiling_tile_at(&tiling, job->boxes->reach.low);
    const uint64_t last = hr_tiling_tile_at(&tiling, job->boxes->reach.high);
    const size_t per_tile = 2 * sizeof(uint32_t);
    const uint64_t range =
        hr_min_u64(last - first + 1, hr_min_u64(memory / per_tile, MOST_RANGE_TILES));
    const size_t bytes = sizeof(hr_cutter) + range * per_tile;
    hr_cutter *cutter = malloc(bytes);
    if (cutter == NULL) {
        return NULL;
    }
    uint32_t *tables = (uint32_t *)(cutter + 1);
    *cutter = (hr_cutter){.job = *job,
                          .tiling = tiling,
                          .first_tile = first,
                          .last_tile = last,
                          .touched = {.first = first, .slots = tables, .tiles = tables + range},
                          .bytes = bytes,
                          .plan = *job->plan};
    cutter->plan.describe = job->tile_shape != NULL ? describe_tiled : describe_plain;
    cutter->plan.name_tile = job->tile_shape != NULL ? name_tile : NULL;
    cutter->plan.planner = cutter;
    return cutter;
}

bool hr_cutter_next_range(hr_cutter *cutter) {
    hr_touched *touched = &cutter->touched;
    const uint64_t first = touched->first + touched->range;
    if (first > cutter->last_tile) {
        return false;
    }
    touched->first = first;
    touched->range =
        hr_min_u64(cutter->last_tile - first + 1, (uint64_t)(touched->tiles - touched->slots));
    hr_touched_find(touched, &cutter->tiling, cutter->job.boxes);
    cutter->first_slot = 0;
    cutter->slot_count = 0;
    return true;
}

bool hr_cutter_plan_direct(hr_cutter *cutter) {
    const hr_boxes *boxes = cutter->job.boxes;
    if (boxes->given.count > 1 || cutter->touched.range <= cutter->last_tile - cutter->first_tile) {
        return false;
    }
    hr_box_cursor cursor = {0};
    const hr_selection *box = hr_boxes_next(boxes, &boxes->reach, &cursor);
    int64_t shape[HR_MAX_AXES];
    int64_t tile_shape[HR_MAX_AXES];
    for (uint32_t axis = 0; box != NULL && axis < cutter->tiling.ndim; axis++) {
        const hr_span *span = &box->spans[axis];
        const hr_tiling_axis *along = &cutter->tiling.axis[axis];
        const uint64_t end = hr_span_last(span) + 1;
        const bool is_whole_tiles =
            along->tile == 1 || (span->step == 1 && span->start % along->tile == 0 &&
                                 (end % along->tile == 0 || end == along->extent));
        if (!is_whole_tiles || span->stride < 0) {
            return false;
        }
        shape[axis] = (int64_t)span->count;
        tile_shape[axis] = (int64_t)along->tile;
    }
    cutter->is_direct = box != NULL;
    if (cutter->is_direct) {
        cutter->slot_count = cutter->touched.count;
        hr_grid_init(&cutter->plan.grid, boxes->image.ndim, shape, tile_shape);
    }
    return cutter->is_direct;
}

/* A tile at the image's edge leaves the end of its slot unused. */
void hr_cutter_plan_pooled(hr_cutter *cutter, uint64_t most) {
    cutter->first_slot += cutter->slot_count;
    cutter->slot_count = hr_min_u64(cutter->touched.count - cutter->first_slot, most);
    const int64_t pixels = (int64_t)cutter->tiling.tile_pixels;
    hr_grid_init(&cutter->plan.grid, 2, (const int64_t[]){(int64_t)cutter->slot_count, pixels},
                 (const int64_t[]){1, pixels});
}

hr_gather_job hr_cutter_gather_job(const hr_cutter *cutter, const void *pixels) {
    const uint64_t first = true_number(cutter, 0);
    const uint64_t last = true_number(cutter, cutter->slot_count - 1);
    const hr_tile_pool pool = {.pixels = pixels,
                               .first = cutter->first_slot * cutter->tiling.tile_pixels,
                               .count = cutter->slot_count * cutter->tiling.tile_pixels,
                               .slots = cutter->touched.slots + (first - cutter->touched.first),
                               .first_tile = first,
                               .tile_count = last - first + 1};
    return (hr_gather_job){cutter->job.boxes, &cutter->tiling, pool, cutter->job.result};
}
