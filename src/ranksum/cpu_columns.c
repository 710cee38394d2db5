#include "ranksum/cpu_columns.h"

#include "context/tasks.h"
#include "ranksum/prefetch.h"

enum {
    TASK_CELLS = 512, /* on average */
    /* Cells in class order lie anywhere, and so do a gene's tiles. Both are asked for this far
     * ahead, and what says where they are is asked for twice as far. */
    CELLS_AHEAD = 4,
    PARTS_AHEAD = 8
};

typedef struct tiler {
    const hr_cpu_plan *plan;
    hr_piece piece;
    const hr_line_loops *loops;
    size_t value_bytes;
    double share; /* of a row's entries that is usual for this piece */
    uint64_t task_parts;
    _Alignas(HR_CACHE_LINE_BYTES) atomic_uint_fast64_t words_used;
} tiler;

/* `count` elements of a dense matrix, `stride` apart, from that of a cell and a gene on. */
HR_INLINE hr_line dense_line(const hr_cells *matrix, uint32_t cell, uint32_t gene, int64_t stride,
                             uint32_t count, size_t value_bytes) {
    const int64_t start = cell * matrix->cell_stride + gene * matrix->gene_stride;
    return (hr_line){.values = (const char *)matrix->values + start * (int64_t)value_bytes,
                     .value_step = stride * (int64_t)value_bytes,
                     .count = count};
}

/* What earlier pieces have left of the row of a member. */
HR_INLINE hr_line row_at(const tiler *self, uint32_t place) {
    const hr_cells *matrix = &self->plan->job->matrix;
    const uint32_t cell = self->plan->job->design->order[place];
    if (matrix->offsets == NULL) {
        return dense_line(matrix, cell, self->piece.first, matrix->gene_stride, self->piece.genes,
                          self->value_bytes);
    }
    const uint32_t *taken = self->plan->tiles.taken;
    const uint64_t skipped = taken != NULL && self->piece.first != 0 ? taken[place] : 0;
    return hr_line_of_entries(matrix, matrix->offsets[cell] + skipped, matrix->offsets[cell + 1],
                              self->value_bytes);
}

HR_INLINE void prefetch_rows(const tiler *self, uint32_t place, uint32_t end) {
    const hr_rank_job *job = self->plan->job;
    if (place + 2 * CELLS_AHEAD < end && job->matrix.offsets != NULL) {
        __builtin_prefetch(&job->matrix.offsets[job->design->order[place + 2 * CELLS_AHEAD]]);
    }
    if (place + CELLS_AHEAD < end) {
        const hr_line row = row_at(self, place + CELLS_AHEAD);
        const uint64_t *offsets = job->matrix.offsets;
        const uint32_t cell = job->design->order[place + CELLS_AHEAD];
        const uint64_t all = offsets != NULL ? offsets[cell + 1] - offsets[cell] : row.count;
        const uint64_t entries = (uint64_t)(int64_t)((double)(int64_t)all * self->share);
        hr_prefetch((uintptr_t)row.values, entries * self->value_bytes);
        if (row.indices != NULL) {
            hr_prefetch((uintptr_t)row.indices, entries * row.index_bytes);
        }
    }
}

static void deal_row(const tiler *self, uint32_t place, const hr_slots *slots,
                     const hr_merger *merger) {
    const hr_piece piece = self->piece;
    hr_line row = row_at(self, place);
    if (!self->plan->is_canonical) {
        row = self->loops->merge(&row, piece.first, piece.genes, merger);
    }
    const uint32_t first = row.indices != NULL ? piece.first : 0;
    const uint32_t dealt = (uint32_t)self->loops->deal_by_gene(&row, first, piece.genes, slots);
    uint32_t *taken = self->plan->tiles.taken;
    if (taken != NULL) {
        taken[place] = piece.first != 0 ? taken[place] + dealt : dealt;
    }
}

/* Moves the words of a part from their slots to the piece's store, with no gaps. */
static void keep_words(tiler *self, uint32_t part, const hr_slots *slots) {
    const hr_tiles *tiles = &self->plan->tiles;
    const uint32_t genes = self->piece.genes;
    const uint32_t stride = hr_tile_stride(self->plan);
    const size_t bytes = self->plan->word_bytes;
    uint32_t *starts = tiles->starts + (uint64_t)part * (genes + 1);
    uint32_t count = 0;
    for (uint32_t gene = 0; gene < genes; gene++) {
        starts[gene] = count;
        count += slots->ends[gene] - gene * stride;
    }
    starts[genes] = count;
    tiles->part_places[part] = atomic_fetch_add(&self->words_used, count);
    char *kept = (char *)tiles->words + tiles->part_places[part] * bytes;
    for (uint32_t gene = 0; gene < genes; gene++) {
        if (starts[gene] != starts[gene + 1]) {
            memcpy(kept + starts[gene] * bytes, (char *)slots->words + bytes * gene * stride,
                   (starts[gene + 1] - starts[gene]) * bytes);
        }
    }
}

static bool tile_parts(void *shared, uint64_t task, int32_t worker) {
    tiler *self = shared;
    const hr_cpu_plan *plan = self->plan;
    const hr_ranker *ranker = &plan->rankers[worker];
    const uint32_t *part_starts = plan->tiles.part_starts;
    const uint32_t genes = self->piece.genes;
    const uint32_t stride = hr_tile_stride(plan);
    const uint32_t end = (uint32_t)hr_min_u64((task + 1) * self->task_parts, plan->parts);
    for (uint32_t part = (uint32_t)(task * self->task_parts); part < end; part++) {
        hr_slots slots = ranker->tile;
        for (uint32_t gene = 0; gene < genes; gene++) {
            slots.ends[gene] = gene * stride;
        }
        if (plan->has_bins) {
            slots.bins = plan->tiles.bins + (uint64_t)part * genes;
            memset(slots.bins, 0, genes * sizeof *plan->tiles.bins);
        }
        for (uint32_t place = part_starts[part]; place < part_starts[part + 1]; place++) {
            prefetch_rows(self, place, part_starts[end]);
            deal_row(self, place, &slots, &ranker->merger);
        }
        keep_words(self, part, &slots);
    }
    return true;
}

/* Unsorted rows are read whole, and dense ones are cut to the piece already. */
static double share_of_row(const hr_cpu_plan *plan, hr_piece piece) {
    const hr_cells *matrix = &plan->job->matrix;
    if (plan->tiles.taken == NULL) {
        return 1;
    }
    uint64_t entries = 0;
    for (uint32_t gene = piece.first; gene < piece.first + piece.genes; gene++) {
        entries += plan->gene_entries[gene];
    }
    return (double)entries / (double)hr_max_u64(matrix->offsets[matrix->cells], 1);
}

hr_status hr_make_tiles(const hr_call *call, const hr_cpu_plan *plan, hr_piece piece) {
    const hr_cells *matrix = &plan->job->matrix;
    const uint64_t members = plan->job->design->members;
    if (members == 0) {
        return HR_OK;
    }
    tiler self = {.plan = plan,
                  .piece = piece,
                  .loops = hr_line_loops_for(matrix->dtype),
                  .value_bytes = hr_dtype_size(matrix->dtype),
                  .share = share_of_row(plan, piece),
                  .task_parts = hr_divide_up((uint64_t)TASK_CELLS * plan->parts, members)};
    return hr_tasks_run(call, hr_divide_up(plan->parts, self.task_parts), tile_parts, &self);
}

HR_INLINE void prefetch_tiles(const hr_cpu_plan *plan, uint64_t genes, uint32_t gene,
                              uint64_t part) {
    const hr_tiles *tiles = &plan->tiles;
    if (part + (uint64_t)2 * PARTS_AHEAD >= plan->parts) {
        return;
    }
    __builtin_prefetch(&tiles->starts[(part + (uint64_t)2 * PARTS_AHEAD) * (genes + 1) + gene]);
    const uint32_t *starts = &tiles->starts[(part + PARTS_AHEAD) * (genes + 1) + gene];
    const uint64_t place = tiles->part_places[part + PARTS_AHEAD] + starts[0];
    hr_prefetch((uintptr_t)tiles->words + place * plan->word_bytes,
                (starts[1] - starts[0]) * plan->word_bytes);
    if (plan->has_bins) {
        __builtin_prefetch(tiles->bins[(part + (uint64_t)2 * PARTS_AHEAD) * genes + gene]);
    }
}

static void join_tiles(const hr_cpu_plan *plan, uint64_t genes, uint32_t gene,
                       const hr_ranker *ranker) {
    const hr_tiles tiles = plan->tiles;
    const size_t bytes = plan->word_bytes;
    uint32_t(*bins)[HR_BINS] = ranker->column.bins;
    uint32_t end = 0;
    for (uint32_t each = 0; each < plan->job->design->classes; each++) {
        ranker->column_starts[each] = end;
        for (uint64_t part = tiles.class_parts[each]; part < tiles.class_parts[each + 1]; part++) {
            prefetch_tiles(plan, genes, gene, part);
            const uint32_t *starts = &tiles.starts[part * (genes + 1) + gene];
            const uint32_t count = starts[1] - starts[0];
            if (count != 0) {
                memcpy((char *)ranker->column.words + end * bytes,
                       (char *)tiles.words + (tiles.part_places[part] + starts[0]) * bytes,
                       count * bytes);
            }
            end += count;
            for (int bin = 0; bin < HR_BINS && bins != NULL; bin++) {
                bins[each][bin] += tiles.bins[part * genes + gene][bin];
            }
        }
        ranker->column.ends[each] = end;
    }
}

static void deal_column(const hr_cpu_plan *plan, uint32_t gene, const hr_ranker *ranker) {
    const hr_cells *matrix = &plan->job->matrix;
    const hr_design *design = plan->job->design;
    const hr_line_loops *loops = hr_line_loops_for(matrix->dtype);
    const size_t value_bytes = hr_dtype_size(matrix->dtype);
    for (uint32_t each = 0; each < design->classes; each++) {
        ranker->column_starts[each] = ranker->column.ends[each] = design->class_starts[each];
    }
    if (design->members == 0) {
        return;
    }
    hr_line line =
        matrix->format == HR_MATRIX_DENSE
            ? dense_line(matrix, 0, gene, matrix->cell_stride, matrix->cells, value_bytes)
            : hr_line_of_entries(matrix, matrix->offsets[gene], matrix->offsets[gene + 1],
                                 value_bytes);
    if (!plan->is_canonical) {
        line = loops->merge(&line, 0, matrix->cells, &ranker->merger);
    }
    loops->deal_by_class(&line, design->class_of_cell, &ranker->column);
}

void hr_load_column(const hr_cpu_plan *plan, hr_piece piece, uint32_t gene,
                    const hr_ranker *ranker) {
    if (plan->has_bins) {
        memset(ranker->column.bins, 0, plan->job->design->classes * sizeof(uint32_t[HR_BINS]));
    }
    if (plan->has_tiles) {
        join_tiles(plan, piece.genes, gene, ranker);
    } else {
        deal_column(plan, piece.first + gene, ranker);
    }
}
