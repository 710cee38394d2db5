#include "loader/loader.h"

#include "core/error.h"
#include "loader/backend.h"
#include "loader/halves.h"
#include "loader/phases.h"

#include <inttypes.h>
#include <stdlib.h>

/* Enough that the pause between windows is lost in the work, and only about 24 MiB. */
#define MOST_WINDOW_TILES ((uint64_t)1 << 16)

/* Jobs that go through the pipeline together: as many as fit one window, or a single longer one. */
typedef struct group {
    hr_crew *crew;
    hr_window window;
    uint64_t tiles;
    size_t capacity; /* of all the schedules together */
    hr_schedule *schedules[HR_MOST_WINDOW_JOBS];
} group;

static bool uses_gpu(const group *self) {
    return self->crew->call->context->gpu != NULL && !self->window.jobs->plan->to_host;
}

static size_t memory_for(size_t jobs, size_t capacity) {
    return (jobs - 1) * hr_schedule_bytes(0) + hr_schedule_bytes(capacity) +
           capacity * (sizeof(hr_batch) + sizeof(hr_streamed_tile));
}

static uint64_t largest_capacity(const hr_call *call) {
    const size_t fixed = memory_for(HR_MOST_WINDOW_JOBS, 0);
    const size_t per_tile = memory_for(HR_MOST_WINDOW_JOBS, 1) - fixed;
    return hr_min_u64((call->host_limit / 8 - fixed) / per_tile, MOST_WINDOW_TILES);
}

/* Takes the first of `count` jobs, and those after it that fit. */
static void gather(group *self, const hr_job *jobs, size_t count) {
    const uint64_t most = largest_capacity(self->crew->call);
    self->window = (hr_window){.jobs = jobs, .job_count = 1};
    self->tiles = hr_grid_tile_count(&jobs->plan->grid);
    self->capacity = hr_min_u64(hr_schedule_length(jobs->plan), most);
    count = hr_window_is_sequential(&self->window) ? 1 : hr_min_u64(count, HR_MOST_WINDOW_JOBS);
    for (; self->window.job_count < count; self->window.job_count++) {
        const hr_plan *next = jobs[self->window.job_count].plan;
        const uint64_t length = hr_schedule_length(next);
        if (hr_source_is_sequential(next->source) || self->capacity + length > most) {
            return;
        }
        self->tiles += hr_grid_tile_count(&next->grid);
        self->capacity += length;
    }
}

static void lay_out(group *self, uint8_t *memory, bool streams_all) {
    const hr_call *call = self->crew->call;
    hr_window *window = &self->window;
    for (size_t index = 0; index < window->job_count; index++) {
        const hr_job *job = &window->jobs[index];
        hr_batch_policy policy = uses_gpu(self) ? hr_load_policy_cuda(call, job->plan)
                                                : hr_load_policy_cpu(call, self->tiles);
        policy.largest_tile = streams_all ? 0 : policy.largest_tile;
        const size_t capacity = hr_min_u64(hr_schedule_length(job->plan), self->capacity);
        self->schedules[index] = hr_schedule_init(memory, capacity, job, &policy);
        memory += hr_schedule_bytes(capacity);
    }
    window->batches = (hr_batch *)memory;
    window->streamed = (hr_streamed_tile *)(window->batches + self->capacity);
}

static hr_status advance(void *shared, size_t job, int32_t worker, hr_error *error) {
    (void)worker;
    return hr_schedule_advance(((group *)shared)->schedules[job], error);
}

static hr_status load_windows(group *self) {
    hr_window *window = &self->window;
    for (bool finished = false; !finished;) {
        HR_TRY(hr_crew_run_each(self->crew, window->job_count, window->job_count, advance, self));
        window->batch_count = 0;
        window->streamed_count = 0;
        finished = true;
        for (size_t job = 0; job < window->job_count; job++) {
            hr_schedule_append(self->schedules[job], window);
            finished &= hr_schedule_is_finished(self->schedules[job]);
        }
        window->host_batches = window->batches + window->batch_count;
        window->host_batch_count = 0;
        for (size_t job = 0; job < window->job_count; job++) {
            hr_schedule_append_host(self->schedules[job], window);
        }
        HR_TRY(hr_engine_check_window(self->crew->call, window));
        HR_TRY(self->crew->call->phase_times != NULL
                   ? hr_time_window(self->crew, window, uses_gpu(self))
               : uses_gpu(self) ? hr_load_window_cuda(self->crew, window)
                                : hr_load_window_cpu(self->crew, window));
    }
    return HR_OK;
}

static void report_group(const group *self, hr_read_report *report) {
    for (size_t job = 0; job < self->window.job_count; job++) {
        hr_schedule_report(self->schedules[job], uses_gpu(self) ? HR_DEVICE_CUDA : HR_DEVICE_CPU,
                           report);
    }
    report->cuda_tiles -= self->crew->engine_tiles;
    report->cuda_bytes -= self->crew->engine_bytes;
    report->hardware_tiles += self->crew->engine_tiles;
    report->hardware_bytes += self->crew->engine_bytes;
}

static hr_status load_group(group *self, bool streams_all, hr_read_report *report) {
    hr_crew *crew = self->crew;
    uint8_t *memory = malloc(memory_for(self->window.job_count, self->capacity));
    if (memory == NULL) {
        return HR_FAIL_MEMORY(crew->call->error);
    }
    lay_out(self, memory, streams_all);
    const uint64_t done_before = atomic_load(&crew->done_pixels);
    crew->kernels_gave_up = false;
    crew->engine_tiles = 0;
    crew->engine_bytes = 0;
    const hr_status status = load_windows(self);
    if (crew->kernels_gave_up) {
        atomic_store(&crew->done_pixels, done_before);
    }
    if (status == HR_OK && report != NULL) {
        report_group(self, report);
    }
    free(memory);
    return status;
}

/* Where the kernels give up, the group's jobs are tried singly, and the culprits then streamed. */
static hr_status load_jobs(hr_crew *crew, const hr_job *jobs, size_t count,
                           hr_read_report *report) {
    group self;
    self.crew = crew;
    size_t singly_until = 0;
    for (size_t first = 0; first < count;) {
        gather(&self, jobs + first, first < singly_until ? 1 : count - first);
        const size_t end = first + self.window.job_count;
        const hr_status status = load_group(&self, false, report);
        if (crew->kernels_gave_up && end > first + 1) {
            singly_until = end;
        } else {
            HR_TRY(crew->kernels_gave_up ? load_group(&self, true, report) : status);
            first = end;
        }
    }
    return hr_call_progress(crew->call, crew->total_pixels, crew->total_pixels, crew->call->error);
}

hr_status hr_load_all(const hr_call *call, const hr_job *jobs, size_t count,
                      hr_read_report *report) {
    if (call->host_limit < HR_LEAST_MEMORY_LIMIT) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT,
                       "the memory limit is %" PRIu64 " bytes, but a read needs %" PRIu64 " MiB",
                       call->host_limit, HR_LEAST_MEMORY_LIMIT / HR_MIB);
    }
    HR_TRY(hr_load_check_backend(call, NULL));
    uint64_t pixels = 0;
    for (size_t job = 0; job < count; job++) {
        pixels += hr_grid_pixel_count(&jobs[job].plan->grid);
    }
    /* The caller's error must stay untouched if a second attempt succeeds. */
    hr_error error = {0};
    hr_call attempt = *call;
    attempt.error = &error;
    hr_crew crew;
    hr_crew_init(&crew, &attempt, pixels);
    const hr_status status = load_jobs(&crew, jobs, count, report);
    hr_crew_destroy(&crew);
    if (status != HR_OK && call->error != NULL) {
        *call->error = error;
    }
    return status;
}

hr_status hr_load(const hr_call *call, const hr_plan *plan, void *pixels, hr_read_report *report) {
    return hr_load_all(call, &(hr_job){plan, pixels}, 1, report);
}
