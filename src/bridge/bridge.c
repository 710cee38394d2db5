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

/* This library's own name may be relative to a folder that the program has left. Its origin is
 * absolute. */
static void load(void) {
    Dl_info unused;
    void *self = NULL;
    char origin[PATH_MAX] = "";
    if (dladdr1(&once, &unused, &self, RTLD_DL_LINKMAP) != 0) {
        (void)dlinfo(self, RTLD_DI_ORIGIN, origin);
    }
    char path[sizeof origin + sizeof LIBRARY_NAME];
    (void)snprintf(path, sizeof path, "%s/" LIBRARY_NAME, origin);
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
