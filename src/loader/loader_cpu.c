/* Each worker reads a batch into its own buffer and decodes it from there, still in cache. */
#include "loader/halves.h"

#include "codecs/decode_cpu.h"
#include "core/error.h"
#include "core/poll.h"
#include "loader/large_tiles.h"
#include "loader/streamed.h"

#include <stdlib.h>

/* A worker takes up to this many batches in a row. Workers that write side by side fault on the
 * same huge page, and each then clears 2 MiB for nothing. */
#define LONGEST_CLAIM 16

typedef struct cpu_load {
    hr_crew *crew;
    const hr_window *window;
    uint64_t batch_bytes; /* the largest batch */
    uint64_t scratch;     /* the most that any tile needs */
    uint64_t width;
    atomic_size_t read_turn; /* the batch that may read a sequential source now */
} cpu_load;

hr_batch_policy hr_load_policy_cpu(const hr_call *call, uint64_t tiles) {
    /* A worker keeps room for the largest batch and for the largest scratch, which may be different
     * tiles'. Streaming is several times slower, so it pays only once few whole tiles would fit. */
    const uint64_t memory = hr_buffer_share(call->host_limit) - HR_STRETCH_BYTES - HR_DECODER_BYTES;
    const uint64_t at_once = hr_max_u64(hr_min_u64(tiles, (uint64_t)call->threads) / 4, 2);
    return (hr_batch_policy){
        .scratch = hr_decode_cpu_scratch,
        .enough_bytes = HR_STRETCH_BYTES,
        .enough_pixels = HR_STRETCH_BYTES / 2,
        .most_memory = UINT64_MAX,
        .largest_tile = tiles == 1 ? memory : memory / at_once,
        .longest_rice_tile = UINT64_MAX,
        .host_limit = call->host_limit,
        .beside_host_tile = HR_STRETCH_BYTES + HR_DECODER_BYTES,
    };
}

hr_cpu_target hr_cpu_target_of(const hr_crew *crew, const hr_job *job) {
    const hr_plan *plan = job->plan;
    return (hr_cpu_target){&plan->format, &plan->grid, job->pixels, crew->call->context->simd,
                           plan->crop};
}

void hr_measure_batches(const hr_batch *batches, size_t count, uint64_t *bytes, uint64_t *scratch) {
    for (const hr_batch *batch = batches; batch < batches + count; batch++) {
        *bytes = hr_max_u64(*bytes, batch->bytes);
        for (size_t tile = 0; tile < batch->tile_count; tile++) {
            *scratch = hr_max_u64(*scratch, hr_decode_cpu_scratch(&batch->tiles[tile]));
        }
    }
}

hr_status hr_read_in_turn(hr_crew *crew, const hr_batch *batch, size_t item, atomic_size_t *turn,
                          uint8_t *buffer, hr_error *error) {
    const bool in_turn = hr_source_is_sequential(batch->job->plan->source);
    if (in_turn && !hr_crew_await(crew, item, turn, item)) {
        return HR_FAIL(error, HR_ERROR_CANCELLED, "an earlier batch failed");
    }
    HR_TRY(hr_batch_read(batch, 0, batch->bytes, buffer, error));
    if (in_turn) {
        hr_crew_raise(crew, turn);
    }
    return HR_OK;
}

static hr_status load_batch(cpu_load *load, size_t item, hr_cpu_decoder *decoder, uint8_t *buffer,
                            hr_error *error) {
    const hr_batch *batch = &load->window->batches[item];
    const hr_cpu_target target = hr_cpu_target_of(load->crew, batch->job);
    const bool is_timed = load->crew->call->phase_times != NULL;
    const int64_t start = is_timed ? hr_now_ns() : 0;
    HR_TRY(hr_read_in_turn(load->crew, batch, item, &load->read_turn, buffer, error));
    if (is_timed) {
        const uint64_t workers = hr_min_u64(load->width, load->window->batch_count);
        atomic_fetch_add(&load->crew->reading_ns, (hr_now_ns() - start) / (int64_t)workers);
    }
    for (const hr_tile *tile = batch->tiles; tile < batch->tiles + batch->tile_count; tile++) {
        const hr_fault fault = hr_decode_cpu(decoder, &target, tile, buffer + tile->offset);
        if (fault != HR_FAULT_NONE) {
            return hr_fail_tile(batch->job->plan, tile->index, fault, error);
        }
    }
    return HR_OK;
}

/* Claims shrink towards the end, so that all workers finish together. */
static size_t claim_length(const cpu_load *load, size_t last_item) {
    if (hr_window_is_sequential(load->window)) {
        return 1;
    }
    const uint64_t share = (load->window->batch_count - last_item) / (4 * load->width);
    return hr_max_u64(1, hr_min_u64(share, LONGEST_CLAIM));
}

static void load_claims(cpu_load *load, int32_t worker, hr_cpu_decoder *decoder, uint8_t *buffer) {
    hr_crew *crew = load->crew;
    size_t claim_end = 0;
    for (size_t item = 0;; item++) {
        if (item == claim_end) {
            const size_t length = claim_length(load, item);
            item = hr_crew_claim(crew, length);
            claim_end = item + length;
        }
        if (!hr_crew_wants(crew, item)) {
            return;
        }
        hr_error error;
        if (load_batch(load, item, decoder, buffer, &error) != HR_OK) {
            hr_crew_fail(crew, item, &error);
            return;
        }
        hr_crew_progress(crew, worker, load->window->batches[item].pixels);
    }
}

static void work_on_batches(void *shared, int32_t worker) {
    cpu_load *load = shared;
    hr_cpu_decoder *decoder = hr_cpu_decoder_create(load->scratch);
    uint8_t *buffer = malloc(hr_max_u64(load->batch_bytes, 1));
    if (decoder != NULL && buffer != NULL) {
        load_claims(load, worker, decoder, buffer);
    } else {
        hr_crew_fail_for_memory(load->crew);
    }
    free(buffer);
    hr_cpu_decoder_destroy(decoder);
}

typedef struct cpu_sink {
    const hr_crew *crew;
    uint8_t *values;
} cpu_sink;

static hr_status lend_values(void *state, uint8_t **values, hr_error *error) {
    (void)error;
    *values = ((cpu_sink *)state)->values;
    return HR_OK;
}

static hr_status restore_stretch(void *state, const hr_job *job, const hr_tile *stretch,
                                 hr_error *error) {
    (void)error;
    const cpu_sink *sink = state;
    const hr_cpu_target target = hr_cpu_target_of(sink->crew, job);
    hr_restore_cpu(&target, stretch, sink->values, stretch->widths);
    return HR_OK;
}

static void work_on_streamed(void *shared, int32_t worker) {
    const cpu_load *load = shared;
    cpu_sink state = {load->crew, malloc(HR_STRETCH_BYTES)};
    if (state.values == NULL) {
        hr_crew_fail_for_memory(load->crew);
        return;
    }
    const hr_stretch_sink sink = {lend_values, restore_stretch, HR_STRETCH_BYTES, &state};
    hr_streamed_work(load->crew, worker, load->window, &sink);
    free(state.values);
}

hr_status hr_load_window_cpu(hr_crew *crew, const hr_window *window) {
    cpu_load load = {.crew = crew, .window = window};
    hr_measure_batches(window->batches, window->batch_count, &load.batch_bytes, &load.scratch);
    const uint64_t memory = hr_buffer_share(crew->call->host_limit);
    const uint64_t affordable = memory / (load.batch_bytes + load.scratch + HR_DECODER_BYTES);
    load.width = hr_max_u64(1, hr_min_u64(affordable, (uint64_t)crew->call->threads));
    HR_TRY(hr_has_large_tiles(crew->call, window, load.width)
               ? hr_load_large_tiles(crew, window)
               : hr_crew_run(crew, window->batch_count, load.width, work_on_batches, &load));
    return hr_crew_run(crew, window->streamed_count,
                       hr_streamed_width(window, memory, HR_STRETCH_BYTES), work_on_streamed,
                       &load);
}
