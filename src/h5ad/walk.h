/* Cutting a matrix into boxes whose blocks fit some memory. */
#ifndef HR_H5AD_WALK_H
#define HR_H5AD_WALK_H

#include "h5ad/block.h"

typedef struct hr_walk {
    hr_block_form form;
    hr_box whole;
    const uint64_t *offsets; /* sparse only */
    /* The chunks in which it is stored: rows and columns if dense, else entries and 1. */
    uint64_t chunk[2];
    /* The rest are set by hr_walk_plan. */
    uint64_t room;         /* bytes that hold any of the blocks */
    uint64_t longest_line; /* of any of the blocks, in entries */
    hr_box step;           /* dense only: a box that no edge cuts short */
} hr_walk;

/* Whether boxes with all the cells can be read in `room`, with no chunk decoded twice for it. */
bool hr_walk_can_take_genes(const hr_walk *walk, uint64_t room);

/* Aims for blocks of `wanted` bytes, and goes up to `most` for the sake of a line or a chunk. With
 * `takes_genes`, which the above must allow, every box has all the cells. */
HR_NODISCARD hr_status hr_walk_plan(const hr_call *call, hr_walk *walk, bool takes_genes,
                                    uint64_t wanted, uint64_t most);

/* Moves `box`, which starts as all zeros, to the next one; false after the last. Within a cell the
 * genes come in order, and within a gene the cells. The matrix has both. */
bool hr_walk_on(const hr_walk *walk, hr_box *box);

#endif
