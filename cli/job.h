/* One run of a command: its input files, its device and its failures. */
#ifndef HEADRACE_CLI_JOB_H
#define HEADRACE_CLI_JOB_H

#include "arguments.h"
#include "failures.h"
#include "json.h"
#include "progress.h"
#include "text.h"

#include <headrace/headrace.h>

#include <stdbool.h>
#include <stddef.h>

typedef struct job {
    const arguments *asked;
    json json;
    progress progress;
    hr_context *context; /* NULL until the device is chosen */
    hr_read_report last_read;
    hr_read_report all_reads;
    failures failures; /* kept only for JSON */
    char *last_failure;
    size_t failure_count;
    bool found_difference;
    char **warnings;
    size_t warning_count;
} job;

/* job.c */

/* These two open and close the JSON document. job_finish returns the exit status. */
job job_start(const arguments *asked);
int job_finish(job *self);

/* Reports a failure now, and keeps it for the JSON document and the exit status. */
PRINTF_LIKE(3) void job_fail(job *self, const char *path, const char *format, ...);

/* Reports `error` unless `status` is HR_OK, and returns whether it is. */
bool job_check(job *self, const char *path, hr_status status, const hr_error *error);

/* Shows a warning now, and keeps it for job_json_warnings. */
PRINTF_LIKE(2) void job_warn(job *self, const char *format, ...);
void job_json_warnings(job *self);

hr_options job_options(job *self);

/* The same without progress, for what follows a read. */
hr_options job_quiet_options(job *self);

/* routes.c */

/* Makes this the job's last read, and adds it to all its reads. */
void job_count_read(job *self, const hr_read_report *routes);

/* Writes "decompression_backend", which was asked for, and "routes", which ran. */
void job_json_routes(job *self, const hr_read_report *routes);

/* input.c */

typedef enum default_parts {
    EVERY_PART,
    EVERY_IMAGE,
    FIRST_IMAGE
} default_parts;

/* An HDU or a dataset, the other being NULL, and what a read of it gives. */
typedef struct part {
    const hr_fits_hdu *hdu;
    const hr_hdf5_dataset *dataset;
    hr_dtype dtype;
    int32_t ndim;
    const int64_t *shape;
    const hr_section *section; /* NULL for all of it */
    int64_t *section_shape;    /* what `shape` points to under --section; the input owns it */
} part;

typedef struct input {
    size_t position; /* among the job's files */
    const char *path;
    hr_fits *fits; /* at most one of these two is open */
    hr_hdf5 *hdf5;
    part *parts;
    size_t part_count;
} input;

/* Opens a file and finds the parts that --hdu or --dataset names, or else the default ones. What
 * cannot be found, or is a requested image that cannot be read, is reported and left out. */
input input_open(job *self, size_t position, default_parts defaults);
input input_open_path(job *self, const char *path, size_t position, default_parts defaults);
void input_close(input *opened);
void input_keep(input *opened, part kept);

/* part.c */

/* For messages: "HDU 1", or a dataset's path. */
label part_label(const part *named);

/* The same with the HDU's name: "HDU 1 SCI". */
label part_title(const part *named);

/* Such as "int16 300 x 300". */
label part_form(const part *image);

/* The value that marks missing pixels in what a read gives, or NULL. */
const hr_scalar *part_blank(const part *image, const arguments *asked);

/* Writes the fields that name it and its file, and its type and shape. */
void part_write_json(json *out, const char *path, const part *image);

/* As NumPy would name it: the dtype's, or "bool". */
const char *part_type_name(const part *named);

/* The bytes of its values, uncompressed, over those in the file; NaN unless it is numbers in tiles.
 */
double part_ratio(const part *measured);

/* Those uncompressed bytes. A double, as the header may claim any size. */
double part_bytes(const part *measured);

/* header.c: each takes an HDU. */

void header_print(job *self, const input *from, const part *shown);
void header_write_json(job *self, const input *from, const part *shown);

/* input_hdf5.c */

/* Opens a file that is not to be read as FITS. `as_fits` says why, unless --dataset does. */
void input_open_hdf5(job *self, input *opened, default_parts defaults, const hr_error *as_fits);

/* dispatch.c */

/* Makes the context that --device names, if it names one. False after a failure. */
bool job_open_named_device(job *self);

/* The threads that can run at once, within --threads. */
int64_t job_threads(const job *self);

/* Whether the process could fill such an array. Unlike malloc, this heeds a container's limit. */
bool host_has_room(hr_dtype dtype, int32_t ndim, const int64_t *shape);

/* Does some work with the job's context. */
typedef hr_status (*job_work)(job *self, void *subject, hr_error *error);

/* Does `work` on the job's device. If that is auto, the first call chooses it by the seconds that
 * one CPU thread would need for the whole job, and work that the GPU has no room for goes to the
 * CPU. */
hr_status job_attempt(job *self, double thread_seconds, job_work work, void *subject,
                      hr_error *error);

/* Those seconds, if later files are like `sample`; 0 once the device is chosen. */
double job_decoding_seconds(job *self, const input *sample);

hr_fits_read_options job_read_options(const job *self, const part *wanted, hr_read_report *routes);

/* Reads an image onto the job's device, which the first call chooses if it is auto. Returns NULL
 * after a failure. */
hr_array *job_read(job *self, const input *from, const part *wanted);

/* stack.c */

/* The same for `count` of the job's FITS files, whose images must all be like the first of
 * `sample`. They lie end to end along one axis, file by file. */
hr_array *job_read_files(job *self, const input *sample, size_t first, size_t count);

/* devices.c */

/* Writes an element of an array. */
void device_write_json(json *out, hr_device device, const hr_device_info *info);

/* The commands, each in its own file. */

void run_bench(job *self);
void run_devices(job *self);
void run_diff(job *self);
void run_info(job *self);
void run_preview(job *self);
void run_ranksum(job *self);
void run_read(job *self);
void run_stats(job *self);

#endif
