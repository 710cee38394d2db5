#include "loader/workspace.h"

#include "core/error.h"
#include "loader/crew.h"

uint64_t hr_largest_buffer(const hr_window *window) {
    uint64_t bytes = HR_GPU_ALIGNMENT;
    for (size_t index = 0; index < window->batch_count; index++) {
        const hr_batch *batch = &window->batches[index];
        bytes = hr_max_u64(bytes, hr_batch_scratch_start(batch) + batch->scratch);
    }
    return bytes;
}

static void choose_buffers(hr_workspace *workspace, uint64_t memory) {
    const hr_window *window = workspace->window;
    const uint64_t bytes = hr_largest_buffer(window) + workspace->spare_bytes;
    const uint64_t useful =
        hr_max_u64(window->batch_count, window->host_batch_count + window->streamed_count);
    const uint64_t affordable = memory / bytes;
    const size_t lanes = hr_max_u64(1, hr_min_u64(hr_min_u64(useful, affordable), HR_MOST_LANES));
    workspace->lane_count = lanes;
    workspace->buffer_count = affordable >= 2 * lanes
                                  ? hr_max_u64(lanes, hr_min_u64(window->batch_count, 2 * lanes))
                                  : lanes;
    if (workspace->call->phase_times != NULL) { /* see phases.h */
        workspace->buffer_count = hr_max_u64(window->batch_count, lanes);
    }
    workspace->buffer_bytes = bytes;
}

/* A caller's allocator may align less than the kernels need. The fault words come first. */
static hr_status allocate(hr_workspace *workspace, uint64_t memory) {
    const hr_call *call = workspace->call;
    const size_t fault_bytes =
        hr_round_up(workspace->window->job_count * sizeof(uint64_t), HR_GPU_ALIGNMENT);
    choose_buffers(workspace, memory - HR_GPU_ALIGNMENT - fault_bytes);
    workspace->allocation_bytes =
        HR_GPU_ALIGNMENT + fault_bytes + workspace->buffer_count * workspace->buffer_bytes;
    HR_TRY(hr_context_allocate(call->context, workspace->allocation_bytes, call->stream,
                               &workspace->allocation, call->error));
    uint8_t *start = workspace->allocation;
    start += -(uintptr_t)start % HR_GPU_ALIGNMENT;
    workspace->params.fault = (unsigned long long *)start;
    workspace->buffers = start + fault_bytes;
    return HR_CU(workspace->gpu->driver, call->error, cuMemsetD8Async, start, (uint8_t)HR_NO_FAULT,
                 fault_bytes, call->stream);
}

hr_status hr_workspace_open(hr_workspace *workspace, const hr_call *call, const hr_window *window,
                            uint64_t memory, size_t spare_bytes) {
    *workspace = (hr_workspace){
        .call = call, .window = window, .gpu = call->context->gpu, .spare_bytes = spare_bytes};
    const hr_driver *driver = workspace->gpu->driver;
    hr_error *error = call->error;
    HR_TRY(hr_decode_cuda_prepare(workspace->gpu, &workspace->params, error));
    HR_TRY(allocate(workspace, memory));
    for (size_t lane = 0; lane < workspace->lane_count; lane++) {
        HR_TRY(hr_lane_take(workspace->gpu, &workspace->lanes[lane], error));
    }
    HR_TRY(hr_lane_take(workspace->gpu, &workspace->copier, error));
    const hr_lane *copier = workspace->copier;
    HR_TRY(HR_CU(driver, error, cuEventRecord, copier->event, call->stream));
    return HR_CU(driver, error, cuStreamWaitEvent, copier->stream, copier->event, 0);
}

/* A lane's event is recorded behind its last batch. With one buffer the copier waits for that; with
 * two it waits first, and so for the batch before. */
hr_status hr_workspace_begin_batch(const hr_workspace *workspace, size_t batch, hr_error *error) {
    const hr_driver *driver = workspace->gpu->driver;
    const hr_lane *lane = hr_workspace_lane(workspace, batch);
    void *copier = workspace->copier->stream;
    if (batch < workspace->lane_count) {
        return HR_OK;
    }
    if (workspace->buffer_count == workspace->lane_count) {
        HR_TRY(HR_CU(driver, error, cuEventRecord, lane->event, lane->stream));
        return HR_CU(driver, error, cuStreamWaitEvent, copier, lane->event, 0);
    }
    if (batch >= workspace->buffer_count) {
        HR_TRY(HR_CU(driver, error, cuStreamWaitEvent, copier, lane->event, 0));
    }
    return batch + workspace->lane_count < workspace->window->batch_count
               ? HR_CU(driver, error, cuEventRecord, lane->event, lane->stream)
               : HR_OK;
}

hr_decode_params hr_workspace_params(const hr_workspace *workspace, const hr_job *job) {
    hr_decode_params params = workspace->params;
    params.pixels = job->pixels;
    params.fault += job - workspace->window->jobs;
    params.format = job->plan->format;
    params.grid = job->plan->grid;
    return params;
}

hr_status hr_workspace_decode(const hr_workspace *workspace, const hr_job *job,
                              const hr_decode_params *params, uint32_t needs, void *stream,
                              hr_error *error) {
    const hr_crop *crop = job->plan->crop;
    return crop != NULL ? hr_decode_chunks_cuda(workspace->gpu, params, crop, needs, stream, error)
                        : hr_decode_cuda(workspace->gpu, params, needs, stream, error);
}

static hr_status wait_for_streams(const hr_workspace *workspace, hr_error *error) {
    if (workspace->copier == NULL) {
        return HR_OK;
    }
    HR_TRY(hr_gpu_wait(workspace->gpu, workspace->copier->stream, error));
    for (size_t lane = 0; lane < workspace->lane_count; lane++) {
        HR_TRY(hr_gpu_wait(workspace->gpu, workspace->lanes[lane]->stream, error));
    }
    return HR_OK;
}

hr_status hr_workspace_wait(hr_workspace *workspace, hr_status status) {
    hr_error *error = workspace->call->error;
    const hr_status waited = wait_for_streams(workspace, status == HR_OK ? error : NULL);
    HR_TRY(status);
    HR_TRY(waited);
    const hr_window *window = workspace->window;
    uint64_t faults[HR_MOST_WINDOW_JOBS];
    HR_TRY(HR_CU(workspace->gpu->driver, error, cuMemcpyDtoHAsync_v2, faults,
                 workspace->params.fault, window->job_count * sizeof *faults,
                 workspace->copier->stream));
    HR_TRY(hr_gpu_wait(workspace->gpu, workspace->copier->stream, error));
    for (size_t job = 0; job < window->job_count; job++) {
        if (faults[job] != HR_NO_FAULT) {
            workspace->fault = (hr_fault)(faults[job] % (1U << HR_FAULT_BITS));
            return hr_fail_tile(window->jobs[job].plan, faults[job] >> HR_FAULT_BITS,
                                workspace->fault, error);
        }
    }
    return HR_OK;
}

void hr_workspace_close(hr_workspace *workspace) {
    hr_lane_return(workspace->gpu, workspace->copier);
    for (size_t lane = workspace->lane_count; lane-- > 0;) {
        hr_lane_return(workspace->gpu, workspace->lanes[lane]);
    }
    hr_context_release(workspace->call->context, workspace->allocation, workspace->allocation_bytes,
                       workspace->call->stream);
}
