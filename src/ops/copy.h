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

/* Writes `bytes` of an upload, from `start` on, to `to`; or gives up and returns false. Many
 * threads call it at once. */
typedef struct hr_upload_maker {
    bool (*make)(const void *state, uint64_t start, uint64_t bytes, void *to);
    const void *state;
} hr_upload_maker;

/* Uploads *bytes that are made on the way, and sets that to how many arrived before the maker gave
 * up: a multiple of 2 MiB. The call's host_limit must be 4 MiB or more. */
HR_NODISCARD hr_status hr_upload_made(const hr_call *call, const hr_upload_maker *maker, void *to,
                                      uint64_t *bytes);

#endif
