/* Reading a range of genes back from a spill. Each task takes a run of pieces. A first round counts
 * what each run holds of each gene, which tells every task where its entries belong. */
#include "h5ad/spill.h"

#include "context/stage.h"
#include "context/tasks.h"
#include "core/error.h"
#include "ranksum/rank.h"

#include <stdlib.h>

enum {
    MOST_RUNS = 128 /* enough to balance the threads, and to stop promptly */
};

typedef struct reading {
    const hr_spill *spill;
    const hr_block *block;
    uint64_t runs;
    uint32_t *cursors; /* for each run and gene */
    char *buffers;     /* a piece for each worker */
    uint64_t buffer_bytes;
    bool is_counting;
    atomic_int os_error;
} reading;

HR_INLINE void unpack(const hr_block *block, uint32_t first_cell, uint32_t cell_bytes,
                      uint32_t value_bytes, const uint32_t *starts, uint32_t genes,
                      uint32_t *cursors) {
    const char *record = (const char *)(starts + genes + 1);
    uint32_t *cells = block->indices;
    char *values = block->values;
    for (uint32_t gene = 0; gene < genes; gene++) {
        uint64_t place = cursors[gene];
        cursors[gene] += starts[gene + 1] - starts[gene];
        for (const uint64_t end = cursors[gene]; place < end; place++) {
            cells[place] = first_cell + (uint32_t)hr_load_field(record, cell_bytes);
            hr_store_field(values + place * value_bytes,
                           hr_load_field(record + cell_bytes, value_bytes), value_bytes);
            record += cell_bytes + value_bytes;
        }
    }
}

/* Returns 0 or an errno. */
static int take_piece(const reading *self, const hr_piece_place *piece, uint32_t *cursors,
                      uint32_t *starts) {
    const hr_box *wanted = &self->block->box;
    const hr_box *held = &piece->box;
    const uint64_t first = hr_max_u64(wanted->first_gene, held->first_gene);
    const uint64_t end =
        hr_min_u64(wanted->first_gene + wanted->genes, held->first_gene + held->genes);
    if (first >= end) {
        return 0;
    }
    const uint32_t genes = (uint32_t)(end - first);
    cursors += first - wanted->first_gene;
    int os_error =
        hr_spill_transfer(piece->file, starts, ((uint64_t)genes + 1) * sizeof *starts,
                          piece->offset + (first - held->first_gene) * sizeof *starts, false);
    if (os_error != 0 || self->is_counting) {
        for (uint32_t gene = 0; gene < genes && os_error == 0; gene++) {
            cursors[gene] += starts[gene + 1] - starts[gene];
        }
        return os_error;
    }
    const uint32_t value_bytes = self->spill->value_bytes;
    const uint64_t record_bytes = piece->cell_bytes + value_bytes;
    const uint64_t records = piece->offset + ((uint64_t)held->genes + 1) * sizeof *starts;
    os_error = hr_spill_transfer(piece->file, starts + genes + 1,
                                 (starts[genes] - starts[0]) * record_bytes,
                                 records + starts[0] * record_bytes, false);
    if (os_error == 0 && piece->cell_bytes == 1 && value_bytes == 4) {
        unpack(self->block, held->first_cell, 1, 4, starts, genes, cursors);
    } else if (os_error == 0) {
        unpack(self->block, held->first_cell, piece->cell_bytes, value_bytes, starts, genes,
               cursors);
    }
    return os_error;
}

static bool take_run(void *shared, uint64_t run, int32_t worker) {
    reading *self = shared;
    const hr_spill *spill = self->spill;
    uint32_t *cursors = self->cursors + run * self->block->box.genes;
    void *buffer = self->buffers + (uint64_t)worker * self->buffer_bytes;
    const uint64_t end = (run + 1) * spill->piece_count / self->runs;
    for (uint64_t piece = run * spill->piece_count / self->runs; piece < end; piece++) {
        const int os_error = take_piece(self, &spill->pieces[piece], cursors, buffer);
        if (os_error != 0) {
            self->os_error = os_error;
            return false;
        }
    }
    return true;
}

static hr_status take_runs(const hr_call *call, reading *self, bool is_counting) {
    self->is_counting = is_counting;
    hr_stage stage;
    const hr_call part = hr_call_stage(call, &stage, 0, is_counting ? 0 : 1);
    HR_TRY(hr_tasks_run(&part, self->runs, take_run, self));
    return self->os_error == 0
               ? HR_OK
               : HR_FAIL_OS(call->error, self->os_error, "cannot read a temporary file in %s",
                            self->spill->folder);
}

static hr_status count_and_unpack(const hr_call *call, reading *self) {
    HR_TRY(take_runs(call, self, true));
    const uint64_t genes = self->block->box.genes;
    for (uint64_t gene = 0; gene < genes; gene++) {
        uint32_t start = (uint32_t)self->block->offsets[gene];
        for (uint64_t run = 0; run < self->runs; run++) {
            const uint32_t count = self->cursors[run * genes + gene];
            self->cursors[run * genes + gene] = start;
            start += count;
        }
    }
    return take_runs(call, self, false);
}

hr_status hr_spill_read(const hr_call *call, const hr_spill *spill, const hr_block *block) {
    hr_block_take_offsets(&block->form, &block->box, spill->offsets, block->offsets);
    reading self = {
        .spill = spill, .block = block, .buffer_bytes = hr_round_up(spill->largest_piece, 64)};
    const uint64_t cursor_bytes = block->box.genes * sizeof *self.cursors;
    const uint64_t room = call->host_limit;
    HR_TRY(hr_rank_check_room(call, self.buffer_bytes + cursor_bytes, room, "reading genes back"));
    self.runs = hr_max_u64(hr_min_u64(hr_min_u64(spill->piece_count, MOST_RUNS),
                                      (room - self.buffer_bytes) / 2 / cursor_bytes),
                           1);
    hr_call narrowed = *call;
    narrowed.threads = hr_tasks_width(
        call, hr_min_u64(self.runs, (room - self.runs * cursor_bytes) / self.buffer_bytes));
    self.cursors = calloc(self.runs, cursor_bytes);
    self.buffers = malloc((size_t)narrowed.threads * self.buffer_bytes);
    const hr_status status = self.cursors != NULL && self.buffers != NULL
                                 ? count_and_unpack(&narrowed, &self)
                                 : HR_FAIL_MEMORY(call->error);
    free(self.buffers);
    free(self.cursors);
    return status;
}
