/* Launches the kernels of copy.cu, for hr_copy and for gathering and scattering. */
#include "ops/copy.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "ops/copy_tile.h"
#include "ops/pieces.h"

#include <string.h>

enum {
    /* A warp has too few bytes of a shorter row in flight, and tiles are faster. */
    SHORTEST_ROW_BYTES = 512,
    WARP_THREADS = 32
};

/* A grid with all its axes, of which a launch takes the first few. Tiles are counted in 32 bits:
 * where there are many, each writes hundreds of bytes of its own, and no GPU has 2^31 times that.
 */
typedef struct whole_grid {
    uint32_t axis_count;
    hr_copy_grid_axis axes[HR_MAX_AXES];
} whole_grid;

static void add_grid_axis(whole_grid *whole, const hr_copy_axis *axis, uint64_t tile_extent) {
    if (tile_extent < axis->extent) {
        whole->axes[whole->axis_count++] = (hr_copy_grid_axis){
            (uint32_t)hr_divide_up(axis->extent, tile_extent), (uint32_t)tile_extent,
            axis->extent - tile_extent, axis->to_stride, axis->from_stride};
    }
}

static uint32_t count_tiles(const hr_copy_grid_axis *axes, uint32_t axis_count) {
    uint32_t tiles = 1;
    for (uint32_t i = 0; i < axis_count; i++) {
        tiles *= axes[i].tiles;
    }
    return tiles;
}

static void take_inner_axes(const whole_grid *whole, hr_copy_grid *grid) {
    grid->axis_count = (uint32_t)hr_min_u64(whole->axis_count, HR_COPY_GRID_AXES);
    grid->tiles = count_tiles(whole->axes, grid->axis_count);
    memcpy(grid->axes, whole->axes, grid->axis_count * sizeof grid->axes[0]);
}

/* `grid` lies within `params`. */
static hr_status launch_for_outer_axes(const hr_call *call, const hr_copy_plan *plan,
                                       const whole_grid *whole, const hr_launch *launch,
                                       const void *params, hr_copy_grid *grid) {
    const hr_copy_grid_axis *outer = whole->axes + grid->axis_count;
    const uint32_t outer_count = whole->axis_count - grid->axis_count;
    const uint32_t launches = count_tiles(outer, outer_count);
    for (uint32_t i = 0; i < launches; i++) {
        const hr_copy_offsets offsets = hr_copy_tile_offsets(outer, outer_count, i);
        grid->to = plan->to + offsets.to;
        grid->from = plan->from + offsets.from;
        HR_TRY(hr_gpu_launch(call->context->gpu, launch, params, call->error));
    }
    return HR_OK;
}

static hr_status copy_rows(const hr_call *call, const hr_copy_plan *plan, uint64_t row_bytes) {
    whole_grid whole;
    whole.axis_count = 0;
    for (uint32_t i = 1; i < plan->axis_count; i++) {
        add_grid_axis(&whole, &plan->axes[i], 1);
    }
    hr_copy_rows_params params = {.row_bytes = row_bytes,
                                  .row_pieces =
                                      (uint32_t)hr_divide_up(row_bytes, HR_COPY_PIECE_BYTES)};
    take_inner_axes(&whole, &params.grid);
    const bool is_long = row_bytes >= HR_COPY_PIECE_BYTES;
    const uint32_t rows = params.grid.tiles;
    const hr_launch launch = {
        .module = "copy",
        .kernel = is_long ? "copy_long_rows" : "copy_short_rows",
        .blocks = is_long ? rows * params.row_pieces
                          : (uint32_t)hr_divide_up(rows, HR_COPY_ROW_THREADS / WARP_THREADS),
        .threads = HR_COPY_ROW_THREADS,
        .stream = call->stream};
    return launch_for_outer_axes(call, plan, &whole, &launch, &params, &params.grid);
}

/* Tiles that share a sector of memory should run together, so that the L2 cache still holds it. The
 * sides take turns to name their fastest axis. The destination begins, which on an H200 makes
 * transposes of odd extents a quarter faster. */
static void order_tiles(const hr_copy_plan *plan, const hr_copy_tile *tile, whole_grid *whole) {
    uint64_t taken = 0;
    whole->axis_count = 0;
    for (uint32_t i = 0; i < 2 * plan->axis_count; i++) {
        const uint32_t axis = i % 2 == 0 ? i / 2 : tile->source_order[i / 2];
        if ((taken >> axis & 1) == 0) {
            add_grid_axis(whole, &plan->axes[axis], tile->extents[axis]);
        }
        taken |= (uint64_t)1 << axis;
    }
}

static hr_status copy_tiles(const hr_call *call, const hr_copy_plan *plan) {
    static const char *const kernels[] = {"copy_tiles_8", "copy_tiles_16", "copy_tiles_32",
                                          "copy_tiles_64"};
    /* A small copy gets smaller tiles, so that every multiprocessor has some. */
    const uint64_t share = hr_copy_plan_items(plan) / call->context->gpu->multiprocessors;
    hr_copy_tile tile;
    hr_copy_tiles_params params = {0};
    hr_copy_tile_choose(plan, share, &tile, &params);

    whole_grid whole;
    order_tiles(plan, &tile, &whole);
    take_inner_axes(&whole, &params.grid);
    const hr_launch launch = {.module = "copy",
                              .kernel = kernels[__builtin_ctz(plan->item_bytes)],
                              .blocks = params.grid.tiles,
                              .threads = HR_COPY_TILE_THREADS,
                              .shared_bytes = tile.shared_bytes,
                              .stream = call->stream};
    return launch_for_outer_axes(call, plan, &whole, &launch, &params, &params.grid);
}

hr_status hr_copy_cuda(const hr_call *call, const hr_copy_plan *plan) {
    const uint64_t row_bytes = plan->axes[0].extent * plan->item_bytes;
    return hr_copy_plan_has_rows(plan) && row_bytes >= SHORTEST_ROW_BYTES
               ? copy_rows(call, plan, row_bytes)
               : copy_tiles(call, plan);
}

/* Plans the longest box of the sequence that starts at `first` and has at most `count` elements, as
 * a copy from there to a dense run. A stretch takes at most two boxes for each axis. */
static void plan_box(const hr_flat *flat, uint64_t first, uint64_t count, hr_copy_plan *plan) {
    plan->item_bytes = flat->element_bytes;
    plan->axis_count = 0;
    uint64_t dense_stride = flat->element_bytes;
    for (bool is_whole = true; is_whole && count > 0 && plan->axis_count < flat->axis_count;) {
        const hr_axis *axis = &flat->axes[plan->axis_count];
        const uint64_t extent = hr_min_u64(axis->extent - first % axis->extent, count);
        plan->axes[plan->axis_count++] =
            (hr_copy_axis){extent, (int64_t)dense_stride, axis->stride};
        is_whole = extent == axis->extent;
        dense_stride *= extent;
        first /= axis->extent;
        count /= axis->extent;
    }
}

static hr_status copy_stretch(const hr_call *call, const hr_flat *flat, uint64_t first,
                              uint64_t count, char *run, bool scatters) {
    for (uint64_t done = 0; done < count;) {
        hr_copy_plan plan;
        plan_box(flat, first + done, count - done, &plan);
        char *strided = hr_flat_element(flat, first + done);
        char *dense = run + done * flat->element_bytes;
        plan.to = scatters ? strided : dense;
        plan.from = scatters ? dense : strided;
        for (hr_copy_axis *axis = plan.axes; scatters && axis < plan.axes + plan.axis_count;
             axis++) {
            *axis = (hr_copy_axis){axis->extent, axis->from_stride, axis->to_stride};
        }
        done += hr_copy_plan_items(&plan);
        hr_copy_plan_simplify(&plan);
        HR_TRY(hr_copy_cuda(call, &plan));
    }
    return HR_OK;
}

hr_status hr_flat_gather_cuda(const hr_call *call, const hr_flat *flat, uint64_t first,
                              uint64_t count, void *run) {
    return copy_stretch(call, flat, first, count, run, false);
}

hr_status hr_flat_scatter_cuda(const hr_call *call, const hr_flat *flat, uint64_t first,
                               uint64_t count, const void *run) {
    return copy_stretch(call, flat, first, count, (char *)run, true);
}
