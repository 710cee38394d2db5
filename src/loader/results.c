/* What the public reads of every format do with their results. */
#include "loader/loader.h"

#include "core/error.h"
#include "core/sized.h"
#include "core/view.h"

hr_status hr_load_check_output(const hr_call *call, const hr_source *source, const char *noun,
                               const hr_view *wanted, const hr_view *out) {
    hr_error *error = call->error;
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(call, out, "out", &count));
    if (!hr_view_same_type_and_shape(out, wanted)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the %s is %s, but out is %s", noun,
                       hr_view_label(wanted).text, hr_view_label(out).text);
    }
    if (!hr_view_is_dense(out)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "out is not dense and in C order");
    }
    if (hr_source_overlaps(source, out->data, count * hr_dtype_size(out->dtype))) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "out overlaps the bytes of the file");
    }
    return HR_OK;
}

void hr_load_end_call(const hr_call *call, hr_status status, hr_array **array,
                      const hr_read_report *report, hr_read_report *callers_report) {
    if (status != HR_OK && array != NULL) {
        hr_call_free_array(call, *array);
        *array = NULL;
    }
    hr_call_end(call);
    if (status == HR_OK && callers_report != NULL) {
        hr_sized_export(callers_report, report, sizeof *report);
    }
}
