/* Uploading small whole numbers as 16 bits each, since the bus takes longer than all the ranking.
 * Most matrices' indices are such numbers, and so are counts. */
#ifndef HR_RANKSUM_GPU_NARROW_H
#define HR_RANKSUM_GPU_NARROW_H

#include "context/call.h"

/* The copy is exact whatever the elements are: from the first that does not fit, they go as they
 * are. The narrow ones need room within the call's device_limit for a while. */
HR_NODISCARD hr_status hr_upload_narrowed(const hr_call *call, void *to, const void *from,
                                          uint64_t count, hr_dtype dtype);

#endif
