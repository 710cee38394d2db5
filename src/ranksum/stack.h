/* Matrices of the same genes, one below another, as one CSC matrix. */
#ifndef HR_RANKSUM_STACK_H
#define HR_RANKSUM_STACK_H

#include "context/call.h"

#include <headrace/ranksum.h>

/* hr_matrix_stack within a call. It takes the public structs as the caller passed them. */
HR_NODISCARD hr_status hr_stack_cells(const hr_call *call, const hr_matrix *matrices, int64_t count,
                                      const hr_csc_arrays *stacked);

#endif
