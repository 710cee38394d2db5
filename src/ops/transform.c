#include "ops/transform.h"

#include "core/error.h"
#include "ops/checks.h"
#include "ops/operator.h"

#include <math.h>

/* Leaves only the operators that transform_element.h has for the type. */
static void simplify(const hr_transform_job *job, hr_transform_rule *rule) {
    const bool is_float = job->format.is_float;
    const hr_builtin builtin = job->operation.builtin;
    if (builtin == HR_SUBTRACT) {
        rule->builtin = HR_ADD;
        rule->operand = is_float ? rule->operand ^ rule->sign_bit : 0 - rule->operand;
    } else if (!is_float && (builtin == HR_NEGATE || builtin == HR_REPLACE_NAN)) {
        rule->builtin = HR_MULTIPLY;
        rule->operand = builtin == HR_NEGATE ? UINT64_MAX : 1;
    } else if (is_float && (builtin == HR_MINIMUM || builtin == HR_MAXIMUM) &&
               isnan(job->operation.operand.as_float)) {
        rule->builtin = HR_FILL;
    }
}

static hr_status make_rule(const hr_call *call, hr_transform_job *job) {
    const hr_builtin builtin = job->operation.builtin;
    if (job->output_dtype != job->input_dtype) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "a built-in operator keeps the type, but the input is %s and the output %s",
                       hr_dtype_name(job->input_dtype), hr_dtype_name(job->output_dtype));
    }
    if (!job->format.is_float && (builtin == HR_DIVIDE || builtin == HR_SQRT)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s is for floats, but the input is %s",
                       builtin == HR_DIVIDE ? "division" : "the square root",
                       hr_dtype_name(job->input_dtype));
    }
    job->rule = (hr_transform_rule){.builtin = (int32_t)builtin, .sign_bit = job->format.sign_bit};
    if (builtin < HR_NEGATE || builtin == HR_REPLACE_NAN) {
        HR_TRY(hr_operand_bits(call, job->input_dtype, job->operation.operand, "the operand",
                               &job->rule.operand));
    }
    simplify(job, &job->rule);
    return HR_OK;
}

static hr_status check_output(const hr_call *call, const hr_view *input, const hr_view *output) {
    if (output != input) {
        uint64_t count = 0;
        HR_TRY(hr_call_check_view(call, output, "output", &count));
        hr_view expected = *input;
        expected.dtype = output->dtype;
        if (!hr_view_same_type_and_shape(&expected, output)) {
            return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "the input is %s, but the output is %s",
                           hr_view_label(input).text, hr_view_label(output).text);
        }
        HR_TRY(hr_check_in_place_or_apart(call, input, "the input", output, "the output"));
    }
    return hr_check_writable(call, output, "output");
}

static hr_status transform(const hr_call *call, const hr_view *input, const hr_view *output,
                           const hr_operator *operation) {
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &count));
    HR_TRY(check_output(call, input, output));
    hr_flat flat_input;
    hr_flat flat_output;
    hr_flat_pair(output, input, &flat_output, &flat_input);
    hr_transform_job job = {.input_dtype = input->dtype,
                            .output_dtype = output->dtype,
                            .format = hr_key_format_of(input->dtype, NULL),
                            .input = &flat_input,
                            .output = &flat_output};
    HR_TRY(hr_operator_import(call, operation, HR_AS_TRANSFORM, &job.operation));
    if (job.operation.builtin != HR_BUILTIN_NONE) {
        HR_TRY(make_rule(call, &job));
    }
    return call->context->gpu != NULL ? hr_transform_cuda(call, &job)
                                      : hr_transform_cpu(call, &job);
}

hr_status hr_transform(hr_context *context, const hr_view *input, const hr_view *output,
                       const hr_operator *operation, const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = transform(&call, input, output, operation);
    hr_call_end(&call);
    return status;
}

hr_status hr_for_each(hr_context *context, const hr_view *data, const hr_operator *operation,
                      const hr_options *options, hr_error *error) {
    return hr_transform(context, data, data, operation, options, error);
}
