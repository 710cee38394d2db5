#include "cuda/memory.h"

#include "core/error.h"

#include <pthread.h>
#include <stdlib.h>

/* What the pool may hold beyond the memory in use: a share of the GPU, and at least a read's
 * scratch. Mapping memory anew costs more than decoding into it, and half as much as sorting it. */
#define IDLE_SHARE 16
#define LEAST_IDLE_BYTES (768 * HR_MIB)
#define THRESHOLD_STEP (64 * HR_MIB) /* so that small allocations cost no second call */

/* A pool of the driver's that is ours alone, so that other libraries' settings stay theirs. */
struct hr_device_pool {
    void *handle; /* NULL on devices without pools, such as virtual GPUs */
    pthread_mutex_t lock;
    uint64_t idle_bytes;
    uint64_t in_use;
    uint64_t threshold;
};

/* The driver's threshold counts the memory in use too, so it has to follow that. */
static void account(const hr_gpu *gpu, uint64_t taken, uint64_t returned) {
    struct hr_device_pool *pool = gpu->memory;
    pthread_mutex_lock(&pool->lock);
    pool->in_use = pool->in_use + taken - returned;
    const uint64_t threshold = pool->in_use / THRESHOLD_STEP * THRESHOLD_STEP + pool->idle_bytes;
    if (threshold != pool->threshold) {
        pool->threshold = threshold;
        (void)gpu->driver->cuMemPoolSetAttribute(pool->handle, HR_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                                 &pool->threshold);
    }
    pthread_mutex_unlock(&pool->lock);
}

hr_status hr_gpu_allocate(const hr_gpu *gpu, size_t bytes, void *stream, void **memory,
                          hr_error *error) {
    void *pool = gpu->memory->handle;
    const hr_status status = pool != NULL ? HR_CU(gpu->driver, error, cuMemAllocFromPoolAsync,
                                                  memory, bytes, pool, stream)
                                          : HR_CU(gpu->driver, error, cuMemAlloc_v2, memory, bytes);
    if (status != HR_OK) {
        *memory = NULL;
        hr_error_prefix(error, "cannot allocate %zu bytes on the GPU", bytes);
    } else if (pool != NULL) {
        account(gpu, bytes, 0);
    }
    return status;
}

void hr_gpu_release(const hr_gpu *gpu, void *memory, size_t bytes, void *stream) {
    if (gpu->memory->handle != NULL) {
        (void)gpu->driver->cuMemFreeAsync(memory, stream);
        account(gpu, 0, bytes);
    } else {
        (void)gpu->driver->cuStreamSynchronize(stream);
        (void)gpu->driver->cuMemFree_v2(memory);
    }
}

hr_status hr_gpu_free_bytes(const hr_gpu *gpu, uint64_t *bytes, hr_error *error) {
    void *pool = gpu->memory->handle;
    size_t unmapped = 0;
    size_t total = 0;
    uint64_t reserved = 0;
    uint64_t used = 0;
    HR_TRY(HR_CU(gpu->driver, error, cuMemGetInfo_v2, &unmapped, &total));
    if (pool != NULL) {
        HR_TRY(HR_CU(gpu->driver, error, cuMemPoolGetAttribute, pool,
                     HR_CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
        HR_TRY(HR_CU(gpu->driver, error, cuMemPoolGetAttribute, pool,
                     HR_CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    }
    *bytes = unmapped + (reserved > used ? reserved - used : 0);
    return HR_OK;
}

hr_status hr_gpu_engine_reaches(const hr_gpu *gpu, const void *address, bool *reaches,
                                hr_error *error) {
    int attribute = HR_CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE;
    uint64_t capable = 0; /* room for a boolean of any width */
    void *value = &capable;
    HR_TRY(HR_CU(gpu->driver, error, cuPointerGetAttributes, 1, &attribute, &value, address));
    *reaches = capable != 0;
    return HR_OK;
}

hr_status hr_device_pool_create(hr_gpu *gpu, hr_error *error) {
    gpu->memory = calloc(1, sizeof *gpu->memory);
    if (gpu->memory == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    pthread_mutex_init(&gpu->memory->lock, NULL);
    size_t total = 0;
    HR_TRY(HR_CU(gpu->driver, error, cuDeviceTotalMem_v2, &total, gpu->device));
    gpu->memory->idle_bytes = hr_max_u64(total / IDLE_SHARE, LEAST_IDLE_BYTES);
    int supported = 0;
    HR_TRY(HR_CU(gpu->driver, error, cuDeviceGetAttribute, &supported,
                 HR_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, gpu->device));
    if (supported) {
        const hr_cu_pool_properties properties = {
            .allocation_type = HR_CU_MEM_ALLOCATION_TYPE_PINNED,
            .location_type = HR_CU_MEM_LOCATION_TYPE_DEVICE,
            .location_id = gpu->device,
            .usage = gpu->longest_chunk != 0 ? HR_CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS : 0,
        };
        void *handle = NULL;
        HR_TRY(HR_CU(gpu->driver, error, cuMemPoolCreate, &handle, &properties));
        gpu->memory->handle = handle;
    }
    return HR_OK;
}

hr_status hr_device_pool_trim(const hr_gpu *gpu, hr_error *error) {
    void *pool = gpu->memory->handle;
    return pool != NULL ? HR_CU(gpu->driver, error, cuMemPoolTrimTo, pool, 0) : HR_OK;
}

void hr_device_pool_destroy(hr_gpu *gpu) {
    if (gpu->memory == NULL) {
        return;
    }
    if (gpu->memory->handle != NULL) {
        (void)gpu->driver->cuMemPoolDestroy(gpu->memory->handle);
    }
    pthread_mutex_destroy(&gpu->memory->lock);
    free(gpu->memory);
}
