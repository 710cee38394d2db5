/* The inside of an open file, and reaching its objects. */
#ifndef HR_HDF5_FILE_H
#define HR_HDF5_FILE_H

#include "core/source.h"
#include "hdf5/library.h"

#include <headrace/hdf5.h>

/* Ends a message about something in another file. */
#define HR_H5_NOT_FOLLOWED "; other files are read only with follow_external (--follow-external)"

struct hr_hdf5 {
    char *name;        /* for messages */
    hid_t id;          /* also stands for the root group */
    hr_source *source; /* closed with `id` */
    bool follows_external;
    struct hr_h5_catalog *catalog; /* what the public functions have described; NULL at first */
};

/* Opens the group or dataset at `path` from the group `from`, between hr_h5_enter and hr_h5_leave.
 * HR_ERROR_NOT_FOUND if there is none, and HR_ERROR_UNSUPPORTED if the way leads through an
 * external link that may not be followed. Messages give the cause alone. Libhdf5's own
 * functions cannot follow such a link either, but do not say why. */
HR_NODISCARD hr_status hr_h5_open_object(const hr_hdf5 *file, hid_t from, const char *path,
                                         hid_t *object, hr_error *error);

/* Returns `status`. If that is a failure, puts the file's name and `path`, which may be NULL,
 * before the message. */
HR_NODISCARD hr_status hr_h5_blame(const hr_hdf5 *file, const char *path, hr_status status,
                                   hr_error *error);

#endif
