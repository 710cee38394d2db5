/* The CUDA driver, opened at run time so that the library loads on a machine without one.
 *
 * The few entry points in use are declared here, by their versioned symbols, so that the host code
 * builds without the toolkit and runs on any driver from CUDA 12.0 on. Device addresses are held as
 * pointers, which the 64-bit ABIs pass like CUdeviceptr. A test compares all this with cuda.h.
 */
#ifndef HR_CUDA_DRIVER_H
#define HR_CUDA_DRIVER_H

#include "core/basics.h"

#include <headrace/status.h>

typedef int hr_cu_result;

/* Each is cuda.h's constant of the same name, without the HR_. */
enum {
    HR_CUDA_SUCCESS = 0,
    HR_CUDA_ERROR_INVALID_VALUE = 1,
    HR_CUDA_ERROR_OUT_OF_MEMORY = 2,
    HR_CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    HR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    HR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    HR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    HR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    HR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    HR_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
    HR_CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK = 136,
    HR_CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH = 137,
    HR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    HR_CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    HR_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    HR_CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE = 21,
    HR_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
    HR_CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    HR_CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
    HR_CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    HR_CU_MEM_LOCATION_TYPE_DEVICE = 1,
    HR_CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS = 2,
    HR_CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE = 1,
    HR_CU_MEMHOSTALLOC_DEVICEMAP = 2,
    HR_CU_STREAM_NON_BLOCKING = 1,
    HR_CU_EVENT_DISABLE_TIMING = 2
};

/* CUmemPoolProps */
typedef struct hr_cu_pool_properties {
    int allocation_type;
    int handle_types;
    int location_type;
    int location_id;
    void *security_attributes;
    size_t max_size;
    unsigned short usage;
    unsigned char reserved[54];
} hr_cu_pool_properties;

/* CUmemDecompressParams */
typedef struct hr_cu_decompression {
    size_t source_bytes;
    size_t expected_bytes; /* a hint, and no bound */
    uint32_t *written_bytes;
    const void *source;
    void *target;
    int algorithm;
    unsigned char padding[20];
} hr_cu_decompression;

/* X(symbol, parameters) */
/* clang-format off */
#define HR_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuInit, (unsigned flags))                                                                    \
    X(cuDriverGetVersion, (int *version))                                                          \
    X(cuGetErrorString, (hr_cu_result result, const char **text))                                  \
    X(cuDeviceGetCount, (int *count))                                                              \
    X(cuDeviceGet, (int *device, int ordinal))                                                     \
    X(cuDeviceGetName, (char *name, int size, int device))                                         \
    X(cuDeviceTotalMem_v2, (size_t *bytes, int device))                                            \
    X(cuDeviceGetAttribute, (int *value, int attribute, int device))                               \
    X(cuDevicePrimaryCtxRetain, (void **context, int device))                                      \
    X(cuDevicePrimaryCtxRelease_v2, (int device))                                                  \
    X(cuCtxPushCurrent_v2, (void *context))                                                        \
    X(cuCtxPopCurrent_v2, (void **context))                                                        \
    X(cuCtxSynchronize, (void))                                                                    \
    X(cuModuleLoadData, (void **module, const void *image))                                        \
    X(cuModuleUnload, (void *module))                                                              \
    X(cuModuleGetFunction, (void **function, void *module, const char *name))                      \
    X(cuFuncSetAttribute, (void *function, int attribute, int value))                              \
    X(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,          \
                       unsigned block_x, unsigned block_y, unsigned block_z,                       \
                       unsigned shared_bytes, void *stream, void **parameters, void **extra))      \
    X(cuStreamCreate, (void **stream, unsigned flags))                                             \
    X(cuStreamDestroy_v2, (void *stream))                                                          \
    X(cuStreamGetId, (void *stream, unsigned long long *id))                                       \
    X(cuStreamSynchronize, (void *stream))                                                         \
    X(cuStreamWaitEvent, (void *stream, void *event, unsigned flags))                              \
    X(cuEventCreate, (void **event, unsigned flags))                                               \
    X(cuEventDestroy_v2, (void *event))                                                            \
    X(cuEventRecord, (void *event, void *stream))                                                  \
    X(cuEventSynchronize, (void *event))                                                           \
    X(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total_bytes))                                  \
    X(cuMemAlloc_v2, (void **memory, size_t bytes))                                                \
    X(cuMemFree_v2, (void *memory))                                                                \
    X(cuMemPoolCreate, (void **pool, const hr_cu_pool_properties *properties))                     \
    X(cuMemPoolDestroy, (void *pool))                                                              \
    X(cuMemPoolGetAttribute, (void *pool, int attribute, void *value))                             \
    X(cuMemPoolSetAttribute, (void *pool, int attribute, void *value))                             \
    X(cuMemPoolTrimTo, (void *pool, size_t bytes_to_keep))                                         \
    X(cuMemAllocFromPoolAsync, (void **memory, size_t bytes, void *pool, void *stream))            \
    X(cuMemFreeAsync, (void *memory, void *stream))                                                \
    X(cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags))                               \
    X(cuMemFreeHost, (void *memory))                                                               \
    X(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))              \
    X(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t bytes, void *stream))              \
    X(cuMemcpyDtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))              \
    X(cuMemsetD8Async, (void *memory, unsigned char value, size_t bytes, void *stream))            \
    X(cuPointerGetAttributes, (unsigned count, int *attributes, void **values, const void *pointer))

/* Those that older drivers lack. They are NULL there. */
#define HR_NEWER_DRIVER_FUNCTIONS(X)                                                               \
    X(cuMemBatchDecompressAsync, (hr_cu_decompression *operations, size_t count, unsigned flags,   \
                                  size_t *refused_index, void *stream))
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declarator */
#define HR_DRIVER_MEMBER(symbol, parameters) hr_cu_result(*symbol) parameters;

typedef struct hr_driver {
    HR_DRIVER_FUNCTIONS(HR_DRIVER_MEMBER)
    HR_NEWER_DRIVER_FUNCTIONS(HR_DRIVER_MEMBER)
} hr_driver;

/* A function of a library, and where its pointer goes in a table such as hr_driver. */
typedef struct hr_symbol {
    const char *name;
    size_t offset;
} hr_symbol;

/* `symbols` ends with a NULL name. Returns the first name that the library lacks, or NULL. */
const char *hr_find_symbols(void *library, const hr_symbol *symbols, void *table);

/* Opens and starts the driver, once for the process. HR_ERROR_NO_DEVICE says why there is none. */
HR_NODISCARD hr_status hr_driver_get(const hr_driver **driver, hr_error *error);

/* False in a child that was forked after the driver started, where CUDA cannot be used. */
bool hr_driver_is_usable(void);

HR_NODISCARD hr_status hr_driver_status(const hr_driver *driver, hr_cu_result result,
                                        const char *symbol, hr_error *error);

/* Calls the driver and evaluates to an hr_status whose message names the call. */
#define HR_CU(driver, error, symbol, ...)                                                          \
    hr_driver_status(driver, (driver)->symbol(__VA_ARGS__), #symbol, error)

#endif
