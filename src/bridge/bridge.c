#include "bridge/bridge.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY_NAME "libheadrace_hdf5.so"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static void *library;
static hr_error failure;

static void load(void) {
    Dl_info self = {.dli_fname = ""};
    (void)dladdr(&once, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s" LIBRARY_NAME,
                   slash != NULL ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        hr_error_set(&failure, HR_ERROR_UNSUPPORTED,
                     "reading HDF5 files needs " LIBRARY_NAME " and libhdf5 (on Debian or Ubuntu: "
                     "apt-get install libhdf5-dev): %s",
                     dlerror());
    }
}

hr_status hr_bridge_find(const char *name, void *function, hr_error *error) {
    pthread_once(&once, load);
    if (library == NULL) {
        return HR_FAIL(error, failure.status, "%s", failure.message);
    }
    /* The version keeps the search from ending at the caller, which has the same name. */
    void *address = dlvsym(library, name, "HEADRACE_HDF5");
    if (address == NULL) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED, LIBRARY_NAME " has no %s", name);
    }
    memcpy(function, (const void *)&address, sizeof address);
    return HR_OK;
}
