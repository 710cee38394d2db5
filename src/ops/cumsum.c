#include <headrace/transform.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/sized.h"
#include "ops/checks.h"
#include "ops/cumsum.h"

#include <inttypes.h>

static hr_dtype widest_of_kind(hr_dtype dtype) {
    return hr_dtype_is_float(dtype)      ? HR_FLOAT64
           : hr_dtype_is_unsigned(dtype) ? HR_UINT64
                                         : HR_INT64;
}

static hr_cumsum_kind kind_of(hr_dtype dtype, bool widens) {
    if (hr_dtype_is_float(dtype)) {
        return dtype == HR_FLOAT64 ? HR_CUMSUM_float64
               : widens            ? HR_CUMSUM_float32_wide
                                   : HR_CUMSUM_float32;
    }
    return (hr_cumsum_kind)((widens ? HR_CUMSUM_int8_wide : HR_CUMSUM_int8) +
                            __builtin_ctzll(hr_dtype_size(dtype)));
}

static hr_status check_views(const hr_call *call, const hr_view *input, const hr_view *output,
                             uint64_t *count) {
    uint64_t room = 0;
    HR_TRY(hr_call_check_view(call, input, "input", count));
    HR_TRY(hr_call_check_view(call, output, "output", &room));
    const hr_dtype widest = widest_of_kind(input->dtype);
    if (output->dtype != input->dtype && output->dtype != widest) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "the output is %s, but sums of %s keep their type or widen to %s",
                       hr_dtype_name(output->dtype), hr_dtype_name(input->dtype),
                       hr_dtype_name(widest));
    }
    if (room != *count) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "the input has %" PRIu64 " elements, but the output has %" PRIu64, *count,
                       room);
    }
    HR_TRY(hr_check_writable(call, output, "output"));
    return hr_check_in_place_or_apart(call, input, "the input", output, "the output");
}

hr_status hr_cumsum_view(const hr_call *call, const hr_view *input, const hr_view *output,
                         const hr_cumsum_options *cumsum_options) {
    hr_cumsum_options chosen;
    HR_TRY(
        hr_sized_import(&chosen, sizeof chosen, cumsum_options, "hr_cumsum_options", call->error));
    uint64_t count = 0;
    HR_TRY(check_views(call, input, output, &count));
    if (count == 0) {
        return HR_OK;
    }
    hr_cumsum_job job;
    hr_flat_in_c_order(input, &job.input);
    hr_flat_in_c_order(output, &job.output);
    const bool widens = output->dtype != input->dtype;
    job.kind = kind_of(input->dtype, widens);
    job.is_float = hr_dtype_is_float(input->dtype);
    job.rules = (hr_cumsum_rules){
        .sign_bit =
            widens && output->dtype == HR_INT64 ? 1U << (8 * job.input.element_bytes - 1) : 0,
        .is_exclusive = chosen.exclusive != 0,
        .skips_nan = chosen.skip_nan != 0,
    };
    return call->context->gpu != NULL ? hr_cumsum_cuda(call, &job) : hr_cumsum_cpu(call, &job);
}

hr_status hr_cumsum(hr_context *context, const hr_view *input, const hr_view *output,
                    const hr_cumsum_options *cumsum_options, const hr_options *options,
                    hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = hr_cumsum_view(&call, input, output, cumsum_options);
    hr_call_end(&call);
    return status;
}
