#include "ops/operator.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/sized.h"
#include "cuda/programs.h"
#include "ops/keys.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    const char *macro; /* tells custom.cuh which kernel to define */
} uses[] = {
    [HR_AS_PREDICATE] = {"predicate", "HR_CUSTOM_PREDICATE"},
    [HR_AS_COMPARATOR] = {"comparator", "HR_CUSTOM_COMPARATOR"},
    [HR_AS_REDUCTION] = {"reduction", "HR_CUSTOM_REDUCTION"},
    [HR_AS_TRANSFORM] = {"transform", "HR_CUSTOM_TRANSFORM"},
};

static bool suits(hr_builtin builtin, hr_operator_use use) {
    switch (use) {
    case HR_AS_PREDICATE:
        return builtin >= HR_EQUAL && builtin <= HR_IS_NAN;
    case HR_AS_COMPARATOR:
        return builtin == HR_LESS || builtin == HR_GREATER;
    case HR_AS_TRANSFORM:
        return builtin >= HR_FILL && builtin <= HR_REPLACE_NAN;
    default:
        return false;
    }
}

hr_status hr_operator_import(const hr_call *call, const hr_operator *theirs, hr_operator_use use,
                             hr_operator *ours) {
    const char *name = uses[use].name;
    if (theirs == NULL) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "the %s is NULL", name);
    }
    HR_TRY(hr_sized_import(ours, sizeof *ours, theirs, "hr_operator", call->error));
    if (ours->builtin == HR_BUILTIN_NONE) {
        const bool on_gpu = call->context->gpu != NULL;
        return (on_gpu ? ours->source != NULL : ours->callback != NULL)
                   ? HR_OK
                   : HR_FAIL(call->error, HR_ERROR_ARGUMENT, "the %s has no %s", name,
                             on_gpu ? "source, which a GPU needs"
                                    : "callback, which the CPU needs");
    }
    if (ours->callback != NULL || ours->source != NULL) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "the %s is built in, but has code of its own as well", name);
    }
    return suits(ours->builtin, use)
               ? HR_OK
               : HR_FAIL(call->error, HR_ERROR_ARGUMENT, "built-in operator %d is not a %s",
                         (int)ours->builtin, name);
}

hr_status hr_operand_bits(const hr_call *call, hr_dtype dtype, hr_scalar value, const char *role,
                          uint64_t *bits) {
    const hr_key_format format = hr_key_format_of(dtype, NULL);
    if (!format.is_float && value.as_uint + format.sign_bit > hr_greatest_key(&format)) {
        const bool is_negative = format.sign_bit != 0 && value.as_int < 0;
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s, %s%" PRIu64 ", does not fit in %s",
                       role, is_negative ? "-" : "",
                       is_negative ? 0 - value.as_uint : value.as_uint, hr_dtype_name(dtype));
    }
    *bits = hr_scalar_to_bits(&format, value);
    return HR_OK;
}

static const char *c_type_name(hr_dtype dtype) {
#define NAME(constant, name, type) [constant] = #type,
    static const char *const names[] = {HR_DTYPES(NAME)};
#undef NAME
    return names[dtype];
}

/* The caller's source comes after our kernel, which its macros and names then cannot disturb. */
hr_status hr_operator_kernel(const hr_call *call, const hr_operator *operation, hr_operator_use use,
                             hr_dtype input, hr_dtype output, void **kernel) {
    *kernel = NULL;
    if (operation->builtin != HR_BUILTIN_NONE) {
        return HR_OK;
    }
    char *text = NULL;
    if (asprintf(&text,
                 "#include <stdint.h>\n"
                 "typedef %s T;\n"
                 "typedef %s R;\n"
                 "#define %s\n"
                 "#include \"ops/custom.cuh\"\n"
                 "#line 1 \"source\"\n"
                 "%s\n\n"
                 "#line 1 \"the call of f\"\n"
                 "HR_CALL(f)\n",
                 c_type_name(input), c_type_name(output), uses[use].macro, operation->source) < 0) {
        return HR_FAIL_MEMORY(call->error);
    }
    const hr_status status = hr_program_kernel(call->context->gpu, text, kernel, call->error);
    free(text);
    return status;
}

hr_status hr_callback_status(const hr_call *call, bool stopped) {
    return stopped
               ? HR_FAIL(call->error, HR_ERROR_CANCELLED, "cancelled by the operator's callback")
               : HR_OK;
}
