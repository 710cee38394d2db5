#include "cuda/driver.h"

#include "core/error.h"
#include "cuda/kernels.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Written once. The driver is a fact of the process, and cannot be unloaded safely. */
static struct {
    hr_driver functions;
    hr_error failure;
    bool is_usable; /* cleared in a forked child; getpid would cost each call a system call */
} process;

static const char *result_text(const hr_driver *driver, hr_cu_result result) {
    const char *text = NULL;
    (void)driver->cuGetErrorString(result, &text);
    return text != NULL ? text : "unknown error";
}

const char *hr_find_symbols(void *library, const hr_symbol *symbols, void *table) {
    for (; symbols->name != NULL; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (address == NULL) {
            break;
        }
        memcpy((char *)table + symbols->offset, &address, sizeof address);
    }
    return symbols->name;
}

static hr_status find_functions(void *library, hr_driver *driver, hr_error *error) {
#define ENTRY(symbol, parameters) {#symbol, offsetof(hr_driver, symbol)},
    static const hr_symbol symbols[] = {HR_DRIVER_FUNCTIONS(ENTRY){NULL, 0}};
    static const hr_symbol newer[] = {HR_NEWER_DRIVER_FUNCTIONS(ENTRY){NULL, 0}};
#undef ENTRY
    (void)hr_find_symbols(library, newer, driver);
    const char *missing = hr_find_symbols(library, symbols, driver);
    return missing == NULL
               ? HR_OK
               : HR_FAIL(error, HR_ERROR_NO_DEVICE,
                         "no CUDA device: the NVIDIA driver is too old (it lacks %s)", missing);
}

static hr_status start(hr_driver *driver, hr_error *error) {
    if (hr_module_images[0].name == NULL) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE,
                       "no CUDA device: this Headrace was built without nvcc, for the CPU only");
    }
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE,
                       "no CUDA device: the NVIDIA driver could not be loaded (%s)", dlerror());
    }
    HR_TRY(find_functions(library, driver, error));
    const hr_cu_result result = driver->cuInit(0);
    if (result != HR_CUDA_SUCCESS) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE, "no CUDA device: cuInit: %s",
                       result_text(driver, result));
    }
    return HR_OK;
}

static void note_fork(void) {
    process.is_usable = false;
}

static void start_once(void) {
    if (pthread_atfork(NULL, NULL, note_fork) != 0) {
        (void)HR_FAIL_MEMORY(&process.failure);
        return;
    }
    process.is_usable = start(&process.functions, &process.failure) == HR_OK;
}

hr_status hr_driver_get(const hr_driver **driver, hr_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    if (process.failure.status != HR_OK) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE, "%s", process.failure.message);
    }
    if (!hr_driver_is_usable()) {
        return HR_FAIL(error, HR_ERROR_NO_DEVICE,
                       "CUDA cannot be used in a process that was forked after it started; "
                       "use the CPU here, or spawn the process instead");
    }
    *driver = &process.functions;
    return HR_OK;
}

bool hr_driver_is_usable(void) {
    return process.is_usable;
}

hr_status hr_driver_status(const hr_driver *driver, hr_cu_result result, const char *symbol,
                           hr_error *error) {
    if (result == HR_CUDA_SUCCESS) {
        return HR_OK;
    }
    const hr_status status = result == HR_CUDA_ERROR_OUT_OF_MEMORY       ? HR_ERROR_MEMORY
                             : result == HR_CUDA_ERROR_NO_BINARY_FOR_GPU ? HR_ERROR_NO_DEVICE
                                                                         : HR_ERROR_DEVICE;
    return HR_FAIL(error, status, "CUDA: %s: %s", symbol, result_text(driver, result));
}
