/* The streams and device memory on which one window is decoded. */
#ifndef HR_LOADER_WORKSPACE_H
#define HR_LOADER_WORKSPACE_H

#include "codecs/decode_cuda.h"
#include "cuda/staging.h"
#include "loader/schedule.h"

enum {
    HR_MOST_LANES = 7 /* with the copier, the hardware queues that a CUDA context has by default */
};

/* What a workspace needs beyond its batches' tiles, bytes and scratch, for each lane at most. */
#define HR_WORKSPACE_SLACK ((uint64_t)4 * HR_GPU_ALIGNMENT + HR_MOST_WINDOW_JOBS * sizeof(uint64_t))

/* One stream makes all copies, so that they arrive in order. The lanes take batches in turn. Where
 * memory allows, each has two buffers, so that copies need not wait for a slow kernel. */
typedef struct hr_workspace {
    const hr_call *call;
    const hr_window *window;
    const hr_gpu *gpu;
    hr_decode_params params; /* the tables, and the first of the jobs' fault words */
    size_t lane_count;
    hr_lane *lanes[HR_MOST_LANES];
    hr_lane *copier;
    uint8_t *buffers;
    size_t buffer_count; /* one for each lane, or two as far as there are batches */
    size_t buffer_bytes;
    size_t spare_bytes; /* of those, the ones that no batch needs */
    void *allocation;
    size_t allocation_bytes;
    hr_fault fault; /* what a wait has found */
} hr_workspace;

/* A buffer holds a batch's tiles, then its bytes, which is all that is copied there, and
 * then its scratch. */
HR_INLINE uint64_t hr_batch_bytes_start(const hr_batch *batch) {
    return hr_round_up(batch->tile_count * sizeof(hr_tile), HR_GPU_ALIGNMENT);
}

HR_INLINE uint64_t hr_batch_scratch_start(const hr_batch *batch) {
    return hr_round_up(hr_batch_bytes_start(batch) + batch->bytes, HR_GPU_ALIGNMENT);
}

/* The buffer that every one of the window's batches fits. */
uint64_t hr_largest_buffer(const hr_window *window);

/* Uses at most `memory`, and orders the copier after the call's stream. Close it even if this
 * fails.
 */
HR_NODISCARD hr_status hr_workspace_open(hr_workspace *workspace, const hr_call *call,
                                         const hr_window *window, uint64_t memory,
                                         size_t spare_bytes);

HR_INLINE const hr_lane *hr_workspace_lane(const hr_workspace *workspace, size_t batch) {
    return workspace->lanes[batch % workspace->lane_count];
}

HR_INLINE uint8_t *hr_workspace_buffer(const hr_workspace *workspace, size_t batch) {
    return workspace->buffers + batch % workspace->buffer_count * workspace->buffer_bytes;
}

/* Makes the copier wait until the batch's buffer is free. Call it for each batch in turn, once the
 * kernels of the one before are queued. */
HR_NODISCARD hr_status hr_workspace_begin_batch(const hr_workspace *workspace, size_t batch,
                                                hr_error *error);

/* All that is the same for every batch of one of the window's jobs. */
hr_decode_params hr_workspace_params(const hr_workspace *workspace, const hr_job *job);

/* Queues the kernels for some of a job's tiles, given its params with those filled in. */
HR_NODISCARD hr_status hr_workspace_decode(const hr_workspace *workspace, const hr_job *job,
                                           const hr_decode_params *params, uint32_t needs,
                                           void *stream, hr_error *error);

/* Leaves no work pending, whatever has failed. Returns `status` if that is a failure, and otherwise
 * what became of the work, a fault in a tile included. */
HR_NODISCARD hr_status hr_workspace_wait(hr_workspace *workspace, hr_status status);

void hr_workspace_close(hr_workspace *workspace);

#endif
