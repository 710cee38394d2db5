/* A batch travels in pieces of one slot each, and workers fill a piece together, a share each. So
 * the first copy starts after one share's time, and the copies are few and in order. Only worker
 * 0 calls the driver, whose locks put threads to sleep; it reads too when it has nothing to queue.
 */
#include "loader/transfer.h"

#include "core/error.h"
#include "core/uncached.h"

#include <stdlib.h>
#include <string.h>

#define SHARE_BYTES (256 * HR_KIB)
#define SHARES_PER_PIECE (HR_SLOT_BYTES / SHARE_BYTES)

typedef struct transfer {
    hr_crew *crew;
    const hr_workspace *workspace;
    hr_engine *engine;
    const hr_window *window;
    size_t piece_count;
    hr_slot **slots; /* piece p uses slot p mod slot_count */
    size_t slot_count;
    atomic_size_t pieces_with_slot;
    atomic_size_t shares_read[HR_MOST_SLOTS]; /* of all the pieces that have used each slot */
} transfer;

/* A place in the window that only moves forward. */
typedef struct piece {
    size_t number;
    size_t batch;
    uint64_t begin; /* within the batch's buffer */
} piece;

static const hr_batch *batch_of(const transfer *self, const piece *at) {
    return &self->window->batches[at->batch];
}

static uint64_t piece_size(const transfer *self, const piece *at) {
    return hr_min_u64(HR_SLOT_BYTES, hr_batch_scratch_start(batch_of(self, at)) - at->begin);
}

static bool ends_batch(const transfer *self, const piece *at) {
    return at->begin + HR_SLOT_BYTES >= hr_batch_scratch_start(batch_of(self, at));
}

static piece piece_after(const transfer *self, const piece *at) {
    return ends_batch(self, at) ? (piece){at->number + 1, at->batch + 1, 0}
                                : (piece){at->number + 1, at->batch, at->begin + HR_SLOT_BYTES};
}

static hr_status fill(const hr_batch *batch, uint64_t begin, uint64_t end, uint8_t *buffer,
                      hr_error *error) {
    const uint64_t tiles_end = hr_min_u64(end, batch->tile_count * sizeof(hr_tile));
    if (begin < tiles_end) {
        memcpy(buffer, (const uint8_t *)batch->tiles + begin, tiles_end - begin);
    }
    const uint64_t bytes_start = hr_batch_bytes_start(batch);
    const uint64_t from = hr_max_u64(begin, bytes_start);
    if (from >= end) {
        return HR_OK;
    }
    return hr_batch_read(batch, from - bytes_start, end - from, buffer + (from - begin), error);
}

/* The crew's items are shares. A worker reads each into its own buffer, which stays in its cache.
 */
typedef struct reader {
    piece at;
    uint8_t *buffer;
} reader;

static void read_share(transfer *self, reader *own, size_t item) {
    while (own->at.number < item / SHARES_PER_PIECE) {
        own->at = piece_after(self, &own->at);
    }
    const uint64_t size = piece_size(self, &own->at);
    const uint64_t share = hr_round_up(hr_divide_up(size, SHARES_PER_PIECE), 4 * HR_KIB);
    const uint64_t begin = hr_min_u64(item % SHARES_PER_PIECE * share, size);
    const uint64_t end = hr_min_u64(begin + share, size);
    hr_error error;
    if (fill(batch_of(self, &own->at), own->at.begin + begin, own->at.begin + end, own->buffer,
             &error) != HR_OK) {
        hr_crew_fail(self->crew, item, &error);
        return;
    }
    const size_t slot = own->at.number % self->slot_count;
    hr_copy_uncached(self->slots[slot]->bytes + begin, own->buffer, end - begin,
                     self->crew->call->context->simd);
    hr_crew_raise(self->crew, &self->shares_read[slot]);
}

static void read_shares(transfer *self, reader *own) {
    hr_crew *crew = self->crew;
    for (size_t item = hr_crew_claim(crew, 1);
         hr_crew_await(crew, item, &self->pieces_with_slot, item / SHARES_PER_PIECE + 1);
         item = hr_crew_claim(crew, 1)) {
        read_share(self, own, item);
    }
}

static hr_status show_to_engine(const transfer *self, const piece *at, const hr_slot *slot,
                                hr_error *error) {
    const uint64_t start = hr_batch_bytes_start(batch_of(self, at));
    const uint64_t from = hr_max_u64(at->begin, start);
    const uint64_t end = at->begin + piece_size(self, at);
    if (from > end) {
        return HR_OK;
    }
    const hr_staged_bytes staged = {slot->bytes + (from - at->begin), from - start, end - from};
    return hr_engine_inspect(self->engine, at->batch, &staged, error);
}

static hr_status queue_piece(const transfer *self, const piece *at, hr_error *error) {
    const hr_workspace *workspace = self->workspace;
    const hr_driver *driver = workspace->gpu->driver;
    const hr_slot *slot = self->slots[at->number % self->slot_count];
    const hr_lane *lane = hr_workspace_lane(workspace, at->batch);
    uint8_t *memory = hr_workspace_buffer(workspace, at->batch);
    void *copier = workspace->copier->stream;
    if (at->begin == 0) {
        HR_TRY(hr_workspace_begin_batch(workspace, at->batch, error));
    }
    HR_TRY(HR_CU(driver, error, cuMemcpyHtoDAsync_v2, memory + at->begin, slot->bytes,
                 piece_size(self, at), copier));
    HR_TRY(HR_CU(driver, error, cuEventRecord, slot->event, copier));
    HR_TRY(show_to_engine(self, at, slot, error));
    if (!ends_batch(self, at) || workspace->call->phase_times != NULL) {
        return HR_OK;
    }
    HR_TRY(HR_CU(driver, error, cuStreamWaitEvent, lane->stream, slot->event, 0));
    HR_TRY(hr_engine_decode(self->engine, at->batch, error));
    hr_crew_progress(self->crew, 0, batch_of(self, at)->pixels);
    return HR_OK;
}

/* Once half of the ring is queued, waits for the oldest copy and hands its slot to the readers. */
static hr_status recycle_slot(transfer *self, size_t last_queued, hr_error *error) {
    const size_t next = atomic_load(&self->pieces_with_slot);
    if (next < self->piece_count && last_queued + self->slot_count >= next + self->slot_count / 2) {
        HR_TRY(HR_CU(self->workspace->gpu->driver, error, cuEventSynchronize,
                     self->slots[next % self->slot_count]->event));
        hr_crew_raise(self->crew, &self->pieces_with_slot);
    }
    return HR_OK;
}

static void queue_pieces(transfer *self, reader *own) {
    hr_crew *crew = self->crew;
    for (piece at = {0}; at.number < self->piece_count; at = piece_after(self, &at)) {
        const size_t last_share = (at.number + 1) * SHARES_PER_PIECE - 1;
        for (size_t item = 0; hr_crew_claim_below(crew, last_share + 1, &item);) {
            read_share(self, own, item);
        }
        if (!hr_crew_await(crew, last_share, &self->shares_read[at.number % self->slot_count],
                           (at.number / self->slot_count + 1) * SHARES_PER_PIECE)) {
            return;
        }
        hr_error error;
        if (queue_piece(self, &at, &error) != HR_OK ||
            recycle_slot(self, at.number, &error) != HR_OK) {
            hr_crew_fail(crew, last_share, &error);
            return;
        }
    }
}

static void work(void *shared, int32_t worker) {
    transfer *self = shared;
    reader own = {.buffer = aligned_alloc(HR_GPU_ALIGNMENT, SHARE_BYTES)};
    if (own.buffer == NULL) {
        hr_crew_fail_for_memory(self->crew);
    } else if (worker == 0) {
        queue_pieces(self, &own);
    } else {
        read_shares(self, &own);
    }
    free(own.buffer);
}

hr_status hr_transfer_batches(hr_crew *crew, hr_engine *engine, const hr_window *window,
                              hr_slot **slots, size_t slot_count) {
    const hr_workspace *workspace = engine->workspace;
    transfer self = {
        .crew = crew, .workspace = workspace, .engine = engine, .window = window, .slots = slots};
    uint64_t bytes = 0;
    for (piece at = {0}; at.batch < window->batch_count; at = piece_after(&self, &at)) {
        self.piece_count++;
        bytes += piece_size(&self, &at);
    }
    self.slot_count = hr_min_u64(slot_count, self.piece_count);
    for (size_t slot = 0; slot < self.slot_count; slot++) {
        HR_TRY(hr_slot_take(workspace->gpu, &slots[slot], crew->call->error));
    }
    atomic_init(&self.pieces_with_slot, self.slot_count);
    const uint64_t useful = hr_min_u64(hr_divide_up(bytes, SHARE_BYTES), HR_MOST_READERS);
    const uint64_t affordable = slot_count * HR_BYTES_BESIDE_SLOT / SHARE_BYTES;
    const uint64_t readers = hr_window_is_sequential(window) ? 1 : hr_min_u64(useful, affordable);
    return hr_crew_run(crew, self.piece_count * SHARES_PER_PIECE, readers, work, &self);
}
