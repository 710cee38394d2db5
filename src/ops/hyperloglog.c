#include "ops/hyperloglog.h"

#include "core/error.h"
#include "ops/checks.h"
#include "ops/hyperloglog_math.h"
#include "ops/result.h"

#include <headrace/distinct.h>

static hr_status check_sketch(const hr_call *call, const hr_view *view, const char *role,
                              hr_sketch *sketch) {
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(call, view, role, &count));
    if (view->dtype != HR_UINT8 || count < 1U << HR_MIN_PRECISION ||
        count > 1U << HR_MAX_PRECISION || (count & (count - 1)) != 0) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "%s must have 2^p uint8, with p from %d to %d, but is %s", role,
                       HR_MIN_PRECISION, HR_MAX_PRECISION, hr_view_label(view).text);
    }
    if (!hr_view_is_dense(view)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s must be dense", role);
    }
    *sketch = (hr_sketch){view->data, (uint32_t)__builtin_ctzll(count)};
    return HR_OK;
}

static hr_status add(const hr_call *call, const hr_view *input, const hr_view *sketch_view) {
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &count));
    hr_sketch sketch;
    HR_TRY(check_sketch(call, sketch_view, "sketch", &sketch));
    HR_TRY(hr_check_apart(call, input, "input", sketch_view, "sketch"));
    if (count == 0) {
        return HR_OK;
    }
    hr_flat flat;
    hr_flat_in_any_order(input, &flat);
    return call->context->gpu != NULL ? hr_sketch_add_cuda(call, &flat, input->dtype, sketch)
                                      : hr_sketch_add_cpu(call, &flat, input->dtype, sketch);
}

static hr_status merge(const hr_call *call, const hr_view *other_view, const hr_view *sketch_view) {
    hr_sketch other;
    hr_sketch sketch;
    HR_TRY(check_sketch(call, other_view, "other", &other));
    HR_TRY(check_sketch(call, sketch_view, "sketch", &sketch));
    if (other.precision != sketch.precision) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "a sketch of precision %u cannot be merged into one of precision %u",
                       other.precision, sketch.precision);
    }
    if (other.registers == sketch.registers) {
        return HR_OK;
    }
    HR_TRY(hr_check_apart(call, other_view, "other", sketch_view, "sketch"));
    if (call->context->gpu != NULL) {
        return hr_sketch_merge_cuda(call, other.registers, sketch);
    }
    hr_sketch_merge_cpu(other.registers, sketch);
    return HR_OK;
}

static hr_status estimate_of(const hr_call *call, const hr_view *sketch_view, double *estimate) {
    hr_sketch sketch;
    HR_TRY(check_sketch(call, sketch_view, "sketch", &sketch));
    HR_TRY(hr_result_check(call, estimate, sizeof *estimate, "estimate"));
    if (call->context->gpu != NULL) {
        return hr_sketch_estimate_cuda(call, sketch, estimate);
    }
    *estimate = hr_sketch_estimate_cpu(sketch);
    return HR_OK;
}

hr_status hr_hyperloglog_add(hr_context *context, const hr_view *input, const hr_view *sketch,
                             const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = add(&call, input, sketch);
    hr_call_end(&call);
    return status;
}

hr_status hr_hyperloglog_merge(hr_context *context, const hr_view *other, const hr_view *sketch,
                               const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = merge(&call, other, sketch);
    hr_call_end(&call);
    return status;
}

hr_status hr_hyperloglog_estimate(hr_context *context, const hr_view *sketch,
                                  const hr_options *options, double *estimate, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = estimate_of(&call, sketch, estimate);
    hr_call_end(&call);
    return status;
}
