/* Reading a batch: checks the call, and takes its steps in order. */
#include "fits/batch.h"

#include "core/error.h"
#include "core/sized.h"

#include <inttypes.h>
#include <stdlib.h>

static hr_status check_list(const void *items, int64_t count, const char *noun, hr_error *error) {
    if (count < 1) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "at least one %s is needed, not %" PRId64, noun,
                       count);
    }
    return items != NULL ? HR_OK
                         : HR_FAIL(error, HR_ERROR_ARGUMENT, "the list of %ss is NULL", noun);
}

hr_status hr_batch_request_init(hr_batch_request *request, hr_context *context,
                                const hr_fits_batch *batch,
                                const hr_fits_read_options *read_options, const hr_options *options,
                                hr_error *error) {
    *request = (hr_batch_request){.context = context};
    HR_REQUIRE(batch, error);
    HR_TRY(hr_sized_import(&request->batch, sizeof request->batch, batch, "hr_fits_batch", error));
    HR_TRY(hr_sized_import(&request->how, sizeof request->how, read_options, "hr_fits_read_options",
                           error));
    HR_TRY(
        hr_sized_import(&request->options, sizeof request->options, options, "hr_options", error));
    request->how.struct_size = sizeof request->how;
    request->options.struct_size = sizeof request->options;
    if (request->how.report != NULL) {
        HR_TRY(hr_sized_check(request->how.report, "hr_read_report", error));
    }
    return check_list(request->batch.hdus, request->batch.hdu_count, "HDU", error);
}

static hr_status survey_and_load(hr_batch_reading *self, const hr_view *outs, hr_array **arrays) {
    const size_t file_count = (size_t)self->request->batch.file_count;
    HR_TRY(hr_batch_survey(self));
    HR_TRY(arrays != NULL ? hr_batch_allocate(self, arrays) : hr_batch_adopt(self, outs));
    HR_TRY(hr_batch_load_group(self));
    for (size_t start = self->group_capacity; start < file_count; start += self->group_capacity) {
        HR_TRY(hr_batch_open_group(self, start));
        HR_TRY(hr_batch_load_group(self));
    }
    return hr_call_progress(&self->call, self->crew.total_pixels, self->crew.total_pixels,
                            self->call.error);
}

hr_status hr_batch_run(const hr_batch_request *request, const hr_view *outs, hr_array **arrays,
                       hr_error *error) {
    const hr_fits_batch *batch = &request->batch;
    HR_TRY(check_list(batch->files, batch->file_count, "file", error));
    hr_batch_reading self = {.request = request, .report.struct_size = sizeof self.report};
    HR_TRY(hr_call_begin(&self.call, request->context, &request->options, error));
    hr_crew_init(&self.crew, &self.call, 1);
    self.stacks = calloc((size_t)batch->hdu_count, sizeof *self.stacks);
    const hr_status status =
        self.stacks != NULL ? survey_and_load(&self, outs, arrays) : HR_FAIL_MEMORY(error);
    hr_batch_close_group(&self);
    free(self.stacks);
    hr_crew_destroy(&self.crew);
    for (int64_t hdu = 0; status != HR_OK && arrays != NULL && hdu < batch->hdu_count; hdu++) {
        hr_call_free_array(&self.call, arrays[hdu]);
        arrays[hdu] = NULL;
    }
    hr_load_end_call(&self.call, status, NULL, &self.report, request->how.report);
    return status;
}

static hr_status read_batch(hr_context *context, const hr_fits_batch *batch,
                            const hr_fits_read_options *read_options, const hr_options *options,
                            const hr_view *outs, hr_array **stacks, hr_error *error) {
    hr_batch_request request;
    const hr_status status =
        hr_batch_request_init(&request, context, batch, read_options, options, error);
    for (int64_t hdu = 0; stacks != NULL && hdu < request.batch.hdu_count; hdu++) {
        stacks[hdu] = NULL;
    }
    if (request.batch.refused_file != NULL) {
        *request.batch.refused_file = -1;
    }
    return status == HR_OK ? hr_batch_run(&request, outs, stacks, error) : status;
}

hr_status hr_fits_read_batch(hr_context *context, const hr_fits_batch *batch,
                             const hr_fits_read_options *read_options, const hr_options *options,
                             hr_array **stacks, hr_error *error) {
    HR_REQUIRE(stacks, error);
    return read_batch(context, batch, read_options, options, NULL, stacks, error);
}

hr_status hr_fits_read_batch_into(hr_context *context, const hr_fits_batch *batch,
                                  const hr_fits_read_options *read_options,
                                  const hr_options *options, const hr_view *outs, hr_error *error) {
    HR_REQUIRE(outs, error);
    return read_batch(context, batch, read_options, options, outs, NULL, error);
}
