/* One image's part in a read of boxes: its touched tiles, as plans for the loader. */
#ifndef HR_CUTOUTS_CUTTER_H
#define HR_CUTOUTS_CUTTER_H

#include "cutouts/cutouts.h"
#include "cutouts/gather.h"
#include "cutouts/touched.h"

typedef struct hr_cutter {
    hr_cut_job job;
    hr_tiling tiling;
    uint64_t first_tile; /* no box reaches outside these two */
    uint64_t last_tile;
    hr_touched touched;
    size_t bytes; /* of this struct and the tables behind it */

    /* The slots that `plan` loads, which it numbers from 0. */
    uint64_t first_slot;
    uint64_t slot_count;
    hr_plan plan;
    bool is_direct; /* into the result, rather than into the pool */
    uint64_t pool_offset;
    bool has_loaded; /* any plan so far */
} hr_cutter;

/* For boxes that have pixels. Takes about `memory` bytes at most; NULL if they cannot be had.
 * Release it with free. */
hr_cutter *hr_cutter_create(const hr_cut_job *job, uint64_t memory);

/* Finds the touched tiles of the next range. False after the last. */
bool hr_cutter_next_range(hr_cutter *cutter);

/* Plans the whole range if that is all of one box of whole tiles, which needs no second copy. */
bool hr_cutter_plan_direct(hr_cutter *cutter);

/* Plans the range's next slots, as many as `most`, for a pool. */
void hr_cutter_plan_pooled(hr_cutter *cutter, uint64_t most);

HR_INLINE bool hr_cutter_has_unplanned(const hr_cutter *cutter) {
    return cutter->first_slot + cutter->slot_count < cutter->touched.count;
}

/* The gather from a pool that has the planned slots whole, from `pixels` on. */
hr_gather_job hr_cutter_gather_job(const hr_cutter *cutter, const void *pixels);

/* long_tile.c: cuts from the one planned tile, which the pool cannot hold, while the calling thread
 * decodes it. `memory` is for hr_gather. */
HR_NODISCARD hr_status hr_cut_long_tile(const hr_call *call, const hr_cutter *cutter,
                                        uint64_t memory, hr_read_report *report);

#endif
