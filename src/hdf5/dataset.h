/* An open dataset, and reading boxes of it. These functions enter libhdf5 themselves, and their
 * messages name the file and the dataset. */
#ifndef HR_HDF5_DATASET_H
#define HR_HDF5_DATASET_H

#include "context/call.h"
#include "hdf5/file.h"

typedef struct hr_h5_dataset hr_h5_dataset;

/* Opens a dataset of any type, by its path from the root. Its description may have a problem. */
HR_NODISCARD hr_status hr_h5_dataset_open(const hr_hdf5 *file, const char *path,
                                          hr_h5_dataset **dataset, hr_error *error);

/* It must come before the file's close. NULL is ignored. */
void hr_h5_dataset_close(hr_h5_dataset *dataset);

const hr_hdf5_dataset *hr_h5_dataset_info(const hr_h5_dataset *dataset);

/* Fails with the description's problem, if it has one. */
HR_NODISCARD hr_status hr_h5_dataset_check(const hr_h5_dataset *dataset, hr_error *error);

/* For a caller who is about to use H5Dread on the dataset `id`, as for strings: fails, with the
 * cause alone, if its values are in other files that may not be followed or if a filter is missing.
 * It stands between hr_h5_enter and hr_h5_leave. */
HR_NODISCARD hr_status hr_h5_check_storage(const hr_hdf5 *file, hid_t id, hr_error *error);

/* Reads the box of `extent` elements from `start` on, which have one entry for each axis, into
 * dense memory of the description's dtype. `place` is HR_DEVICE_CPU, whatever the call's device, or
 * the kind of that device. It decodes only the chunks that the box touches, keeps within the call's
 * limits (4 MiB at least), reports progress in elements of whole chunks, and returns when the
 * values are complete. The first read makes the index of chunks, of 24 bytes each, which stays with
 * the dataset. The caller must not have entered libhdf5. `report` may be NULL. */
HR_NODISCARD hr_status hr_h5_read_box(const hr_call *call, hr_h5_dataset *dataset,
                                      const uint64_t *start, const uint64_t *extent,
                                      hr_device_kind place, void *values, hr_read_report *report);

/* The same for `count` places of the first axis from `first` on, with all of the other axes. */
HR_NODISCARD hr_status hr_h5_read_range(const hr_call *call, hr_h5_dataset *dataset, uint64_t first,
                                        uint64_t count, hr_device_kind place, void *values,
                                        hr_read_report *report);

#endif
