/* Work is done in rounds: one load of as many tiles as the pool holds, which may be those of many
 * images, and then one gather. */
#include "cutouts/cutouts.h"

#include "core/error.h"
#include "cutouts/cutter.h"
#include "loader/crew.h"

#include <stdlib.h>

#define MOST_ROUND_IMAGES 256
#define POOL_ALIGNMENT 256
/* On the CPU a pool that stays in cache makes the second copy cheap. Each round goes through all
 * boxes, which takes about as long as decoding a few dozen bytes for each. */
#define POOL_BYTES_FOR_THREAD (4 * HR_MIB)
#define POOL_BYTES_FOR_BOX HR_KIB
/* Bounds on what the loader needs for a tile of a codec that cannot be streamed. */
#define UNSTREAMED_BYTES_FOR_PIXEL 20
#define BYTES_BESIDE_UNSTREAMED (2560 * HR_KIB)

typedef struct cutting {
    const hr_call *call;
    hr_read_report *report;
    uint64_t table_memory; /* for the cutters, and again for a gather */
    uint64_t pool_memory;
    void *pool;
    uint64_t pool_bytes;

    /* The round. All but the last of its cutters have nothing more to plan. */
    hr_cutter *cutters[MOST_ROUND_IMAGES];
    size_t count;
    hr_cutter *current; /* which the round does not own */
    uint64_t pool_used;
    uint64_t tables_used;

    /* Progress, in pixels of whole images. */
    uint64_t total;
    uint64_t round_begin;
    uint64_t round_end;
    uint64_t reported;
} cutting;

/* Half of a limit, unless the loader would lack its least; then half of what that leaves unused. */
static uint64_t own_share(uint64_t limit) {
    return hr_max_u64(limit / 16, hr_min_u64(limit / 2, limit - HR_LEAST_MEMORY_LIMIT));
}

static uint64_t left_of(uint64_t limit, uint64_t taken) {
    return hr_max_u64(limit - hr_min_u64(taken, limit), HR_LEAST_MEMORY_LIMIT);
}

static int report_progress(void *opaque, uint64_t done, uint64_t total) {
    cutting *self = opaque;
    const double length = (double)(self->round_end - self->round_begin);
    const uint64_t part = (uint64_t)(length * (double)done / (double)hr_max_u64(total, 1));
    self->reported =
        hr_max_u64(self->reported, hr_min_u64(self->round_begin + part, self->round_end));
    return self->call->progress(self->call->progress_data, self->reported, self->total);
}

/* The call for a round's work. */
static hr_call round_call(cutting *self) {
    hr_call call = *self->call;
    const bool on_gpu = call.context->gpu != NULL;
    call.host_limit = left_of(call.host_limit, on_gpu ? 0 : self->pool_bytes);
    call.device_limit = left_of(call.device_limit, self->pool_bytes);
    call.progress = call.progress != NULL ? report_progress : NULL;
    call.progress_data = self;
    return call;
}

static hr_status resize_pool(cutting *self, uint64_t bytes) {
    hr_call_release(self->call, self->pool, self->pool_bytes);
    self->pool = NULL;
    self->pool_bytes = 0;
    HR_TRY(hr_call_allocate(self->call, bytes, &self->pool));
    self->pool_bytes = bytes;
    return HR_OK;
}

static void *destination(const cutting *self, const hr_cutter *cutter) {
    return cutter->is_direct ? cutter->job.result : (uint8_t *)self->pool + cutter->pool_offset;
}

/* The loader's reads cannot be cancelled, so under gzip the long way to the first is gone here. */
static hr_status approach(const cutting *self, const hr_cutter *cutter) {
    const hr_call *call = self->call;
    const hr_plan *plan = &cutter->plan;
    hr_tile tile;
    if (!hr_source_is_sequential(plan->source) ||
        plan->describe(plan->planner, 0, 1, &tile, NULL) != HR_OK) {
        return HR_OK; /* the loader will meet the same failure */
    }
    const hr_watch watch = {call->progress, call->progress_data, self->reported, self->total};
    const hr_status status = hr_source_skip(plan->source, tile.offset, &watch, call->error);
    if (status != HR_OK) {
        hr_name_image(plan, call->error);
    }
    return status;
}

static uint64_t *device_tiles(const cutting *self) {
    return self->call->context->gpu != NULL ? &self->report->cuda_tiles : &self->report->cpu_tiles;
}

static hr_status load_round(cutting *self) {
    if (self->pool_used > self->pool_bytes) {
        HR_TRY(resize_pool(self, self->pool_used));
    }
    HR_TRY(approach(self, self->cutters[0]));
    hr_job jobs[MOST_ROUND_IMAGES];
    uint64_t runs = 0; /* of plain images, which count as one tile each */
    for (size_t k = 0; k < self->count; k++) {
        hr_cutter *cutter = self->cutters[k];
        jobs[k] = (hr_job){&cutter->plan, destination(self, cutter)};
        runs += cutter->plan.tiled ? 0 : cutter->slot_count - !cutter->has_loaded;
        cutter->has_loaded = true;
    }
    const hr_call call = round_call(self);
    HR_TRY(hr_load_all(&call, jobs, self->count, self->report));
    *device_tiles(self) -= runs;
    return HR_OK;
}

static hr_status gather_round(cutting *self) {
    hr_gather_job jobs[MOST_ROUND_IMAGES];
    size_t count = 0;
    for (size_t k = 0; k < self->count; k++) {
        const hr_cutter *cutter = self->cutters[k];
        if (!cutter->is_direct) {
            jobs[count++] = hr_cutter_gather_job(cutter, destination(self, cutter));
        }
    }
    const hr_call call = round_call(self);
    return count > 0 ? hr_gather(&call, jobs, count, self->table_memory) : HR_OK;
}

static void clear_round(cutting *self) {
    for (size_t k = 0; k < self->count; k++) {
        if (self->cutters[k] != self->current) {
            free(self->cutters[k]);
        }
    }
    self->count = 0;
    self->pool_used = 0;
    self->tables_used = self->current != NULL ? self->current->bytes : 0;
    self->round_begin = self->round_end;
}

static hr_status finish_round(cutting *self) {
    if (self->count > 0) {
        HR_TRY(load_round(self));
        HR_TRY(gather_round(self));
    }
    clear_round(self);
    return HR_OK;
}

static uint64_t pool_wanted(const cutting *self, const hr_cutter *cutter, uint64_t tile_bytes) {
    const uint64_t for_threads =
        (uint64_t)self->call->threads * hr_max_u64(POOL_BYTES_FOR_THREAD, 2 * tile_bytes);
    const uint64_t for_boxes = (uint64_t)cutter->job.boxes->given.count * POOL_BYTES_FOR_BOX;
    return self->call->context->gpu != NULL
               ? self->pool_memory
               : hr_min_u64(self->pool_memory, hr_max_u64(for_threads, for_boxes));
}

/* Notes how far through the image, which starts at `image_begin`, the planned tiles reach. */
static void note_progress(cutting *self, uint64_t image_begin) {
    const hr_cutter *cutter = self->current;
    const uint64_t last =
        hr_touched_tile(&cutter->touched, cutter->first_slot + cutter->slot_count - 1);
    const double share = (double)(last - cutter->first_tile + 1) /
                         (double)(cutter->last_tile - cutter->first_tile + 1);
    self->round_end =
        image_begin + (uint64_t)(share * (double)hr_grid_pixel_count(&cutter->job.plan->grid));
}

static bool is_in_round(const cutting *self) {
    return self->count > 0 && self->cutters[self->count - 1] == self->current;
}

static bool crowds_out_the_pool(const cutting *self, const hr_cutter *cutter) {
    const uint64_t limit = self->call->host_limit;
    return hr_codec_is_host_only((uint8_t)cutter->job.codec) &&
           cutter->tiling.tile_pixels * UNSTREAMED_BYTES_FOR_PIXEL + BYTES_BESIDE_UNSTREAMED >
               hr_buffer_share(left_of(limit, own_share(limit)));
}

static hr_status cut_long_tile(cutting *self, uint64_t image_begin) {
    HR_TRY(finish_round(self));
    HR_TRY(resize_pool(self, 0));
    hr_cutter_plan_pooled(self->current, 1);
    note_progress(self, image_begin);
    HR_TRY(approach(self, self->current));
    const hr_call call = round_call(self);
    return hr_cut_long_tile(&call, self->current, self->table_memory, self->report);
}

static hr_status plan_some(cutting *self, uint64_t image_begin) {
    hr_cutter *cutter = self->current;
    if (crowds_out_the_pool(self, cutter)) {
        return cut_long_tile(self, image_begin);
    }
    if (!hr_cutter_plan_direct(cutter)) {
        const uint64_t tile_bytes = cutter->tiling.tile_pixels * cutter->tiling.pixel_bytes;
        const uint64_t room = pool_wanted(self, cutter, tile_bytes);
        if (tile_bytes > room) {
            return cut_long_tile(self, image_begin);
        }
        if (is_in_round(self) || self->pool_used + tile_bytes > room) {
            HR_TRY(finish_round(self));
        }
        hr_cutter_plan_pooled(cutter, (room - self->pool_used) / tile_bytes);
        cutter->pool_offset = self->pool_used;
        self->pool_used += hr_round_up(cutter->slot_count * tile_bytes, POOL_ALIGNMENT);
    }
    note_progress(self, image_begin);
    self->cutters[self->count++] = cutter;
    return HR_OK;
}

static hr_status plan_image(cutting *self, uint64_t image_begin) {
    hr_cutter *cutter = self->current;
    self->tables_used += cutter->bytes;
    if (self->count == MOST_ROUND_IMAGES || self->tables_used > self->table_memory ||
        hr_source_is_sequential(cutter->plan.source)) {
        HR_TRY(finish_round(self));
    }
    while (hr_cutter_next_range(cutter)) {
        while (hr_cutter_has_unplanned(cutter)) {
            HR_TRY(plan_some(self, image_begin));
        }
        if (cutter->touched.first + cutter->touched.range <= cutter->last_tile) {
            HR_TRY(finish_round(self)); /* the next range takes over the tables */
            HR_TRY(hr_call_progress(self->call, self->reported, self->total, self->call->error));
        }
    }
    return HR_OK;
}

static hr_status cut_images(cutting *self, const hr_cut_job *jobs, size_t count) {
    uint64_t image_begin = 0;
    for (const hr_cut_job *job = jobs; job < jobs + count; job++) {
        if (job->boxes->pixels > 0) {
            self->current = hr_cutter_create(job, self->table_memory);
            if (self->current == NULL) {
                return HR_FAIL_MEMORY(self->call->error);
            }
            const hr_status status = plan_image(self, image_begin);
            if (!is_in_round(self)) {
                free(self->current);
            }
            self->current = NULL;
            HR_TRY(status);
        }
        image_begin += hr_grid_pixel_count(&job->plan->grid);
    }
    HR_TRY(finish_round(self));
    return hr_call_progress(self->call, self->total, self->total, self->call->error);
}

hr_status hr_cut_all(const hr_call *call, const hr_cut_job *jobs, size_t count,
                     hr_read_report *report) {
    const hr_call quiet = hr_call_quietly(call);
    HR_TRY(hr_load_all(&quiet, NULL, 0, NULL)); /* which checks the limit and the back end */
    const uint64_t share =
        own_share(call->context->gpu != NULL ? call->device_limit : call->host_limit);
    cutting self = {.call = call,
                    .report = report,
                    .table_memory = own_share(call->host_limit) / 16,
                    .pool_memory = share / 16 * 13};
    for (size_t job = 0; job < count; job++) {
        self.total += hr_grid_pixel_count(&jobs[job].plan->grid);
    }
    const hr_status status = cut_images(&self, jobs, count);
    clear_round(&self);
    hr_call_release(call, self.pool, self.pool_bytes);
    return status;
}
