/* Opening a batch's files, on several threads, and checking their headers against the first's. */
#include "fits/batch.h"

#include "core/error.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

/* Of the memory limit. A gzipped file's saved decoders take over 5 MiB, and headers seldom one. */
#define SHARE_OF_OPEN_FILE (4 * HR_MIB)
#define SHARE_OF_GZIPPED_FILE (32 * HR_MIB)

static int tell_crew(void *opaque, uint64_t done, uint64_t total) {
    hr_batch_step *step = opaque;
    const double part = (double)done / (double)hr_max_u64(total, 1);
    const uint64_t reached = hr_max_u64(step->counted, (uint64_t)(part * (double)step->pixels));
    hr_crew_progress(step->crew, step->worker, reached - step->counted);
    step->counted = reached;
    return !hr_crew_wants(step->crew, step->item);
}

hr_options hr_batch_options(const hr_batch_reading *self, hr_batch_step *step) {
    hr_options options = self->request->options;
    options.progress = tell_crew;
    options.progress_data = step;
    return options;
}

static hr_watch watch_of(const hr_options *options) {
    return (hr_watch){.progress = options->progress, .progress_data = options->progress_data};
}

hr_view hr_batch_image(const hr_batch_reading *self, size_t selector, size_t file) {
    const hr_stack *stack = &self->stacks[selector];
    return (hr_view){.data = stack->data != NULL ? stack->data + file * stack->stride : NULL,
                     .device = self->call.context->device,
                     .dtype = stack->dtype,
                     .ndim = stack->ndim,
                     .shape = stack->shape + 1};
}

hr_status hr_batch_find(const hr_batch_reading *self, hr_fits *file, size_t selector,
                        const hr_options *options, const hr_hdu **hdu, hr_error *error) {
    const hr_fits_selector *wanted = &self->request->batch.hdus[selector];
    int64_t index = wanted->index;
    if (index == HR_FITS_BY_NAME) {
        const hr_fits_hdu *found = NULL;
        HR_TRY(hr_fits_find_hdu(file, wanted->name, wanted->version, options, &found, error));
        index = found->index;
    }
    const hr_watch watch = watch_of(options);
    return hr_fits_readable_image(file, index, &watch, hdu, error);
}

hr_status hr_batch_plan(const hr_batch_reading *self, hr_fits *file, const hr_hdu *hdu,
                        const hr_watch *watch, hr_planned_image *image, hr_error *error) {
    const hr_fits_read_options *how = &self->request->how;
    HR_TRY((how->section != NULL ? hr_planner_init_for_some : hr_planner_init)(
        &image->planner, file->source, hdu, how->raw != 0, watch, error));
    image->result = (hr_view){.dtype = image->planner.plan.format.output_type,
                              .ndim = hdu->info.ndim,
                              .shape = hdu->shape};
    if (how->section != NULL) {
        HR_TRY(hr_boxes_of_section(&image->boxes, how->section, &image->result, error));
        image->result = hr_boxes_result(&image->boxes, NULL);
    }
    return HR_OK;
}

static const char *name_of(const hr_fits_input *input) {
    return input->path != NULL ? input->path : "<memory>";
}

/* The first image to come here gives the stack its type and shape. */
static hr_status fit_to_stack(hr_batch_reading *self, size_t selector, const hr_hdu *hdu,
                              const hr_view *result, hr_error *error) {
    hr_stack *stack = &self->stacks[selector];
    if (stack->dtype == HR_DTYPE_NONE) {
        *stack = (hr_stack){.first_index = hdu->info.index,
                            .dtype = result->dtype,
                            .ndim = result->ndim,
                            .shape = {self->request->batch.file_count},
                            .pixels = hdu->pixels};
        memcpy(stack->shape + 1, result->shape, (size_t)result->ndim * sizeof *result->shape);
    }
    const hr_view wanted = hr_batch_image(self, selector, 0);
    if (!hr_view_same_type_and_shape(result, &wanted)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "%s is %s, so it cannot be stacked with the %s from HDU %" PRId64 " of %s",
                       self->request->how.section != NULL ? "its section" : "it",
                       hr_view_label(result).text, hr_view_label(&wanted).text, stack->first_index,
                       name_of(self->request->batch.files));
    }
    return HR_OK;
}

static hr_status check_image(hr_batch_reading *self, hr_fits *file, size_t selector,
                             const hr_options *options, hr_error *error) {
    const hr_hdu *hdu = NULL;
    HR_TRY(hr_batch_find(self, file, selector, options, &hdu, error));
    const hr_watch watch = watch_of(options);
    hr_planned_image image;
    hr_status status = hr_batch_plan(self, file, hdu, &watch, &image, error);
    if (status == HR_OK) {
        status = fit_to_stack(self, selector, hdu, &image.result, error);
    }
    hr_planner_release(&image.planner);
    return hr_fits_blame(file, hdu->info.index, status, error);
}

hr_status hr_batch_open(hr_batch_reading *self, size_t place, const hr_options *options,
                        hr_fits **file, hr_error *error) {
    const hr_fits_batch *batch = &self->request->batch;
    const hr_fits_input *input = &batch->files[place];
    HR_TRY(input->bytes != NULL
               ? hr_fits_open_memory(input->bytes, input->size, input->path, file, error)
               : hr_fits_open(input->path, file, error));
    for (size_t selector = 0; selector < (size_t)batch->hdu_count; selector++) {
        HR_TRY(check_image(self, *file, selector, options, error));
    }
    return HR_OK;
}

typedef struct opening {
    hr_batch_reading *read;
    size_t first;
} opening;

/* Files past the group are only checked. Gzipped ones stay open only if the whole group could. */
static hr_status open_one(void *shared, size_t item, int32_t worker, hr_error *error) {
    hr_batch_reading *self = ((opening *)shared)->read;
    const size_t place = ((opening *)shared)->first + item;
    const size_t member = place - self->group_start;
    hr_batch_step step = {.crew = &self->crew, .item = item, .worker = worker};
    const hr_options options = hr_batch_options(self, &step);
    hr_fits *file = NULL;
    const hr_status status = hr_batch_open(self, place, &options, &file, error);
    bool keep = status == HR_OK && member < self->group_capacity;
    if (keep) {
        self->is_gzipped[member] = hr_source_is_sequential(file->source);
        keep = !self->is_gzipped[member] ||
               (hr_batch_group_size(self) - 1) * SHARE_OF_GZIPPED_FILE < self->call.host_limit;
    }
    if (keep) {
        self->group[member] = file;
    } else {
        hr_fits_close(file);
    }
    return status;
}

static hr_status open_range(hr_batch_reading *self, size_t first, size_t count) {
    const uint64_t width = hr_divide_up(self->group_capacity, 2);
    const hr_status status =
        hr_crew_run_each(&self->crew, count, width, open_one, &(opening){self, first});
    int64_t *refused = self->request->batch.refused_file;
    if (status != HR_OK && status != HR_ERROR_CANCELLED && refused != NULL) {
        *refused = (int64_t)(first + atomic_load(&self->crew.abandon_from));
    }
    return status;
}

/* A group, with the files that are being checked beside it, leaves most descriptors to the caller.
 */
static size_t group_capacity(const hr_call *call) {
    struct rlimit descriptors = {0};
    (void)getrlimit(RLIMIT_NOFILE, &descriptors);
    const uint64_t affordable =
        hr_min_u64(descriptors.rlim_cur / 8, call->host_limit / SHARE_OF_OPEN_FILE);
    return hr_max_u64(1, hr_min_u64(affordable, HR_MOST_GROUP_FILES));
}

hr_status hr_batch_survey(hr_batch_reading *self) {
    const size_t count = (size_t)self->request->batch.file_count;
    self->group_capacity = group_capacity(&self->call);
    HR_TRY(open_range(self, 0, 1));
    self->crew.total_pixels = 0;
    for (int64_t selector = 0; selector < self->request->batch.hdu_count; selector++) {
        self->crew.total_pixels += count * self->stacks[selector].pixels;
    }
    return open_range(self, 1, count - 1);
}

size_t hr_batch_group_size(const hr_batch_reading *self) {
    return hr_min_u64(self->group_capacity,
                      (size_t)self->request->batch.file_count - self->group_start);
}

hr_status hr_batch_open_group(hr_batch_reading *self, size_t start) {
    hr_batch_close_group(self);
    self->group_start = start;
    return open_range(self, start, hr_batch_group_size(self));
}

void hr_batch_close_group(hr_batch_reading *self) {
    for (size_t member = 0; member < self->group_capacity; member++) {
        hr_fits_close(self->group[member]);
        self->group[member] = NULL;
    }
}
