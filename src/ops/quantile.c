#include "ops/quantile.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/sized.h"
#include "ops/checks.h"

#include <inttypes.h>

static hr_status rules_of(const hr_call *call, hr_dtype dtype, const hr_quantile_options *given,
                          hr_quantile_rules *rules) {
    hr_quantile_options options;
    HR_TRY(hr_sized_import(&options, sizeof options, given, "hr_quantile_options", call->error));
    if ((uint32_t)options.method > HR_QUANTILE_NEAREST) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%d is not a quantile method",
                       (int)options.method);
    }
    if (options.blank != NULL && hr_dtype_is_float(dtype)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "a blank value is for integers, but the input is %s", hr_dtype_name(dtype));
    }
    const hr_key_format format = hr_key_format_of(dtype, options.blank);
    *rules = (hr_quantile_rules){format, options.method, false, format.blank_key, format.has_blank};
    if (format.is_float) {
        rules->missing_spoils = !options.skip_nan;
        rules->first_missing = hr_first_key_from(&format, INFINITY) + 1;
        rules->missing_keys = 2 * hr_first_key_from(&format, -INFINITY);
    }
    return HR_OK;
}

static hr_status check_lists(const hr_call *call, const hr_view *input,
                             const hr_quantile_job *job) {
    if (job->count > INT64_MAX / sizeof(double)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%" PRIu64 " quantiles are too many",
                       job->count);
    }
    const int64_t length = (int64_t)job->count;
    const hr_view q = {(void *)job->q, {HR_DEVICE_CPU, 0}, HR_FLOAT64, 1, &length, NULL};
    const hr_view results = {job->quantiles, call->result_device, HR_UINT64, 1, &length, NULL};
    uint64_t count = 0;
    HR_TRY(hr_view_check(&q, "q", &count, call->error));
    HR_TRY(hr_check_view_anywhere(call, &results, "the result", &count));
    HR_TRY(hr_check_apart(call, &results, "the result", input, "input"));
    HR_TRY(hr_check_apart(call, &results, "the result", &q, "q"));
    for (uint64_t i = 0; i < count; i++) {
        if (!(job->q[i] >= 0 && job->q[i] <= 1)) {
            return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                           "quantiles are from 0 to 1, but q[%" PRIu64 "] is %g", i, job->q[i]);
        }
    }
    return HR_OK;
}

static hr_status select_quantiles(const hr_call *call, const hr_view *input,
                                  const hr_quantile_options *options, hr_quantile_job *job) {
    uint64_t elements = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &elements));
    HR_TRY(rules_of(call, input->dtype, options, &job->rules));
    HR_TRY(check_lists(call, input, job));
    if (job->count == 0) {
        return HR_OK;
    }
    hr_flat_in_any_order(input, &job->input);
    return call->context->gpu != NULL ? hr_quantile_cuda(call, job) : hr_quantile_cpu(call, job);
}

hr_status hr_quantile(hr_context *context, const hr_view *input, const double *q, uint64_t count,
                      const hr_quantile_options *quantile_options, const hr_options *options,
                      hr_scalar *quantiles, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    hr_quantile_job job = {.q = q, .count = count, .quantiles = quantiles};
    const hr_status status = select_quantiles(&call, input, quantile_options, &job);
    hr_call_end(&call);
    return status;
}

hr_status hr_median(hr_context *context, const hr_view *input,
                    const hr_quantile_options *quantile_options, const hr_options *options,
                    hr_scalar *median, hr_error *error) {
    const double half = 0.5;
    return hr_quantile(context, input, &half, 1, quantile_options, options, median, error);
}
