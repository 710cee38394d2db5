/* Shares the frames among threads. A long frame is cut into spans of whole chunks, by its length
 * alone, and the spans are merged in order once they are all done. */
#include "ops/stats.h"

#include "core/error.h"
#include "ops/flat.h"
#include "ops/stats_chunk.h"

enum {
    /* The least that a thread takes at once: some 20 us of work, which repays waking it. */
    TASK_BYTES = 32 * HR_CPU_CHUNK_BYTES,
    /* What finishing a frame costs, as bytes read in the same time. */
    FRAME_COST_BYTES = 256,
    MAX_SPANS_PER_FRAME = HR_MAX_THREADS
};

typedef struct stats_run {
    const hr_call *call;
    const hr_stats_job *job;
    hr_stats_chunk_fn kernel;
    uint64_t span_length;
    uint64_t spans_per_frame;
    uint64_t spans_per_task;
    hr_moments *partials; /* one for each span of the batch; NULL if a frame is one span */
    /* The batch's spans, counted through all frames. */
    uint64_t first_span;
    uint64_t end_span;
    atomic_uint_fast64_t next_span;
    hr_status status; /* worker 0's alone */
} stats_run;

static hr_moments summarise_chunk(const stats_run *run, const char *frame, uint64_t first,
                                  size_t length) {
    const hr_frames *frames = &run->job->frames;
    const hr_key_format *format = &run->job->format;
    if (hr_frames_are_dense(frames, format->bytes)) {
        return run->kernel(format, frame + first * format->bytes, length);
    }
    _Alignas(64) char gathered[HR_CPU_CHUNK_BYTES];
    hr_flat flat;
    hr_flat_of_frame(frames, frame, format->bytes, &flat);
    return run->kernel(format, hr_flat_run(&flat, first, length, gathered), length);
}

static void summarise_span(const stats_run *run, uint64_t span) {
    const hr_stats_job *job = run->job;
    const uint64_t chunk_length = HR_CPU_CHUNK_BYTES / job->format.bytes;
    const uint64_t frame = span / run->spans_per_frame;
    const uint64_t first = span % run->spans_per_frame * run->span_length;
    const uint64_t end = hr_min_u64(first + run->span_length, job->frames.length);
    hr_moments moments = {0};
    for (uint64_t at = first; at < end; at += chunk_length) {
        const hr_moments chunk = summarise_chunk(run, hr_frame_start(&job->frames, frame), at,
                                                 hr_min_u64(chunk_length, end - at));
        moments = hr_moments_merge(&job->format, moments, chunk);
    }
    if (run->partials != NULL) {
        run->partials[span - run->first_span] = moments;
    } else {
        job->summaries[frame] = hr_moments_summary(&job->format, moments, job->frames.length);
    }
}

static hr_status report_progress(const stats_run *run, uint64_t spans_done) {
    return hr_call_progress(run->call, spans_done, run->job->frames.count * run->spans_per_frame,
                            run->call->error);
}

static void work(void *shared, int32_t worker) {
    stats_run *run = shared;
    for (;;) {
        const uint64_t first = atomic_fetch_add(&run->next_span, run->spans_per_task);
        if (first >= run->end_span) {
            return;
        }
        if (worker == 0) {
            run->status = report_progress(run, first);
            if (run->status != HR_OK) {
                atomic_store(&run->next_span, run->end_span);
                return;
            }
        }
        const uint64_t end = hr_min_u64(first + run->spans_per_task, run->end_span);
        for (uint64_t span = first; span < end; span++) {
            summarise_span(run, span);
        }
    }
}

static hr_status run_batch(stats_run *run, uint64_t first_frame, uint64_t frames) {
    const hr_stats_job *job = run->job;
    const uint64_t spans = frames * run->spans_per_frame;
    run->first_span = first_frame * run->spans_per_frame;
    run->end_span = run->first_span + spans;
    atomic_store(&run->next_span, run->first_span);
    const uint64_t width =
        hr_min_u64((uint64_t)run->call->threads, hr_divide_up(spans, run->spans_per_task));
    hr_threads_run(run->call->context->threads, (int32_t)width, work, run);
    HR_TRY(run->status);

    for (uint64_t frame = 0; run->partials != NULL && frame < frames; frame++) {
        const hr_moments *partials = run->partials + frame * run->spans_per_frame;
        hr_moments moments = {0};
        for (uint64_t span = 0; span < run->spans_per_frame; span++) {
            moments = hr_moments_merge(&job->format, moments, partials[span]);
        }
        job->summaries[first_frame + frame] =
            hr_moments_summary(&job->format, moments, job->frames.length);
    }
    return report_progress(run, run->end_span);
}

hr_status hr_stats_cpu(const hr_call *call, const hr_stats_job *job) {
    const uint64_t length = hr_max_u64(job->frames.length, 1);
    stats_run run = {.call = call,
                     .job = job,
                     .kernel = hr_stats_chunk_kernel(&job->format, call->context->simd)};
    run.span_length =
        hr_round_up(hr_divide_up(length, MAX_SPANS_PER_FRAME), TASK_BYTES / job->format.bytes);
    run.spans_per_frame = hr_divide_up(length, run.span_length);
    run.spans_per_task = hr_divide_up(TASK_BYTES, length * job->format.bytes + FRAME_COST_BYTES);

    const size_t frame_bytes =
        run.spans_per_frame > 1 ? run.spans_per_frame * sizeof(hr_moments) : 0;
    uint64_t batch = job->frames.count;
    HR_TRY(hr_stats_fit_batch(call, call->host_limit, frame_bytes, &batch));
    void *partials = NULL;
    HR_TRY(hr_call_allocate(call, batch * frame_bytes, &partials));
    run.partials = partials;
    hr_status status = HR_OK;
    for (uint64_t first = 0; status == HR_OK && first < job->frames.count; first += batch) {
        status = run_batch(&run, first, hr_min_u64(batch, job->frames.count - first));
    }
    hr_call_release(call, partials, batch * frame_bytes);
    return status;
}
