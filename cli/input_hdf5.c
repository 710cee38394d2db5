/* Opening HDF5 files and selecting their datasets. */
#include "job.h"

#include <string.h>

static void keep(job *self, input *opened, const hr_hdf5_dataset *dataset, default_parts defaults) {
    if (defaults != EVERY_PART && dataset->problem[0] != '\0') {
        job_fail(self, opened->path, "%s: %s: %s", opened->path, dataset->path, dataset->problem);
    } else {
        input_keep(opened, (part){.dataset = dataset,
                                  .dtype = dataset->dtype,
                                  .ndim = dataset->ndim,
                                  .shape = dataset->shape});
    }
}

static void select_one(job *self, input *opened, const char *path, default_parts defaults) {
    const hr_hdf5_dataset *dataset = NULL;
    hr_error error;
    const hr_status status = hr_hdf5_find_dataset(opened->hdf5, path, &dataset, &error);
    if (status == HR_OK) {
        keep(self, opened, dataset, defaults);
    } else {
        const bool needs_name =
            path == NULL && defaults == FIRST_IMAGE && status == HR_ERROR_NOT_FOUND;
        job_fail(self, opened->path, "%s%s", error.message, needs_name ? " (use --dataset)" : "");
    }
}

static void select_all(job *self, input *opened, default_parts defaults) {
    bool has_any = defaults == EVERY_PART;
    for (int64_t index = 0;; index++) {
        const hr_hdf5_dataset *dataset = NULL;
        hr_error error;
        const hr_status status = hr_hdf5_dataset_at(opened->hdf5, index, &dataset, &error);
        if (status == HR_ERROR_NOT_FOUND) {
            break;
        }
        if (!job_check(self, opened->path, status, &error)) {
            return;
        }
        if (defaults == EVERY_PART || dataset->dtype != HR_DTYPE_NONE) {
            keep(self, opened, dataset, defaults);
            has_any = true;
        }
    }
    if (!has_any) {
        select_one(self, opened, NULL, defaults); /* fails, and lists what the file holds */
    }
}

/* Of a file that is neither, the FITS reader can say more, unless it is HDF5's kin. */
static void report_unopened(job *self, const char *path, const hr_error *error,
                            const hr_error *as_fits) {
    const char *other = strstr(error->message, ": not an HDF5 file: ");
    const bool is_neither = as_fits != NULL && other != NULL && strstr(other, "Zarr") == NULL &&
                            strstr(as_fits->message, ": it is an HDF5 file") == NULL;
    job_fail(self, path, is_neither ? "%s (and not an HDF5 file)" : "%s",
             is_neither ? as_fits->message : error->message);
}

void input_open_hdf5(job *self, input *opened, default_parts defaults, const hr_error *as_fits) {
    const arguments *asked = self->asked;
    const hr_hdf5_open_options how = {.struct_size = sizeof how,
                                      .follow_external = asked->follow_external};
    hr_error error;
    if (hr_hdf5_open(opened->path, &how, &opened->hdf5, &error) != HR_OK) {
        report_unopened(self, opened->path, &error, as_fits);
    } else if (asked->section_text != NULL) {
        job_fail(self, opened->path, "%s: --section is for FITS images, not HDF5 datasets",
                 opened->path);
    } else if (asked->dataset_count > 0) {
        for (size_t index = 0; index < asked->dataset_count; index++) {
            select_one(self, opened, asked->datasets[index], defaults);
        }
    } else if (asked->hdu_count > 0) {
        job_fail(self, opened->path, "%s: an HDF5 file has no HDUs; use --dataset", opened->path);
    } else if (defaults == FIRST_IMAGE) {
        select_one(self, opened, NULL, defaults);
    } else {
        select_all(self, opened, defaults);
    }
}
