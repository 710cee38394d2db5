#include "cuda/kernels.h"

#include "core/error.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef enum entry_kind {
    ENTRY_MODULE,
    ENTRY_KERNEL,
    ENTRY_TABLE
} entry_kind;

/* Something loaded onto the device, found again by the address of its static description. */
typedef struct entry {
    struct entry *next;
    entry_kind kind;
    const void *key;
    void *handle;
    uint32_t shared_bytes; /* the most that a kernel may be launched with */
} entry;

struct hr_kernel_cache {
    pthread_mutex_t lock;
    entry *entries;
};

/* Dynamic shared memory beyond this has to be asked for. */
#define DEFAULT_SHARED_BYTES (48U * 1024U)

static entry *find(const hr_gpu *gpu, entry_kind kind, const void *key) {
    for (entry *at = gpu->kernels->entries; at != NULL; at = at->next) {
        if (at->key == key && at->kind == kind) {
            return at;
        }
    }
    return NULL;
}

static void unload(const hr_gpu *gpu, entry_kind kind, void *handle) {
    if (kind == ENTRY_MODULE) {
        (void)gpu->driver->cuModuleUnload(handle);
    } else if (kind == ENTRY_TABLE) {
        (void)gpu->driver->cuMemFree_v2(handle);
    }
}

static hr_status keep(const hr_gpu *gpu, entry_kind kind, const void *key, void *handle,
                      hr_error *error) {
    entry *kept = malloc(sizeof *kept);
    if (kept == NULL) {
        unload(gpu, kind, handle);
        return HR_FAIL_MEMORY(error);
    }
    *kept = (entry){gpu->kernels->entries, kind, key, handle, DEFAULT_SHARED_BYTES};
    gpu->kernels->entries = kept;
    return HR_OK;
}

static hr_status get_module(const hr_gpu *gpu, const char *name, void **module, hr_error *error) {
    const hr_module_image *image = hr_module_images;
    while (image->name != NULL && strcmp(image->name, name) != 0) {
        image++;
    }
    if (image->name == NULL) {
        return HR_FAIL(error, HR_ERROR_DEVICE, "the kernels of %s.cu were not built", name);
    }
    const entry *loaded = find(gpu, ENTRY_MODULE, image);
    if (loaded != NULL) {
        *module = loaded->handle;
        return HR_OK;
    }
    HR_TRY(HR_CU(gpu->driver, error, cuModuleLoadData, module, image->image));
    return keep(gpu, ENTRY_MODULE, image, *module, error);
}

static hr_status get_kernel(const hr_gpu *gpu, const hr_launch *launch, void **kernel,
                            hr_error *error) {
    entry *known = find(gpu, ENTRY_KERNEL, launch->kernel);
    if (known == NULL) {
        void *module = NULL;
        HR_TRY(get_module(gpu, launch->module, &module, error));
        HR_TRY(HR_CU(gpu->driver, error, cuModuleGetFunction, kernel, module, launch->kernel));
        HR_TRY(keep(gpu, ENTRY_KERNEL, launch->kernel, *kernel, error));
        known = gpu->kernels->entries;
    }
    if (launch->shared_bytes > known->shared_bytes) {
        HR_TRY(HR_CU(gpu->driver, error, cuFuncSetAttribute, known->handle,
                     HR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     (int)launch->shared_bytes));
        known->shared_bytes = launch->shared_bytes;
    }
    *kernel = known->handle;
    return HR_OK;
}

hr_status hr_gpu_launch(const hr_gpu *gpu, const hr_launch *launch, const void *parameters,
                        hr_error *error) {
    void *kernel = NULL;
    pthread_mutex_lock(&gpu->kernels->lock);
    const hr_status status = get_kernel(gpu, launch, &kernel, error);
    pthread_mutex_unlock(&gpu->kernels->lock);
    HR_TRY(status);
    return hr_gpu_launch_loaded(gpu, kernel, launch, parameters, error);
}

hr_status hr_gpu_launch_loaded(const hr_gpu *gpu, void *kernel, const hr_launch *launch,
                               const void *parameters, hr_error *error) {
    void *arguments[] = {(void *)parameters};
    return HR_CU(gpu->driver, error, cuLaunchKernel, kernel, launch->blocks, 1, 1, launch->threads,
                 1, 1, launch->shared_bytes, launch->stream, arguments, NULL);
}

/* Uses a stream of its own, so that it waits for nobody else's work. */
static hr_status upload(const hr_gpu *gpu, void *to, const void *from, size_t bytes,
                        hr_error *error) {
    const hr_driver *driver = gpu->driver;
    void *stream = NULL;
    HR_TRY(HR_CU(driver, error, cuStreamCreate, &stream, HR_CU_STREAM_NON_BLOCKING));
    hr_status status = HR_CU(driver, error, cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
    if (status == HR_OK) {
        status = hr_gpu_wait(gpu, stream, error);
    }
    (void)driver->cuStreamDestroy_v2(stream);
    return status;
}

static hr_status get_table(const hr_gpu *gpu, const hr_gpu_table *table, void **address,
                           hr_error *error) {
    const entry *uploaded = find(gpu, ENTRY_TABLE, table);
    if (uploaded != NULL) {
        *address = uploaded->handle;
        return HR_OK;
    }
    HR_TRY(HR_CU(gpu->driver, error, cuMemAlloc_v2, address, table->bytes));
    void *contents = malloc(table->bytes);
    if (contents == NULL) {
        unload(gpu, ENTRY_TABLE, *address);
        return HR_FAIL_MEMORY(error);
    }
    table->fill(contents);
    const hr_status status = upload(gpu, *address, contents, table->bytes, error);
    free(contents);
    if (status != HR_OK) {
        unload(gpu, ENTRY_TABLE, *address);
        return status;
    }
    return keep(gpu, ENTRY_TABLE, table, *address, error);
}

hr_status hr_gpu_table_address(const hr_gpu *gpu, const hr_gpu_table *table, const void **address,
                               hr_error *error) {
    void *found = NULL;
    pthread_mutex_lock(&gpu->kernels->lock);
    const hr_status status = get_table(gpu, table, &found, error);
    pthread_mutex_unlock(&gpu->kernels->lock);
    *address = found;
    return status;
}

hr_status hr_kernel_cache_create(hr_gpu *gpu, hr_error *error) {
    gpu->kernels = calloc(1, sizeof *gpu->kernels);
    if (gpu->kernels == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    pthread_mutex_init(&gpu->kernels->lock, NULL);
    return HR_OK;
}

void hr_kernel_cache_destroy(hr_gpu *gpu) {
    if (gpu->kernels == NULL) {
        return;
    }
    while (gpu->kernels->entries != NULL) {
        entry *gone = gpu->kernels->entries;
        gpu->kernels->entries = gone->next;
        unload(gpu, gone->kind, gone->handle);
        free(gone);
    }
    pthread_mutex_destroy(&gpu->kernels->lock);
    free(gpu->kernels);
}
