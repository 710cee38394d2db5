#include <headrace/copy.h>

#include "core/error.h"
#include "ops/checks.h"
#include "ops/copy.h"

static void plan_copy(const hr_view *source, const hr_view *destination, hr_copy_plan *plan) {
    const int64_t element_bytes = (int64_t)hr_dtype_size(source->dtype);
    plan->to = destination->data;
    plan->from = source->data;
    plan->item_bytes = (uint32_t)element_bytes;
    plan->axis_count = 0;
    int64_t dense_stride = 1;
    for (int32_t axis = source->ndim - 1; axis >= 0; axis--) {
        const int64_t extent = source->shape[axis];
        if (extent > 1) {
            const int64_t to = destination->strides ? destination->strides[axis] : dense_stride;
            const int64_t from = source->strides ? source->strides[axis] : dense_stride;
            plan->axes[plan->axis_count++] =
                (hr_copy_axis){(uint64_t)extent, to * element_bytes, from * element_bytes};
        }
        dense_stride *= extent;
    }
    hr_copy_plan_simplify(plan);
}

hr_status hr_copy_view(const hr_call *call, const hr_view *source, const hr_view *destination) {
    uint64_t count = 0;
    HR_TRY(hr_check_view_anywhere(call, source, "source", &count));
    HR_TRY(hr_check_view_anywhere(call, destination, "destination", &count));
    if (!hr_view_same_type_and_shape(source, destination)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "the source is %s, but the destination is %s", hr_view_label(source).text,
                       hr_view_label(destination).text);
    }
    if (count == 0) {
        return HR_OK;
    }
    HR_TRY(hr_check_writable(call, destination, "destination"));
    HR_TRY(hr_check_apart(call, source, "the source", destination, "the destination"));
    if (source->device.kind != destination->device.kind) {
        return hr_copy_transfer(call, source, destination);
    }
    hr_copy_plan plan;
    plan_copy(source, destination, &plan);
    return source->device.kind == HR_DEVICE_CPU ? hr_copy_cpu(call, &plan)
                                                : hr_copy_cuda(call, &plan);
}

hr_status hr_copy(hr_context *context, const hr_view *source, const hr_view *destination,
                  const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = hr_copy_view(&call, source, destination);
    hr_call_end(&call);
    return status;
}
