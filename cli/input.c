/* Opening input files and selecting their parts. */
#include "job.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUICKLY_PASSED_BYTES = 1 << 24 /* about 0.1 s of inflating */
};

void input_keep(input *opened, part kept) {
    opened->parts = with_room(opened->parts, opened->part_count, sizeof kept);
    opened->parts[opened->part_count++] = kept;
}

static void keep(job *self, input *opened, const hr_fits_hdu *hdu) {
    const hr_dtype dtype = self->asked->raw ? hdu->raw_dtype : hdu->dtype;
    part kept = {.hdu = hdu, .dtype = dtype, .ndim = hdu->ndim, .shape = hdu->shape};
    if (self->asked->section_text != NULL) {
        kept.section = &self->asked->section;
        kept.shape = kept.section_shape = zeroed((size_t)hdu->ndim, sizeof *hdu->shape);
        hr_error error;
        if (hr_section_shape(kept.section, hdu->ndim, hdu->shape, &kept.ndim, kept.section_shape,
                             &error) != HR_OK) {
            job_fail(self, opened->path, "%s: HDU %" PRId64 ": %s", opened->path, hdu->index,
                     error.message);
            free(kept.section_shape);
            return;
        }
    }
    input_keep(opened, kept);
}

static void keep_if_readable(job *self, input *opened, const hr_fits_hdu *hdu) {
    const char *problem = hdu->problem[0] != '\0'      ? hdu->problem
                          : hdu->kind == HR_FITS_EMPTY ? "it has no pixels"
                          : hdu->kind == HR_FITS_TABLE ? "it is a table, not an image"
                          : hdu->kind != HR_FITS_IMAGE ? "it is not an image"
                                                       : NULL;
    if (problem != NULL) {
        job_fail(self, opened->path, "%s: HDU %" PRId64 ": %s", opened->path, hdu->index, problem);
    } else {
        keep(self, opened, hdu);
    }
}

static void select_one(job *self, input *opened, const hdu_selector *selector,
                       default_parts defaults) {
    const hr_options options = job_options(self);
    const hr_fits_hdu *hdu = NULL;
    hr_error error;
    const hr_status status =
        selector == NULL ? hr_fits_find_hdu(opened->fits, NULL, 0, &options, &hdu, &error)
        : selector->name != NULL
            ? hr_fits_find_hdu(opened->fits, selector->name, selector->number, &options, &hdu,
                               &error)
            : hr_fits_hdu_at(opened->fits, selector->number, &options, &hdu, &error);
    if (!job_check(self, opened->path, status, &error)) {
        return;
    }
    if (defaults == EVERY_PART) {
        keep(self, opened, hdu);
    } else {
        keep_if_readable(self, opened, hdu);
    }
}

static bool is_gzipped(const char *path) {
    FILE *file = fopen(path, "rbe");
    char magic[3] = "";
    if (file != NULL) {
        (void)!fread(magic, 1, 2, file);
        (void)fclose(file);
    }
    return strcmp(magic, "\x1f\x8b") == 0;
}

/* The next header of a gzipped file is found by inflating all of this image, which could take
 * minutes where the file is small. That is not done for an image that cannot be read anyway. */
static bool bars_the_way(job *self, const input *opened, const hr_fits_hdu *hdu) {
    const arguments *asked = self->asked;
    const bool is_for_gpu = asked->device_given && asked->device.kind != HR_DEVICE_CPU;
    const hr_dtype dtype = asked->raw ? hdu->raw_dtype : hdu->dtype;
    if (hdu->stored_bytes < QUICKLY_PASSED_BYTES || hdu->problem[0] != '\0' || is_for_gpu ||
        asked->section_text != NULL || !is_gzipped(opened->path) ||
        host_has_room(dtype, hdu->ndim, hdu->shape)) {
        return false;
    }
    job_fail(self, opened->path,
             "%s: HDU %" PRId64 ": the image (%s) does not fit the memory, so no later HDU was "
             "looked for; --section and --hdu ask for less",
             opened->path, hdu->index, extents_label(hdu->shape, hdu->ndim, " x ").text);
    return true;
}

static void select_all(job *self, input *opened, default_parts defaults) {
    const hr_options options = job_options(self);
    const size_t earlier_failures = self->failure_count;
    for (int64_t index = 0;; index++) {
        const hr_fits_hdu *hdu = NULL;
        hr_error error;
        const hr_status status = hr_fits_hdu_at(opened->fits, index, &options, &hdu, &error);
        if (status == HR_ERROR_NOT_FOUND || !job_check(self, opened->path, status, &error)) {
            break;
        }
        if (defaults == EVERY_PART) {
            keep(self, opened, hdu);
        } else if (hdu->kind == HR_FITS_IMAGE) {
            if (bars_the_way(self, opened, hdu)) {
                break;
            }
            keep_if_readable(self, opened, hdu);
        }
    }
    if (opened->part_count == 0 && self->failure_count == earlier_failures) {
        select_one(self, opened, NULL,
                   defaults); /* fails, and its message lists what the file holds */
    }
}

static void open_fits(job *self, input *opened, default_parts defaults) {
    const arguments *asked = self->asked;
    hr_error error;
    if (hr_fits_open(opened->path, &opened->fits, &error) != HR_OK) {
        /* CFITSIO's tools take the HDU in brackets after the name. */
        const bool bracketed = error.os_error == ENOENT && fnmatch("*\\[*]", opened->path, 0) == 0;
        if (error.os_error == EISDIR || strstr(error.message, ": not a FITS file: ") != NULL) {
            input_open_hdf5(self, opened, defaults, &error);
        } else {
            job_fail(self, opened->path, "%s%s", error.message,
                     bracketed
                         ? " (choose pixels with --section and HDUs with --hdu, not with brackets)"
                         : "");
        }
    } else if (asked->hdu_count > 0) {
        for (size_t index = 0; index < asked->hdu_count; index++) {
            select_one(self, opened, &asked->hdus[index], defaults);
        }
    } else if (defaults == FIRST_IMAGE) {
        select_one(self, opened, NULL, defaults);
    } else {
        select_all(self, opened, defaults);
    }
}

input input_open(job *self, size_t position, default_parts defaults) {
    return input_open_path(self, self->asked->files[position], position, defaults);
}

input input_open_path(job *self, const char *path, size_t position, default_parts defaults) {
    const arguments *asked = self->asked;
    input opened = {.position = position, .path = path};
    self->progress.file = position;
    self->progress.part = label_of("headers");
    if (asked->dataset_count > 0 && asked->hdu_count == 0) {
        input_open_hdf5(self, &opened, defaults, NULL);
    } else {
        open_fits(self, &opened, defaults);
    }
    progress_clear(&self->progress);
    return opened;
}

void input_close(input *opened) {
    for (size_t index = 0; index < opened->part_count; index++) {
        free(opened->parts[index].section_shape);
    }
    free(opened->parts);
    hr_fits_close(opened->fits);
    hr_hdf5_close(opened->hdf5);
    *opened = (input){0};
}
