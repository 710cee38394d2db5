#include "cuda/nvrtc.h"

#include "core/error.h"
#include "cuda/kernels.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_MAJOR_VERSION = 12,
    MAX_HEADERS = 32
};

/* NVRTC has no standard library. One header stands for all of these. */
static const char *const standard_headers[] = {"float.h",  "limits.h", "math.h",   "stdbool.h",
                                               "stddef.h", "stdint.h", "stdlib.h", "string.h"};

/* The newest whose machine code the driver can run. It stays loaded, as unloading it is not safe.
 */
static hr_status open_nvrtc(const hr_gpu *gpu, hr_nvrtc *nvrtc, hr_error *error) {
    int driver_version = 0;
    HR_TRY(HR_CU(gpu->driver, error, cuDriverGetVersion, &driver_version));
    void *library = NULL;
    for (int major = driver_version / 1000; library == NULL && major >= OLDEST_MAJOR_VERSION;
         major--) {
        char name[32];
        (void)snprintf(name, sizeof name, "libnvrtc.so.%d", major);
        library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (library == NULL) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "source for a GPU needs NVRTC: install the CUDA toolkit, or add the folder "
                       "of libnvrtc.so.%d to LD_LIBRARY_PATH",
                       driver_version / 1000);
    }
#define ENTRY(symbol, parameters) {#symbol, offsetof(hr_nvrtc, symbol)},
    static const hr_symbol symbols[] = {HR_NVRTC_FUNCTIONS(ENTRY){NULL, 0}};
#undef ENTRY
    const char *missing = hr_find_symbols(library, symbols, nvrtc);
    return missing == NULL ? HR_OK
                           : HR_FAIL(error, HR_ERROR_UNSUPPORTED, "NVRTC lacks %s", missing);
}

static int create_program(const hr_nvrtc *nvrtc, const char *text, void **program) {
    const char *names[MAX_HEADERS];
    const char *texts[MAX_HEADERS];
    int count = 0;
    for (; (size_t)count < HR_COUNT_OF(standard_headers); count++) {
        names[count] = standard_headers[count];
        texts[count] = "#include \"cuda/standard.cuh\"\n";
    }
    for (const hr_module_image *header = hr_header_images;
         header->name != NULL && count < MAX_HEADERS; header++) {
        names[count] = header->name;
        texts[count++] = header->image;
    }
    return nvrtc->nvrtcCreateProgram(program, text, "headrace", count, texts, names);
}

/* A message is one line, in which the marks under a quoted line would point at nothing. */
static void join_lines(char *log) {
    char *joined = log;
    char *rest = NULL;
    for (char *line = strtok_r(log, "\r\n", &rest); line != NULL;
         line = strtok_r(NULL, "\r\n", &rest)) {
        line += strspn(line, " \t");
        if (line[0] == '\0' || strcmp(line, "^") == 0) {
            continue;
        }
        if (joined != log) {
            *joined++ = ' ';
        }
        const size_t length = strlen(line);
        memmove(joined, line, length);
        joined += length;
    }
    *joined = '\0';
}

static hr_status report_log(const hr_nvrtc *nvrtc, void *program, int result, hr_error *error) {
    size_t bytes = 0;
    (void)nvrtc->nvrtcGetProgramLogSize(program, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    (void)nvrtc->nvrtcGetProgramLog(program, log);
    join_lines(log);
    const hr_status status =
        result == HR_NVRTC_ERROR_COMPILATION
            ? HR_FAIL(error, HR_ERROR_COMPILE, "%s", log)
            : HR_FAIL(error, HR_ERROR_DEVICE, "NVRTC failed with error %d: %s", result, log);
    free(log);
    return status;
}

static hr_status build(const hr_gpu *gpu, const hr_nvrtc *nvrtc, void *program, char **image,
                       hr_error *error) {
    char target[32];
    (void)snprintf(target, sizeof target, "-arch=sm_%u", gpu->compute_capability);
    /* Warnings would crowd errors out of the message. 940 is a missing return, whose result a GPU
     * would make up. */
    const char *const options[] = {target,        "-std=c++17", "-default-device",
                                   "-fmad=false", "-w",         "-diag-error=940"};
    size_t bytes = 0;
    int result = nvrtc->nvrtcCompileProgram(program, HR_COUNT_OF(options), options);
    if (result == HR_NVRTC_ERROR_INVALID_OPTION) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "this NVRTC does not know %s: install a newer one", target);
    }
    if (result == 0) {
        result = nvrtc->nvrtcGetCUBINSize(program, &bytes);
    }
    if (result != 0) {
        return report_log(nvrtc, program, result, error);
    }
    *image = malloc(bytes);
    if (*image == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    result = nvrtc->nvrtcGetCUBIN(program, *image);
    if (result != 0) {
        free(*image);
        return report_log(nvrtc, program, result, error);
    }
    return HR_OK;
}

hr_status hr_nvrtc_compile(const hr_gpu *gpu, const char *text, char **image, hr_error *error) {
    hr_nvrtc nvrtc = {0};
    HR_TRY(open_nvrtc(gpu, &nvrtc, error));
    void *program = NULL;
    const int result = create_program(&nvrtc, text, &program);
    if (result != 0) {
        return HR_FAIL(error, HR_ERROR_DEVICE, "NVRTC failed with error %d", result);
    }
    const hr_status status = build(gpu, &nvrtc, program, image, error);
    (void)nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
