#include "loader/packed.h"

#include "codecs/host_decoder.h"
#include "core/error.h"
#include "core/uncached.h"
#include "loader/halves.h"

#include <stdlib.h>

/* Each half of a slot is launched when it is full, so the first is done before the slot is needed.
 */
#define LAUNCH_BYTES (HR_SLOT_BYTES / 2)

/* Stretches share a launch's blocks equally, so none should be much longer than the rest. */
#define LONGEST_STRETCH_BYTES (32 * HR_KIB)

_Static_assert(HR_HOST_VALUES_PADDING % HR_GPU_ALIGNMENT == 0, "values are copied in vectors");

typedef struct packing {
    hr_crew *crew;
    const hr_workspace *workspace;
    hr_slot **slots;
    uint64_t batch_bytes; /* the largest batch */
    uint64_t scratch;     /* the most that any tile needs */
    atomic_size_t read_turn;
} packing;

/* One worker. Values fill its slot from the front, and their descriptions from the back. */
typedef struct packer {
    packing *shared;
    const hr_slot *slot;
    void *stream;
    uint8_t *buffer; /* the scratch, and then a batch's bytes */
    uint64_t used;
    hr_tile *tiles;
    /* What has not been launched yet. */
    const hr_job *job;
    uint32_t waiting;
    uint64_t waiting_bytes;
} packer;

static hr_status launch(packer *self, hr_error *error) {
    if (self->waiting == 0) {
        return HR_OK;
    }
    const hr_workspace *workspace = self->shared->workspace;
    hr_decode_params params = hr_workspace_params(workspace, self->job);
    params.tiles = self->tiles;
    params.tile_count = self->waiting;
    params.encoded = self->slot->bytes;
    self->waiting = 0;
    self->waiting_bytes = 0;
    hr_uncached_fence();
    HR_TRY(hr_workspace_decode(workspace, self->job, &params, 1U << HR_CODEC_NONE, self->stream,
                               error));
    return HR_CU(workspace->gpu->driver, error, cuEventRecord, self->slot->event, self->stream);
}

static void empty_slot(packer *self) {
    self->used = 0;
    self->tiles = (hr_tile *)(self->slot->bytes + HR_SLOT_BYTES);
}

static hr_status pack_piece(packer *self, const hr_tile *piece, const uint8_t *values,
                            hr_error *error) {
    const uint64_t bytes = hr_round_up(piece->size, HR_GPU_ALIGNMENT);
    if (self->used + bytes + sizeof *piece >
        (uint64_t)((uint8_t *)self->tiles - self->slot->bytes)) {
        HR_TRY(launch(self, error));
        HR_TRY(HR_CU(self->shared->workspace->gpu->driver, error, cuEventSynchronize,
                     self->slot->event));
        empty_slot(self);
    }
    hr_stream_uncached(self->slot->bytes + self->used, values, bytes,
                       self->shared->crew->call->context->simd);
    *--self->tiles = *piece;
    self->tiles->offset = self->used;
    self->used += bytes;
    self->waiting++;
    self->waiting_bytes += bytes;
    return self->waiting_bytes >= LAUNCH_BYTES ? launch(self, error) : HR_OK;
}

static hr_status pack_stretch(packer *self, hr_tile rest, const uint8_t *values, hr_error *error) {
    while (rest.size > 0) {
        const hr_tile piece = hr_tile_cut(&rest, LONGEST_STRETCH_BYTES);
        HR_TRY(pack_piece(self, &piece, values + piece.offset, error));
    }
    return HR_OK;
}

static hr_status pack_tile(packer *self, const hr_plan *plan, const hr_tile *tile,
                           hr_error *error) {
    const uint8_t *encoded = self->buffer + self->shared->scratch + tile->offset;
    hr_host_decoder decoder;
    hr_fault fault = hr_host_decoder_start(&decoder, &plan->format, tile, encoded, self->buffer,
                                           self->shared->crew->call->context->simd);
    while (fault == HR_FAULT_NONE && hr_host_decoder_next(&decoder, &fault)) {
        HR_TRY(pack_stretch(self, decoder.stretch, decoder.values, error));
    }
    return fault == HR_FAULT_NONE ? HR_OK : hr_fail_tile(plan, tile->index, fault, error);
}

static hr_status pack_batch(packer *self, size_t item, int32_t worker, hr_error *error) {
    packing *shared = self->shared;
    const hr_batch *batch = &shared->workspace->window->host_batches[item];
    HR_TRY(hr_read_in_turn(shared->crew, batch, item, &shared->read_turn,
                           self->buffer + shared->scratch, error));
    HR_TRY(batch->job != self->job ? launch(self, error) : HR_OK);
    self->job = batch->job;
    for (size_t tile = 0; tile < batch->tile_count; tile++) {
        HR_TRY(pack_tile(self, batch->job->plan, &batch->tiles[tile], error));
    }
    hr_crew_progress(shared->crew, worker, batch->pixels);
    return HR_OK;
}

/* *item is the last that it worked on. */
static hr_status pack_claims(packer *self, int32_t worker, size_t *item, hr_error *error) {
    packing *shared = self->shared;
    if (shared->slots[worker] == NULL) {
        HR_TRY(hr_slot_take(shared->workspace->gpu, &shared->slots[worker], error));
    }
    self->slot = shared->slots[worker];
    empty_slot(self);
    for (size_t next = 0; hr_crew_wants(shared->crew, next = hr_crew_claim(shared->crew, 1));) {
        *item = next;
        HR_TRY(pack_batch(self, next, worker, error));
    }
    return launch(self, error);
}

static void work(void *opaque, int32_t worker) {
    packing *shared = opaque;
    const hr_workspace *workspace = shared->workspace;
    packer self = {.shared = shared,
                   .job = workspace->window->jobs,
                   .stream = hr_workspace_lane(workspace, (size_t)worker)->stream,
                   .buffer = malloc(shared->scratch + shared->batch_bytes)};
    hr_error error;
    size_t item = 0;
    hr_status status =
        self.buffer != NULL ? hr_gpu_enter(workspace->gpu, &error) : HR_FAIL_MEMORY(&error);
    if (status == HR_OK) {
        status = pack_claims(&self, worker, &item, &error);
        hr_gpu_leave(workspace->gpu);
    }
    if (status != HR_OK) {
        hr_crew_fail(shared->crew, item, &error);
    }
    free(self.buffer);
}

hr_status hr_pack_batches(hr_crew *crew, const hr_workspace *workspace, hr_slot **slots,
                          size_t slot_count) {
    const hr_window *window = workspace->window;
    packing shared = {.crew = crew, .workspace = workspace, .slots = slots};
    hr_measure_batches(window->host_batches, window->host_batch_count, &shared.batch_bytes,
                       &shared.scratch);
    const uint64_t memory = hr_buffer_share(crew->call->host_limit);
    const uint64_t each = shared.batch_bytes + shared.scratch + HR_DECODER_BYTES + HR_SLOT_BYTES;
    const uint64_t width = hr_max_u64(1, hr_min_u64(memory / each, slot_count));
    return hr_crew_run(crew, window->host_batch_count, width, work, &shared);
}
