#include "core/error.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define STRINGIFY(token) #token
#define VERSION_TEXT(major, minor, patch) STRINGIFY(major) "." STRINGIFY(minor) "." STRINGIFY(patch)

const char *hr_version(void) {
    return VERSION_TEXT(HR_VERSION_MAJOR, HR_VERSION_MINOR, HR_VERSION_PATCH);
}

const char *hr_status_name(hr_status status) {
    static const char *const names[] = {
        [HR_OK] = "HR_OK",
        [HR_ERROR_ARGUMENT] = "HR_ERROR_ARGUMENT",
        [HR_ERROR_IO] = "HR_ERROR_IO",
        [HR_ERROR_NOT_FOUND] = "HR_ERROR_NOT_FOUND",
        [HR_ERROR_FORMAT] = "HR_ERROR_FORMAT",
        [HR_ERROR_UNSUPPORTED] = "HR_ERROR_UNSUPPORTED",
        [HR_ERROR_LIMIT] = "HR_ERROR_LIMIT",
        [HR_ERROR_MEMORY] = "HR_ERROR_MEMORY",
        [HR_ERROR_NO_DEVICE] = "HR_ERROR_NO_DEVICE",
        [HR_ERROR_DEVICE] = "HR_ERROR_DEVICE",
        [HR_ERROR_CANCELLED] = "HR_ERROR_CANCELLED",
        [HR_ERROR_COMPILE] = "HR_ERROR_COMPILE",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

/* Paths and names come from users, and must not break the line or drive a terminal. */
static void hide_control_characters(char *text) {
    for (; *text != '\0'; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f') {
            *text = '?';
        }
    }
}

void hr_error_set(hr_error *error, hr_status status, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    error->status = status;
    error->os_error = 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    hide_control_characters(error->message);
}

void hr_error_set_os(hr_error *error, int os_error, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    char action[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    char reason[128];
    hr_error_set(error, HR_ERROR_IO, "%s: %s", action, strerror_r(os_error, reason, sizeof reason));
    error->os_error = os_error;
}

void hr_error_prefix(hr_error *error, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    char place[PATH_MAX + 64];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);

    const hr_error cause = *error;
    const size_t place_length = strlen(place);
    const size_t taken = strlen(cause.message) + sizeof "...: ";
    const size_t least_room = 128; /* enough for a file's own name and the HDU */
    const size_t room =
        taken + least_room < sizeof cause.message ? sizeof cause.message - taken : least_room;
    const size_t dropped = place_length > room ? place_length - room : 0;
    hr_error_set(error, cause.status, "%s%s: %s", dropped > 0 ? "..." : "", place + dropped,
                 cause.message);
    error->os_error = cause.os_error;
}
