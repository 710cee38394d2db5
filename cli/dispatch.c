/* Choosing the job's device, and reading onto it. */
#include "job.h"
#include "walk.h"

#include <sys/stat.h>

static const double cuda_start_seconds = 0.25;
static const double decoded_bytes_per_thread_second = 400e6;

static hr_status use_device(job *self, hr_device device, hr_error *error) {
    hr_context_destroy(self->context);
    self->context = NULL;
    const hr_context_options options = {.struct_size = sizeof options, .device = device};
    return hr_context_create(&options, &self->context, error);
}

/* Only a GPU has a decompression engine. */
static bool is_device_fixed(const arguments *asked) {
    return asked->device_given || asked->backend == HR_DECOMPRESSION_HARDWARE;
}

bool job_open_named_device(job *self) {
    const arguments *asked = self->asked;
    const hr_device device = asked->device_given ? asked->device : (hr_device){HR_DEVICE_CUDA, 0};
    hr_error error;
    return !is_device_fixed(asked) ||
           job_check(self, NULL, use_device(self, device, &error), &error);
}

static double file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_size : 0;
}

/* Plain images do not count: a GPU would only add a transfer. Later files are taken to be like
 * `sample` in proportion to their size, which saves opening them twice. Counting stops at
 * what is enough to choose a GPU. */
static double bytes_to_decode(job *self, const input *sample) {
    double decoded = 0;
    for (const part *each = sample->parts; each < sample->parts + sample->part_count; each++) {
        const bool is_plain =
            each->hdu != NULL ? each->hdu->tile_shape == NULL : each->dataset->filters[0] == '\0';
        decoded += is_plain ? 0 : part_bytes(each);
    }
    const double sample_size = file_size(sample->path);
    const double growth = sample_size > 0 ? decoded / sample_size : 0;
    const double enough =
        cuda_start_seconds * decoded_bytes_per_thread_second * (double)job_threads(self);
    walk files = walk_start(self, self->asked->files, self->asked->file_count);
    files.is_quiet = true;
    while (growth > 0 && decoded <= enough && walk_next(&files)) {
        decoded += files.position > sample->position ? growth * file_size(files.path) : 0;
    }
    walk_stop(&files);
    return decoded;
}

int64_t job_threads(const job *self) {
    hr_device_info cpu = {.struct_size = sizeof cpu};
    if (hr_device_describe((hr_device){HR_DEVICE_CPU, 0}, &cpu, NULL) != HR_OK) {
        return 1;
    }
    const int64_t asked = self->asked->threads;
    return asked > 0 && asked < cpu.processors ? asked : cpu.processors;
}

bool host_has_room(hr_dtype dtype, int32_t ndim, const int64_t *shape) {
    hr_context *cpu = NULL;
    hr_array *untouched = NULL;
    const bool has_room = hr_context_create(NULL, &cpu, NULL) == HR_OK &&
                          hr_array_create(cpu, dtype, ndim, shape, NULL, &untouched, NULL) == HR_OK;
    hr_array_free(untouched);
    hr_context_destroy(cpu);
    return has_room;
}

hr_status job_attempt(job *self, double thread_seconds, job_work work, void *subject,
                      hr_error *error) {
    if (self->context == NULL && thread_seconds > cuda_start_seconds * (double)job_threads(self)) {
        (void)use_device(self, (hr_device){HR_DEVICE_CUDA, 0}, NULL); /* there may be none */
    }
    if (self->context != NULL) {
        const hr_status status = work(self, subject, error);
        if (status != HR_ERROR_MEMORY || is_device_fixed(self->asked) ||
            hr_context_device(self->context).kind == HR_DEVICE_CPU) {
            return status;
        }
    }
    const hr_status status = use_device(self, (hr_device){HR_DEVICE_CPU, 0}, error);
    return status == HR_OK ? work(self, subject, error) : status;
}

double job_decoding_seconds(job *self, const input *sample) {
    return self->context == NULL ? bytes_to_decode(self, sample) / decoded_bytes_per_thread_second
                                 : 0;
}

hr_fits_read_options job_read_options(const job *self, const part *wanted, hr_read_report *routes) {
    const arguments *asked = self->asked;
    return (hr_fits_read_options){.struct_size = sizeof(hr_fits_read_options),
                                  .report = routes,
                                  .raw = asked->raw,
                                  .verify = asked->verify,
                                  .section = wanted->section};
}

typedef struct image_read {
    const input *from;
    const part *wanted;
    hr_array *image;
} image_read;

static hr_status read_image(job *self, void *subject, hr_error *error) {
    image_read *read = subject;
    hr_read_report routes = {.struct_size = sizeof routes};
    const hr_fits_read_options how = job_read_options(self, read->wanted, &routes);
    const hr_hdf5_read_options how_hdf5 = {.struct_size = sizeof how_hdf5, .report = &routes};
    const hr_options options = job_options(self);
    const hr_status status =
        read->wanted->hdu != NULL
            ? hr_fits_read(self->context, read->from->fits, read->wanted->hdu->index, &how,
                           &options, &read->image, error)
            : hr_hdf5_read(self->context, read->from->hdf5, read->wanted->dataset->path, &how_hdf5,
                           &options, &read->image, error);
    job_count_read(self, &routes);
    return status;
}

hr_array *job_read(job *self, const input *from, const part *wanted) {
    if (self->asked->verify && (wanted->hdu == NULL || wanted->hdu->checksums == 0)) {
        progress_clear(&self->progress);
        complain("warning: %s: %s has no CHECKSUM or DATASUM to verify", from->path,
                 part_label(wanted).text);
    }
    self->progress.file = from->position;
    self->progress.part = part_label(wanted);
    (void)progress_update(&self->progress, 0, 1);
    image_read read = {from, wanted, NULL};
    hr_error error;
    const hr_status status =
        job_attempt(self, job_decoding_seconds(self, from), read_image, &read, &error);
    return job_check(self, from->path, status, &error) ? read.image : NULL;
}
