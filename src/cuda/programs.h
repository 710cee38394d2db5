/* Kernels that are compiled at run time, and kept until the GPU is closed. */
#ifndef HR_CUDA_PROGRAMS_H
#define HR_CUDA_PROGRAMS_H

#include "cuda/gpu.h"

/* The CUfunction that `text` defines as hr_program. Only a text's first use compiles it. */
HR_NODISCARD hr_status hr_program_kernel(const hr_gpu *gpu, const char *text, void **kernel,
                                         hr_error *error);

HR_NODISCARD hr_status hr_program_cache_create(hr_gpu *gpu, hr_error *error);
void hr_program_cache_destroy(hr_gpu *gpu);

#endif
