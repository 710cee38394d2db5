/* Launching the kernels that are embedded in the library. */
#ifndef HR_CUDA_KERNELS_H
#define HR_CUDA_KERNELS_H

#include "cuda/gpu.h"

/* One for each .cu file, named after it. The build generates this list and ends it with a NULL
 * name; without nvcc that is its only entry. */
typedef struct hr_module_image {
    const char *name;
    const void *image;
} hr_module_image;

extern const hr_module_image hr_module_images[];

/* The same for the headers that NVRTC may include: each image is a NUL-terminated text. */
extern const hr_module_image hr_header_images[];

typedef struct hr_launch {
    const char *module; /* "inflate" for inflate.cu; loaded on first use */
    const char *kernel; /* as given to HR_KERNEL; both strings must be static */
    uint32_t blocks;
    uint32_t threads;
    uint32_t shared_bytes; /* dynamic shared memory */
    void *stream;
} hr_launch;

/* Every kernel takes one struct by value, which `parameters` points to. */
HR_NODISCARD hr_status hr_gpu_launch(const hr_gpu *gpu, const hr_launch *launch,
                                     const void *parameters, hr_error *error);

/* The same for a CUfunction, in place of the launch's module and kernel. */
HR_NODISCARD hr_status hr_gpu_launch_loaded(const hr_gpu *gpu, void *kernel,
                                            const hr_launch *launch, const void *parameters,
                                            hr_error *error);

/* A read-only table that kernels need, computed on the host. */
typedef struct hr_gpu_table {
    size_t bytes;
    void (*fill)(void *table);
} hr_gpu_table;

/* The device's copy of a static hr_gpu_table, uploaded on first use and ready on every stream. */
HR_NODISCARD hr_status hr_gpu_table_address(const hr_gpu *gpu, const hr_gpu_table *table,
                                            const void **address, hr_error *error);

HR_NODISCARD hr_status hr_kernel_cache_create(hr_gpu *gpu, hr_error *error);
void hr_kernel_cache_destroy(hr_gpu *gpu);

#endif
