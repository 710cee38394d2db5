/* The two innermost loops of a copy on the CPU. */
#ifndef HR_OPS_COPY_PLANE_H
#define HR_OPS_COPY_PLANE_H

#include "ops/copy_plan.h"

#include <headrace/context.h>

/* `inner` is the destination's faster axis. */
typedef void (*hr_copy_plane_fn)(char *to, const char *from, hr_copy_axis inner,
                                 hr_copy_axis outer);

hr_copy_plane_fn hr_copy_plane_kernel(uint32_t item_bytes, hr_simd simd);

#endif
