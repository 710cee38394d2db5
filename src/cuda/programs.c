#include "cuda/programs.h"

#include "core/error.h"
#include "cuda/nvrtc.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct program {
    struct program *next;
    void *module;
    void *kernel;
    char text[];
} program;

struct hr_program_cache {
    pthread_mutex_t lock;
    program *programs;
};

static void *find_kernel(struct hr_program_cache *cache, const char *text) {
    pthread_mutex_lock(&cache->lock);
    const program *known = cache->programs;
    while (known != NULL && strcmp(known->text, text) != 0) {
        known = known->next;
    }
    pthread_mutex_unlock(&cache->lock);
    return known != NULL ? known->kernel : NULL;
}

static hr_status load(const hr_gpu *gpu, program *made, hr_error *error) {
    char *image = NULL;
    HR_TRY(hr_nvrtc_compile(gpu, made->text, &image, error));
    hr_status status = HR_CU(gpu->driver, error, cuModuleLoadData, &made->module, image);
    free(image);
    HR_TRY(status);
    status =
        HR_CU(gpu->driver, error, cuModuleGetFunction, &made->kernel, made->module, "hr_program");
    if (status != HR_OK) {
        (void)gpu->driver->cuModuleUnload(made->module);
    }
    return status;
}

/* Compiling takes tenths of a second, so no lock is held. Threads that race keep a copy each. */
hr_status hr_program_kernel(const hr_gpu *gpu, const char *text, void **kernel, hr_error *error) {
    struct hr_program_cache *cache = gpu->programs;
    *kernel = find_kernel(cache, text);
    if (*kernel != NULL) {
        return HR_OK;
    }
    const size_t bytes = strlen(text) + 1;
    program *made = malloc(sizeof *made + bytes);
    if (made == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    memcpy(made->text, text, bytes);
    const hr_status status = load(gpu, made, error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    *kernel = made->kernel;
    pthread_mutex_lock(&cache->lock);
    made->next = cache->programs;
    cache->programs = made;
    pthread_mutex_unlock(&cache->lock);
    return HR_OK;
}

hr_status hr_program_cache_create(hr_gpu *gpu, hr_error *error) {
    gpu->programs = calloc(1, sizeof *gpu->programs);
    if (gpu->programs == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    pthread_mutex_init(&gpu->programs->lock, NULL);
    return HR_OK;
}

void hr_program_cache_destroy(hr_gpu *gpu) {
    if (gpu->programs == NULL) {
        return;
    }
    while (gpu->programs->programs != NULL) {
        program *gone = gpu->programs->programs;
        gpu->programs->programs = gone->next;
        (void)gpu->driver->cuModuleUnload(gone->module);
        free(gone);
    }
    pthread_mutex_destroy(&gpu->programs->lock);
    free(gpu->programs);
}
