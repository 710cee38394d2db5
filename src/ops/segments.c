#include "ops/segments.h"

#include "core/error.h"
#include "core/view.h"

#include <inttypes.h>

hr_status hr_segments_of_view(const hr_view *offsets, hr_segments *segments, hr_error *error) {
    const hr_dtype dtype = offsets->dtype;
    if (dtype != HR_INT32 && dtype != HR_UINT32 && dtype != HR_INT64 && dtype != HR_UINT64) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "offsets must be 32- or 64-bit integers, not %s",
                       hr_dtype_name(dtype));
    }
    if (offsets->ndim != 1 || offsets->shape[0] == 0) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "offsets must have one axis and at least one element, but is %s",
                       hr_view_label(offsets).text);
    }
    if (!hr_view_is_dense(offsets)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "offsets must be dense");
    }
    *segments = (hr_segments){.offsets = offsets->data,
                              .count = (uint64_t)offsets->shape[0] - 1,
                              .dtype = dtype,
                              .on_host = offsets->device.kind == HR_DEVICE_CPU};
    return HR_OK;
}

hr_status hr_segments_refuse(const hr_segments *segments, hr_offset_step step, uint64_t items,
                             hr_error *error) {
    const bool is_negative = segments->dtype != HR_UINT64 && step.offset > INT64_MAX;
    if (step.index == 0 && step.offset != 0) {
        hr_error_set(error, HR_ERROR_ARGUMENT, "the first offset must be 0");
    } else if (is_negative || step.offset < step.before) {
        hr_error_set(error, HR_ERROR_ARGUMENT, "less than the %" PRIu64 " before it", step.before);
    } else if (step.offset > items) {
        hr_error_set(error, HR_ERROR_ARGUMENT, "more than the number of keys, %" PRIu64, items);
    } else {
        hr_error_set(error, HR_ERROR_ARGUMENT,
                     "the last offset must be the number of keys, %" PRIu64, items);
    }
    hr_error_prefix(error, "offsets[%" PRIu64 "] is %s%" PRIu64, step.index, is_negative ? "-" : "",
                    is_negative ? 0 - step.offset : step.offset);
    return HR_ERROR_ARGUMENT;
}
