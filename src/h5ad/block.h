/* A box of the matrix in memory that is ours to change. Its lines are genes if it is CSC, and
 * otherwise cells. */
#ifndef HR_H5AD_BLOCK_H
#define HR_H5AD_BLOCK_H

#include "context/call.h"

#include <headrace/ranksum.h>

typedef struct hr_box {
    uint32_t first_cell;
    uint32_t cells;
    uint32_t first_gene;
    uint32_t genes;
    uint64_t entries;
} hr_box;

typedef struct hr_block_form {
    hr_matrix_format format;
    hr_dtype dtype;
    hr_dtype index_dtype;  /* HR_DTYPE_NONE if dense */
    uint64_t stored_bytes; /* for each entry, where the file has a type that must be converted */
} hr_block_form;

typedef struct hr_block {
    hr_block_form form;
    hr_box box;
    hr_device device;
    void *values;
    void *indices;
    uint64_t *offsets; /* sparse only; from 0 */
    void *stored;
} hr_block;

uint64_t hr_block_bytes(const hr_block_form *form, const hr_box *box);

/* Lays a block out in hr_block_bytes of `memory`. */
hr_block hr_block_in(const hr_block_form *form, const hr_box *box, hr_device device, void *memory);

HR_INLINE uint32_t hr_box_lines(const hr_box *box, hr_matrix_format format) {
    return format == HR_MATRIX_CSC ? box->genes : box->cells;
}

/* What a block's matrix points to. */
typedef struct hr_block_views {
    int64_t shape[2];
    int64_t entries;
    int64_t offsets;
    hr_view values;
    hr_view indices;
    hr_view indptr;
} hr_block_views;

hr_matrix hr_block_matrix(const hr_block *block, hr_block_views *views);

/* The rest are for blocks in host memory. */

HR_INLINE uint64_t hr_line_start(const hr_block *block, uint64_t line) {
    return block->form.format == HR_MATRIX_DENSE ? line * block->box.genes : block->offsets[line];
}

/* The first line that starts at `entry` or later, or else the number of lines. */
uint32_t hr_line_from(const hr_block *block, uint64_t entry);

/* Sets a sparse block's offsets from those of the whole matrix. */
void hr_block_take_offsets(const hr_block_form *form, const hr_box *box, const uint64_t *whole,
                           uint64_t *offsets);

/* Entries for each task of a sweep over a block: a few hundred microseconds of work or more. */
#define HR_SWEEP_ENTRIES (256 * HR_KIB)

#endif
