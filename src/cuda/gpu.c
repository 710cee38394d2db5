#include "cuda/gpu.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/memory.h"
#include "cuda/pad.h"
#include "cuda/programs.h"
#include "cuda/staging.h"

#include <stdlib.h>

hr_status hr_gpu_count(int32_t *count, hr_error *error) {
    *count = 0;
    const hr_driver *driver = NULL;
    HR_TRY(hr_driver_get(&driver, error));
    HR_TRY(HR_CU(driver, error, cuDeviceGetCount, count));
    if (*count == 0) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE, "no CUDA device: the driver reports none");
    }
    return HR_OK;
}

/* Sets the driver and the device of `gpu`, which is enough to ask for attributes. */
static hr_status find_device(int32_t ordinal, hr_gpu *gpu, hr_error *error) {
    int32_t count = 0;
    HR_TRY(hr_gpu_count(&count, error));
    if (ordinal < 0 || ordinal >= count) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE, "there is no cuda:%d; the last GPU is cuda:%d",
                       ordinal, count - 1);
    }
    HR_TRY(hr_driver_get(&gpu->driver, error));
    return HR_CU(gpu->driver, error, cuDeviceGet, &gpu->device, ordinal);
}

static hr_status get_attribute(const hr_gpu *gpu, int attribute, uint32_t *value, hr_error *error) {
    return HR_CU(gpu->driver, error, cuDeviceGetAttribute, (int *)value, attribute, gpu->device);
}

/* A driver may have the engine's function and not know its attributes. */
static hr_status find_engine(hr_gpu *gpu, hr_error *error) {
    const hr_driver *driver = gpu->driver;
    if (driver->cuMemBatchDecompressAsync == NULL) {
        return HR_OK;
    }
    int algorithms = 0;
    const hr_cu_result result = driver->cuDeviceGetAttribute(
        &algorithms, HR_CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK, gpu->device);
    if (result == HR_CUDA_ERROR_INVALID_VALUE) {
        return HR_OK;
    }
    HR_TRY(hr_driver_status(driver, result, "cuDeviceGetAttribute", error));
    return (algorithms & HR_CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE) != 0
               ? get_attribute(gpu, HR_CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH,
                               &gpu->longest_chunk, error)
               : HR_OK;
}

static hr_status get_attributes(hr_gpu *gpu, hr_error *error) {
    HR_TRY(find_engine(gpu, error));
    uint32_t major = 0;
    uint32_t minor = 0;
    HR_TRY(get_attribute(gpu, HR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major, error));
    HR_TRY(get_attribute(gpu, HR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor, error));
    gpu->compute_capability = 10 * major + minor;
    HR_TRY(get_attribute(gpu, HR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &gpu->multiprocessors,
                         error));
    HR_TRY(get_attribute(gpu, HR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                         &gpu->threads_per_multiprocessor, error));
    return get_attribute(gpu, HR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                         &gpu->max_shared_bytes, error);
}

hr_status hr_gpu_describe(int32_t ordinal, hr_device_info *info, hr_error *error) {
    hr_gpu gpu = {0};
    HR_TRY(find_device(ordinal, &gpu, error));
    size_t memory = 0;
    HR_TRY(HR_CU(gpu.driver, error, cuDeviceGetName, info->name, sizeof info->name, gpu.device));
    HR_TRY(HR_CU(gpu.driver, error, cuDeviceTotalMem_v2, &memory, gpu.device));
    HR_TRY(HR_CU(gpu.driver, error, cuDriverGetVersion, &info->driver_version));
    HR_TRY(get_attributes(&gpu, error));
    info->memory_bytes = memory;
    info->processors = (int32_t)gpu.multiprocessors;
    info->compute_capability = (int32_t)gpu.compute_capability;
    info->decompression_engine = gpu.longest_chunk != 0;
    info->longest_chunk_bytes = gpu.longest_chunk;
    return HR_OK;
}

hr_status hr_gpu_of_pointer(const void *pointer, int32_t *ordinal, hr_error *error) {
    const hr_driver *driver = NULL;
    HR_TRY(hr_driver_get(&driver, error));
    /* This form gives a type of 0 for other memory. The singular one fails, which compute-sanitizer
     * would report in a program that has done nothing wrong. */
    int attributes[] = {HR_CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                        HR_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    void *values[] = {&type, ordinal};
    if (driver->cuPointerGetAttributes(2, attributes, values, pointer) != HR_CUDA_SUCCESS ||
        type == 0) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "%p is not an address in GPU memory", pointer);
    }
    return HR_OK;
}

static hr_status set_up(int32_t ordinal, hr_gpu *gpu, hr_error *error) {
    HR_TRY(find_device(ordinal, gpu, error));
    HR_TRY(get_attributes(gpu, error));
    void *primary = NULL;
    HR_TRY(HR_CU(gpu->driver, error, cuDevicePrimaryCtxRetain, &primary, gpu->device));
    gpu->primary_context = primary;
    HR_TRY(hr_kernel_cache_create(gpu, error));
    HR_TRY(hr_program_cache_create(gpu, error));
    HR_TRY(hr_staging_pool_create(gpu, error));
    HR_TRY(hr_pad_pool_create(gpu, error));
    HR_TRY(hr_gpu_enter(gpu, error));
    const hr_status status = hr_device_pool_create(gpu, error);
    hr_gpu_leave(gpu);
    return status;
}

hr_status hr_gpu_open(int32_t ordinal, hr_gpu **gpu, hr_error *error) {
    *gpu = calloc(1, sizeof **gpu);
    if (*gpu == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    const hr_status status = set_up(ordinal, *gpu, error);
    if (status != HR_OK) {
        hr_gpu_close(*gpu);
        *gpu = NULL;
    }
    return status;
}

void hr_gpu_close(hr_gpu *gpu) {
    /* A forked child must leave its parent's driver objects alone. */
    if (gpu != NULL && gpu->primary_context != NULL && hr_driver_is_usable()) {
        const bool entered = hr_gpu_enter(gpu, NULL) == HR_OK;
        if (entered) {
            (void)gpu->driver->cuCtxSynchronize(); /* queued kernels still need their modules */
        }
        hr_pad_pool_destroy(gpu);
        hr_device_pool_destroy(gpu);
        hr_staging_pool_destroy(gpu);
        hr_program_cache_destroy(gpu);
        hr_kernel_cache_destroy(gpu);
        if (entered) {
            hr_gpu_leave(gpu);
        }
        (void)gpu->driver->cuDevicePrimaryCtxRelease_v2(gpu->device);
    }
    free(gpu);
}

hr_status hr_gpu_enter(const hr_gpu *gpu, hr_error *error) {
    const hr_driver *driver = NULL;
    HR_TRY(hr_driver_get(&driver, error));
    return HR_CU(driver, error, cuCtxPushCurrent_v2, gpu->primary_context);
}

void hr_gpu_leave(const hr_gpu *gpu) {
    void *popped = NULL;
    (void)gpu->driver->cuCtxPopCurrent_v2(&popped);
}

hr_status hr_gpu_wait(const hr_gpu *gpu, void *stream, hr_error *error) {
    const hr_status status = HR_CU(gpu->driver, error, cuStreamSynchronize, stream);
    if (status != HR_OK) {
        (void)gpu->driver->cuCtxSynchronize();
    }
    return status;
}
