/* A tile too large for the pool is decoded a stretch at a time on the host, to its end, so that its
 * length and checksum are checked. Boxes are gathered whenever a buffer is full. */
#include "cutouts/cutter.h"

#include "codecs/decode_cpu.h"
#include "codecs/dither.h"
#include "codecs/tile_stream.h"
#include "core/error.h"
#include "cutouts/gather.h"
#include "loader/crew.h"
#include "ops/result.h"

#include <stdlib.h>

#define STRETCH_BYTES (64 * HR_KIB) /* and so as many pixels at most */
#define LEAST_BUFFER_BYTES (2 * STRETCH_BYTES * sizeof(double))
#define MOST_BUFFER_BYTES (16 * HR_MIB)

typedef struct long_cut {
    const hr_call *call;
    const hr_cutter *cutter;
    hr_gatherer *gatherer;
    hr_tile rest;           /* what is not decoded yet, of an uncompressed tile */
    hr_tile_stream *stream; /* for any other */
    uint8_t *values;
    void *pixels;
    void *on_gpu; /* their copy; NULL on the CPU */
    uint64_t capacity;
    uint64_t first; /* the buffer's place in the tile */
    uint64_t held;
} long_cut;

static hr_status next_stretch(long_cut *self, hr_tile *stretch) {
    hr_error *error = self->call->error;
    if (self->stream != NULL) {
        return hr_tile_stream_next(self->stream, self->values, STRETCH_BYTES, stretch, error);
    }
    hr_tile *rest = &self->rest;
    *stretch = *rest;
    stretch->size = hr_min_u64(rest->size, STRETCH_BYTES);
    stretch->count = stretch->size / rest->widths;
    rest->offset += stretch->size;
    rest->size -= stretch->size;
    (void)hr_dither_advance(hr_dither_table(), &rest->dither, stretch->count);
    return hr_source_read(self->cutter->plan.source, stretch->offset, stretch->size, self->values,
                          error);
}

static hr_status gather_held(long_cut *self) {
    const hr_call *call = self->call;
    const hr_tiling *tiling = &self->cutter->tiling;
    if (self->on_gpu != NULL) {
        HR_TRY(hr_wait_after(
            call, call->context->backend->copy(call->context, self->on_gpu, self->pixels,
                                               self->held * tiling->pixel_bytes, HR_HOST_TO_DEVICE,
                                               call->stream, call->error)));
    }
    hr_region region;
    hr_tile_pool pool =
        hr_cutter_pool(self->cutter, self->on_gpu != NULL ? self->on_gpu : self->pixels, &region);
    hr_region_narrow(&region, tiling->ndim, self->first, self->first + self->held - 1);
    pool.first += self->first;
    pool.count = self->held;
    self->first += self->held;
    self->held = 0;
    HR_TRY(hr_gather(self->gatherer, &pool, &region));
    return hr_call_progress(call, self->first, tiling->tile_pixels, call->error);
}

static hr_status stream_through(long_cut *self) {
    hr_grid line;
    hr_grid_init(&line, 1, &(int64_t){(int64_t)self->capacity}, NULL);
    const hr_cpu_target target = {.format = &self->cutter->plan.format,
                                  .grid = &line,
                                  .pixels = self->pixels,
                                  .simd = self->call->context->simd};
    for (;;) {
        hr_tile stretch;
        HR_TRY(next_stretch(self, &stretch));
        if (self->held > 0 && (stretch.count == 0 || stretch.count > self->capacity - self->held)) {
            HR_TRY(gather_held(self));
        }
        if (stretch.count == 0) {
            return HR_OK;
        }
        stretch.first = self->held;
        hr_restore_cpu(&target, &stretch, self->values, stretch.widths);
        self->held += stretch.count;
    }
}

static hr_status cut_with_buffers(long_cut *self, const hr_tile *tile, uint64_t bytes) {
    const hr_call *call = self->call;
    const hr_plan *plan = &self->cutter->plan;
    HR_TRY(hr_call_allocate_host(call, STRETCH_BYTES + bytes, (void **)&self->values));
    self->pixels = self->values + STRETCH_BYTES;
    self->capacity = bytes / self->cutter->tiling.pixel_bytes;
    if (call->context->gpu != NULL) {
        HR_TRY(hr_call_allocate(call, bytes, &self->on_gpu));
    }
    self->rest = *tile;
    if (tile->codec != HR_CODEC_NONE) {
        HR_TRY(hr_tile_stream_open(plan->source, &plan->format, tile, call->context->simd,
                                   &self->stream, call->error));
    }
    return stream_through(self);
}

hr_status hr_cut_long_tile(const hr_call *call, const hr_cutter *cutter, hr_gatherer *gatherer,
                           uint64_t memory, hr_read_report *report) {
    const hr_plan *plan = &cutter->plan;
    const uint64_t bytes = hr_max_u64(LEAST_BUFFER_BYTES, hr_min_u64(memory, MOST_BUFFER_BYTES));
    long_cut self = {.call = call, .cutter = cutter, .gatherer = gatherer};
    hr_tile tile;
    hr_status status = plan->describe(plan->planner, 0, 1, &tile, call->error);
    if (status != HR_OK) {
        hr_name_image(plan, call->error);
        return status;
    }
    status = cut_with_buffers(&self, &tile, bytes);
    hr_tile_stream_close(self.stream);
    hr_call_release(call, self.on_gpu, bytes);
    free(self.values);
    if (status == HR_OK) {
        report->cpu_tiles++;
        report->cpu_bytes += tile.size;
    } else {
        hr_name_tile(plan, 0, call->error);
    }
    return status;
}
