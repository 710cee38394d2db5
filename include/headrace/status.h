/* The library's version, and how calls report failure. */
#ifndef HEADRACE_STATUS_H
#define HEADRACE_STATUS_H

#include <stdint.h>

#define HR_VERSION_MAJOR 0
#define HR_VERSION_MINOR 1
#define HR_VERSION_PATCH 0

#if defined(__GNUC__)
#define HR_API __attribute__((visibility("default")))
#define HR_NODISCARD __attribute__((warn_unused_result))
#else
#define HR_API
#define HR_NODISCARD
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hr_status {
    HR_OK = 0,
    HR_ERROR_ARGUMENT = 1,    /* the call itself is wrong */
    HR_ERROR_IO = 2,          /* the system could not open or read a file: see os_error */
    HR_ERROR_NOT_FOUND = 3,   /* the file has no such part, such as an HDU */
    HR_ERROR_FORMAT = 4,      /* the data are truncated, corrupt or of another format */
    HR_ERROR_UNSUPPORTED = 5, /* valid, but not something this version can do */
    HR_ERROR_LIMIT = 6,       /* past a stated limit, the caller's memory_limit included */
    HR_ERROR_MEMORY = 7,      /* the host or the device is out of memory */
    HR_ERROR_NO_DEVICE = 8,   /* no such GPU, no driver, or a build without CUDA */
    HR_ERROR_DEVICE = 9,      /* the CUDA driver reported a failure */
    HR_ERROR_CANCELLED = 10,  /* a callback asked to stop */
    HR_ERROR_COMPILE = 11,    /* the caller's source for a GPU does not compile */
    HR_STATUS_RANGE = INT32_MAX
} hr_status;

/* Owned by the caller, and written only by a call that fails. */
typedef struct hr_error {
    hr_status status;
    int32_t os_error; /* the errno behind HR_ERROR_IO, otherwise 0 */
    /* One NUL-terminated line that names the file, HDU and tile where they apply, then the cause.
     * Its wording may change between releases. */
    char message[1016];
} hr_error;

/* The version of the library that is running, such as "0.1.0". */
HR_API const char *hr_version(void);

/* The name of the constant, such as "HR_ERROR_FORMAT". Never NULL. */
HR_API const char *hr_status_name(hr_status status);

#ifdef __cplusplus
}
#endif
#endif
