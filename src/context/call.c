#include "context/call.h"

#include "core/error.h"
#include "core/sized.h"
#include "core/view.h"

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_HOST_LIMIT (256 * HR_MIB)
#define DEFAULT_DEVICE_LIMIT (1024 * HR_MIB)
#define CACHE_LINE_BYTES 64
/* glibc keeps blocks up to this size for the next call, unless they are aligned to huge pages.
 * Faulting those in anew takes longer than sorting 100,000 keys. */
#define MAX_REUSED_BYTES (32 * HR_MIB)

hr_status hr_call_begin(hr_call *call, hr_context *context, const hr_options *options,
                        hr_error *error) {
    HR_REQUIRE(context, error);
    hr_options chosen;
    HR_TRY(hr_sized_import(&chosen, sizeof chosen, options, "hr_options", error));
    HR_TRY(hr_threads_check(chosen.threads, error));
    if (!hr_device_equal(chosen.result_device, (hr_device){HR_DEVICE_CPU, 0}) &&
        !hr_device_equal(chosen.result_device, context->device)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "result_device is %s, but the context is on %s",
                       hr_device_label(chosen.result_device).text,
                       hr_device_label(context->device).text);
    }
    if (chosen.decompression_backend < HR_DECOMPRESSION_AUTO ||
        chosen.decompression_backend > HR_DECOMPRESSION_HARDWARE) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "decompression_backend is %" PRId64 ", not an hr_decompression_backend",
                       chosen.decompression_backend);
    }
    if (chosen.phase_times != NULL && chosen.phase_times->struct_size < sizeof(hr_phase_times)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "hr_phase_times.struct_size is %zu; set it to sizeof(hr_phase_times)",
                       chosen.phase_times->struct_size);
    }
    *call = (hr_call){
        .context = context,
        .stream = chosen.stream,
        .threads = chosen.threads != 0 ? (int32_t)chosen.threads : context->default_threads,
        .memory_limit = chosen.memory_limit,
        .host_limit = chosen.memory_limit != 0 ? chosen.memory_limit : DEFAULT_HOST_LIMIT,
        .device_limit = chosen.memory_limit != 0 ? chosen.memory_limit : DEFAULT_DEVICE_LIMIT,
        .progress = chosen.progress,
        .progress_data = chosen.progress_data,
        .result_device = chosen.result_device,
        .decompression = (hr_decompression_backend)chosen.decompression_backend,
        .phase_times = chosen.phase_times,
        .error = error,
    };
    HR_TRY(context->backend->enter(context, error));
    (void)fegetmode(&call->callers_arithmetic);
    (void)fesetmode(FE_DFL_MODE);
    return HR_OK;
}

void hr_call_end(const hr_call *call) {
    (void)fesetmode(&call->callers_arithmetic);
    call->context->backend->leave(call->context);
}

hr_status hr_call_progress(const hr_call *call, uint64_t done, uint64_t total, hr_error *error) {
    if (call->progress != NULL && call->progress(call->progress_data, done, total) != 0) {
        return HR_FAIL(error, HR_ERROR_CANCELLED, "cancelled");
    }
    return HR_OK;
}

hr_call hr_call_quietly(const hr_call *call) {
    hr_call quiet = *call;
    quiet.progress = NULL;
    return quiet;
}

hr_status hr_call_check_view(const hr_call *call, const hr_view *view, const char *role,
                             uint64_t *count) {
    HR_TRY(hr_view_check(view, role, count, call->error));
    hr_context *context = call->context;
    if (!hr_device_equal(view->device, context->device)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s is on %s, but the call runs on %s", role,
                       hr_device_label(view->device).text, hr_device_label(context->device).text);
    }
    if (*count == 0) {
        return HR_OK;
    }
    /* A kernel that touches a wrong address spoils the CUDA context for the whole process. */
    const char *begin = NULL;
    const char *end = NULL;
    hr_view_bounds(view, &begin, &end);
    if (!context->backend->holds(context, begin) || !context->backend->holds(context, end - 1)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s does not lie within the memory of %s",
                       role, hr_device_label(context->device).text);
    }
    return HR_OK;
}

hr_status hr_call_allocate_host(const hr_call *call, size_t bytes, void **memory) {
    if (bytes > MAX_REUSED_BYTES) {
        return hr_backend_cpu.allocate(call->context, bytes, NULL, memory, call->error);
    }
    *memory =
        bytes != 0 ? aligned_alloc(CACHE_LINE_BYTES, hr_round_up(bytes, CACHE_LINE_BYTES)) : NULL;
    return *memory != NULL || bytes == 0 ? HR_OK : HR_FAIL_MEMORY(call->error);
}

hr_status hr_call_allocate(const hr_call *call, size_t bytes, void **memory) {
    return call->context->gpu != NULL
               ? hr_context_allocate(call->context, bytes, call->stream, memory, call->error)
               : hr_call_allocate_host(call, bytes, memory);
}

void hr_call_release(const hr_call *call, void *memory, size_t bytes) {
    if (call->context->gpu != NULL) {
        hr_context_release(call->context, memory, bytes, call->stream);
    } else {
        free(memory);
    }
}
