/* Inflating a window's batches with the GPU's decompression engine.
 *
 * The engine takes raw DEFLATE at addresses that the host gives it, so wrappers are read as their
 * bytes pass through the pinned slots. It gets all of a batch's DEFLATE tiles or none, and that is
 * settled before it is called. Under HR_DECOMPRESSION_HARDWARE, none is a failure. */
#ifndef HR_LOADER_ENGINE_H
#define HR_LOADER_ENGINE_H

#include "loader/workspace.h"

typedef struct hr_engine {
    const hr_workspace *workspace;
    /* For each batch its operations, or NULL if the kernels take it. NULL if they take all. */
    hr_cu_decompression **batches;
    uint64_t tiles; /* that it has been given */
    uint64_t bytes;
} hr_engine;

/* Some of a batch's bytes, in host memory. `begin` counts as its tiles' offsets do. */
typedef struct hr_staged_bytes {
    const uint8_t *bytes;
    uint64_t begin;
    uint64_t size;
} hr_staged_bytes;

/* What each buffer of a workspace of `memory` needs beyond its batch; 0 if the engine is to stay
 * idle. */
HR_NODISCARD hr_status hr_engine_room(const hr_call *call, const hr_window *window, uint64_t memory,
                                      uint64_t *room);

/* For a workspace with that room. Close it after the workspace's last wait. */
HR_NODISCARD hr_status hr_engine_open(hr_engine *engine, const hr_workspace *workspace);
void hr_engine_close(hr_engine *engine);

/* Show it all of a batch's bytes, in order, before the batch is decoded. */
HR_NODISCARD hr_status hr_engine_inspect(hr_engine *engine, size_t batch,
                                         const hr_staged_bytes *staged, hr_error *error);

/* Queues all the work for a batch that is in its buffer, with or without the engine. */
HR_NODISCARD hr_status hr_engine_decode(hr_engine *engine, size_t batch, hr_error *error);

#endif
