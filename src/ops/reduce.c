#include "ops/reduce.h"

#include "core/error.h"
#include "core/sized.h"
#include "ops/operator.h"
#include "ops/result.h"

/* What tells the public functions apart. */
typedef struct request {
    hr_reduction reduction;
    bool wants_greatest;
    bool wants_index;
    const hr_reduce_options *options;
    const hr_operator *custom;
    hr_scalar initial;
} request;

/* A search for an index runs in the order of memory only if that makes the input dense. */
static void order_input(const hr_view *input, hr_reduce_job *job) {
    job->is_mapped = false;
    hr_flat_in_any_order(input, &job->input);
    if (!job->rule.wants_index) {
        return;
    }
    if (!hr_flat_is_dense(&job->input)) {
        hr_flat_in_c_order(input, &job->input);
        return;
    }
    /* Dense bytes of the same shape lie at their own indices. */
    const hr_view bytes = {input->data, input->device, HR_UINT8, input->ndim, input->shape, NULL};
    hr_flat indices;
    hr_flat_pair(input, &bytes, &job->input, &indices);
    job->is_mapped = !hr_flat_is_dense(&indices);
    job->map.origin = (uint64_t)(indices.data - (char *)bytes.data);
    job->map.axis_count = indices.axis_count;
    memcpy(job->map.axes, indices.axes, indices.axis_count * sizeof(hr_axis));
}

static hr_status check_custom(const hr_call *call, const request *asked, hr_reduce_job *job) {
    HR_TRY(hr_operator_import(call, asked->custom, HR_AS_REDUCTION, &job->custom));
    return hr_operand_bits(call, job->dtype, asked->initial, "the initial value",
                           &job->rule.initial);
}

static hr_status reduce_view(const hr_call *call, const hr_view *input, const request *asked,
                             void *result) {
    hr_reduce_options options;
    HR_TRY(hr_sized_import(&options, sizeof options, asked->options, "hr_reduce_options",
                           call->error));
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &count));
    HR_TRY(hr_result_check(call, result,
                           asked->wants_index ? sizeof(hr_extreme) : sizeof(hr_scalar), "result"));
    if (count == 0 && asked->reduction == HR_REDUCTION_EXTREME) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "the input has no elements, and so no %s",
                       asked->wants_greatest ? "maximum" : "minimum");
    }

    hr_reduce_job job; /* its lists of axes are too long to clear for every call */
    job.reduction = asked->reduction;
    job.dtype = input->dtype;
    job.format = hr_key_format_of(input->dtype, NULL);
    job.custom = (hr_operator){0};
    job.result = result;
    const uint64_t all_bits = hr_greatest_key(&job.format);
    job.rule = (hr_reduce_rule){.sign_bit = job.format.sign_bit,
                                .flip = asked->wants_greatest ? all_bits : 0,
                                .nan_rank = options.skip_nan != 0 ? all_bits : 0,
                                .skip_nan = options.skip_nan != 0,
                                .wants_index = asked->wants_index};
    if (asked->reduction == HR_REDUCTION_CUSTOM) {
        HR_TRY(check_custom(call, asked, &job));
    }
    order_input(input, &job);
    return call->context->gpu != NULL ? hr_reduce_cuda(call, &job) : hr_reduce_cpu(call, &job);
}

static hr_status reduce(hr_context *context, const hr_view *input, request asked,
                        const hr_options *options, void *result, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = reduce_view(&call, input, &asked, result);
    hr_call_end(&call);
    return status;
}

static request extreme(const hr_reduce_options *options, bool greatest, bool index) {
    return (request){.reduction = HR_REDUCTION_EXTREME,
                     .wants_greatest = greatest,
                     .wants_index = index,
                     .options = options};
}

hr_status hr_sum(hr_context *context, const hr_view *input, const hr_reduce_options *reduce_options,
                 const hr_options *options, hr_scalar *sum, hr_error *error) {
    const request asked = {.reduction = HR_REDUCTION_SUM, .options = reduce_options};
    return reduce(context, input, asked, options, sum, error);
}

hr_status hr_min(hr_context *context, const hr_view *input, const hr_reduce_options *reduce_options,
                 const hr_options *options, hr_scalar *min, hr_error *error) {
    return reduce(context, input, extreme(reduce_options, false, false), options, min, error);
}

hr_status hr_max(hr_context *context, const hr_view *input, const hr_reduce_options *reduce_options,
                 const hr_options *options, hr_scalar *max, hr_error *error) {
    return reduce(context, input, extreme(reduce_options, true, false), options, max, error);
}

hr_status hr_argmin(hr_context *context, const hr_view *input,
                    const hr_reduce_options *reduce_options, const hr_options *options,
                    hr_extreme *min, hr_error *error) {
    return reduce(context, input, extreme(reduce_options, false, true), options, min, error);
}

hr_status hr_argmax(hr_context *context, const hr_view *input,
                    const hr_reduce_options *reduce_options, const hr_options *options,
                    hr_extreme *max, hr_error *error) {
    return reduce(context, input, extreme(reduce_options, true, true), options, max, error);
}

hr_status hr_reduce(hr_context *context, const hr_view *input, const hr_operator *reduction,
                    hr_scalar initial, const hr_options *options, hr_scalar *result,
                    hr_error *error) {
    const request asked = {
        .reduction = HR_REDUCTION_CUSTOM, .custom = reduction, .initial = initial};
    return reduce(context, input, asked, options, result, error);
}
