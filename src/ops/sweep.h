/* The host's side of the reductions, searches and transforms: how each device shares a sweep. */
#ifndef HR_OPS_SWEEP_H
#define HR_OPS_SWEEP_H

#include "context/call.h"
#include "cuda/kernels.h"
#include "ops/flat.h"
#include "ops/sweep_params.h"

/* On the CPU a kernel or callback gets a chunk at a time, which leaves room in the first-level
 * cache for a second one. A task is at least some 20 us of chunks, which repays waking a thread. */
#define HR_CHUNK_BYTES (16 * HR_KIB)
#define HR_TASK_BYTES (256 * HR_KIB)
#define HR_CACHED_BYTES HR_MIB

typedef struct hr_chunk_buffer {
    _Alignas(64) char bytes[HR_CHUNK_BYTES];
} hr_chunk_buffer;

/* The call as a built-in operator should make it. Dense input that fits in one core's cache is
 * probably there, and other cores would take longer to fetch it than this one does to finish. */
HR_INLINE hr_call hr_sweep_call(const hr_call *call, const hr_flat *input) {
    hr_call chosen = *call;
    if (hr_flat_is_dense(input) && input->count * input->element_bytes <= HR_CACHED_BYTES) {
        chosen.threads = 1;
    }
    return chosen;
}

/* The length of the chunk from element `first` on: at most `most`, and where possible up to a cache
 * line, since later loads and stores then never straddle two. */
HR_INLINE size_t hr_chunk_length(const hr_flat *flat, uint64_t first, uint64_t end, size_t most) {
    if (end - first <= most || !hr_flat_is_dense(flat)) {
        return hr_min_u64(end - first, most);
    }
    const size_t gap = (0 - (uintptr_t)hr_flat_element(flat, first)) % 64;
    return gap > 0 ? gap / flat->element_bytes : most;
}

/* A kernel of a module, or the one that was built around a caller's source. */
typedef struct hr_sweep_kernel {
    const char *module;
    const char *name;
    void *built;
} hr_sweep_kernel;

HR_NODISCARD hr_status hr_sweep_launch(const hr_call *call, const hr_sweep_kernel *kernel,
                                       uint64_t blocks, const void *params);

HR_INLINE uint64_t hr_bytes_to_cache_line(const void *on_gpu) {
    return (0 - (uintptr_t)on_gpu) % 128;
}

/* A sweep that ends in one small result. */
typedef struct hr_sweep_job {
    const hr_flat *input;
    const hr_flat *other; /* or NULL */
    uint64_t first;       /* as in hr_piecework; only a search can start past 0 */
    uint64_t count;
    bool keeps_order; /* then alignment may not change how elements are grouped */
    void *user_data;
    void *result; /* on the call's result_device */
    size_t result_bytes;
    hr_status (*queue)(const hr_call *call, const hr_sweep *piece, uint64_t blocks,
                       const void *state);
    const void *state;
} hr_sweep_job;

/* Has `queue` launch each piece with a pad and no more blocks than can be resident, and delivers
 * the result, which must be the last thing that the last kernel writes. */
HR_NODISCARD hr_status hr_sweep_run(const hr_call *call, const hr_sweep_job *job);

#endif
