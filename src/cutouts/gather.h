/* Copying boxes out of a pool of decoded tiles. */
#ifndef HR_CUTOUTS_GATHER_H
#define HR_CUTOUTS_GATHER_H

#include "cutouts/boxes.h"
#include "cutouts/gather_params.h"

typedef struct hr_gatherer {
    const hr_call *call;
    const hr_boxes *boxes;
    uint8_t *cuts; /* on the host */
    uint64_t capacity;
    hr_gather_params params;
} hr_gatherer;

/* Takes up to `memory` bytes on the host, and during a gather as much on a GPU. The gatherer must
 * be closed even if this fails. */
HR_NODISCARD hr_status hr_gatherer_open(hr_gatherer *gatherer, const hr_call *call,
                                        const hr_boxes *boxes, const hr_tiling *tiling,
                                        void *result, uint64_t memory);
void hr_gatherer_close(hr_gatherer *gatherer);

/* Copies all that the boxes want of the pool, which lies within `region`, and waits. The pool's
 * pixels are on the call's device, and its slots on the host. */
HR_NODISCARD hr_status hr_gather(hr_gatherer *gatherer, const hr_tile_pool *pool,
                                 const hr_region *region);

/* gather_cpu.c */
HR_NODISCARD hr_status hr_gather_cpu(const hr_call *call, const hr_gather_params *params);

#endif
