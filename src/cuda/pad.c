#include "cuda/pad.h"

#include "core/error.h"
#include "cuda/memory.h"

#include <pthread.h>
#include <stdlib.h>

/* Nothing tells of a stream's end, so a pad stays until the context is trimmed. Calls on further
 * streams get one that lasts for the call alone. */
#define MAX_KEPT_PADS 64

struct hr_pad_pool {
    pthread_mutex_t lock;
    hr_pad *idle; /* on the host, that is: their streams may still be using them */
    uint32_t kept;
};

static void destroy_pad(const hr_gpu *gpu, hr_pad *pad, void *stream) {
    hr_gpu_release(gpu, pad->zeros, 2 * HR_PAD_BYTES, stream);
    free(pad);
}

static hr_pad *take_idle(struct hr_pad_pool *pool, unsigned long long stream_id) {
    pthread_mutex_lock(&pool->lock);
    hr_pad **link = &pool->idle;
    while (*link != NULL && (*link)->stream_id != stream_id) {
        link = &(*link)->next;
    }
    hr_pad *pad = *link;
    if (pad != NULL) {
        *link = pad->next;
        pool->kept--;
    }
    pthread_mutex_unlock(&pool->lock);
    return pad;
}

static hr_status create_pad(const hr_gpu *gpu, void *stream, unsigned long long stream_id,
                            hr_pad **pad, hr_error *error) {
    hr_pad *made = malloc(sizeof *made);
    if (made == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    *made = (hr_pad){.stream_id = stream_id, .is_spoilt = true};
    const hr_status status = hr_gpu_allocate(gpu, 2 * HR_PAD_BYTES, stream, &made->zeros, error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    made->scratch = (char *)made->zeros + HR_PAD_BYTES;
    *pad = made;
    return HR_OK;
}

hr_status hr_pad_take(const hr_gpu *gpu, void *stream, hr_pad **pad, hr_error *error) {
    /* Unlike its handle, a stream's id is never used again, nor shared between threads' streams. */
    unsigned long long stream_id = 0;
    HR_TRY(HR_CU(gpu->driver, error, cuStreamGetId, stream, &stream_id));
    *pad = take_idle(gpu->pads, stream_id);
    if (*pad == NULL) {
        HR_TRY(create_pad(gpu, stream, stream_id, pad, error));
    }
    if (!(*pad)->is_spoilt) {
        return HR_OK;
    }
    const hr_status status =
        HR_CU(gpu->driver, error, cuMemsetD8Async, (*pad)->zeros, 0, HR_PAD_BYTES, stream);
    if (status != HR_OK) {
        destroy_pad(gpu, *pad, stream);
        *pad = NULL;
    }
    return status;
}

hr_status hr_pad_return(const hr_gpu *gpu, void *stream, hr_pad *pad, hr_status queued) {
    struct hr_pad_pool *pool = gpu->pads;
    pad->is_spoilt = queued != HR_OK;
    pthread_mutex_lock(&pool->lock);
    const bool has_room = pool->kept < MAX_KEPT_PADS;
    if (has_room) {
        pad->next = pool->idle;
        pool->idle = pad;
        pool->kept++;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!has_room) {
        destroy_pad(gpu, pad, stream);
    }
    return queued;
}

hr_status hr_pad_pool_create(hr_gpu *gpu, hr_error *error) {
    gpu->pads = calloc(1, sizeof *gpu->pads);
    if (gpu->pads == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    pthread_mutex_init(&gpu->pads->lock, NULL);
    return HR_OK;
}

void hr_pad_pool_trim(const hr_gpu *gpu) {
    struct hr_pad_pool *pool = gpu->pads;
    pthread_mutex_lock(&pool->lock);
    hr_pad *pads = pool->idle;
    pool->idle = NULL;
    pool->kept = 0;
    pthread_mutex_unlock(&pool->lock);
    if (pads == NULL) {
        return;
    }
    (void)gpu->driver->cuCtxSynchronize(); /* their streams may be gone, but not their work */
    while (pads != NULL) {
        hr_pad *pad = pads;
        pads = pad->next;
        destroy_pad(gpu, pad, NULL);
    }
    (void)gpu->driver->cuStreamSynchronize(NULL);
}

void hr_pad_pool_destroy(hr_gpu *gpu) {
    if (gpu->pads != NULL) {
        hr_pad_pool_trim(gpu);
        pthread_mutex_destroy(&gpu->pads->lock);
        free(gpu->pads);
    }
}
