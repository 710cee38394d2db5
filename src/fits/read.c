/* Reading an image: checks the call, makes a plan and hands it to the loader. */
#include "core/error.h"
#include "core/sized.h"
#include "cutouts/cutouts.h"
#include "fits/file.h"
#include "fits/planner.h"

/* One read. It goes into a new *array, or into `out` if `array` is NULL. */
typedef struct reading {
    hr_call call;
    hr_fits *file;
    const hr_hdu *hdu;
    bool raw;
    bool verify;
    const hr_section *section; /* at most one of these two */
    const hr_cutouts *cutouts;
    const hr_view *out;
    hr_array **array;
    hr_watch watch; /* counts pixels, as the loader does */
    hr_read_report report;
} reading;

static bool is_partial(const reading *self) {
    return self->section != NULL || self->cutouts != NULL;
}

/* Checks `out`, or makes the array. */
static hr_status find_room(reading *self, hr_planner *planner, const char *noun,
                           const hr_view *result, void **pixels) {
    const hr_call *call = &self->call;
    if (self->array == NULL) {
        HR_TRY(hr_load_check_output(call, self->file->source, noun, result, self->out));
        *pixels = self->out->data;
        return HR_OK;
    }
    const hr_status status =
        hr_call_new_array(call, result->dtype, result->ndim, result->shape, self->array);
    if (status == HR_ERROR_MEMORY) {
        /* The true cause may be a header that claims more than the file holds. */
        HR_TRY(hr_planner_confirm(planner, &self->watch, call->error));
    }
    HR_TRY(status);
    *pixels = hr_array_view(*self->array)->data;
    return HR_OK;
}

/* What may go through all of the HDU's bytes. */
static hr_status prepare(reading *self, const hr_planner *planner) {
    if (self->verify) {
        HR_TRY(hr_hdu_verify(&self->call, self->file->source, self->hdu, &self->watch));
    }
    return hr_planner_approach(planner, &self->watch, self->call.error);
}

static hr_status load_boxes(reading *self, hr_planner *planner, const hr_view *image) {
    hr_error *error = self->call.error;
    hr_boxes boxes;
    HR_TRY(self->section != NULL ? hr_boxes_of_section(&boxes, self->section, image, error)
                                 : hr_boxes_of_cutouts(&boxes, self->cutouts, image, error));
    const hr_view result = hr_boxes_result(&boxes, self->out);
    hr_cut_job job = {&planner->plan, self->hdu->info.tile_shape, (hr_codec)self->hdu->model.codec,
                      &boxes, NULL};
    const hr_status status = find_room(self, planner, boxes.noun, &result, &job.result);
    if (status == HR_ERROR_ARGUMENT) {
        hr_boxes_explain_misfit(&boxes, error);
    }
    HR_TRY(status);
    HR_TRY(prepare(self, planner));
    return hr_cut_all(&self->call, &job, 1, &self->report);
}

static hr_status load(reading *self, hr_planner *planner) {
    const hr_view image = {.dtype = planner->plan.format.output_type,
                           .ndim = self->hdu->info.ndim,
                           .shape = self->hdu->shape};
    if (is_partial(self)) {
        return load_boxes(self, planner, &image);
    }
    void *pixels = NULL;
    HR_TRY(find_room(self, planner, "image", &image, &pixels));
    HR_TRY(prepare(self, planner));
    return hr_load(&self->call, &planner->plan, pixels, &self->report);
}

static hr_status load_and_verify(reading *self) {
    hr_fits *file = self->file;
    hr_error *error = self->call.error;
    hr_planner planner;
    hr_status status = (is_partial(self) ? hr_planner_init_for_some : hr_planner_init)(
        &planner, file->source, self->hdu, self->raw, &self->watch, error);
    if (status == HR_OK) {
        status = load(self, &planner);
    }
    hr_planner_release(&planner);
    HR_TRY(hr_fits_blame(file, self->hdu->info.index, status, error));
    self->watch.done = self->watch.total;
    /* What this finds may be in any HDU. */
    return hr_fits_blame(file, -1, hr_source_verify(file->source, &self->watch, error), error);
}

static hr_status find_and_load(reading *self, int64_t index) {
    const hr_call *call = &self->call;
    self->watch =
        (hr_watch){.progress = call->progress, .progress_data = call->progress_data, .total = 1};
    HR_TRY(hr_fits_readable_image(self->file, index, &self->watch, &self->hdu, call->error));
    self->watch.total = self->hdu->pixels;
    if (!hr_source_is_sequential(self->file->source)) {
        return load_and_verify(self);
    }
    HR_TRY(hr_fits_begin_turn(self->file, &self->watch, call->error));
    const hr_status status = load_and_verify(self);
    hr_fits_end_turn(self->file);
    return status;
}

static hr_status read_image(hr_context *context, hr_fits *file, int64_t index,
                            const hr_cutouts *cutouts, const hr_fits_read_options *read_options,
                            const hr_options *options, const hr_view *out, hr_array **array,
                            hr_error *error) {
    hr_fits_read_options wanted;
    HR_TRY(hr_sized_import(&wanted, sizeof wanted, read_options, "hr_fits_read_options", error));
    if (wanted.report != NULL) {
        HR_TRY(hr_sized_check(wanted.report, "hr_read_report", error));
    }
    if (wanted.section != NULL && cutouts != NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "a read of cutouts cannot have a section too");
    }
    reading self = {.file = file,
                    .section = wanted.section,
                    .cutouts = cutouts,
                    .raw = wanted.raw != 0,
                    .verify = wanted.verify != 0,
                    .out = out,
                    .array = array,
                    .report = {.struct_size = sizeof self.report}};
    HR_TRY(hr_call_begin(&self.call, context, options, error));
    const hr_status status = find_and_load(&self, index);
    hr_load_end_call(&self.call, status, array, &self.report, wanted.report);
    return status;
}

hr_status hr_fits_read(hr_context *context, hr_fits *file, int64_t index,
                       const hr_fits_read_options *read_options, const hr_options *options,
                       hr_array **image, hr_error *error) {
    if (image == NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the pointer to receive the image is NULL");
    }
    *image = NULL;
    return read_image(context, file, index, NULL, read_options, options, NULL, image, error);
}

hr_status hr_fits_read_into(hr_context *context, hr_fits *file, int64_t index,
                            const hr_fits_read_options *read_options, const hr_options *options,
                            const hr_view *out, hr_error *error) {
    return read_image(context, file, index, NULL, read_options, options, out, NULL, error);
}

hr_status hr_fits_read_cutouts(hr_context *context, hr_fits *file, int64_t index,
                               const hr_cutouts *cutouts, const hr_fits_read_options *read_options,
                               const hr_options *options, hr_array **array, hr_error *error) {
    HR_REQUIRE(array, error);
    *array = NULL;
    HR_REQUIRE(cutouts, error);
    return read_image(context, file, index, cutouts, read_options, options, NULL, array, error);
}

hr_status hr_fits_read_cutouts_into(hr_context *context, hr_fits *file, int64_t index,
                                    const hr_cutouts *cutouts,
                                    const hr_fits_read_options *read_options,
                                    const hr_options *options, const hr_view *out,
                                    hr_error *error) {
    HR_REQUIRE(cutouts, error);
    return read_image(context, file, index, cutouts, read_options, options, out, NULL, error);
}
