#include "loader/phases.h"

#include "core/error.h"
#include "core/poll.h"
#include "cuda/memory.h"
#include "loader/halves.h"

#include <stdlib.h>

/* The crew's items are the stretches of all batches, which workers claim as in a real transfer. */
typedef struct reading {
    hr_crew *crew;
    const hr_window *window;
} reading;

static size_t stretches_of(const hr_batch *batch) {
    return hr_divide_up(batch->bytes, HR_STRETCH_BYTES);
}

static void read_stretches(void *shared, int32_t worker) {
    (void)worker;
    const reading *self = shared;
    uint8_t *buffer = malloc(HR_STRETCH_BYTES);
    if (buffer == NULL) {
        hr_crew_fail_for_memory(self->crew);
        return;
    }
    const hr_batch *batch = self->window->batches;
    size_t first = 0; /* the batch's first stretch */
    for (size_t item = 0; hr_crew_wants(self->crew, item = hr_crew_claim(self->crew, 1));) {
        while (item >= first + stretches_of(batch)) {
            first += stretches_of(batch++);
        }
        const uint64_t at = (item - first) * HR_STRETCH_BYTES;
        const uint64_t size = hr_min_u64(HR_STRETCH_BYTES, batch->bytes - at);
        hr_error error;
        if (hr_batch_read(batch, at, size, buffer, &error) != HR_OK) {
            hr_crew_fail(self->crew, item, &error);
        }
    }
    free(buffer);
}

static hr_status time_reading(hr_crew *crew, const hr_window *window) {
    size_t stretches = 0;
    for (size_t batch = 0; batch < window->batch_count; batch++) {
        stretches += stretches_of(&window->batches[batch]);
    }
    const uint64_t affordable = hr_buffer_share(crew->call->host_limit) / HR_STRETCH_BYTES;
    const int64_t start = hr_now_ns();
    HR_TRY(hr_crew_run(crew, stretches, hr_min_u64(affordable, HR_MOST_READERS), read_stretches,
                       &(reading){crew, window}));
    crew->call->phase_times->reading += hr_seconds_since(start);
    return HR_OK;
}

/* Copies whatever the slot holds, in the pieces of a real transfer. */
static hr_status time_transfer(const hr_workspace *workspace, hr_slot **slot) {
    hr_error *error = workspace->call->error;
    void *copier = workspace->copier->stream;
    HR_TRY(hr_slot_take(workspace->gpu, slot, error));
    HR_TRY(hr_gpu_wait(workspace->gpu, copier, error));
    const int64_t start = hr_now_ns();
    for (size_t batch = 0; batch < workspace->window->batch_count; batch++) {
        const uint64_t size = hr_batch_scratch_start(&workspace->window->batches[batch]);
        for (uint64_t at = 0; at < size; at += HR_SLOT_BYTES) {
            HR_TRY(HR_CU(workspace->gpu->driver, error, cuMemcpyHtoDAsync_v2,
                         hr_workspace_buffer(workspace, batch) + at, (*slot)->bytes,
                         hr_min_u64(HR_SLOT_BYTES, size - at), copier));
        }
    }
    HR_TRY(hr_gpu_wait(workspace->gpu, copier, error));
    workspace->call->phase_times->transfer += hr_seconds_since(start);
    hr_slot_return(workspace->gpu, *slot);
    *slot = NULL;
    return HR_OK;
}

hr_status hr_time_batches(hr_crew *crew, hr_workspace *workspace, hr_engine *engine,
                          hr_slot **slots, size_t slot_count) {
    const hr_call *call = crew->call;
    const hr_window *window = workspace->window;
    /* Going back in a sequential source would inflate it again, and one thread sets its pace. */
    const bool reads_once = hr_window_is_sequential(window);
    HR_TRY(reads_once ? HR_OK : time_reading(crew, window));
    HR_TRY(time_transfer(workspace, slots));

    int64_t start = hr_now_ns();
    HR_TRY(hr_transfer_batches(crew, engine, window, slots, slot_count));
    HR_TRY(hr_gpu_wait(workspace->gpu, workspace->copier->stream, call->error));
    const double moving = hr_seconds_since(start);
    call->phase_times->moving += moving;
    call->phase_times->reading += reads_once ? moving : 0;

    start = hr_now_ns();
    for (size_t batch = 0; batch < window->batch_count; batch++) {
        HR_TRY(hr_engine_decode(engine, batch, call->error));
        atomic_fetch_add(&crew->done_pixels, window->batches[batch].pixels);
    }
    HR_TRY(hr_workspace_wait(workspace, HR_OK));
    call->phase_times->decoding += hr_seconds_since(start);
    return hr_call_progress(call, atomic_load(&crew->done_pixels), crew->total_pixels, call->error);
}

/* How many of the window's batches can be on the GPU at once; at least one. */
static hr_status count_resident(const hr_call *call, const hr_window *window, size_t *count) {
    const hr_gpu *gpu = call->context->gpu;
    uint64_t memory = hr_buffer_share(call->device_limit);
    if (call->memory_limit == 0) {
        HR_TRY(hr_gpu_free_bytes(gpu, &memory, call->error));
        memory /= 2;
    }
    uint64_t engine_room = 0;
    HR_TRY(hr_engine_room(call, window, hr_buffer_share(call->device_limit), &engine_room));
    *count = hr_max_u64(1, memory / (hr_largest_buffer(window) + engine_room + HR_WORKSPACE_SLACK));
    return HR_OK;
}

static hr_status time_on_gpu(hr_crew *crew, const hr_window *window) {
    size_t resident = 0;
    HR_TRY(count_resident(crew->call, window, &resident));
    hr_window part = {.jobs = window->jobs, .job_count = window->job_count};
    for (size_t first = 0; first < window->batch_count; first += resident) {
        part.batches = window->batches + first;
        part.batch_count = hr_min_u64(resident, window->batch_count - first);
        HR_TRY(hr_load_window_cuda(crew, &part));
    }
    if (window->host_batch_count + window->streamed_count > 0) {
        part = *window;
        part.batch_count = 0;
        const int64_t start = hr_now_ns();
        HR_TRY(hr_load_window_cuda(crew, &part));
        crew->call->phase_times->decoding += hr_seconds_since(start);
    }
    return HR_OK;
}

/* A CPU thread reads and decodes in turn, so the time is split as the threads have spent it. */
static hr_status time_on_cpu(hr_crew *crew, const hr_window *window) {
    hr_phase_times *times = crew->call->phase_times;
    atomic_store(&crew->reading_ns, 0);
    const int64_t start = hr_now_ns();
    HR_TRY(hr_load_window_cpu(crew, window));
    const double seconds = (double)atomic_load(&crew->reading_ns) * 1e-9;
    times->decoding += hr_seconds_since(start) - seconds;
    times->reading += seconds;
    times->moving += seconds;
    return HR_OK;
}

hr_status hr_time_window(hr_crew *crew, const hr_window *window, bool on_gpu) {
    const int64_t start = hr_now_ns();
    const hr_status status = on_gpu ? time_on_gpu(crew, window) : time_on_cpu(crew, window);
    crew->call->phase_times->total += hr_seconds_since(start);
    return status;
}
