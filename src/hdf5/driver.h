/* The file driver through which libhdf5 reads an hr_source. So it sees the same bytes as the
 * loader, takes no lock on the file, and opens no other file unless it may. All of this stands
 * between hr_h5_enter and hr_h5_leave. */
#ifndef HR_HDF5_DRIVER_H
#define HR_HDF5_DRIVER_H

#include "core/source.h"
#include "hdf5/library.h"

/* Closes `source` with the file, or at once after a failure. Other files are sought from `name`. */
HR_NODISCARD hr_status hr_h5_driver_open(hr_source *source, const char *name, bool opens_others,
                                         hid_t *file, hr_error *error);

/* The source of the file that holds `object`, valid while that is open. */
HR_NODISCARD hr_status hr_h5_source_of(hid_t object, hr_source **source, hr_error *error);

typedef struct hr_h5_stored {
    uint64_t offset;
    uint64_t size;
    uint32_t skipped; /* bit k is set if filter k was not applied */
} hr_h5_stored;

/* Finds the chunk whose first element is at `corner`, without reading it. False if it was never
 * written, or if libhdf5 fails. */
bool hr_h5_find_chunk(hid_t dataset, const hsize_t *corner, hr_h5_stored *chunk);

#endif
