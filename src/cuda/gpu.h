/* One GPU as a context holds it: kernels, constant tables, and pools of memory and streams.
 * Everything here is thread-safe and, but for open, close and enter, needs the GPU entered. */
#ifndef HR_CUDA_GPU_H
#define HR_CUDA_GPU_H

#include "cuda/driver.h"

#include <headrace/context.h>

typedef struct hr_gpu {
    const hr_driver *driver;
    int device;
    void *primary_context;
    uint32_t multiprocessors;
    uint32_t threads_per_multiprocessor;
    uint32_t max_shared_bytes;   /* for one block */
    uint32_t compute_capability; /* 10 x major + minor */
    uint32_t longest_chunk;      /* of its decompression engine, in bytes; 0 if it has none */
    struct hr_kernel_cache *kernels;
    struct hr_program_cache *programs;
    struct hr_device_pool *memory;
    struct hr_staging_pool *staging;
    struct hr_pad_pool *pads;
} hr_gpu;

HR_NODISCARD hr_status hr_gpu_count(int32_t *count, hr_error *error);
HR_NODISCARD hr_status hr_gpu_describe(int32_t ordinal, hr_device_info *info, hr_error *error);
HR_NODISCARD hr_status hr_gpu_of_pointer(const void *pointer, int32_t *ordinal, hr_error *error);

HR_NODISCARD hr_status hr_gpu_open(int32_t ordinal, hr_gpu **gpu, hr_error *error);
void hr_gpu_close(hr_gpu *gpu);

/* Makes the primary context current on this thread until the matching leave. */
HR_NODISCARD hr_status hr_gpu_enter(const hr_gpu *gpu, hr_error *error);
void hr_gpu_leave(const hr_gpu *gpu);

/* If the wait fails it tries the whole device, since queued work may still write to the host. */
HR_NODISCARD hr_status hr_gpu_wait(const hr_gpu *gpu, void *stream, hr_error *error);

#endif
