/* The one device, and its primary context. */
#include "standin.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static char primary_context;
static atomic_bool pools_offered = true;
/* LeakSanitizer crashes at exit on the dynamic kind, once other threads have used it. */
static _Thread_local unsigned context_depth __attribute__((tls_model("initial-exec")));

bool context_is_current(void) {
    return context_depth > 0 && counts.context_holds > 0;
}

void standin_offer_pools(bool offered) {
    pools_offered = offered;
}

#define BEGIN_DEVICE_CALL(device, traits)                                                          \
    BEGIN_CALL(CALL_WITHOUT_CONTEXT | (traits));                                                   \
    REQUIRE((device) == 0, ERROR_INVALID_DEVICE, "no such device")

__attribute__((constructor)) static void read_environment(void) {
    const char *order = getenv("HEADRACE_STANDIN_ORDER");
    block_set_order(order == NULL ? STANDIN_FORWARD : strtoull(order, NULL, 10));
}

hr_cu_result cuInit(unsigned flags) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT);
    REQUIRE(flags == 0, ERROR_INVALID_VALUE, "flags must be 0");
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDriverGetVersion(int *version) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT);
    *version = 13000;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDeviceGetCount(int *count) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT);
    *count = 1;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDeviceGet(int *device, int ordinal) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT);
    *device = 0;
    return ordinal == 0 ? HR_CUDA_SUCCESS : ERROR_INVALID_DEVICE;
}

hr_cu_result cuDeviceGetName(char *name, int size, int device) {
    BEGIN_DEVICE_CALL(device, STANDIN_ANY_CALL);
    (void)snprintf(name, (size_t)size, "Headrace stand-in");
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDeviceTotalMem_v2(size_t *bytes, int device) {
    BEGIN_DEVICE_CALL(device, STANDIN_ANY_CALL);
    *bytes = DEVICE_MEMORY_BYTES;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDeviceGetAttribute(int *value, int attribute, int device) {
    static const int values[] = {
        [HR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 4,
        [HR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 1024,
        [HR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 7,
        [HR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = 5,
        [HR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MAX_SHARED_BYTES,
        [HR_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    };
    BEGIN_DEVICE_CALL(device, STANDIN_ANY_CALL);
    if (attribute == HR_CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK) {
        *value = engine_longest_chunk() != 0 ? HR_CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE : 0;
        return HR_CUDA_SUCCESS;
    }
    if (attribute == HR_CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH) {
        *value = (int)engine_longest_chunk();
        return HR_CUDA_SUCCESS;
    }
    REQUIRE((size_t)attribute < HR_COUNT_OF(values) && values[attribute] != 0, ERROR_INVALID_VALUE,
            "an attribute that the stand-in lacks");
    const bool withheld =
        attribute == HR_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED && !pools_offered;
    *value = withheld ? 0 : values[attribute];
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDevicePrimaryCtxRetain(void **context, int device) {
    BEGIN_DEVICE_CALL(device, STANDIN_ANY_CALL);
    counts.context_holds++;
    *context = &primary_context;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuDevicePrimaryCtxRelease_v2(int device) {
    BEGIN_DEVICE_CALL(device, CALL_NEVER_FAILS);
    REQUIRE(counts.context_holds > 0, ERROR_INVALID_CONTEXT, "the context is not held");
    if (--counts.context_holds == 0) {
        finish_all_queues();
    }
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuCtxPushCurrent_v2(void *context) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT);
    REQUIRE(context == &primary_context && counts.context_holds > 0, ERROR_INVALID_CONTEXT,
            "no such context");
    context_depth++;
    counts.context_pushes++;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuCtxPopCurrent_v2(void **context) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT | CALL_NEVER_FAILS);
    REQUIRE(context_depth > 0, ERROR_INVALID_CONTEXT, "no context is current on this thread");
    context_depth--;
    counts.context_pushes--;
    if (context != NULL) {
        *context = &primary_context;
    }
    return HR_CUDA_SUCCESS;
}

/* The real NVRTC asks whichever driver is loaded for its private cache, and this must be there. */
HR_API hr_cu_result cuGetExportTable(const void **table, const void *id) {
    (void)id;
    *table = NULL;
    return ERROR_NOT_FOUND;
}
