#include "context/context.h"

#include "core/error.h"
#include "core/free_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CACHE_LINE 64
#define HUGE_PAGE (2 * HR_MIB)

static hr_status succeed(hr_context *context, hr_error *error) {
    (void)context;
    (void)error;
    return HR_OK;
}

static void leave(hr_context *context) {
    (void)context;
}

/* Faulting a large result in as 4 KiB pages takes about as long as decoding it. */
static hr_status allocate(hr_context *context, size_t bytes, void *stream, void **memory,
                          hr_error *error) {
    (void)context;
    (void)stream;
    HR_TRY(hr_host_check_room(bytes, error));
    const bool huge = bytes >= 2 * HUGE_PAGE;
    if (posix_memalign(memory, huge ? HUGE_PAGE : CACHE_LINE, bytes) != 0) {
        return HR_FAIL(error, HR_ERROR_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
    }
    if (huge) {
        (void)madvise(*memory, bytes, MADV_HUGEPAGE);
    }
    return HR_OK;
}

static void release(hr_context *context, void *memory, size_t bytes, void *stream) {
    (void)context;
    (void)bytes;
    (void)stream;
    free(memory);
}

static hr_status copy(hr_context *context, void *to, const void *from, size_t bytes,
                      hr_copy_direction direction, void *stream, hr_error *error) {
    (void)direction;
    (void)stream;
    memcpy(to, from, bytes);
    return succeed(context, error);
}

static hr_status wait_for_stream(hr_context *context, void *stream, hr_error *error) {
    (void)stream;
    return succeed(context, error);
}

static bool holds(hr_context *context, const void *address) {
    (void)context;
    (void)address;
    return true;
}

const hr_backend hr_backend_cpu = {
    .enter = succeed,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .wait = wait_for_stream,
    .wait_for_device = succeed,
    .trim = succeed,
    .holds = holds,
};
