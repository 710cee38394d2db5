#include "loader/engine.h"

#include "codecs/engine_params.h"
#include "codecs/inflate_shape.h"
#include "codecs/wrapper.h"
#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/memory.h"
#include "loader/backend.h"
#include "loader/crew.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_required(const hr_call *call) {
    return call->decompression == HR_DECOMPRESSION_HARDWARE;
}

/* The byte counts lie at the very end of a buffer. */
static uint64_t count_bytes(const hr_batch *batch) {
    return hr_round_up(batch->tile_count * sizeof(uint32_t), HR_GPU_ALIGNMENT);
}

/* The engine does not stop at a tile's expected size. So that a damaged stream runs into nothing
 * but its neighbours' scratch, a gap as long as the longest chunk follows that. */
hr_status hr_engine_room(const hr_call *call, const hr_window *window, uint64_t memory,
                         uint64_t *room) {
    const hr_gpu *gpu = call->context->gpu;
    *room = 0;
    if (gpu->longest_chunk == 0 || call->decompression == HR_DECOMPRESSION_CUDA ||
        hr_window_is_sequential(window)) {
        return HR_OK;
    }
    const uint64_t gap = hr_round_up(gpu->longest_chunk, HR_GPU_ALIGNMENT);
    for (size_t index = 0; index < window->batch_count; index++) {
        const hr_batch *batch = &window->batches[index];
        if (hr_engine_may_take(gpu, batch)) {
            *room = hr_max_u64(*room, gap + count_bytes(batch));
        }
    }
    if (*room == 0 || hr_largest_buffer(window) + *room + HR_WORKSPACE_SLACK <= memory) {
        return HR_OK;
    }
    *room = 0;
    return is_required(call) ? HR_FAIL_ENGINE(call->error,
                                              "the memory limit leaves no room for the %" PRIu64
                                              " spare bytes that the engine needs",
                                              gap)
                             : HR_OK;
}

/* The operations last until the close, as nothing says when the driver has read them. */
static hr_status list_batches(hr_engine *engine) {
    const hr_workspace *workspace = engine->workspace;
    const hr_window *window = workspace->window;
    size_t tiles = 0;
    for (size_t batch = 0; batch < window->batch_count; batch++) {
        tiles += window->batches[batch].tile_count;
    }
    const size_t list_bytes = window->batch_count * sizeof(hr_cu_decompression *);
    engine->batches =
        (hr_cu_decompression **)calloc(1, list_bytes + (tiles + 1) * sizeof(hr_cu_decompression));
    if (engine->batches == NULL) {
        return HR_FAIL_MEMORY(workspace->call->error);
    }
    hr_cu_decompression *next = (hr_cu_decompression *)(engine->batches + window->batch_count);
    for (size_t batch = 0; batch < window->batch_count; batch++) {
        const bool may_take = hr_engine_may_take(workspace->gpu, &window->batches[batch]);
        engine->batches[batch] = may_take ? next : NULL;
        next += window->batches[batch].tile_count;
    }
    return HR_OK;
}

static bool takes(const hr_engine *engine, size_t batch) {
    return engine->batches != NULL && engine->batches[batch] != NULL;
}

hr_status hr_engine_open(hr_engine *engine, const hr_workspace *workspace) {
    const hr_call *call = workspace->call;
    *engine = (hr_engine){.workspace = workspace};
    if (workspace->spare_bytes == 0) {
        return HR_OK;
    }
    bool reaches = false;
    HR_TRY(hr_gpu_engine_reaches(workspace->gpu, workspace->allocation, &reaches, call->error));
    if (!reaches) {
        return is_required(call) ? HR_FAIL_ENGINE(call->error, "the context's allocator gives "
                                                               "memory that the engine cannot use")
                                 : HR_OK;
    }
    return list_batches(engine);
}

void hr_engine_close(hr_engine *engine) {
    free((void *)engine->batches);
}

/* One DEFLATE tile of the batch that is being inspected. */
typedef struct inspection {
    const hr_workspace *workspace;
    hr_cu_decompression **verdict; /* the batch's entry in the engine */
    const hr_batch *batch;
    const hr_staged_bytes *staged;
    const hr_tile *tile;
    hr_cu_decompression *operation;
    hr_error *error;
} inspection;

/* Leaves the batch to the kernels, which find a trailer wherever it is and name any damage. */
static hr_status decline(const inspection *self, hr_fault fault) {
    *self->verdict = NULL;
    return is_required(self->workspace->call)
               ? hr_fail_tile(self->batch->job->plan, self->tile->index, fault, self->error)
               : HR_OK;
}

/* `encoded` is where the batch's bytes will be on the GPU. */
static hr_status inspect_header(const inspection *self, const uint8_t *encoded) {
    const hr_tile *tile = self->tile;
    const uint32_t payload = (uint32_t)hr_tile_payload(tile);
    const uint64_t skipped = tile->offset - self->staged->begin;
    const uint32_t at_hand = (uint32_t)hr_min_u64(payload, self->staged->size - skipped);
    uint32_t header = 0;
    hr_fault fault = hr_read_wrapper(tile->codec, self->staged->bytes + skipped, at_hand, &header);
    if (fault == HR_FAULT_TRUNCATED && at_hand < payload) { /* it goes on in the next slot */
        uint8_t *whole = malloc(payload);
        const hr_status status =
            whole != NULL ? hr_batch_read(self->batch, tile->offset, payload, whole, self->error)
                          : HR_FAIL_MEMORY(self->error);
        fault = status == HR_OK ? hr_read_wrapper(tile->codec, whole, payload, &header) : fault;
        free(whole);
        HR_TRY(status);
    }
    const uint32_t wrapper = header + hr_trailer_bytes(tile->codec);
    if (fault != HR_FAULT_NONE || wrapper >= payload) {
        return decline(self, fault != HR_FAULT_NONE ? fault : HR_FAULT_TRUNCATED);
    }
    self->operation->source = encoded + tile->offset + header;
    self->operation->source_bytes = payload - wrapper;
    self->operation->expected_bytes = hr_tile_decoded_bytes(tile);
    return HR_OK;
}

/* A gzip tile ends with its length, unless spare bytes follow. */
static hr_status inspect_length(const inspection *self) {
    const hr_tile *tile = self->tile;
    uint8_t word[4];
    const uint64_t place = tile->offset + hr_tile_payload(tile) - sizeof word;
    if (place >= self->staged->begin) {
        memcpy(word, self->staged->bytes + (place - self->staged->begin), sizeof word);
    } else {
        HR_TRY(hr_batch_read(self->batch, place, sizeof word, word, self->error));
    }
    const uint32_t length = hr_little_endian_word(word);
    if (hr_tile_width_for(tile, length) == 0) {
        return decline(self, HR_FAULT_ENGINE);
    }
    const hr_workspace *workspace = self->workspace;
    self->operation->expected_bytes = length;
    if (length > workspace->gpu->longest_chunk) {
        *self->verdict = NULL;
    }
    return is_required(workspace->call)
               ? hr_engine_check_length(workspace->gpu, self->batch->job, tile, length, self->error)
               : HR_OK;
}

static bool holds(const hr_staged_bytes *staged, uint64_t place) {
    return place - staged->begin < staged->size;
}

hr_status hr_engine_inspect(hr_engine *engine, size_t batch, const hr_staged_bytes *staged,
                            hr_error *error) {
    if (!takes(engine, batch)) {
        return HR_OK;
    }
    const hr_workspace *workspace = engine->workspace;
    const hr_batch *whole = &workspace->window->batches[batch];
    const uint8_t *encoded = hr_workspace_buffer(workspace, batch) + hr_batch_bytes_start(whole);
    inspection self = {workspace, &engine->batches[batch], whole, staged,
                       NULL,      engine->batches[batch],  error};
    for (size_t index = 0; takes(engine, batch) && index < whole->tile_count; index++) {
        const hr_tile *tile = self.tile = &whole->tiles[index];
        if (!hr_codec_is_deflate(tile->codec)) {
            continue;
        }
        if (hr_tile_payload(tile) == 0) {
            return decline(&self, HR_FAULT_TRUNCATED);
        }
        if (holds(staged, tile->offset)) {
            HR_TRY(inspect_header(&self, encoded));
        }
        if (takes(engine, batch) && tile->codec == HR_CODEC_GZIP &&
            holds(staged, tile->offset + hr_tile_payload(tile) - 1)) {
            HR_TRY(inspect_length(&self));
        }
        self.operation++;
    }
    return HR_OK;
}

static hr_status inflate_and_check(hr_engine *engine, size_t batch, const hr_decode_params *params,
                                   hr_error *error) {
    const hr_workspace *workspace = engine->workspace;
    const hr_batch *whole = &workspace->window->batches[batch];
    uint32_t *written = (uint32_t *)(hr_workspace_buffer(workspace, batch) +
                                     workspace->buffer_bytes - count_bytes(whole));
    size_t count = 0;
    for (size_t index = 0; index < whole->tile_count; index++) {
        const hr_tile *tile = &whole->tiles[index];
        if (hr_codec_is_deflate(tile->codec)) {
            hr_cu_decompression *operation = &engine->batches[batch][count++];
            operation->target = params->scratch + tile->scratch;
            operation->written_bytes = &written[index];
            operation->algorithm = HR_CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE;
            engine->bytes += tile->size;
        }
    }
    engine->tiles += count;
    void *stream = hr_workspace_lane(workspace, batch)->stream;
    HR_TRY(HR_CU(workspace->gpu->driver, error, cuMemBatchDecompressAsync, engine->batches[batch],
                 count, 0, NULL, stream));
    hr_engine_params check = {*params, written};
    check.decode.pixels = whole->job->plan->crop != NULL ? NULL : params->pixels;
    const hr_launch launch = {"engine",           "hr_check_engine_tiles",   params->tile_count,
                              HR_INFLATE_THREADS, sizeof(hr_inflate_shared), stream};
    return hr_gpu_launch(workspace->gpu, &launch, &check, error);
}

hr_status hr_engine_decode(hr_engine *engine, size_t batch, hr_error *error) {
    const hr_workspace *workspace = engine->workspace;
    const hr_batch *whole = &workspace->window->batches[batch];
    uint8_t *memory = hr_workspace_buffer(workspace, batch);
    hr_decode_params params = hr_workspace_params(workspace, whole->job);
    params.tiles = (const hr_tile *)memory;
    params.tile_count = (uint32_t)whole->tile_count;
    params.encoded = memory + hr_batch_bytes_start(whole);
    params.scratch = memory + hr_batch_scratch_start(whole);
    uint32_t needs = whole->needs;
    if (takes(engine, batch)) {
        HR_TRY(inflate_and_check(engine, batch, &params, error));
        needs &= ~(HR_NEEDS_DEFLATE | HR_NEEDS_SPLIT);
    }
    return hr_workspace_decode(workspace, whole->job, &params, needs,
                               hr_workspace_lane(workspace, batch)->stream, error);
}
