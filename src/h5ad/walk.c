#include "h5ad/walk.h"

#include "core/error.h"
#include "ranksum/rank.h"

/* A sparse entry takes 5 bytes or more, so 32 bits count those of a block. */
#define MOST_ROOM (8192 * HR_MIB)

static hr_box dense_box(uint64_t cells, uint64_t genes) {
    return (hr_box){.cells = (uint32_t)cells, .genes = (uint32_t)genes, .entries = cells * genes};
}

/* As many chunks as fit, across first and then down. Under one chunk, it is one. */
static hr_box widest_box(const hr_walk *walk, uint64_t least_cells, uint64_t room) {
    const hr_box none = {0};
    const hr_box one = {.entries = 1};
    const uint64_t fixed = hr_block_bytes(&walk->form, &none);
    const uint64_t entries =
        (hr_max_u64(room, fixed) - fixed) / (hr_block_bytes(&walk->form, &one) - fixed);
    const uint64_t cells = hr_min_u64(least_cells, walk->whole.cells);
    const uint64_t genes = walk->whole.genes;
    if (cells == 0 || genes == 0) {
        return none;
    }
    if (entries / cells < genes) {
        const uint64_t chunks = hr_max_u64(entries / cells / walk->chunk[1], 1);
        return dense_box(cells, hr_min_u64(chunks * walk->chunk[1], genes));
    }
    return dense_box(hr_min_u64(entries / genes / cells * cells, walk->whole.cells), genes);
}

bool hr_walk_can_take_genes(const hr_walk *walk, uint64_t room) {
    if (walk->form.format != HR_MATRIX_DENSE) {
        return walk->form.format == HR_MATRIX_CSC;
    }
    const hr_box band = widest_box(walk, walk->whole.cells, 0);
    return hr_block_bytes(&walk->form, &band) <= hr_min_u64(room, MOST_ROOM);
}

hr_status hr_walk_plan(const hr_call *call, hr_walk *walk, bool takes_genes, uint64_t wanted,
                       uint64_t most) {
    const hr_matrix_format format = walk->form.format;
    hr_box least = {.cells = 1, .genes = 1};
    const char *purpose = "a chunk of the matrix";
    wanted = hr_min_u64(hr_min_u64(wanted, most), MOST_ROOM);
    if (format == HR_MATRIX_DENSE) {
        least = walk->step =
            widest_box(walk, takes_genes ? walk->whole.cells : walk->chunk[0], wanted);
        walk->longest_line = least.genes;
    } else {
        walk->longest_line = 0;
        for (uint64_t line = 0; line < hr_box_lines(&walk->whole, format); line++) {
            const uint64_t length = walk->offsets[line + 1] - walk->offsets[line];
            walk->longest_line = hr_max_u64(walk->longest_line, length);
        }
        /* Blocks much smaller than a chunk would decode it over and over. */
        least.entries =
            hr_max_u64(walk->longest_line, hr_min_u64(walk->chunk[0], walk->whole.entries));
        if (least.entries == walk->longest_line) {
            purpose = format == HR_MATRIX_CSC ? "the gene with most entries"
                                              : "the cell with most entries";
        }
    }
    const uint64_t bytes = hr_block_bytes(&walk->form, &least);
    walk->room = hr_max_u64(bytes, wanted);
    return hr_rank_check_room(call, bytes, hr_min_u64(most, MOST_ROOM), purpose);
}

static bool next_dense(const hr_walk *walk, hr_box *box) {
    uint32_t first_cell = box->first_cell;
    uint32_t first_gene = box->first_gene + box->genes;
    if (first_gene == walk->whole.genes) {
        first_cell += box->cells;
        first_gene = 0;
    }
    *box = dense_box(hr_min_u64(walk->step.cells, walk->whole.cells - first_cell),
                     hr_min_u64(walk->step.genes, walk->whole.genes - first_gene));
    box->first_cell = first_cell;
    box->first_gene = first_gene;
    return box->cells != 0;
}

static hr_box box_of_lines(const hr_walk *walk, uint32_t first, uint32_t count) {
    const uint64_t entries = walk->offsets[first + count] - walk->offsets[first];
    return walk->form.format == HR_MATRIX_CSC
               ? (hr_box){0, walk->whole.cells, first, count, entries}
               : (hr_box){first, count, 0, walk->whole.genes, entries};
}

bool hr_walk_on(const hr_walk *walk, hr_box *box) {
    const hr_matrix_format format = walk->form.format;
    if (format == HR_MATRIX_DENSE) {
        return next_dense(walk, box);
    }
    const uint32_t first =
        (format == HR_MATRIX_CSC ? box->first_gene : box->first_cell) + hr_box_lines(box, format);
    uint32_t count = 0;
    for (uint32_t most = hr_box_lines(&walk->whole, format) - first; count < most;) {
        const uint32_t tried = most - (most - count) / 2;
        const hr_box candidate = box_of_lines(walk, first, tried);
        if (hr_block_bytes(&walk->form, &candidate) <= walk->room) {
            count = tried;
        } else {
            most = tried - 1;
        }
    }
    *box = box_of_lines(walk, first, count);
    return count != 0;
}
