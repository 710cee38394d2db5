/* Telling HDF5 files from others, before libhdf5 sees them. */
#ifndef HR_HDF5_SIGNATURE_H
#define HR_HDF5_SIGNATURE_H

#include "core/source.h"

/* HR_ERROR_FORMAT says that the file is truncated; or "not an HDF5 file", and what it is. */
HR_NODISCARD hr_status hr_h5_check_signature(hr_source *source, hr_error *error);

/* The same failure if `path` is the folder of a Zarr store. */
HR_NODISCARD hr_status hr_h5_refuse_zarr_folder(const char *path, hr_error *error);

#endif
