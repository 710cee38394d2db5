/* Launches the kernels of stats.cu. Chunks and block sizes follow from the view's shape and strides
 * and the GPU's size, never from the memory limit, because the result's last bits do. */
#include "ops/stats.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/staging.h"
#include "ops/result.h"
#include "ops/stats_params.h"

#include <stdlib.h>

/* A block's share of a dense frame. It has a multiprocessor to itself, whose part of the bandwidth
 * is lost while it starts and ends, so chunks are long: up to the length at which the exact sums of
 * 16-bit integers still fit in a double. */
#define LONGEST_CHUNK ((uint64_t)1 << 21)
#define SHORTEST_CHUNK ((uint64_t)1 << 15)
#define CHUNK_STEP 4096

enum {
    /* With one accumulator for each thread, these keep moments.h's bound under 1e-9. */
    STRIDED_CHUNK_LENGTH = 16384,
    THREAD_CHUNK_LENGTH = 512,
    WARP_THREADS = 32,
    /* A block gets more threads only while each has this many elements, or partial results. */
    ELEMENTS_PER_THREAD = 64,
    PARTIALS_PER_THREAD = 5,
    /* Up to here a frame costs less to read than to share among a warp. */
    SHORT_FRAME_LENGTH = 64,
    /* Kernels write up to this many summaries straight to the host, which saves a copy's latency.
     */
    MAX_PINNED_SUMMARIES = 1024,
    /* The host merges this many of a lone frame's chunks sooner than a second kernel does. */
    MAX_HOST_CHUNKS = 256,
    MAX_BATCH_CHUNKS = INT32_MAX /* the most blocks in a grid */
};

typedef struct stats_plan {
    hr_stats_params params;
    const char *kernel;
    uint32_t threads;
    uint64_t batch_frames;
} stats_plan;

static const char *kernel_name(const hr_key_format *format, bool dense) {
    static const char *const names[][2] = {
        {"stats_strided_int8", "stats_dense_int8"},
        {"stats_strided_int16", "stats_dense_int16"},
        {"stats_strided_int32", "stats_dense_int32"},
        {"stats_strided_int64", "stats_dense_int64"},
        {"stats_strided_float32", "stats_dense_float32"},
        {"stats_strided_float64", "stats_dense_float64"},
    };
    return names[__builtin_ctz(format->bytes) + (format->is_float ? 2 : 0)][dense];
}

static uint32_t block_threads(uint64_t items, uint64_t items_per_thread, uint32_t most) {
    uint32_t threads = WARP_THREADS;
    while (threads < most && threads * items_per_thread < items) {
        threads *= 2;
    }
    return threads;
}

/* Where frames lie closer together than their elements, as the columns of an image do, the threads
 * of a warp read adjacent memory if each takes a frame of its own. */
static bool frames_interleave(const hr_frames *frames) {
    const hr_axis across = frames->axes[frames->inner_axes];
    return across.extent >= WARP_THREADS && llabs(across.stride) < frames->axes[0].stride;
}

/* Cuts the input into equal chunks that fill the GPU a whole number of times. */
static uint32_t dense_chunk_length(const hr_gpu *gpu, uint64_t elements) {
    const uint64_t waves = hr_divide_up(elements, gpu->multiprocessors * LONGEST_CHUNK);
    const uint64_t length = hr_divide_up(elements, hr_max_u64(waves, 1) * gpu->multiprocessors);
    return (uint32_t)hr_max_u64(hr_round_up(length, CHUNK_STEP), SHORTEST_CHUNK);
}

static void plan_chunks(const hr_gpu *gpu, const hr_stats_job *job, stats_plan *plan) {
    hr_stats_params *params = &plan->params;
    const uint64_t length = job->frames.length;
    *params = (hr_stats_params){.results = {.format = job->format, .frame_length = length},
                                .frames = job->frames};
    params->thread_per_chunk = length <= SHORT_FRAME_LENGTH || frames_interleave(&job->frames);
    const bool dense =
        !params->thread_per_chunk && hr_frames_are_dense(&job->frames, job->format.bytes);
    plan->kernel = kernel_name(&job->format, dense);
    if (params->thread_per_chunk) {
        params->chunk_length = THREAD_CHUNK_LENGTH;
        plan->threads = block_threads(job->frames.count, 1, HR_STATS_THREADS);
    } else {
        params->chunk_length =
            dense ? dense_chunk_length(gpu, job->frames.count * length) : STRIDED_CHUNK_LENGTH;
        plan->threads = block_threads(length, ELEMENTS_PER_THREAD, HR_STATS_THREADS);
    }
    params->results.chunks_per_frame = hr_max_u64(hr_divide_up(length, params->chunk_length), 1);
}

static hr_status launch_chunks(const hr_call *call, const stats_plan *plan) {
    const hr_stats_params *params = &plan->params;
    const uint32_t chunks_per_block = params->thread_per_chunk ? plan->threads : 1;
    const hr_launch launch = {.module = "stats",
                              .kernel = plan->kernel,
                              .blocks =
                                  (uint32_t)hr_divide_up(params->batch_chunks, chunks_per_block),
                              .threads = plan->threads,
                              .stream = call->stream};
    return hr_gpu_launch(call->context->gpu, &launch, params, call->error);
}

static uint32_t merge_threads(const hr_stats_results *results) {
    return block_threads(results->chunks_per_frame, PARTIALS_PER_THREAD, HR_STATS_MERGE_THREADS);
}

static hr_status launch_batch(const hr_call *call, const stats_plan *plan) {
    const hr_stats_results *results = &plan->params.results;
    HR_TRY(launch_chunks(call, plan));
    if (results->partials == NULL) {
        return HR_OK;
    }
    const hr_launch launch = {
        "stats", "stats_merge", plan->params.batch_frames, merge_threads(results), 0, call->stream};
    return hr_gpu_launch(call->context->gpu, &launch, results, call->error);
}

/* Merges one frame's chunks in the order of stats_merge, and so to the same bits. */
static hr_summary merge_on_host(const hr_stats_results *results) {
    const uint64_t count = results->chunks_per_frame;
    const uint32_t threads = merge_threads(results);
    hr_moments *partials = results->partials;
    for (uint64_t at = 0; at < count; at++) {
        __builtin_prefetch(&partials[at]); /* the GPU's writes left none of them in cache */
    }
    for (uint64_t at = threads; at < count; at++) {
        hr_moments *total = &partials[at & (threads - 1)];
        *total = hr_moments_merge(&results->format, *total, partials[at]);
    }
    for (uint32_t half = threads / 2; half > 0; half /= 2) {
        for (uint32_t at = 0; at < half && at + half < count; at++) {
            partials[at] = hr_moments_merge(&results->format, partials[at], partials[at + half]);
        }
    }
    return hr_moments_summary(&results->format, partials[0], results->frame_length);
}

/* Each batch's summaries go through `relay`, unless that is NULL. */
static hr_status queue_batches(const hr_call *call, stats_plan *plan, hr_summary *relay,
                               hr_summary *summaries) {
    hr_stats_params *params = &plan->params;
    for (uint64_t first = 0; first < params->frames.count; first += plan->batch_frames) {
        const uint64_t frames = hr_min_u64(plan->batch_frames, params->frames.count - first);
        params->first_frame = first;
        params->batch_frames = (uint32_t)frames;
        params->batch_chunks = (uint32_t)(frames * params->results.chunks_per_frame);
        params->results.summaries = relay != NULL ? relay : summaries + first;
        HR_TRY(launch_batch(call, plan));
        if (relay != NULL) {
            HR_TRY(call->context->backend->copy(call->context, summaries + first, relay,
                                                frames * sizeof *relay, HR_DEVICE_TO_HOST,
                                                call->stream, call->error));
        }
    }
    return HR_OK;
}

/* `relayed` says that kernels cannot address `summaries`. */
static hr_status queue_stats(const hr_call *call, stats_plan *plan, hr_summary *summaries,
                             bool relayed) {
    const uint64_t chunks = plan->params.results.chunks_per_frame;
    if (chunks > MAX_BATCH_CHUNKS) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT, "too many elements for one summary on a GPU");
    }
    const size_t partial_bytes = chunks > 1 ? chunks * sizeof(hr_moments) : 0;
    const size_t frame_bytes = partial_bytes + (relayed ? sizeof(hr_summary) : 0);
    plan->batch_frames = hr_min_u64(plan->params.frames.count, MAX_BATCH_CHUNKS / chunks);
    HR_TRY(hr_stats_fit_batch(call, call->device_limit, frame_bytes, &plan->batch_frames));

    const size_t scratch_bytes = plan->batch_frames * frame_bytes;
    void *scratch = NULL;
    HR_TRY(hr_call_allocate(call, scratch_bytes, &scratch));
    plan->params.results.partials = chunks > 1 ? scratch : NULL;
    void *relay = relayed ? (char *)scratch + plan->batch_frames * partial_bytes : NULL;
    const hr_status status = queue_batches(call, plan, relay, summaries);
    hr_call_release(call, scratch, scratch_bytes);
    return status;
}

/* Has the kernels write a few results straight to `pinned`. */
static hr_status run_through_slot(const hr_call *call, stats_plan *plan, void *pinned,
                                  hr_summary *summaries) {
    hr_stats_params *params = &plan->params;
    if (params->frames.count == 1 && params->results.chunks_per_frame <= MAX_HOST_CHUNKS) {
        params->batch_frames = 1;
        params->batch_chunks = (uint32_t)params->results.chunks_per_frame;
        params->results.partials = pinned;
        HR_TRY(hr_wait_after(call, launch_chunks(call, plan)));
        *summaries = merge_on_host(&params->results);
        return HR_OK;
    }
    HR_TRY(hr_wait_after(call, queue_stats(call, plan, pinned, false)));
    memcpy(summaries, pinned, params->frames.count * sizeof *summaries);
    return HR_OK;
}

hr_status hr_stats_cuda(const hr_call *call, const hr_stats_job *job) {
    stats_plan plan;
    plan_chunks(call->context->gpu, job, &plan);
    if (!job->summaries_on_host) {
        return queue_stats(call, &plan, job->summaries, false);
    }
    if (job->frames.count > MAX_PINNED_SUMMARIES) {
        return hr_wait_after(call, queue_stats(call, &plan, job->summaries, true));
    }
    hr_slot *slot = NULL;
    HR_TRY(hr_slot_take(call->context->gpu, &slot, call->error));
    const hr_status status = run_through_slot(call, &plan, slot->bytes, job->summaries);
    hr_slot_return(call->context->gpu, slot);
    return status;
}
