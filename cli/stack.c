/* Reading several FITS files at once, into one array. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

typedef struct stack_read {
    const input *sample;
    hr_fits_batch batch;
    hr_array *stack;
} stack_read;

/* Each HDU's images are one channel of the stack. */
static hr_status fill_channels(job *self, const stack_read *read, hr_error *error) {
    const hr_view *whole = hr_array_view(read->stack);
    const part *model = read->sample->parts;
    int64_t shape[MAX_AXES + 1] = {read->batch.file_count};
    int64_t strides[MAX_AXES + 1];
    int64_t pixels = 1;
    for (int32_t axis = model->ndim; axis > 0; axis--) {
        shape[axis] = model->shape[axis - 1];
        strides[axis] = pixels;
        pixels *= shape[axis];
    }
    strides[0] = pixels * read->batch.hdu_count;
    hr_view *channels = zeroed((size_t)read->batch.hdu_count, sizeof *channels);
    for (int64_t hdu = 0; hdu < read->batch.hdu_count; hdu++) {
        const size_t start = (size_t)(hdu * pixels) * hr_dtype_size(model->dtype);
        channels[hdu] = (hr_view){.data = (char *)whole->data + start,
                                  .device = whole->device,
                                  .dtype = model->dtype,
                                  .ndim = model->ndim + 1,
                                  .shape = shape,
                                  .strides = strides};
    }
    hr_read_report routes = {.struct_size = sizeof routes};
    const hr_fits_read_options how = job_read_options(self, model, &routes);
    const hr_options options = job_options(self);
    const hr_status status =
        hr_fits_read_batch_into(self->context, &read->batch, &how, &options, channels, error);
    job_count_read(self, &routes);
    free(channels);
    return status;
}

static hr_status read_stack(job *self, void *subject, hr_error *error) {
    stack_read *read = subject;
    const part *model = read->sample->parts;
    int64_t length = read->batch.file_count * read->batch.hdu_count;
    for (int32_t axis = 0; axis < model->ndim; axis++) {
        length *= model->shape[axis];
    }
    hr_status status =
        hr_array_create(self->context, model->dtype, 1, &length, NULL, &read->stack, error);
    if (status == HR_OK) {
        status = fill_channels(self, read, error);
    }
    if (status != HR_OK) {
        hr_array_free(read->stack);
        read->stack = NULL;
    }
    return status;
}

/* The path with which the message starts, if any. */
static const char *file_named_in(const hr_fits_input *files, size_t count, const hr_error *error) {
    for (size_t file = 0; file < count; file++) {
        const size_t length = strlen(files[file].path);
        if (strncmp(error->message, files[file].path, length) == 0 &&
            error->message[length] == ':') {
            return files[file].path;
        }
    }
    return NULL;
}

hr_array *job_read_files(job *self, const input *sample, size_t first, size_t count) {
    const arguments *asked = self->asked;
    hr_fits_input *files = zeroed(count, sizeof *files);
    for (size_t file = 0; file < count; file++) {
        files[file].path = asked->files[first + file];
    }
    hr_fits_selector *hdus = zeroed(sample->part_count, sizeof *hdus);
    hdus[0].index = HR_FITS_BY_NAME;
    for (size_t hdu = 0; hdu < asked->hdu_count; hdu++) {
        const hdu_selector *given = &asked->hdus[hdu];
        hdus[hdu] = given->name != NULL
                        ? (hr_fits_selector){HR_FITS_BY_NAME, given->name, given->number}
                        : (hr_fits_selector){.index = given->number};
    }
    stack_read read = {.sample = sample,
                       .batch = {.struct_size = sizeof read.batch,
                                 .files = files,
                                 .file_count = (int64_t)count,
                                 .hdus = hdus,
                                 .hdu_count = (int64_t)sample->part_count}};
    self->progress.file = first;
    self->progress.part = label_of("batch of %zu", count);
    hr_error error;
    const hr_status status =
        job_attempt(self, job_decoding_seconds(self, sample), read_stack, &read, &error);
    (void)job_check(self, status != HR_OK ? file_named_in(files, count, &error) : NULL, status,
                    &error);
    free(hdus);
    free(files);
    return read.stack;
}
