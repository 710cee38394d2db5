/* Launches the kernels of sort.cu. sort_params.h says how segments are shared among them. */
#include "ops/sort.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "ops/checks.h"
#include "ops/result.h"
#include "ops/sort_params.h"

enum {
    /* A lone block has the GPU to itself, so it takes threads until each has this few items. */
    LONE_BLOCK_ITEMS = 4,
    COUNT_BLOCKS_PER_MULTIPROCESSOR = 4,
    MAX_COUNT_BLOCK_TILES = UINT32_MAX / HR_SORT_TILE_ITEMS /* its counts have 32 bits */
};

typedef struct sort_kernels {
    const char *warp;
    const char *block;
    const char *count;
    const char *sweep_keys;
    const char *sweep_pairs;
} sort_kernels;

static const sort_kernels kernels_by_width[] = {
    {"sort_warp_8", "sort_block_8", "sort_count_8", "sort_sweep_keys_8", "sort_sweep_pairs_8"},
    {"sort_warp_16", "sort_block_16", "sort_count_16", "sort_sweep_keys_16", "sort_sweep_pairs_16"},
    {"sort_warp_32", "sort_block_32", "sort_count_32", "sort_sweep_keys_32", "sort_sweep_pairs_32"},
    {"sort_warp_64", "sort_block_64", "sort_count_64", "sort_sweep_keys_64", "sort_sweep_pairs_64"},
};

typedef struct sort_plan {
    const hr_call *call;
    const sort_kernels *kernels;
    hr_sort_route route;
    uint32_t key_bytes;
    uint64_t memory_in_use;
    hr_sort_census census;
    hr_sort_list_params list; /* without offsets, only `items` and `block_capacity` are set */
    hr_sort_sweep_params sweep;
    void *lent_keys;
    void *spare_keys;
    void *spare_values;
    size_t zero_bytes; /* at the start of the scratch */
} sort_plan;

static hr_status launch(const sort_plan *plan, const char *kernel, uint64_t blocks,
                        uint32_t threads, uint32_t shared_bytes, const void *params) {
    const hr_call *call = plan->call;
    if (blocks > INT32_MAX) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT, "too many segments for one sort on a GPU");
    }
    const hr_launch shape = {"sort", kernel, (uint32_t)blocks, threads, shared_bytes, call->stream};
    return hr_gpu_launch(call->context->gpu, &shape, params, call->error);
}

static hr_status copy(const sort_plan *plan, void *to, const void *from, size_t bytes,
                      hr_copy_direction direction) {
    const hr_call *call = plan->call;
    return call->context->backend->copy(call->context, to, from, bytes, direction, call->stream,
                                        call->error);
}

static hr_status clear(const sort_plan *plan, void *memory, size_t bytes) {
    const hr_call *call = plan->call;
    return HR_CU(call->context->gpu->driver, call->error, cuMemsetD8Async, memory, 0, bytes,
                 call->stream);
}

/* Runs `queue` on scratch that is returned afterwards. */
static hr_status with_scratch(sort_plan *plan, size_t bytes,
                              hr_status (*queue)(sort_plan *, char *)) {
    const hr_call *call = plan->call;
    void *scratch = NULL;
    plan->memory_in_use += bytes;
    HR_TRY(hr_check_working_memory(call, plan->memory_in_use));
    HR_TRY(hr_call_allocate(call, bytes, &scratch));
    const hr_status status = queue(plan, scratch);
    hr_call_release(call, scratch, bytes);
    return status;
}

/* Segments that fit a block */

static uint32_t block_shared_bytes(const sort_plan *plan, uint32_t capacity, uint32_t threads) {
    const uint32_t value_bytes = plan->route.value_bytes;
    const uint64_t item_bytes = hr_max_u64((uint64_t)plan->key_bytes * 2, value_bytes) +
                                (value_bytes != 0 ? 2 * sizeof(uint16_t) : 0);
    return hr_sort_counter_bytes(threads) + capacity * (uint32_t)item_bytes;
}

static bool fits_block(const sort_plan *plan, uint32_t capacity, uint32_t threads) {
    return threads <= HR_SORT_BLOCK_THREADS && block_shared_bytes(plan, capacity, threads) <=
                                                   plan->call->context->gpu->max_shared_bytes;
}

static uint32_t block_capacity(const sort_plan *plan) {
    uint32_t capacity = hr_sort_class_capacity(HR_SORT_LONG_CLASS - 1);
    while (!fits_block(plan, capacity, capacity / HR_SORT_BLOCK_ITEMS)) {
        capacity /= 2;
    }
    return capacity;
}

static hr_status queue_lone_block(const sort_plan *plan) {
    hr_sort_class_params params = {plan->route, NULL, plan->list.items,
                                   hr_sort_class_capacity(HR_SORT_WARP_CLASSES)};
    while (params.capacity < params.count) {
        params.capacity *= 2;
    }
    uint32_t threads = params.capacity / LONE_BLOCK_ITEMS;
    while (!fits_block(plan, params.capacity, threads)) {
        threads /= 2;
    }
    return launch(plan, plan->kernels->block, 1, threads,
                  block_shared_bytes(plan, params.capacity, threads), &params);
}

static hr_status queue_class(const sort_plan *plan, uint32_t size_class) {
    const hr_sort_class_params params = {plan->route, plan->list.spans[size_class],
                                         plan->census.segments[size_class],
                                         hr_sort_class_capacity(size_class)};
    if (params.count == 0) {
        return HR_OK;
    }
    if (size_class < HR_SORT_WARP_CLASSES) {
        return launch(plan, plan->kernels->warp,
                      hr_divide_up(params.count << size_class / 2,
                                   (uint64_t)HR_SORT_WARP_THREADS * HR_SORT_WARP_ROUNDS),
                      HR_SORT_WARP_THREADS, 0, &params);
    }
    const uint32_t threads = params.capacity / HR_SORT_BLOCK_ITEMS;
    return launch(plan, plan->kernels->block, params.count, threads,
                  block_shared_bytes(plan, params.capacity, threads), &params);
}

/* Long segments. An even number of passes goes to the spare arrays and back to the outputs. The one
 * pass of 8-bit keys goes straight there, from a spare copy of each input that is its own output.
 */

static bool needs_spare(const sort_plan *plan, const void *input, const void *output) {
    return plan->census.tiles != 0 && (plan->key_bytes > 1 || input == output);
}

static hr_status step_aside(const sort_plan *plan, const void **input, void *spare, size_t bytes) {
    if (plan->key_bytes > 1 || spare == NULL) {
        return HR_OK;
    }
    HR_TRY(copy(plan, spare, *input, plan->list.items * bytes, HR_DEVICE_TO_DEVICE));
    *input = spare;
    return HR_OK;
}

static hr_status queue_sweeps(const sort_plan *plan) {
    hr_sort_sweep_params params = plan->sweep;
    params.route = plan->route;
    params.tiles = plan->list.tiles;
    params.items = plan->list.items;
    params.tile_count = (uint32_t)plan->census.tiles;
    hr_sort_route *route = &params.route;
    HR_TRY(step_aside(plan, &route->keys, plan->spare_keys, plan->key_bytes));
    HR_TRY(step_aside(plan, &route->values, plan->spare_values, route->value_bytes));

    const uint64_t wave =
        (uint64_t)plan->call->context->gpu->multiprocessors * COUNT_BLOCKS_PER_MULTIPROCESSOR;
    const uint64_t count_blocks =
        hr_max_u64(hr_min_u64(wave, params.tile_count),
                   hr_divide_up(params.tile_count, MAX_COUNT_BLOCK_TILES));
    HR_TRY(launch(plan, plan->kernels->count, count_blocks, HR_SORT_COUNT_THREADS, 0, &params));

    const uint64_t shared_bytes =
        sizeof(hr_sort_sweep_header) + hr_sort_counter_bytes(HR_SORT_SWEEP_THREADS) +
        HR_SORT_TILE_ITEMS * hr_max_u64(plan->key_bytes, route->value_bytes);
    const char *kernel =
        route->value_bytes != 0 ? plan->kernels->sweep_pairs : plan->kernels->sweep_keys;
    for (; params.pass < plan->key_bytes; params.pass++) {
        const bool to_spare = (plan->key_bytes - params.pass) % 2 == 0;
        route->sorted_keys = to_spare ? plan->spare_keys : plan->route.sorted_keys;
        route->sorted_values = to_spare ? plan->spare_values : plan->route.sorted_values;
        HR_TRY(launch(plan, kernel, plan->census.tiles, HR_SORT_SWEEP_THREADS,
                      (uint32_t)shared_bytes, &params));
        route->keys = route->sorted_keys;
        route->values = route->sorted_values;
    }
    return HR_OK;
}

/* All classes */

/* Gives the plan its parts of `scratch`, and returns their size. With NULL it only measures. */
static size_t lay_out(sort_plan *plan, char *scratch) {
    const hr_sort_census *census = &plan->census;
    const hr_sort_route *route = &plan->route;
    const bool is_segmented = plan->list.segments.offsets != NULL;
    const size_t row_bytes = HR_SORT_DIGITS * sizeof(uint64_t);
    size_t used = 0;
    plan->list.census = hr_sort_carve(scratch, &used, sizeof *census);
    plan->sweep.tickets = hr_sort_carve(scratch, &used, plan->key_bytes * sizeof(uint32_t));
    plan->sweep.starts = hr_sort_carve(
        scratch, &used, census->segments[HR_SORT_LONG_CLASS] * plan->key_bytes * row_bytes);
    plan->sweep.notices = hr_sort_carve(scratch, &used, census->tiles * row_bytes);
    plan->zero_bytes = used;
    plan->list.tiles =
        hr_sort_carve(scratch, &used, is_segmented ? census->tiles * sizeof(hr_sort_tile) : 0);
    for (uint32_t size_class = 0; size_class < HR_SORT_LONG_CLASS; size_class++) {
        plan->list.spans[size_class] =
            hr_sort_carve(scratch, &used, census->segments[size_class] * sizeof(uint64_t));
    }
    if (needs_spare(plan, route->keys, route->sorted_keys)) {
        plan->spare_keys = plan->lent_keys != NULL
                               ? plan->lent_keys
                               : hr_sort_carve(scratch, &used, plan->list.items * plan->key_bytes);
    }
    if (needs_spare(plan, route->values, route->sorted_values)) {
        plan->spare_values = hr_sort_carve(scratch, &used, plan->list.items * route->value_bytes);
    }
    return used;
}

static hr_status launch_on_offsets(const sort_plan *plan, const char *kernel) {
    const uint64_t blocks = hr_divide_up(plan->list.segments.count + 1,
                                         (uint64_t)HR_SORT_LIST_THREADS * HR_SORT_LIST_ITEMS);
    return launch(plan, kernel, blocks, HR_SORT_LIST_THREADS, 0, &plan->list);
}

static hr_status queue_classes(sort_plan *plan, char *scratch) {
    (void)lay_out(plan, scratch);
    HR_TRY(clear(plan, scratch, plan->zero_bytes));
    if (plan->list.segments.offsets != NULL) {
        HR_TRY(launch_on_offsets(plan, "sort_list"));
    }
    for (uint32_t size_class = 0; size_class < HR_SORT_LONG_CLASS; size_class++) {
        HR_TRY(queue_class(plan, size_class));
    }
    return plan->census.tiles != 0 ? queue_sweeps(plan) : HR_OK;
}

/* Offsets */

static hr_status fetch(const sort_plan *plan, void *to, const void *from, size_t bytes) {
    return hr_wait_after(plan->call, copy(plan, to, from, bytes, HR_DEVICE_TO_HOST));
}

static hr_status refuse_offset(const sort_plan *plan, uint64_t index) {
    const hr_segments *segments = &plan->list.segments;
    const size_t bytes = hr_offset_bytes(segments);
    const uint64_t first = index > 0 ? index - 1 : 0;
    union {
        uint32_t narrow[2];
        uint64_t wide[2];
    } pair;
    HR_TRY(fetch(plan, &pair, (const char *)segments->offsets + first * bytes,
                 (index - first + 1) * bytes));
    const hr_segments fetched = {.offsets = &pair, .dtype = segments->dtype};
    hr_offset_step step = hr_offset_step_to(&fetched, index - first);
    step.index = index;
    return hr_segments_refuse(segments, step, plan->list.items, plan->call->error);
}

static size_t upload_bytes(const hr_segments *segments) {
    return segments->on_host ? (segments->count + 1) * hr_offset_bytes(segments) : 0;
}

/* The scratch has a census, and then room for offsets from the host. */
static hr_status queue_segments(sort_plan *plan, char *scratch) {
    hr_segments *segments = &plan->list.segments;
    plan->list.census = (hr_sort_census *)scratch;
    HR_TRY(clear(plan, scratch, sizeof plan->census));
    if (segments->on_host) {
        void *uploaded = plan->list.census + 1;
        HR_TRY(copy(plan, uploaded, segments->offsets, upload_bytes(segments), HR_HOST_TO_DEVICE));
        segments->offsets = uploaded;
    }
    HR_TRY(launch_on_offsets(plan, "sort_census"));
    HR_TRY(fetch(plan, &plan->census, scratch, sizeof plan->census));
    if (plan->census.fault != 0) {
        return refuse_offset(plan, ~plan->census.fault);
    }
    return with_scratch(plan, lay_out(plan, NULL), queue_classes);
}

uint64_t hr_sort_cuda_most_bytes(const hr_call *call, uint32_t key_bytes, uint32_t value_bytes,
                                 uint64_t items, uint64_t segments) {
    sort_plan plan = {
        .call = call,
        .route = {.value_bytes = value_bytes},
        .key_bytes = key_bytes,
        .list = {.segments = {.offsets = &segments, .count = segments}, .items = items}};
    const uint64_t long_segments = hr_min_u64(segments, items / (block_capacity(&plan) + 1));
    plan.census.segments[0] = hr_min_u64(segments, items);
    plan.census.segments[HR_SORT_LONG_CLASS] = long_segments;
    plan.census.tiles = long_segments != 0 ? long_segments + items / HR_SORT_TILE_ITEMS : 0;
    const uint64_t rounding = HR_SORT_CLASSES * HR_SORT_CARVE_BYTES;
    return sizeof plan.census + lay_out(&plan, NULL) + rounding;
}

hr_status hr_sort_cuda(const hr_call *call, const hr_sort_job *job) {
    const uint32_t key_bytes = (uint32_t)hr_dtype_size(job->dtype);
    sort_plan plan = {.call = call,
                      .kernels = &kernels_by_width[__builtin_ctz(key_bytes)],
                      .route = {job->keys, job->sorted_keys, job->values, job->sorted_values,
                                job->value_bytes, hr_sort_order_of(job)},
                      .key_bytes = key_bytes,
                      .memory_in_use = job->memory_in_use,
                      .list = {.segments = job->segments, .items = job->count},
                      .lent_keys = job->lent_keys};
    plan.list.block_capacity = block_capacity(&plan);
    if (job->segments.offsets != NULL) {
        return with_scratch(&plan, sizeof plan.census + upload_bytes(&job->segments),
                            queue_segments);
    }
    if (job->count <= plan.list.block_capacity) {
        return job->count > 0 ? queue_lone_block(&plan) : HR_OK;
    }
    plan.census.segments[HR_SORT_LONG_CLASS] = 1;
    plan.census.tiles = hr_divide_up(job->count, HR_SORT_TILE_ITEMS);
    return with_scratch(&plan, lay_out(&plan, NULL), queue_classes);
}
