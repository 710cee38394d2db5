#include "ranksum/gpu_work.h"

#include "cuda/kernels.h"
#include "ops/copy.h"

hr_status hr_work_launch(const hr_call *call, const char *module, const char *kernel,
                         uint64_t threads, uint32_t block_threads, const void *params) {
    const hr_launch launch = {module,        kernel, (uint32_t)hr_divide_up(threads, block_threads),
                              block_threads, 0,      call->stream};
    return threads != 0 ? hr_gpu_launch(call->context->gpu, &launch, params, call->error) : HR_OK;
}

uint64_t hr_work_resident_threads(const hr_call *call) {
    const hr_gpu *gpu = call->context->gpu;
    return (uint64_t)gpu->multiprocessors * gpu->threads_per_multiprocessor;
}

hr_status hr_work_clear(const hr_call *call, void *memory, uint64_t bytes) {
    return HR_CU(call->context->gpu->driver, call->error, cuMemsetD8Async, memory, 0, bytes,
                 call->stream);
}

static hr_status transfer(const hr_call *call, void *to, const void *from, uint64_t bytes,
                          bool uploads) {
    const hr_device host = {HR_DEVICE_CPU, 0};
    const hr_device gpu = call->context->device;
    const int64_t extent = (int64_t)bytes;
    const hr_view source = {(void *)from, uploads ? host : gpu, HR_UINT8, 1, &extent, NULL};
    const hr_view destination = {to, uploads ? gpu : host, HR_UINT8, 1, &extent, NULL};
    return hr_copy_view(call, &source, &destination);
}

hr_status hr_work_upload(const hr_call *call, void *to, const void *from, uint64_t bytes) {
    return transfer(call, to, from, bytes, true);
}

hr_status hr_work_download(const hr_call *call, void *to, const void *from, uint64_t bytes) {
    return transfer(call, to, from, bytes, false);
}

hr_call hr_work_quietly(const hr_call *call) {
    hr_call quiet = hr_call_quietly(call);
    quiet.memory_limit = 0;
    return quiet;
}
