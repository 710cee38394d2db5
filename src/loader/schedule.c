#include "loader/schedule.h"

#include "codecs/host_decoder.h"
#include "core/error.h"
#include "loader/crew.h"

#include <inttypes.h>
#include <stdlib.h>

/* Reading through a gap this small is cheaper than another system call. */
#define LARGEST_GAP (4 * HR_KIB)

typedef struct tally {
    uint64_t tiles;
    uint64_t bytes;
} tally;

struct hr_schedule {
    const hr_job *job;
    hr_batch_policy policy;
    uint64_t tile_count;
    uint64_t described;
    tally stored; /* of those described, the ones that have bytes */
    tally on_cpu; /* those that CPU threads decode for any device */

    size_t capacity; /* of each of the arrays below */
    hr_tile *tiles;
    hr_extent *extents;
    hr_batch *batches;
    size_t batch_count;
    size_t host_batch_count; /* which follow those */
    /* Tiles that go in no batch as they are: streamed ones from the front, and uncompressed ones
     * that are still to be cut into stretches from the back, in reverse. */
    hr_tile *aside;
    size_t streamed_count;
    size_t uncut_taken;
    size_t uncut_count;
};

uint64_t hr_schedule_length(const hr_plan *plan) {
    return hr_grid_tile_count(&plan->grid) +
           hr_grid_pixel_count(&plan->grid) * sizeof(double) / HR_STRETCH_BYTES;
}

size_t hr_schedule_bytes(size_t capacity) {
    return sizeof(hr_schedule) +
           capacity * (2 * sizeof(hr_tile) + sizeof(hr_extent) + sizeof(hr_batch));
}

hr_schedule *hr_schedule_init(void *memory, size_t capacity, const hr_job *job,
                              const hr_batch_policy *policy) {
    hr_schedule *made = memory;
    *made = (hr_schedule){.job = job,
                          .policy = *policy,
                          .tile_count = hr_grid_tile_count(&job->plan->grid),
                          .capacity = capacity};
    made->tiles = (hr_tile *)(made + 1);
    made->aside = made->tiles + capacity;
    made->extents = (hr_extent *)(made->aside + capacity);
    made->batches = (hr_batch *)(made->extents + capacity);
    return made;
}

bool hr_schedule_is_finished(const hr_schedule *schedule) {
    return schedule->described == schedule->tile_count &&
           schedule->uncut_taken == schedule->uncut_count;
}

static bool should_split(const hr_batch_policy *policy, const hr_tile *tile) {
    return hr_codec_is_deflate(tile->codec) && policy->smallest_split != 0 &&
           hr_tile_decoded_bytes(tile) >= policy->smallest_split;
}

static bool must_stream(const hr_batch_policy *policy, const hr_tile *tile) {
    return (tile->codec == HR_CODEC_RICE || hr_codec_is_deflate(tile->codec)) &&
           (tile->size + tile->scratch > policy->largest_tile ||
            (tile->codec == HR_CODEC_RICE && tile->count > policy->longest_rice_tile));
}

/* These codecs cannot be streamed. */
static hr_status check_fits_host(const hr_batch_policy *policy, const hr_tile *tile,
                                 hr_error *error) {
    const uint64_t needed = tile->size + hr_host_decoder_scratch(tile) + policy->beside_host_tile;
    if (needed <= hr_buffer_share(policy->host_limit)) {
        return HR_OK;
    }
    return HR_FAIL(error, HR_ERROR_LIMIT,
                   "tile %" PRIu64 ": it is decoded in one piece, which needs a memory limit of "
                   "%" PRIu64 " MiB, but the limit is %" PRIu64 " MiB",
                   tile->index, hr_divide_up(needed, hr_buffer_share(HR_MIB)),
                   policy->host_limit / HR_MIB);
}

/* Describes the next tiles, and leaves the *kept that can be batched at the start of `tiles`. */
static hr_status describe_tiles(hr_schedule *schedule, size_t *kept, hr_error *error) {
    const hr_plan *plan = schedule->job->plan;
    const size_t count = hr_min_u64(schedule->capacity, schedule->tile_count - schedule->described);
    HR_TRY(plan->describe(plan->planner, schedule->described, count, schedule->tiles, error));
    schedule->described += count;
    schedule->uncut_taken = 0;
    schedule->uncut_count = 0;
    size_t batched = 0;
    tally stored = schedule->stored;
    for (size_t index = 0; index < count; index++) {
        hr_tile *tile = &schedule->tiles[index];
        tile->is_split |= should_split(&schedule->policy, tile);
        tile->scratch = schedule->policy.scratch(tile); /* its size, until the tile is batched */
        stored.tiles += tile->codec != HR_CODEC_FILL;
        stored.bytes += tile->size;
        const bool is_streamed = must_stream(&schedule->policy, tile);
        if (is_streamed || hr_codec_is_host_only(tile->codec)) {
            schedule->on_cpu.tiles++;
            schedule->on_cpu.bytes += tile->size;
            HR_TRY(is_streamed ? HR_OK : check_fits_host(&schedule->policy, tile, error));
        }
        if (is_streamed) {
            schedule->aside[schedule->streamed_count++] = *tile;
        } else if (hr_tile_can_be_cut(tile) && tile->size > HR_STRETCH_BYTES) {
            schedule->aside[schedule->capacity - ++schedule->uncut_count] = *tile;
        } else if (batched++ != index) {
            schedule->tiles[batched - 1] = *tile;
        }
    }
    schedule->stored = stored;
    *kept = batched;
    return HR_OK;
}

/* Fills the rest of the window, after its `count` tiles, with stretches. Returns the new count. */
static size_t cut_stretches(hr_schedule *schedule, size_t count) {
    while (count < schedule->capacity && schedule->uncut_taken < schedule->uncut_count) {
        hr_tile *rest = &schedule->aside[schedule->capacity - 1 - schedule->uncut_taken];
        schedule->tiles[count++] = hr_tile_cut(rest, HR_STRETCH_BYTES);
        schedule->uncut_taken += rest->size == 0;
    }
    return count;
}

static int compare_places(const void *left, const void *right) {
    const hr_tile *a = left;
    const hr_tile *b = right;
    if (a->offset != b->offset) {
        return a->offset < b->offset ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

static void sort_by_offset(hr_tile *tiles, size_t count) {
    for (size_t index = 1; index < count; index++) {
        if (tiles[index].offset < tiles[index - 1].offset) {
            qsort(tiles, count, sizeof *tiles, compare_places);
            return;
        }
    }
}

static bool has_room(const hr_batch_policy *policy, const hr_batch *batch, const hr_tile *tile) {
    const bool enough =
        batch->bytes >= policy->enough_bytes || batch->pixels >= policy->enough_pixels;
    const uint64_t used = batch->bytes + batch->scratch + batch->tile_count * sizeof(hr_tile);
    return (!enough || batch->tile_count < policy->least_tiles) &&
           used + LARGEST_GAP + sizeof(hr_tile) + tile->size + tile->scratch <= policy->most_memory;
}

/* Makes a batch of the first of `count` tiles and as many more as it has room for. Tiles that share
 * bytes share them in the batch too. */
static hr_batch form_batch(hr_batch_policy policy, hr_tile *tiles, size_t count,
                           hr_extent *extents) {
    hr_batch batch = {.tiles = tiles, .extents = extents};
    hr_extent extent = {.offset = tiles->offset};
    do {
        hr_tile *tile = &tiles[batch.tile_count++];
        if (tile->offset > extent.offset + extent.size + LARGEST_GAP) {
            extents[batch.extent_count++] = extent;
            extent = (hr_extent){.offset = tile->offset, .staged_at = batch.bytes};
        }
        const uint64_t within = tile->offset - extent.offset;
        const uint64_t scratch = tile->scratch;
        extent.size = hr_max_u64(extent.size, within + tile->size);
        tile->offset = extent.staged_at + within;
        tile->scratch = batch.scratch;
        batch.bytes = extent.staged_at + extent.size;
        batch.scratch += scratch;
        batch.pixels += tile->count;
        batch.needs |= hr_tile_needs(tile);
    } while (batch.tile_count < count && has_room(&policy, &batch, &tiles[batch.tile_count]));
    extents[batch.extent_count++] = extent;
    return batch;
}

/* Makes batches of the tiles from `first` to `end`, after the `made` that there are. */
static size_t form_batches(hr_schedule *schedule, const hr_batch_policy *policy, size_t first,
                           size_t end, size_t made) {
    sort_by_offset(schedule->tiles + first, end - first);
    hr_extent *extents = schedule->extents + first;
    hr_batch *batch = schedule->batches + made;
    for (size_t next = first; next < end; batch++) {
        *batch = form_batch(*policy, &schedule->tiles[next], end - next, extents);
        batch->job = schedule->job;
        next += batch->tile_count;
        extents += batch->extent_count;
    }
    return (size_t)(batch - schedule->batches) - made;
}

/* Moves the tiles that no kernel decodes to the back, and returns where they start. */
static size_t set_host_tiles_apart(hr_tile *tiles, size_t count) {
    size_t others = 0;
    for (size_t index = 0; index < count; index++) {
        if (!hr_codec_is_host_only(tiles[index].codec) && others++ != index) {
            const hr_tile other = tiles[index];
            tiles[index] = tiles[others - 1];
            tiles[others - 1] = other;
        }
    }
    return others;
}

static void form_all_batches(hr_schedule *schedule, size_t count) {
    static const hr_batch_policy for_host = {.enough_bytes = HR_STRETCH_BYTES,
                                             .enough_pixels = HR_STRETCH_BYTES / 2,
                                             .most_memory = UINT64_MAX};
    const bool has_host_tiles = schedule->policy.has_host_batches && schedule->on_cpu.tiles > 0;
    const size_t others = has_host_tiles ? set_host_tiles_apart(schedule->tiles, count) : count;
    schedule->batch_count = form_batches(schedule, &schedule->policy, 0, others, 0);
    schedule->host_batch_count =
        form_batches(schedule, &for_host, others, count, schedule->batch_count);
}

hr_status hr_schedule_advance(hr_schedule *schedule, hr_error *error) {
    schedule->streamed_count = 0;
    size_t count = 0;
    if (schedule->uncut_taken == schedule->uncut_count) {
        const hr_status status = describe_tiles(schedule, &count, error);
        if (status != HR_OK) {
            hr_name_image(schedule->job->plan, error);
            return status;
        }
    }
    count = cut_stretches(schedule, count);
    form_all_batches(schedule, count);
    return HR_OK;
}

void hr_schedule_append(const hr_schedule *schedule, hr_window *window) {
    for (size_t index = 0; index < schedule->batch_count; index++) {
        window->batches[window->batch_count++] = schedule->batches[index];
    }
    for (size_t index = 0; index < schedule->streamed_count; index++) {
        window->streamed[window->streamed_count++] =
            (hr_streamed_tile){schedule->job, &schedule->aside[index]};
    }
}

void hr_schedule_append_host(const hr_schedule *schedule, hr_window *window) {
    for (size_t index = 0; index < schedule->host_batch_count; index++) {
        window->host_batches[window->host_batch_count++] =
            schedule->batches[schedule->batch_count + index];
    }
}

void hr_schedule_report(const hr_schedule *schedule, hr_device_kind device,
                        hr_read_report *report) {
    const tally all = schedule->stored;
    const tally on_cpu = device == HR_DEVICE_CPU ? all : schedule->on_cpu;
    report->cpu_tiles += on_cpu.tiles;
    report->cpu_bytes += on_cpu.bytes;
    report->cuda_tiles += all.tiles - on_cpu.tiles;
    report->cuda_bytes += all.bytes - on_cpu.bytes;
}

static const hr_tile *first_tile_past(const hr_batch *batch, uint64_t position) {
    const hr_tile *tile = batch->tiles;
    while (tile->offset + tile->size <= position && tile + 1 < batch->tiles + batch->tile_count) {
        tile++;
    }
    return tile;
}

hr_status hr_batch_read(const hr_batch *batch, uint64_t begin, uint64_t size, uint8_t *buffer,
                        hr_error *error) {
    const hr_plan *plan = batch->job->plan;
    for (size_t index = 0; index < batch->extent_count; index++) {
        const hr_extent *extent = &batch->extents[index];
        const uint64_t from = hr_max_u64(begin, extent->staged_at);
        const uint64_t to = hr_min_u64(begin + size, extent->staged_at + extent->size);
        if (from >= to) {
            continue;
        }
        size_t got = 0;
        hr_status status =
            hr_source_read_some(plan->source, extent->offset + (from - extent->staged_at),
                                to - from, buffer + (from - begin), &got, error);
        if (status == HR_OK && got < to - from) {
            status = HR_FAIL(error, HR_ERROR_FORMAT, "the file is truncated");
        }
        if (status != HR_OK) {
            hr_name_tile(plan, first_tile_past(batch, from + got)->index, error);
            return status;
        }
    }
    return HR_OK;
}
