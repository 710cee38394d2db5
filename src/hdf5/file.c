#include "hdf5/file.h"

#include "core/sized.h"
#include "hdf5/catalog.h"
#include "hdf5/driver.h"
#include "hdf5/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Takes over `source`, whatever happens. */
static hr_status open_source(hr_source *source, const char *name,
                             const hr_hdf5_open_options *options, hr_hdf5 **file, hr_error *error) {
    hr_hdf5_open_options wanted;
    hr_status status =
        hr_sized_import(&wanted, sizeof wanted, options, "hr_hdf5_open_options", error);
    if (status == HR_OK) {
        status = hr_h5_check_signature(source, error);
    }
    const size_t name_size = strlen(name) + 1;
    hr_hdf5 *opened = status == HR_OK ? malloc(sizeof *opened + name_size) : NULL;
    if (opened == NULL) {
        hr_source_close(source);
        return status != HR_OK ? status : HR_FAIL_MEMORY(error);
    }
    *opened = (hr_hdf5){.name = memcpy(opened + 1, name, name_size),
                        .source = source,
                        .follows_external = wanted.follow_external != 0};
    hr_h5_enter();
    status = hr_h5_driver_open(source, name, opened->follows_external, &opened->id, error);
    hr_h5_leave();
    if (status != HR_OK) {
        free(opened);
        return status;
    }
    *file = opened;
    return HR_OK;
}

hr_status hr_hdf5_open(const char *path, const hr_hdf5_open_options *options, hr_hdf5 **file,
                       hr_error *error) {
    HR_REQUIRE(file, error);
    *file = NULL;
    HR_REQUIRE(path, error);
    hr_source *source = NULL;
    hr_status status = hr_source_open(path, &source, error);
    if (status == HR_OK) {
        status = open_source(source, path, options, file, error);
    } else if (path[0] != '\0' && hr_h5_refuse_zarr_folder(path, error) != HR_OK) {
        status = HR_ERROR_FORMAT;
    }
    if (status != HR_OK) {
        hr_error_prefix(error, "%s", path);
    }
    return status;
}

hr_status hr_hdf5_open_memory(const void *bytes, size_t size, const char *name,
                              const hr_hdf5_open_options *options, hr_hdf5 **file,
                              hr_error *error) {
    HR_REQUIRE(file, error);
    *file = NULL;
    name = name != NULL && name[0] != '\0' ? name : "<memory>";
    hr_source *source = NULL;
    hr_status status = hr_source_open_memory(bytes, size, &source, error);
    if (status == HR_OK) {
        status = open_source(source, name, options, file, error);
    }
    if (status != HR_OK) {
        hr_error_prefix(error, "%s", name);
    }
    return status;
}

void hr_hdf5_close(hr_hdf5 *file) {
    if (file == NULL) {
        return;
    }
    hr_h5_catalog_destroy(file->catalog);
    hr_h5_enter();
    hr_h5_close(file->id);
    hr_h5_leave();
    free(file);
}

typedef struct link_guard {
    bool follows;
    char target[256]; /* the last file that a link named */
} link_guard;

static herr_t guard_link(const char *parent_file, const char *parent_group, const char *target,
                         const char *object,
                         unsigned *flags, /* NOLINT(readability-non-const-parameter): libhdf5's */
                         hid_t access, void *state) {
    (void)parent_file, (void)parent_group, (void)object, (void)flags, (void)access;
    link_guard *guard = state;
    (void)snprintf(guard->target, sizeof guard->target, "%s", target);
    return guard->follows ? 0 : -1;
}

static hr_status explain_unopened(const link_guard *guard, hr_error *error) {
    if (guard->target[0] == '\0') {
        return hr_h5_failed_to_find()
                   ? HR_FAIL(error, HR_ERROR_NOT_FOUND, "there is no such object")
                   : HR_H5_FAIL(error, "corrupt metadata");
    }
    return guard->follows
               ? HR_H5_FAIL(error, "cannot follow its link to %s", guard->target)
               : HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                         "it is a link into another file, %s" HR_H5_NOT_FOLLOWED, guard->target);
}

hr_status hr_h5_open_object(const hr_hdf5 *file, hid_t from, const char *path, hid_t *object,
                            hr_error *error) {
    link_guard guard = {.follows = file->follows_external};
    const hid_t access = H5Pcreate(H5P_LINK_ACCESS);
    *object = access >= 0 && H5Pset_elink_cb(access, guard_link, &guard) >= 0
                  ? H5Oopen(from, path[0] != '\0' ? path : ".", access)
                  : H5I_INVALID_HID;
    const hr_status status = *object >= 0 ? HR_OK : explain_unopened(&guard, error);
    hr_h5_close(access);
    return status;
}

hr_status hr_h5_blame(const hr_hdf5 *file, const char *path, hr_status status, hr_error *error) {
    if (status != HR_OK) {
        hr_error_prefix(error, "%s%s%s", file->name, path != NULL ? ": " : "",
                        path != NULL ? path : "");
    }
    return status;
}
