/* Device memory that stays with a stream between calls. It spares a small call the allocation and
 * the clearing, which would each take about as long as its kernel. */
#ifndef HR_CUDA_PAD_H
#define HR_CUDA_PAD_H

#include "cuda/gpu.h"

#define HR_PAD_BYTES (256 * HR_KIB)

/* Both parts have HR_PAD_BYTES, are aligned to 256, and are usable in the stream's order. */
typedef struct hr_pad {
    void *zeros;   /* all zero when a call's first kernel starts, and again when its last ends */
    void *scratch; /* holds anything */
    struct hr_pad *next;
    unsigned long long stream_id;
    bool is_spoilt;
} hr_pad;

HR_NODISCARD hr_status hr_pad_take(const hr_gpu *gpu, void *stream, hr_pad **pad, hr_error *error);

/* May follow the last launch at once. After a failure, which `queued` tells of, the next call gets
 * the zeros cleared. Returns `queued`. */
hr_status hr_pad_return(const hr_gpu *gpu, void *stream, hr_pad *pad, hr_status queued);

HR_NODISCARD hr_status hr_pad_pool_create(hr_gpu *gpu, hr_error *error);
void hr_pad_pool_trim(const hr_gpu *gpu);
void hr_pad_pool_destroy(hr_gpu *gpu);

#endif
