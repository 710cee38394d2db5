/* One public call in progress: its context, with the caller's options checked and defaulted. */
#ifndef HR_CONTEXT_CALL_H
#define HR_CONTEXT_CALL_H

#include "context/context.h"

#include <headrace/array.h>

#include <fenv.h>

typedef struct hr_call {
    hr_context *context;
    void *stream;
    int32_t threads;
    uint64_t memory_limit; /* as the caller gave it: 0 for none */
    uint64_t host_limit;   /* bytes of working memory */
    uint64_t device_limit; /* the same on the GPU */
    hr_progress_fn progress;
    void *progress_data;
    hr_device result_device;
    hr_decompression_backend decompression;
    hr_phase_times *phase_times; /* may be NULL */
    femode_t callers_arithmetic;
    hr_error *error; /* may be NULL; for the calling thread alone */
} hr_call;

/* Enters the device and the default floating-point mode. A successful begin must be matched
 * by an end on the same thread. */
HR_NODISCARD hr_status hr_call_begin(hr_call *call, hr_context *context, const hr_options *options,
                                     hr_error *error);
void hr_call_end(const hr_call *call);

/* Reports progress, on the calling thread only; HR_ERROR_CANCELLED if the caller asks to stop. */
HR_NODISCARD hr_status hr_call_progress(const hr_call *call, uint64_t done, uint64_t total,
                                        hr_error *error);

/* A copy that reports no progress, for a step whose own would mislead. */
hr_call hr_call_quietly(const hr_call *call);

/* hr_view_check, and that the view's memory really is on the call's device. */
HR_NODISCARD hr_status hr_call_check_view(const hr_call *call, const hr_view *view,
                                          const char *role, uint64_t *count);

/* Working memory on the call's device, in its stream's order. On the host it never comes from the
 * caller's allocator. Zero bytes give NULL. */
HR_NODISCARD hr_status hr_call_allocate(const hr_call *call, size_t bytes, void **memory);
void hr_call_release(const hr_call *call, void *memory, size_t bytes);

/* The same in host memory, whatever the call's device. Release it with free. */
HR_NODISCARD hr_status hr_call_allocate_host(const hr_call *call, size_t bytes, void **memory);

/* hr_array_create within a call. */
HR_NODISCARD hr_status hr_call_new_array(const hr_call *call, hr_dtype dtype, int32_t ndim,
                                         const int64_t *shape, hr_array **array);

/* hr_array_free_async within a call on the array's context. It need not enter the device again,
 * which could fail and lose the memory. NULL is ignored. */
void hr_call_free_array(const hr_call *call, hr_array *array);

#endif
