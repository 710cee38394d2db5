/* The checks that operations make of their outputs and working memory. */
#ifndef HR_OPS_CHECKS_H
#define HR_OPS_CHECKS_H

#include "context/call.h"

/* hr_call_check_view for a view that may also be in host memory. */
HR_NODISCARD hr_status hr_check_view_anywhere(const hr_call *call, const hr_view *view,
                                              const char *role, uint64_t *count);

/* The rest need checked views. */

/* Refuses an output that may hold an element twice. */
HR_NODISCARD hr_status hr_check_writable(const hr_call *call, const hr_view *output,
                                         const char *role);

/* Whether two views are the same sequence of the same memory. */
bool hr_views_coincide(const hr_view *a, const hr_view *b);

/* Refuses views that may share an element. Interleaved ones, such as two columns, pass. */
HR_NODISCARD hr_status hr_check_apart(const hr_call *call, const hr_view *a, const char *a_role,
                                      const hr_view *b, const char *b_role);

/* The same, but an output may also be its input. */
HR_NODISCARD hr_status hr_check_in_place_or_apart(const hr_call *call, const hr_view *input,
                                                  const char *input_role, const hr_view *output,
                                                  const char *output_role);

/* HR_ERROR_LIMIT if the caller set a memory_limit below `bytes`. For working memory that an
 * operation cannot do without, and that has no default limit. */
HR_NODISCARD hr_status hr_check_working_memory(const hr_call *call, uint64_t bytes);

#endif
