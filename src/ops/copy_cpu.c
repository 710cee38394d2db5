/* Threads share a copy's tiles, and go through each one plane by plane. */
#include "ops/copy.h"

#include "context/tasks.h"
#include "ops/copy_plane.h"

/* Each side of a tile that is reordered: small enough for both to stay in the L2 cache. */
#define TILE_BYTES (64 * HR_KIB)
/* A transpose of long axes is soon done with each line of the cache, and gains from long runs. */
#define LONG_AXIS 256
#define LONG_TILE_BYTES (1 * HR_MIB)
/* Less is not worth waking a thread for. */
#define LEAST_TASK_BYTES (256 * HR_KIB)
/* Long tasks let memcpy write past the caches. This many bytes still take only milliseconds. */
#define MOST_TASK_BYTES (64 * HR_MIB)
#define TASKS_PER_THREAD 4
#define CACHE_LINE_BYTES 64

typedef struct copy_job {
    const hr_copy_plan *plan;
    hr_copy_plane_fn copy_plane;
    uint32_t outer_axis; /* of a plane, whose inner axis is the first; 0 if that is the only one */
    uint64_t tiles;
    uint64_t tiles_per_task;
    uint64_t tile_extents[HR_MAX_AXES];
} copy_job;

static void copy_box(const copy_job *job, char *to, const char *from, const uint64_t *extents) {
    const hr_copy_plan *plan = job->plan;
    hr_copy_axis inner = plan->axes[0];
    hr_copy_axis outer = plan->axes[job->outer_axis];
    inner.extent = extents[0];
    outer.extent = job->outer_axis > 0 ? extents[job->outer_axis] : 1;
    uint64_t index[HR_MAX_AXES];
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        index[i] = 0;
    }
    for (uint32_t i = 0; i < plan->axis_count;) {
        job->copy_plane(to, from, inner, outer);
        for (i = 1; i < plan->axis_count; i++) {
            const bool wraps = i == job->outer_axis || index[i] + 1 == extents[i];
            const int64_t steps = wraps ? -(int64_t)index[i] : 1;
            index[i] += (uint64_t)steps;
            to += steps * plan->axes[i].to_stride;
            from += steps * plan->axes[i].from_stride;
            if (!wraps) {
                break;
            }
        }
    }
}

static void copy_tile(const copy_job *job, uint64_t tile) {
    const hr_copy_plan *plan = job->plan;
    char *to = plan->to;
    const char *from = plan->from;
    uint64_t extents[HR_MAX_AXES] = {0};
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        const hr_copy_axis *axis = &plan->axes[i];
        const uint64_t tiles = hr_divide_up(axis->extent, job->tile_extents[i]);
        const uint64_t start = tile % tiles * job->tile_extents[i];
        tile /= tiles;
        extents[i] = hr_min_u64(job->tile_extents[i], axis->extent - start);
        to += (int64_t)start * axis->to_stride;
        from += (int64_t)start * axis->from_stride;
    }
    copy_box(job, to, from, extents);
}

static bool run_task(void *shared, uint64_t task, int32_t worker) {
    const copy_job *job = shared;
    const uint64_t end = hr_min_u64((task + 1) * job->tiles_per_task, job->tiles);
    for (uint64_t tile = task * job->tiles_per_task; tile < end; tile++) {
        copy_tile(job, tile);
    }
    (void)worker;
    return true;
}

hr_status hr_copy_cpu(const hr_call *call, const hr_copy_plan *plan) {
    const uint64_t bytes = hr_copy_plan_items(plan) * plan->item_bytes;
    const uint64_t share =
        call->threads > 1 ? bytes / TASKS_PER_THREAD / (uint64_t)call->threads : bytes;
    const uint64_t task_bytes = hr_min_u64(hr_max_u64(share, LEAST_TASK_BYTES), MOST_TASK_BYTES);
    uint8_t source_order[HR_MAX_AXES];
    hr_copy_plan_source_order(plan, source_order);
    const bool streams =
        source_order[0] == 0 && plan->axes[0].extent * plan->item_bytes >= CACHE_LINE_BYTES;
    const bool is_long =
        hr_min_u64(plan->axes[0].extent, plan->axes[source_order[0]].extent) >= LONG_AXIS;
    const uint64_t tile_bytes =
        streams ? task_bytes : hr_min_u64(is_long ? LONG_TILE_BYTES : TILE_BYTES, task_bytes);

    copy_job job;
    job.plan = plan;
    job.copy_plane = hr_copy_plane_kernel(plan->item_bytes, call->context->simd);
    job.outer_axis = source_order[0] != 0 ? source_order[0] : plan->axis_count > 1;
    job.tiles = 1;
    job.tiles_per_task = hr_divide_up(task_bytes, tile_bytes);
    hr_copy_plan_tile(plan, source_order, tile_bytes / plan->item_bytes, UINT64_MAX,
                      job.tile_extents);
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        job.tiles *= hr_divide_up(plan->axes[i].extent, job.tile_extents[i]);
    }
    return hr_tasks_run(call, hr_divide_up(job.tiles, job.tiles_per_task), run_task, &job);
}
