/* Device memory, taken and given back in stream order. */
#ifndef HR_CUDA_MEMORY_H
#define HR_CUDA_MEMORY_H

#include "cuda/gpu.h"

HR_NODISCARD hr_status hr_gpu_allocate(const hr_gpu *gpu, size_t bytes, void *stream, void **memory,
                                       hr_error *error);
void hr_gpu_release(const hr_gpu *gpu, void *memory, size_t bytes, void *stream);

/* What could be allocated now, the pool's idle memory included. */
HR_NODISCARD hr_status hr_gpu_free_bytes(const hr_gpu *gpu, uint64_t *bytes, hr_error *error);

/* Whether the decompression engine may use the memory at `address`. Ask only a GPU that has an
 * engine: the others say yes too. */
HR_NODISCARD hr_status hr_gpu_engine_reaches(const hr_gpu *gpu, const void *address, bool *reaches,
                                             hr_error *error);

HR_NODISCARD hr_status hr_device_pool_create(hr_gpu *gpu, hr_error *error);
HR_NODISCARD hr_status hr_device_pool_trim(const hr_gpu *gpu, hr_error *error);
void hr_device_pool_destroy(hr_gpu *gpu);

#endif
