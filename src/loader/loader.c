#include "loader/loader.h"

#include "core/error.h"
#include "loader/halves.h"

#include <inttypes.h>

/* What one worker needs to stream a tile to the GPU, as the buffers' share. */
#define LEAST_MEMORY_LIMIT (4 * HR_MIB)

static bool uses_gpu(const hr_call *call, const hr_plan *plan) {
    return call->context->gpu != NULL && !plan->to_host;
}

static hr_status load_windows(hr_crew *crew, hr_schedule *schedule, void *pixels) {
    const hr_call *call = crew->call;
    while (!hr_schedule_is_finished(schedule)) {
        hr_window window;
        HR_TRY(hr_schedule_next(schedule, &window, call->error));
        HR_TRY(uses_gpu(call, crew->plan) ? hr_load_window_cuda(crew, &window, pixels)
                                          : hr_load_window_cpu(crew, &window, pixels));
    }
    return hr_call_progress(call, crew->total_pixels, crew->total_pixels, call->error);
}

static hr_status load(hr_crew *crew, const hr_batch_policy *policy, void *pixels,
                      hr_read_report *report) {
    const hr_call *call = crew->call;
    hr_schedule *schedule = NULL;
    HR_TRY(hr_schedule_create(crew->plan, policy, call->host_limit / 8, &schedule, call->error));
    const hr_status status = load_windows(crew, schedule, pixels);
    if (status == HR_OK && report != NULL) {
        hr_schedule_report(schedule, uses_gpu(call, crew->plan) ? HR_DEVICE_CUDA : HR_DEVICE_CPU,
                           report);
    }
    hr_schedule_destroy(schedule);
    return status;
}

hr_status hr_load(const hr_call *call, const hr_plan *plan, void *pixels, hr_read_report *report) {
    if (call->host_limit < LEAST_MEMORY_LIMIT) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT,
                       "the memory limit is %" PRIu64 " bytes, but a read needs %" PRIu64 " MiB",
                       call->host_limit, LEAST_MEMORY_LIMIT / HR_MIB);
    }
    hr_batch_policy policy =
        uses_gpu(call, plan) ? hr_load_policy_cuda(call, plan) : hr_load_policy_cpu(call, plan);
    /* The caller's error must stay untouched if a second attempt succeeds. */
    hr_error error = {0};
    hr_call attempt = *call;
    attempt.error = &error;
    hr_crew crew;
    hr_crew_init(&crew, &attempt, plan);
    hr_status status = load(&crew, &policy, pixels, report);
    if (crew.kernels_gave_up) {
        policy.largest_tile = 0;
        atomic_store(&crew.done_pixels, 0);
        status = load(&crew, &policy, pixels, report);
    }
    hr_crew_destroy(&crew);
    if (status != HR_OK && call->error != NULL) {
        *call->error = error;
    }
    return status;
}
