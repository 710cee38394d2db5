/* A context is one device with its threads and pooled memory. Any number of threads and streams may
 * use one context at once.
 *
 * A stream is a CUstream or cudaStream_t of the device's primary context, which is the one that the
 * CUDA runtime, CuPy and PyTorch use. NULL is always the legacy default stream: code built for
 * per-thread default streams passes cudaStreamPerThread. A stream may not be capturing a graph, and
 * the device may not be reset while a context or array lives. A CPU context ignores streams.
 *
 * Callbacks run with the primary context current, and every call restores the thread's own before
 * it returns. In a forked child a CPU context works on the calling thread alone, and a GPU gives
 * HR_ERROR_NO_DEVICE if the parent had started CUDA.
 */
#ifndef HEADRACE_CONTEXT_H
#define HEADRACE_CONTEXT_H

#include <headrace/report.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hr_context hr_context;

/* Supplies arrays on the context's device, and scratch on a GPU. Working buffers on the host,
 * pinned staging, a GPU's constant tables and its 512 KiB of counters for each stream do not come
 * from here. Both functions may be called from any thread, several at once, and must stay usable
 * until the context and its arrays are gone.
 */
typedef struct hr_allocator {
    size_t struct_size;
    /* Returns `bytes` (never 0) aligned to 16 or more, usable in `stream` order; NULL if full. */
    void *(*allocate)(void *user_data, size_t bytes, void *stream);
    /* Takes memory back; work already queued on `stream` may still be using it. */
    void (*release)(void *user_data, void *memory, size_t bytes, void *stream);
    void *user_data;
} hr_allocator;

/* Vector instruction sets, each including the earlier ones for the same architecture. */
typedef enum hr_simd {
    HR_SIMD_AUTO = 0,
    HR_SIMD_PORTABLE = 1,
    HR_SIMD_AVX2 = 2,
    HR_SIMD_AVX512 = 3,
    HR_SIMD_RANGE = INT32_MAX
} hr_simd;

typedef struct hr_context_options {
    size_t struct_size;
    hr_device device;
    int32_t threads;  /* default for calls; 0: one for each CPU within affinity and quota */
    hr_simd max_simd; /* the highest level to use, if the CPU has it; results do not change */
    /* Copied. NULL: the context's own pools, which neither CUDA IPC nor peer GPUs can reach. */
    const hr_allocator *allocator;
} hr_context_options;

/* Told that `done` of `total` units of work are finished, or queued on a GPU. Runs on the thread
 * that made the call, at no fixed rate. Returning nonzero ends the call with HR_ERROR_CANCELLED. */
typedef int (*hr_progress_fn)(void *user_data, uint64_t done, uint64_t total);

/* What inflates a read's DEFLATE tiles. Results do not depend on it. */
typedef enum hr_decompression_backend {
    /* The GPU's decompression engine where the device, the memory and the tiles allow it, and
     * Headrace's own decoders elsewhere. The engine trusts its input: a hostile stream can make it
     * write outside its buffers before the read fails. */
    HR_DECOMPRESSION_AUTO = 0,
    /* Never the engine, so it is safe for untrusted files. On the CPU it changes nothing. */
    HR_DECOMPRESSION_CUDA = 1,
    /* The engine for every compressed tile, or else HR_ERROR_UNSUPPORTED with the reason. */
    HR_DECOMPRESSION_HARDWARE = 2,
    HR_DECOMPRESSION_RANGE = INT32_MAX
} hr_decompression_backend;

/* What every call that does work accepts. */
typedef struct hr_options {
    size_t struct_size;
    void *stream; /* the call's reads and writes of device memory follow the work queued here */
    /* Most bytes of working memory for this call, on the host and again on the GPU; its result is
     * not counted. Results do not depend on it. 0: the call's own default. */
    uint64_t memory_limit;
    hr_progress_fn progress;
    void *progress_data;
    int64_t threads; /* the caller's included, at most 1024; 0: the context's default */
    /* Where an operation's small results, such as summaries, are: the CPU or the context's GPU. */
    hr_device result_device;
    int64_t decompression_backend; /* an hr_decompression_backend, for calls that read files */
    hr_phase_times *phase_times;   /* for the same calls; NULL but in a benchmark */
} hr_options;

/* Fails with HR_ERROR_NO_DEVICE if the device is a GPU that cannot be used; it never falls back. */
HR_API HR_NODISCARD hr_status hr_context_create(const hr_context_options *options,
                                                hr_context **context, hr_error *error);

/* No call may be running on the context. Waits for its GPU. Its arrays stay valid, and NULL is
 * ignored. */
HR_API void hr_context_destroy(hr_context *context);

HR_API hr_device hr_context_device(const hr_context *context);

/* Waits for the work queued on `stream`, and reports a fault in that work. */
HR_API HR_NODISCARD hr_status hr_context_wait(hr_context *context, void *stream, hr_error *error);

/* Gives pooled memory that is not in use back to the system. Waits for the device first. */
HR_API HR_NODISCARD hr_status hr_context_trim(hr_context *context, hr_error *error);

typedef struct hr_device_info {
    size_t struct_size; /* set by the caller; fields past it are not written */
    char name[256];
    uint64_t memory_bytes;
    int32_t processors;           /* CPUs that the process may use, or multiprocessors */
    hr_simd simd;                 /* the CPU's best level; 0 for a GPU */
    int32_t compute_capability;   /* 10 x major + minor; 0 for the CPU */
    int32_t driver_version;       /* 1000 x major + 10 x minor of CUDA; 0 for the CPU */
    int64_t decompression_engine; /* nonzero: the GPU and its driver inflate DEFLATE in hardware */
    uint64_t longest_chunk_bytes; /* the most that the engine takes or gives at once; else 0 */
} hr_device_info;

/* Counts the GPUs. With none it sets *count to 0 and returns HR_ERROR_NO_DEVICE, so that the
 * message can say why. The first call starts the driver, which takes a few tenths of a second. */
HR_API HR_NODISCARD hr_status hr_cuda_device_count(int32_t *count, hr_error *error);

HR_API HR_NODISCARD hr_status hr_device_describe(hr_device device, hr_device_info *info,
                                                 hr_error *error);

/* Finds the GPU that holds `pointer`; HR_ERROR_ARGUMENT if CUDA does not know the address. */
HR_API HR_NODISCARD hr_status hr_cuda_device_of(const void *pointer, hr_device *device,
                                                hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
