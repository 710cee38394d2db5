/* Sorting keys or pairs, whole or in segments. ops.h has the rules that all operations share. */
#ifndef HEADRACE_SORT_H
#define HEADRACE_SORT_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hr_sort_options {
    size_t struct_size;
    /* Both or neither: elements of any one type, one for each key, that move with their keys. */
    const hr_view *values;
    const hr_view *sorted_values;
    /* Segment i is the keys from offsets[i] up to offsets[i + 1], and each is sorted by itself. One
     * dense axis of 32- or 64-bit integers that starts at 0, never falls and ends at the number of
     * keys. It is in host memory or on the context's GPU, where the call waits to check it. */
    const hr_view *offsets;
    int64_t descending; /* nonzero: the greatest first */
} hr_sort_options;

/* A stable sort, in the order of numpy.sort(kind="stable"): -0.0 equals +0.0, and NaNs equal each
 * other and lie above infinity. Every key keeps its bits. Each output has its input's type and
 * number of elements, and may be that input itself; such a sort cannot be cancelled, as it would
 * lose elements. Working memory has no default limit. It is about the size of the keys and values,
 * and as much again if a view is not dense. The CPU adds up to 32 MiB for each thread, and a GPU 8
 * bytes for each segment. */
HR_API HR_NODISCARD hr_status hr_sort(hr_context *context, const hr_view *keys,
                                      const hr_view *sorted_keys,
                                      const hr_sort_options *sort_options,
                                      const hr_options *options, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
