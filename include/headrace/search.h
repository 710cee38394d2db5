/* Searches that stop soon after their first hit. The caller's own code may also be shown elements
 * past it. On a GPU, views that are not dense and in C order are copied a piece at a time, and that
 * stops early only if the result goes to the host.
 * ops.h has the rules that all operations share. */
#ifndef HEADRACE_SEARCH_H
#define HEADRACE_SEARCH_H

#include <headrace/context.h>
#include <headrace/operator.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The index of the first element for which the predicate holds, or HR_NO_INDEX. */
HR_API HR_NODISCARD hr_status hr_find(hr_context *context, const hr_view *input,
                                      const hr_operator *predicate, const hr_options *options,
                                      uint64_t *index, hr_error *error);

typedef struct hr_mismatch_options {
    size_t struct_size;
    int64_t equal_nan; /* nonzero: NaN equals NaN; otherwise it equals nothing */
} hr_mismatch_options;

/* The first index at which two sequences of one type differ, or at which one of them has ended and
 * the other has not. HR_NO_INDEX if they are equal. Their shapes do not matter. */
HR_API HR_NODISCARD hr_status hr_mismatch(hr_context *context, const hr_view *a, const hr_view *b,
                                          const hr_mismatch_options *mismatch_options,
                                          const hr_options *options, uint64_t *index,
                                          hr_error *error);

/* Sets *precedes to 1 or 0 as C++'s std::lexicographical_compare would: the first pair in which one
 * element comes before the other decides, and failing that the shorter sequence is first. So a pair
 * with a NaN decides nothing. `comparator` is HR_LESS, HR_GREATER or the caller's own; NULL is
 * HR_LESS. */
HR_API HR_NODISCARD hr_status hr_lexicographical_compare(hr_context *context, const hr_view *a,
                                                         const hr_view *b,
                                                         const hr_operator *comparator,
                                                         const hr_options *options,
                                                         int64_t *precedes, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
