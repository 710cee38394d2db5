#include "loader/large_tiles.h"

#include "codecs/decode_cpu.h"
#include "context/context.h"
#include "core/error.h"
#include "core/poll.h"
#include "loader/halves.h"
#include "loader/relay.h"

#include <string.h>

/* Sharing a tile out costs a few milliseconds, and about doubles the work. So it beats a thread for
 * each tile only if there are this many bytes in a tile, and threads, for each that would be busy.
 */
#define BYTES_PER_BUSY_THREAD (4 * HR_MIB)
#define THREADS_PER_BUSY_THREAD 5

/* Workers that share a huge page would each clear it. */
#define SHARE_BYTES (2 * HR_MIB)
#define PAGE_BYTES (4 * HR_KIB)

typedef struct large_tile {
    hr_crew *crew;
    const hr_batch *batch;
    uint8_t *encoded;
    uint8_t *values;
    uint64_t spare_memory;
    uint32_t width; /* of a value */
} large_tile;

bool hr_has_large_tiles(const hr_call *call, const hr_window *window, uint64_t at_once) {
    const uint64_t busy = hr_min_u64(window->batch_count, at_once);
    const uint64_t threads = (uint64_t)call->threads;
    if (threads == 1 || busy == 0 || busy > hr_max_u64(threads / THREADS_PER_BUSY_THREAD, 1) ||
        hr_window_is_sequential(window)) {
        return false;
    }
    uint64_t bytes = 0;
    for (const hr_batch *batch = window->batches; batch < window->batches + window->batch_count;
         batch++) {
        if (batch->tile_count > 1 || !hr_codec_is_deflate(batch->tiles->codec) ||
            batch->job->plan->crop != NULL) {
            return false;
        }
        bytes += hr_tile_decoded_bytes(batch->tiles);
    }
    return bytes / window->batch_count >= busy * BYTES_PER_BUSY_THREAD;
}

/* Also brings in the pages of the values, which the thread that inflates would do alone. */
static hr_status read_share(void *shared, size_t item, int32_t worker, hr_error *error) {
    (void)worker;
    const large_tile *self = shared;
    const uint64_t begin = item * SHARE_BYTES;
    const hr_tile *tile = self->batch->tiles;
    const uint64_t likely = hr_min_u64(hr_tile_decoded_bytes(tile),
                                       tile->count * self->batch->job->plan->format.stored_size);
    const uint64_t end = hr_min_u64(begin + SHARE_BYTES, likely);
    for (uint64_t at = begin; at < end; at += PAGE_BYTES) {
        self->values[at] = 0;
    }
    const uint64_t bytes = self->batch->bytes;
    return begin >= bytes
               ? HR_OK
               : hr_batch_read(self->batch, begin, hr_min_u64(bytes - begin, SHARE_BYTES),
                               self->encoded + begin, error);
}

static uint64_t pixels_per_share(const large_tile *self) {
    const uint64_t even = hr_divide_up(self->batch->pixels, (uint64_t)self->crew->call->threads);
    return hr_min_u64(SHARE_BYTES / self->batch->job->plan->format.output_size, even);
}

static hr_status restore_share(void *shared, size_t item, int32_t worker, hr_error *error) {
    (void)error;
    const large_tile *self = shared;
    const hr_tile *tile = self->batch->tiles;
    const hr_cpu_target target = hr_cpu_target_of(self->crew, self->batch->job);
    const uint64_t first = item * pixels_per_share(self);
    const uint64_t count = hr_min_u64(pixels_per_share(self), tile->count - first);
    hr_restore_range_cpu(&target, tile, self->values, self->width, first, count);
    hr_crew_progress(self->crew, worker, count);
    return HR_OK;
}

static hr_status inflate_tile(large_tile *self) {
    const hr_call *call = self->crew->call;
    const hr_tile *tile = self->batch->tiles;
    const uint64_t threads = hr_relay_width(call, self->spare_memory);
    size_t length = 0;
    if (threads > 0) {
        HR_TRY(hr_relay_inflate(self->crew, threads, tile, self->encoded, self->values, &length));
    }
    hr_fault fault = HR_FAULT_NONE;
    if (length == 0) {
        hr_cpu_decoder *decoder = hr_cpu_decoder_create(0);
        if (decoder == NULL) {
            return HR_FAIL_MEMORY(call->error);
        }
        fault = hr_inflate_cpu(decoder, tile, self->encoded, self->values,
                               hr_tile_decoded_bytes(tile), &length);
        hr_cpu_decoder_destroy(decoder);
    }
    self->width = hr_tile_width_for(tile, length);
    fault = fault == HR_FAULT_NONE && self->width == 0 ? HR_FAULT_LENGTH : fault;
    return fault == HR_FAULT_NONE
               ? HR_OK
               : hr_fail_tile(self->batch->job->plan, tile->index, fault, call->error);
}

static hr_status load_tile(large_tile *self) {
    hr_crew *crew = self->crew;
    const hr_batch *batch = self->batch;
    const uint64_t bytes = hr_max_u64(batch->bytes, hr_tile_decoded_bytes(batch->tiles));
    const int64_t start = hr_now_ns();
    HR_TRY(hr_crew_run_each(crew, hr_divide_up(bytes, SHARE_BYTES), UINT64_MAX, read_share, self));
    atomic_fetch_add(&crew->reading_ns, hr_now_ns() - start);
    memset(self->encoded + batch->bytes, 0, HR_DEFLATE_PADDING);
    HR_TRY(inflate_tile(self));
    return hr_crew_run_each(crew, hr_divide_up(batch->pixels, pixels_per_share(self)), UINT64_MAX,
                            restore_share, self);
}

hr_status hr_load_large_tiles(hr_crew *crew, const hr_window *window) {
    const hr_call *call = crew->call;
    uint64_t encoded = 0;
    uint64_t values = 0;
    hr_measure_batches(window->batches, window->batch_count, &encoded, &values);
    const uint64_t bytes = values + encoded + HR_DEFLATE_PADDING;
    const uint64_t share = hr_buffer_share(call->host_limit);
    void *memory = NULL;
    HR_TRY(hr_backend_cpu.allocate(call->context, bytes, NULL, &memory, call->error));
    large_tile self = {.crew = crew,
                       .encoded = (uint8_t *)memory + values,
                       .values = memory,
                       .spare_memory = share - hr_min_u64(bytes + HR_DECODER_BYTES, share)};
    hr_status status = HR_OK;
    for (size_t index = 0; status == HR_OK && index < window->batch_count; index++) {
        self.batch = &window->batches[index];
        status = load_tile(&self);
    }
    hr_backend_cpu.release(call->context, memory, bytes, NULL);
    return status;
}
