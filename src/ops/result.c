#include "ops/result.h"

#include "core/error.h"
#include "ops/checks.h"

#include <string.h>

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
        return hr_context_allocate(call->context, bytes, call->stream, &result->address,
                                   call->error);
    }
    HR_TRY(hr_slot_take(call->context->gpu, &result->slot, call->error));
    result->address = result->slot->bytes;
    return HR_OK;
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
        hr_context_release(context, result->address, result->bytes, call->stream);
        return hr_wait_after(call, queued);
    }
    const hr_status status = hr_wait_after(call, queued);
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
