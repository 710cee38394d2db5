/* Libhdf5 brings some 35 libraries with it, so all that needs it is in libheadrace_hdf5, which is
 * loaded on first use. Each public function there has a namesake in this folder that forwards to
 * it. What it may call in return is listed in cmake/exports.map.in. */
#ifndef HR_BRIDGE_BRIDGE_H
#define HR_BRIDGE_BRIDGE_H

#include "core/error.h"

/* Sets the function pointer at `function` to the second library's function of this name. */
HR_NODISCARD hr_status hr_bridge_find(const char *name, void *function, hr_error *error);

/* Ends a function that has a parameter `error`, by calling its namesake with these arguments. */
#define HR_FORWARD(name, ...)                                                                      \
    __typeof__(name) *namesake = NULL;                                                             \
    HR_TRY(hr_bridge_find(#name, (void *)&namesake, error));                                       \
    return namesake(__VA_ARGS__)

#endif
