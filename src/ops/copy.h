/* hr_copy within a call, and its three routes. */
#ifndef HR_OPS_COPY_H
#define HR_OPS_COPY_H

#include "context/call.h"
#include "ops/copy_plan.h"

HR_NODISCARD hr_status hr_copy_view(const hr_call *call, const hr_view *source,
                                    const hr_view *destination);

/* The routes take a copy that has been checked, and that has items. The first two take a simple
 * plan, and the second only queues the work. */
HR_NODISCARD hr_status hr_copy_cpu(const hr_call *call, const hr_copy_plan *plan);
HR_NODISCARD hr_status hr_copy_cuda(const hr_call *call, const hr_copy_plan *plan);

/* One view is in host memory, and the other on the GPU. Returns when the copy is complete. */
HR_NODISCARD hr_status hr_copy_transfer(const hr_call *call, const hr_view *source,
                                        const hr_view *destination);

#endif
