/* The descriptions that a file has handed out. */
#ifndef HR_HDF5_CATALOG_H
#define HR_HDF5_CATALOG_H

#include "hdf5/file.h"

typedef struct hr_h5_catalog hr_h5_catalog;

void hr_h5_catalog_destroy(hr_h5_catalog *catalog);

/* Returns `status`, that of a search for `path`. If it is HR_ERROR_NOT_FOUND, adds the datasets
 * that there are to the message. */
HR_NODISCARD hr_status hr_h5_suggest(hr_hdf5 *file, const char *path, hr_status status,
                                     hr_error *error);

#endif
