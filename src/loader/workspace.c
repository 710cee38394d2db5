#include "loader/workspace.h"

#include "core/error.h"
#include "loader/crew.h"

static hr_status allocate(hr_workspace *workspace, const hr_window *window, uint64_t memory) {
    uint64_t lane_bytes = HR_GPU_ALIGNMENT;
    for (size_t index = 0; index < window->batch_count; index++) {
        const hr_batch *batch = &window->batches[index];
        lane_bytes = hr_max_u64(lane_bytes, hr_batch_scratch_start(batch) + batch->scratch);
    }
    const uint64_t useful = hr_max_u64(window->batch_count, window->streamed_count);
    const uint64_t most = hr_min_u64(memory / lane_bytes, HR_MOST_LANES);
    workspace->lane_count = hr_max_u64(1, hr_min_u64(useful, most));

    /* A caller's allocator may align less than the kernels need. The fault word comes first. */
    const hr_call *call = workspace->call;
    workspace->allocation_bytes = workspace->lane_count * lane_bytes + 2 * (size_t)HR_GPU_ALIGNMENT;
    HR_TRY(hr_context_allocate(call->context, workspace->allocation_bytes, call->stream,
                               &workspace->allocation, call->error));
    uint8_t *start = workspace->allocation;
    start += -(uintptr_t)start % HR_GPU_ALIGNMENT;
    workspace->params.fault = (unsigned long long *)start;
    for (size_t lane = 0; lane < workspace->lane_count; lane++) {
        workspace->lane_memory[lane] = start + HR_GPU_ALIGNMENT + lane * lane_bytes;
    }
    return HR_CU(workspace->gpu->driver, call->error, cuMemsetD8Async, start, (uint8_t)HR_NO_FAULT,
                 sizeof *workspace->params.fault, call->stream);
}

hr_status hr_workspace_open(hr_workspace *workspace, const hr_call *call, const hr_plan *plan,
                            const hr_window *window, uint64_t memory, void *pixels) {
    *workspace = (hr_workspace){
        .call = call,
        .plan = plan,
        .gpu = call->context->gpu,
        .params = {.pixels = pixels, .format = plan->format, .grid = plan->grid},
    };
    const hr_driver *driver = workspace->gpu->driver;
    hr_error *error = call->error;
    HR_TRY(hr_decode_cuda_prepare(workspace->gpu, &workspace->params, error));
    HR_TRY(allocate(workspace, window, memory));
    for (size_t lane = 0; lane < workspace->lane_count; lane++) {
        HR_TRY(hr_lane_take(workspace->gpu, &workspace->lanes[lane], error));
    }
    HR_TRY(hr_lane_take(workspace->gpu, &workspace->copier, error));
    const hr_lane *copier = workspace->copier;
    HR_TRY(HR_CU(driver, error, cuEventRecord, copier->event, call->stream));
    return HR_CU(driver, error, cuStreamWaitEvent, copier->stream, copier->event, 0);
}

hr_status hr_workspace_decode(const hr_workspace *workspace, const hr_decode_params *params,
                              uint32_t needs, void *stream, hr_error *error) {
    const hr_crop *crop = workspace->plan->crop;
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
    uint64_t fault = 0;
    HR_TRY(HR_CU(workspace->gpu->driver, error, cuMemcpyDtoHAsync_v2, &fault,
                 workspace->params.fault, sizeof fault, workspace->copier->stream));
    HR_TRY(hr_gpu_wait(workspace->gpu, workspace->copier->stream, error));
    if (fault == HR_NO_FAULT) {
        return HR_OK;
    }
    workspace->fault = (hr_fault)(fault % (1U << HR_FAULT_BITS));
    return hr_fail_tile(workspace->plan, fault >> HR_FAULT_BITS, workspace->fault, error);
}

void hr_workspace_close(hr_workspace *workspace) {
    hr_lane_return(workspace->gpu, workspace->copier);
    for (size_t lane = workspace->lane_count; lane-- > 0;) {
        hr_lane_return(workspace->gpu, workspace->lanes[lane]);
    }
    hr_context_release(workspace->call->context, workspace->allocation, workspace->allocation_bytes,
                       workspace->call->stream);
}
