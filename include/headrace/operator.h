/* What an operation applies to elements: something built in, or the caller's own code. */
#ifndef HEADRACE_OPERATOR_H
#define HEADRACE_OPERATOR_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In these, x is an element and c is the operator's operand. */
typedef enum hr_builtin {
    HR_BUILTIN_NONE = 0, /* the caller's own code */

    /* Predicates. They compare exactly, as C does: only != holds if either side is NaN. */
    HR_EQUAL = 1,
    HR_NOT_EQUAL = 2,
    HR_LESS = 3, /* x < c; also a comparator */
    HR_LESS_EQUAL = 4,
    HR_GREATER = 5, /* x > c; also a comparator */
    HR_GREATER_EQUAL = 6,
    HR_IS_NAN = 7,

    /* Transforms, in the element's type, which must be able to hold c. Integers wrap, and c is
     * rounded to float32 for such elements. */
    HR_FILL = 32, /* c */
    HR_ADD = 33,
    HR_SUBTRACT = 34, /* x - c */
    HR_MULTIPLY = 35,
    HR_DIVIDE = 36,  /* x / c; for floats only */
    HR_MINIMUM = 37, /* x if it is NaN or below c, and otherwise c */
    HR_MAXIMUM = 38, /* x if it is NaN or above c, and otherwise c */
    HR_NEGATE = 39,
    HR_ABSOLUTE = 40,
    HR_SQUARE = 41,
    HR_SQRT = 42,        /* for floats only */
    HR_REPLACE_NAN = 43, /* c if x is NaN, and otherwise x */
    HR_BUILTIN_RANGE = INT32_MAX
} hr_builtin;

/* The caller's code on the CPU, given many elements at once so that its loop can be vectorised:
 *
 *     predicate    ((uint8_t *)results)[i] = whether a[i] matches; `b` is NULL
 *     comparator   ((uint8_t *)results)[i] = whether a[i] comes before b[i]
 *     reduction    results[i] = a[i] combined with b[i]
 *     transform    results[i] = the new value of a[i]; `b` is NULL
 *
 * for each i below `count`, which is never 0. The arrays are dense and valid during this call only.
 * `results` may be `a` itself. Calls come in any order, and from several threads at once unless
 * options->threads is 1. Returning nonzero ends the operation with HR_ERROR_CANCELLED. */
typedef int (*hr_callback)(void *user_data, const void *a, const void *b, void *results,
                           uint64_t count);

/* Set `builtin`, or else `callback` for a CPU context and `source` for a GPU's. */
typedef struct hr_operator {
    size_t struct_size;
    hr_builtin builtin;
    hr_scalar operand; /* in the member that the elements' type names */
    hr_callback callback;
    /* C source that defines a function f of one element, or of two for a comparator or reduction:
     *
     *     bool f(T x) { return x % 2 == 1; }
     *
     * T is the input's element type and R the output's. The exact-width integers, the functions of
     * <math.h> and CUDA's own need no #include. f may take `user_data` last, as any type of
     * pointer; a transform that does so may return void, which keeps the element.
     *
     * NVRTC, which is loaded on first use, compiles it as CUDA C++ (so a void pointer needs a cast)
     * without fused multiply-add, and the context keeps the result. HR_ERROR_COMPILE carries the
     * compiler's message, and HR_ERROR_UNSUPPORTED says that NVRTC is missing or too old. */
    const char *source;
    void *user_data; /* passed on as it is, so on a GPU it should point to device memory */
} hr_operator;

#ifdef __cplusplus
}
#endif
#endif
