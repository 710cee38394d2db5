#include "context/context.h"

#include "core/error.h"
#include "cuda/memory.h"
#include "cuda/pad.h"
#include "cuda/staging.h"

static hr_status enter(hr_context *context, hr_error *error) {
    return hr_gpu_enter(context->gpu, error);
}

static void leave(hr_context *context) {
    hr_gpu_leave(context->gpu);
}

static hr_status allocate(hr_context *context, size_t bytes, void *stream, void **memory,
                          hr_error *error) {
    return hr_gpu_allocate(context->gpu, bytes, stream, memory, error);
}

static void release(hr_context *context, void *memory, size_t bytes, void *stream) {
    hr_gpu_release(context->gpu, memory, bytes, stream);
}

static hr_status copy(hr_context *context, void *to, const void *from, size_t bytes,
                      hr_copy_direction direction, void *stream, hr_error *error) {
    const hr_driver *driver = context->gpu->driver;
    switch (direction) {
    case HR_HOST_TO_DEVICE:
        return HR_CU(driver, error, cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
    case HR_DEVICE_TO_HOST:
        return HR_CU(driver, error, cuMemcpyDtoHAsync_v2, to, from, bytes, stream);
    default:
        return HR_CU(driver, error, cuMemcpyDtoDAsync_v2, to, from, bytes, stream);
    }
}

static hr_status wait_for_stream(hr_context *context, void *stream, hr_error *error) {
    return hr_gpu_wait(context->gpu, stream, error);
}

static hr_status wait_for_device(hr_context *context, hr_error *error) {
    const hr_driver *driver = context->gpu->driver;
    return hr_driver_status(driver, driver->cuCtxSynchronize(), "cuCtxSynchronize", error);
}

static hr_status trim(hr_context *context, hr_error *error) {
    HR_TRY(wait_for_device(context, error));
    hr_pad_pool_trim(context->gpu);
    hr_staging_pool_trim(context->gpu);
    return hr_device_pool_trim(context->gpu, error);
}

static bool holds(hr_context *context, const void *address) {
    int32_t ordinal = 0;
    return hr_gpu_of_pointer(address, &ordinal, NULL) == HR_OK && ordinal == context->device.index;
}

const hr_backend hr_backend_cuda = {
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .wait = wait_for_stream,
    .wait_for_device = wait_for_device,
    .trim = trim,
    .holds = holds,
};
