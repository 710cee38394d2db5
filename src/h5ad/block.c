#include "h5ad/block.h"

enum {
    PARTS = 4,
    PART_ALIGNMENT = 64 /* a cache line, and the widest vector */
};

static void measure(const hr_block_form *form, const hr_box *box, uint64_t bytes[PARTS]) {
    const uint64_t lines = hr_box_lines(box, form->format);
    bytes[0] = box->entries * hr_dtype_size(form->dtype);
    bytes[1] = box->entries * hr_dtype_size(form->index_dtype);
    bytes[2] = form->format != HR_MATRIX_DENSE ? (lines + 1) * sizeof(uint64_t) : 0;
    bytes[3] = box->entries * form->stored_bytes;
}

uint64_t hr_block_bytes(const hr_block_form *form, const hr_box *box) {
    if (box->entries > UINT64_MAX / 32) { /* no entry takes 32 bytes */
        return UINT64_MAX;
    }
    uint64_t bytes[PARTS];
    measure(form, box, bytes);
    return bytes[0] + bytes[1] + bytes[2] + bytes[3] + (uint64_t)PARTS * PART_ALIGNMENT;
}

hr_block hr_block_in(const hr_block_form *form, const hr_box *box, hr_device device, void *memory) {
    uint64_t bytes[PARTS];
    measure(form, box, bytes);
    void *parts[PARTS] = {memory};
    for (int part = 1; part < PARTS; part++) {
        parts[part] = (char *)parts[part - 1] + hr_round_up(bytes[part - 1], PART_ALIGNMENT);
    }
    return (hr_block){*form, *box, device, parts[0], parts[1], parts[2], parts[3]};
}

hr_matrix hr_block_matrix(const hr_block *block, hr_block_views *views) {
    const hr_block_form *form = &block->form;
    const hr_box *box = &block->box;
    const bool is_dense = form->format == HR_MATRIX_DENSE;
    *views = (hr_block_views){
        .shape = {box->cells, box->genes},
        .entries = (int64_t)box->entries,
        .offsets = (int64_t)hr_box_lines(box, form->format) + 1,
        .values = {block->values, block->device, form->dtype, is_dense ? 2 : 1,
                   is_dense ? views->shape : &views->entries, NULL},
        .indices = {block->indices, block->device, form->index_dtype, 1, &views->entries, NULL},
        .indptr = {block->offsets, block->device, HR_UINT64, 1, &views->offsets, NULL}};
    return (hr_matrix){sizeof(hr_matrix), form->format,    box->cells,    box->genes,
                       &views->values,    &views->indices, &views->indptr};
}

uint32_t hr_line_from(const hr_block *block, uint64_t entry) {
    uint32_t low = 0;
    for (uint32_t high = hr_box_lines(&block->box, block->form.format); low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (hr_line_start(block, middle) < entry) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void hr_block_take_offsets(const hr_block_form *form, const hr_box *box, const uint64_t *whole,
                           uint64_t *offsets) {
    whole += form->format == HR_MATRIX_CSC ? box->first_gene : box->first_cell;
    for (uint64_t line = 0; line <= hr_box_lines(box, form->format); line++) {
        offsets[line] = whole[line] - whole[0];
    }
}
