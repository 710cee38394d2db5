/* Using libhdf5: one thread at a time, and with its failures as one line each. */
#ifndef HR_HDF5_LIBRARY_H
#define HR_HDF5_LIBRARY_H

#include "core/error.h"

#include <hdf5.h>
#include <stdbool.h>

#define HR_H5_FILTER_LZF 32000 /* h5py registered this number */

/* Every call of libhdf5 stands between these two, which nest. They take the one lock, and keep the
 * library from printing errors meanwhile. Neither a progress callback nor a wait for other threads
 * belongs between them. Between them, H5Dread can decode LZF. */
void hr_h5_enter(void);
void hr_h5_leave(void);

/* Records "WHAT: CAUSE" for the call of libhdf5 that has just failed, and so must come before any
 * other, a close included. The status is HR_ERROR_FORMAT. */
#define HR_H5_FAIL(error, ...) (hr_h5_explain(error, __VA_ARGS__), (hr_status)HR_ERROR_FORMAT)
HR_PRINTF(2) void hr_h5_explain(hr_error *error, const char *what, ...);

/* Returns such a failure if `result`, an hid_t, herr_t or htri_t, is negative. */
#define HR_H5_TRY(result, error, ...) HR_TRY((result) < 0 ? HR_H5_FAIL(error, __VA_ARGS__) : HR_OK)

/* Whether that failure was only that something does not exist. */
bool hr_h5_failed_to_find(void);

/* Closes an identifier of any kind. One that is negative or 0 is ignored. */
void hr_h5_close(hid_t id);

#endif
