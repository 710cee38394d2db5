/* NVIDIA's run-time compiler, opened only when a caller's own source needs it. As with the driver,
 * the entry points in use are declared here, and a test compares them with nvrtc.h. */
#ifndef HR_CUDA_NVRTC_H
#define HR_CUDA_NVRTC_H

#include "cuda/gpu.h"

#define HR_NVRTC_ERROR_INVALID_OPTION 5
#define HR_NVRTC_ERROR_COMPILATION 6

/* X(symbol, parameters); each returns an nvrtcResult, which is 0 for success. */
/* clang-format off */
#define HR_NVRTC_FUNCTIONS(X)                                                                      \
    X(nvrtcCreateProgram, (void **program, const char *text, const char *name, int header_count,   \
                           const char *const *headers, const char *const *header_names))           \
    X(nvrtcDestroyProgram, (void **program))                                                       \
    X(nvrtcCompileProgram, (void *program, int option_count, const char *const *options))          \
    X(nvrtcGetProgramLogSize, (void *program, size_t *bytes))                                      \
    X(nvrtcGetProgramLog, (void *program, char *log))                                              \
    X(nvrtcGetCUBINSize, (void *program, size_t *bytes))                                           \
    X(nvrtcGetCUBIN, (void *program, char *cubin))
/* clang-format on */

typedef struct hr_nvrtc {
    HR_NVRTC_FUNCTIONS(HR_DRIVER_MEMBER)
} hr_nvrtc;

/* Compiles `text`, which may include hr_header_images, into an image for `gpu` that the caller
 * frees. Functions without CUDA's annotations are device functions. */
HR_NODISCARD hr_status hr_nvrtc_compile(const hr_gpu *gpu, const char *text, char **image,
                                        hr_error *error);

#endif
