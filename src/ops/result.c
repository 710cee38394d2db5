#include "ops/result.h"

#include "core/error.h"
#include "core/poll.h"
#include "ops/checks.h"

#include <string.h>

/* A result that happens to equal this only has to wait for the driver. */
#define NOT_ARRIVED 0xa5c3f1e7d9b86429U
/* A longer kernel gains too little, and may be one that has failed. */
#define WATCH_NANOSECONDS 50000

hr_status hr_result_check(const hr_call *call, const void *result, uint64_t bytes,
                          const char *role) {
    const int64_t length = (int64_t)(bytes / sizeof(uint64_t));
    const hr_view view = {(void *)result, call->result_device, HR_UINT64, 1, &length, NULL};
    uint64_t words = 0;
    return hr_check_view_anywhere(call, &view, role, &words);
}

hr_status hr_result_open(const hr_call *call, void *destination, size_t bytes, hr_device device,
                         hr_result *result) {
    *result = (hr_result){.address = destination, .bytes = bytes};
    if (device.kind != HR_DEVICE_CPU || bytes == 0) {
        return HR_OK;
    }
    result->on_host = destination;
    if (bytes > HR_SLOT_BYTES) {
        HR_TRY(hr_check_working_memory(call, bytes));
        return hr_call_allocate(call, bytes, &result->address);
    }
    HR_TRY(hr_slot_take(call->context->gpu, &result->slot, call->error));
    result->address = result->slot->bytes;
    return HR_OK;
}

void hr_result_watch(hr_result *result) {
    result->is_watched = result->slot != NULL;
    for (size_t word = 0; result->is_watched && word < result->bytes / sizeof(uint64_t); word++) {
        ((uint64_t *)result->address)[word] = NOT_ARRIVED;
    }
}

static bool arrives_soon(const hr_result *result) {
    const int64_t deadline = hr_now_ns() + WATCH_NANOSECONDS;
    const uint64_t *word = result->address;
    for (const uint64_t *end = word + result->bytes / sizeof *word; word < end;) {
        if (__atomic_load_n(word, __ATOMIC_ACQUIRE) != NOT_ARRIVED) {
            word++;
        } else if (hr_now_ns() > deadline) {
            return false;
        }
    }
    return true;
}

hr_status hr_result_close(const hr_call *call, const hr_result *result, hr_status queued) {
    hr_context *context = call->context;
    if (result->on_host == NULL) {
        return queued;
    }
    if (result->slot == NULL) {
        if (queued == HR_OK) {
            queued =
                context->backend->copy(context, result->on_host, result->address, result->bytes,
                                       HR_DEVICE_TO_HOST, call->stream, call->error);
        }
        hr_call_release(call, result->address, result->bytes);
        return hr_wait_after(call, queued);
    }
    const bool arrived = queued == HR_OK && result->is_watched && arrives_soon(result);
    const hr_status status = arrived ? HR_OK : hr_wait_after(call, queued);
    if (status == HR_OK) {
        memcpy(result->on_host, result->address, result->bytes);
    }
    hr_slot_return(context->gpu, result->slot);
    return status;
}

hr_status hr_wait_after(const hr_call *call, hr_status queued) {
    const hr_status waited = call->context->backend->wait(call->context, call->stream,
                                                          queued == HR_OK ? call->error : NULL);
    return queued == HR_OK ? waited : queued;
}
