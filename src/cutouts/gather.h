/* Copying boxes out of pools of decoded tiles. */
#ifndef HR_CUTOUTS_GATHER_H
#define HR_CUTOUTS_GATHER_H

#include "cutouts/boxes.h"
#include "cutouts/gather_params.h"

/* The pool's pixels are on the call's device, and its slots on the host. It holds whole slots, or
 * a part of one. */
typedef struct hr_gather_job {
    const hr_boxes *boxes;
    const hr_tiling *tiling;
    hr_tile_pool pool;
    void *result;
} hr_gather_job;

/* Copies all that each job's boxes want of its pool, and waits. It takes as many boxes at a time as
 * `memory` can list, and on a GPU those are one launch. */
HR_NODISCARD hr_status hr_gather(const hr_call *call, const hr_gather_job *jobs, size_t count,
                                 uint64_t memory);

/* gather_cpu.c */
HR_NODISCARD hr_status hr_gather_cpu(const hr_call *call, const hr_gather_params *params);

#endif
