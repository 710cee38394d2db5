#include "cutouts/gather.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cutouts/touched.h"
#include "ops/result.h"

#include <stdlib.h>
#include <string.h>

#define WARP_THREADS 32U
#define MOST_WAVES 16U /* of resident blocks; later units are taken in a loop */

/* The tables are the jobs' sources, for a GPU their slots, and then the cuts. */
typedef struct gatherer {
    const hr_call *call;
    uint8_t *tables;
    uint8_t *on_device; /* the same, or their copy on the GPU */
    size_t cuts_start;
    size_t uploaded;
    uint64_t capacity; /* in cuts */
    hr_gather_params params;
} gatherer;

static size_t slot_bytes(const gatherer *self, const hr_gather_job *job) {
    const size_t bytes = job->pool.tile_count * sizeof *job->pool.slots;
    return self->call->context->gpu != NULL ? hr_round_up(bytes, sizeof(uint64_t)) : 0;
}

static hr_status upload_and_launch(gatherer *self) {
    const hr_call *call = self->call;
    const hr_gpu *gpu = call->context->gpu;
    const size_t end = self->cuts_start + self->params.cut_count * self->params.cut_bytes;
    HR_TRY(call->context->backend->copy(call->context, self->on_device + self->uploaded,
                                        self->tables + self->uploaded, end - self->uploaded,
                                        HR_HOST_TO_DEVICE, call->stream, call->error));
    self->uploaded = self->cuts_start;
    const uint64_t resident = (uint64_t)gpu->multiprocessors * gpu->threads_per_multiprocessor;
    const uint64_t threads =
        hr_min_u64(self->params.unit_count * WARP_THREADS, MOST_WAVES * resident);
    const hr_launch launch = {.module = "gather",
                              .kernel = "hr_gather_boxes",
                              .blocks = (uint32_t)hr_divide_up(threads, HR_GATHER_THREADS),
                              .threads = HR_GATHER_THREADS,
                              .stream = call->stream};
    return hr_gpu_launch(gpu, &launch, &self->params, call->error);
}

static hr_status copy_listed(gatherer *self) {
    const hr_call *call = self->call;
    if (self->params.cut_count > 0) {
        HR_TRY(call->context->gpu != NULL ? hr_wait_after(call, upload_and_launch(self))
                                          : hr_gather_cpu(call, &self->params));
    }
    self->params.cut_count = 0;
    self->params.unit_count = 0;
    return HR_OK;
}

static void find_region(const hr_gather_job *job, hr_region *region) {
    const hr_tile_pool *pool = &job->pool;
    hr_tiling_region(job->tiling, pool->first_tile, pool->first_tile + pool->tile_count - 1,
                     region);
    if (pool->count < job->tiling->tile_pixels) {
        const uint64_t first = pool->first % job->tiling->tile_pixels;
        hr_region_narrow(region, job->tiling->ndim, first, first + pool->count - 1);
    }
}

static hr_status list_boxes(gatherer *self, const hr_gather_job *job,
                            const hr_gather_source *source) {
    hr_gather_params *params = &self->params;
    const uint32_t ndim = job->tiling->ndim;
    hr_region region;
    find_region(job, &region);
    hr_box_cursor cursor = {0};
    for (const hr_selection *box; (box = hr_boxes_next(job->boxes, &region, &cursor)) != NULL;) {
        uint8_t *place = self->tables + self->cuts_start + params->cut_count++ * params->cut_bytes;
        *(hr_cut *)place = (hr_cut){source, params->unit_count, box->origin};
        memcpy(place + sizeof(hr_cut), box->spans, ndim * sizeof *box->spans);
        const hr_units units = hr_units_of(box->spans, ndim);
        params->unit_count += hr_divide_up(units.rows, units.rows_each) * units.strips;
        HR_TRY(params->cut_count == self->capacity ? copy_listed(self) : HR_OK);
    }
    return HR_OK;
}

static hr_status gather_jobs(gatherer *self, const hr_gather_job *jobs, size_t count) {
    self->params.cuts = self->on_device + self->cuts_start;
    hr_gather_source *sources = (hr_gather_source *)self->tables;
    size_t used = count * sizeof *sources;
    for (size_t k = 0; k < count; k++) {
        const hr_tile_pool *pool = &jobs[k].pool;
        sources[k] = (hr_gather_source){jobs[k].result, *pool, *jobs[k].tiling};
        if (self->on_device != self->tables) {
            memcpy(self->tables + used, pool->slots, pool->tile_count * sizeof *pool->slots);
            sources[k].pool.slots = (const uint32_t *)(self->on_device + used);
            used += slot_bytes(self, &jobs[k]);
        }
    }
    for (size_t k = 0; k < count; k++) {
        HR_TRY(list_boxes(self, &jobs[k], (const hr_gather_source *)self->on_device + k));
    }
    return copy_listed(self);
}

hr_status hr_gather(const hr_call *call, const hr_gather_job *jobs, size_t count, uint64_t memory) {
    gatherer self = {.call = call};
    uint64_t axes = 0;
    for (const hr_gather_job *job = jobs; job < jobs + count; job++) {
        self.cuts_start += sizeof(hr_gather_source) + slot_bytes(&self, job);
        self.capacity += (uint64_t)job->boxes->given.count;
        axes = hr_max_u64(axes, job->tiling->ndim);
    }
    self.params.cut_bytes = sizeof(hr_cut) + axes * sizeof(hr_span);
    self.capacity = hr_min_u64(self.capacity, memory / self.params.cut_bytes);
    const size_t bytes = self.cuts_start + self.capacity * self.params.cut_bytes;
    void *tables = NULL;
    void *copy = NULL;
    HR_TRY(hr_call_allocate_host(call, bytes, &tables));
    hr_status status = call->context->gpu != NULL ? hr_call_allocate(call, bytes, &copy) : HR_OK;
    if (status == HR_OK) {
        self.tables = tables;
        self.on_device = copy != NULL ? copy : tables;
        status = gather_jobs(&self, jobs, count);
    }
    hr_call_release(call, copy, bytes);
    free(tables);
    return status;
}
