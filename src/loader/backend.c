#include "loader/backend.h"

#include "core/error.h"
#include "core/view.h"
#include "loader/crew.h"

#include <inttypes.h>

hr_status hr_load_check_backend(const hr_call *call, const char *other_decoder) {
    const hr_gpu *gpu = call->context->gpu;
    if (call->decompression != HR_DECOMPRESSION_HARDWARE) {
        return HR_OK;
    }
    if (gpu == NULL) {
        return HR_FAIL_ENGINE(call->error, "the read is on the CPU, and only GPUs have an engine");
    }
    if (gpu->driver->cuMemBatchDecompressAsync == NULL) {
        return HR_FAIL_ENGINE(call->error, "the NVIDIA driver is too old to offer an engine");
    }
    if (gpu->longest_chunk == 0) {
        return HR_FAIL_ENGINE(call->error, "%s has no decompression engine",
                              hr_device_label(call->context->device).text);
    }
    return other_decoder != NULL ? HR_FAIL_ENGINE(call->error, "%s", other_decoder) : HR_OK;
}

static hr_status refuse(const hr_job *job, const hr_tile *tile, const char *reason,
                        hr_error *error) {
    (void)HR_FAIL_ENGINE(error, "%s", reason);
    hr_name_tile(job->plan, tile->index, error);
    return HR_ERROR_UNSUPPORTED;
}

hr_status hr_engine_check_length(const hr_gpu *gpu, const hr_job *job, const hr_tile *tile,
                                 uint64_t bytes, hr_error *error) {
    if (bytes <= gpu->longest_chunk) {
        return HR_OK;
    }
    (void)HR_FAIL_ENGINE(error,
                         "it takes %" PRIu64 " bytes, but the engine's longest chunk is %" PRIu32,
                         bytes, gpu->longest_chunk);
    hr_name_tile(job->plan, tile->index, error);
    return HR_ERROR_UNSUPPORTED;
}

/* Where a gzip tile allows several widths, only its trailer tells whether it is longer. */
static uint64_t least_length(const hr_tile *tile) {
    const uint32_t narrowest = tile->widths & (0U - tile->widths);
    const uint32_t width = tile->codec == HR_CODEC_GZIP ? narrowest : hr_tile_widest(tile);
    return hr_max_u64(tile->size, tile->count * width);
}

/* A raw stream has no checksum, and nothing else would show that the engine had failed. */
bool hr_engine_may_take(const hr_gpu *gpu, const hr_batch *batch) {
    bool fits =
        (batch->needs & HR_NEEDS_DEFLATE) != 0 && (batch->needs & 1U << HR_CODEC_DEFLATE) == 0;
    for (const hr_tile *tile = batch->tiles; fits && tile < batch->tiles + batch->tile_count;
         tile++) {
        fits = !hr_codec_is_deflate(tile->codec) || least_length(tile) <= gpu->longest_chunk;
    }
    return fits;
}

static hr_status check_tile(const hr_call *call, const hr_job *job, const hr_tile *tile,
                            bool is_streamed) {
    hr_error *error = call->error;
    if (tile->codec == HR_CODEC_NONE || tile->codec == HR_CODEC_FILL) {
        return HR_OK;
    }
    if (tile->codec != HR_CODEC_GZIP && tile->codec != HR_CODEC_ZLIB) {
        return refuse(job, tile, "the engine decodes only gzip and zlib streams", error);
    }
    HR_TRY(hr_engine_check_length(call->context->gpu, job, tile, least_length(tile), error));
    return is_streamed || job->plan->to_host
               ? refuse(job, tile, "the memory limit leaves no room for it on the GPU", error)
               : HR_OK;
}

hr_status hr_engine_check_window(const hr_call *call, const hr_window *window) {
    if (call->decompression != HR_DECOMPRESSION_HARDWARE) {
        return HR_OK;
    }
    if (hr_window_is_sequential(window)) {
        (void)HR_FAIL_ENGINE(call->error, "the whole file is gzipped, which only the CPU inflates");
        hr_name_image(window->jobs->plan, call->error);
        return HR_ERROR_UNSUPPORTED;
    }
    for (size_t index = 0; index < window->streamed_count; index++) {
        HR_TRY(check_tile(call, window->streamed[index].job, window->streamed[index].tile, true));
    }
    if (window->host_batch_count > 0) {
        return check_tile(call, window->host_batches->job, window->host_batches->tiles, true);
    }
    for (size_t index = 0; index < window->batch_count; index++) {
        const hr_batch *batch = &window->batches[index];
        for (size_t tile = 0; tile < batch->tile_count; tile++) {
            HR_TRY(check_tile(call, batch->job, &batch->tiles[tile], false));
        }
    }
    return HR_OK;
}
