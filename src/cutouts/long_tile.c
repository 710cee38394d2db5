/* A tile too large for the pool is decoded a stretch at a time on the host, to its end, so that its
 * length and checksum are checked. Boxes are gathered whenever a buffer is full. */
#include "cutouts/cutter.h"

#include "codecs/decode_cpu.h"
#include "codecs/host_decoder.h"
#include "codecs/tile_stream.h"
#include "core/error.h"
#include "loader/crew.h"
#include "ops/result.h"

#include <inttypes.h>
#include <stdlib.h>

#define STRETCH_BYTES (64 * HR_KIB) /* and so as many pixels at most */
#define LEAST_BUFFER_BYTES (STRETCH_BYTES * sizeof(double))
#define MOST_BUFFER_BYTES (16 * HR_MIB)

typedef struct long_cut {
    const hr_call *call;
    const hr_cutter *cutter;
    uint64_t gather_memory;
    hr_tile tile;
    hr_tile_stream *stream;
    hr_host_decoder decoder;
    uint8_t *decoder_memory; /* NULL unless the codec cannot be streamed */
    hr_tile rest;            /* of an uncompressed tile, or of the decoder's latest values */
    uint8_t *values;
    void *pixels;
    void *on_gpu; /* their copy; NULL on the CPU */
    uint64_t capacity;
    uint64_t first; /* the buffer's place in the tile */
    uint64_t held;
} long_cut;

static hr_status check(hr_fault fault, hr_error *error) {
    return fault == HR_FAULT_NONE ? HR_OK
                                  : HR_FAIL(error, HR_ERROR_FORMAT, "%s", hr_fault_text(fault));
}

/* The limit is that of a whole read; the buffers fit what it leaves over. */
static hr_status start_decoder(long_cut *self) {
    const hr_call *call = self->call;
    const hr_plan *plan = &self->cutter->plan;
    const hr_tile *tile = &self->tile;
    const uint64_t scratch = hr_host_decoder_scratch(tile);
    if (scratch + tile->size > hr_buffer_share(call->host_limit) - STRETCH_BYTES) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT,
                       "it is decoded in one piece, which needs a memory limit of %" PRIu64 " MiB",
                       hr_divide_up(scratch + tile->size + STRETCH_BYTES, hr_buffer_share(HR_MIB)));
    }
    HR_TRY(hr_call_allocate_host(call, scratch + tile->size, (void **)&self->decoder_memory));
    uint8_t *encoded = self->decoder_memory + scratch;
    HR_TRY(hr_source_read(plan->source, tile->offset, tile->size, encoded, call->error));
    return check(hr_host_decoder_start(&self->decoder, &plan->format, tile, encoded,
                                       self->decoder_memory, call->context->simd),
                 call->error);
}

static hr_status start_decoding(long_cut *self) {
    const hr_plan *plan = &self->cutter->plan;
    if (self->tile.codec == HR_CODEC_NONE) {
        self->rest = self->tile;
        return HR_OK;
    }
    HR_TRY(hr_load_check_backend(self->call,
                                 "it is too large for the memory limit, so the CPU decodes it"));
    return hr_codec_is_host_only(self->tile.codec)
               ? start_decoder(self)
               : hr_tile_stream_open(plan->source, &plan->format, &self->tile,
                                     self->call->context->simd, &self->stream, self->call->error);
}

/* After the last, the stretch has a count of 0. */
static hr_status next_stretch(long_cut *self, hr_tile *stretch, const uint8_t **values) {
    hr_error *error = self->call->error;
    *values = self->values;
    if (self->stream != NULL) {
        return hr_tile_stream_next(self->stream, self->values, STRETCH_BYTES, stretch, error);
    }
    if (self->decoder_memory == NULL) {
        *stretch = hr_tile_cut(&self->rest, STRETCH_BYTES);
        return hr_source_read(self->cutter->plan.source, stretch->offset, stretch->size,
                              self->values, error);
    }
    hr_fault fault = HR_FAULT_NONE;
    if (self->rest.count == 0 && hr_host_decoder_next(&self->decoder, &fault)) {
        self->rest = self->decoder.stretch;
    }
    *stretch = self->rest.count > 0 ? hr_tile_cut(&self->rest, STRETCH_BYTES) : self->rest;
    *values = self->decoder.values + stretch->offset;
    return check(fault, error);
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
    hr_gather_job job =
        hr_cutter_gather_job(self->cutter, self->on_gpu != NULL ? self->on_gpu : self->pixels);
    job.pool.first += self->first;
    job.pool.count = self->held;
    self->first += self->held;
    self->held = 0;
    HR_TRY(hr_gather(call, &job, 1, self->gather_memory));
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
        const uint8_t *values = NULL;
        HR_TRY(next_stretch(self, &stretch, &values));
        if (self->held > 0 && (stretch.count == 0 || stretch.count > self->capacity - self->held)) {
            HR_TRY(gather_held(self));
        }
        if (stretch.count == 0) {
            return HR_OK;
        }
        stretch.first = self->held;
        hr_restore_cpu(&target, &stretch, values, stretch.widths);
        self->held += stretch.count;
    }
}

static hr_status cut_with_buffers(long_cut *self, uint64_t bytes) {
    const hr_call *call = self->call;
    HR_TRY(hr_call_allocate_host(call, STRETCH_BYTES + bytes, (void **)&self->values));
    self->pixels = self->values + STRETCH_BYTES;
    self->capacity = bytes / self->cutter->tiling.pixel_bytes;
    if (call->context->gpu != NULL) {
        HR_TRY(hr_call_allocate(call, bytes, &self->on_gpu));
    }
    HR_TRY(start_decoding(self));
    return stream_through(self);
}

hr_status hr_cut_long_tile(const hr_call *call, const hr_cutter *cutter, uint64_t memory,
                           hr_read_report *report) {
    const hr_plan *plan = &cutter->plan;
    const uint64_t bytes =
        hr_max_u64(LEAST_BUFFER_BYTES, hr_min_u64(call->host_limit / 8, MOST_BUFFER_BYTES));
    long_cut self = {.call = call, .cutter = cutter, .gather_memory = memory};
    hr_status status = plan->describe(plan->planner, 0, 1, &self.tile, call->error);
    if (status != HR_OK) {
        hr_name_image(plan, call->error);
        return status;
    }
    status = cut_with_buffers(&self, bytes);
    hr_tile_stream_close(self.stream);
    hr_call_release(call, self.on_gpu, bytes);
    free(self.values);
    free(self.decoder_memory);
    if (status == HR_OK) {
        report->cpu_tiles++;
        report->cpu_bytes += self.tile.size;
    } else {
        hr_name_tile(plan, 0, call->error);
    }
    return status;
}
