#include "support/inflate_case.h"

#include "support/check.h"
#include "support/plan.h"

#include <stdarg.h>
#include <stdio.h>

#define WIDEST_VECTOR 32

static bool agrees(hr_context *context, const test_inflate_case *tested, bool is_split,
                   const char *format, va_list arguments) {
    /* A batch starts with its first tile, so it takes an earlier one to shift the stream. */
    test_plan plan = test_plan_of_rows(HR_UINT8, 2, tested->size);
    (void)vsnprintf(plan.label, sizeof plan.label, format, arguments);
    test_plan_encode(&plan, 0, HR_CODEC_NONE, plan.expected.data);
    test_bytes_add(&plan.file, NULL, (tested->place - tested->size) % WIDEST_VECTOR);
    test_bytes copy = {0};
    test_bytes_add(&copy, tested->stream.data, tested->stream.size);
    test_plan_store(&plan, 1, tested->codec, copy);
    plan.tiles[1].is_split = is_split;

    plan.expected.size = tested->size;
    const bool valid = test_inflate(tested->codec, &tested->stream, tested->size, &plan.expected) &&
                       plan.expected.size == 2 * tested->size;
    plan.expected.size = 2 * tested->size;
    if (valid) {
        test_plan_assert_loads(context, &plan, NULL,
                               (tested->place / WIDEST_VECTOR - tested->size) % WIDEST_VECTOR);
    } else {
        test_plan_assert_refused(context, &plan, NULL, 1);
    }
    test_plan_free(&plan);
    return valid;
}

bool test_agrees_with_zlib(hr_context *context, const test_inflate_case *tested, const char *format,
                           ...) {
    va_list arguments;
    va_start(arguments, format);
    const bool valid = agrees(context, tested, false, format, arguments);
    va_end(arguments);
    if (test_case_count(1) > 1 && hr_context_device(context).kind == HR_DEVICE_CUDA) {
        va_start(arguments, format);
        (void)agrees(context, tested, true, format, arguments);
        va_end(arguments);
    }
    return valid;
}

bool test_split_agrees_with_zlib(hr_context *context, const test_inflate_case *tested,
                                 const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const bool valid = agrees(context, tested, true, format, arguments);
    va_end(arguments);
    return valid;
}
