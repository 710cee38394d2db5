/* A counting sort by gene. Each task takes a run of cells. A first round counts what each run holds
 * of each gene, which tells every task where its entries belong. */
#include "ranksum/stack.h"

#include "context/stage.h"
#include "context/tasks.h"
#include "core/error.h"
#include "core/sized.h"
#include "ranksum/matrix.h"
#include "ranksum/prefetch.h"
#include "ranksum/rank.h"
#include "ranksum/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS_PER_THREAD = 4,
    /* Each entry of a cell goes to other pages, too many for the TLB. So a band of cells is dealt
     * one tile of genes at a time, which is four times as fast. */
    BAND_CELLS = 2048,
    LEAST_TILE_GENES = 256,
    LEAST_TILE_ENTRIES = 16, /* of an average cell */
    CELLS_AHEAD = 2,
    PREFETCHED_ENTRIES = 48
};

#define COUNTING_SHARE 0.2 /* of the progress */

/* Cells of one matrix; all of them if it is CSC. */
typedef struct run {
    const hr_cells *matrix;
    uint32_t begin;
    uint32_t end;
    uint32_t cells_before; /* the matrix */
    bool is_unsorted;      /* in some cell, a gene follows a higher one */
    uint64_t stray;        /* the first entry whose index is out of range, or HR_NO_INDEX */
    uint64_t *cursors;     /* for each gene */
} run;

typedef struct stacking {
    hr_cells *matrices;
    int64_t opened;
    uint64_t value_bytes;
    hr_csc_arrays to;
    run *runs;
    uint64_t run_count;
} stacking;

/* With `to` NULL it only counts. A zero is told by its bits, so -0.0 stays. */
HR_INLINE void deal_dense(const run *self, size_t value_bytes, const hr_csc_arrays *to) {
    const hr_cells matrix = *self->matrix;
    for (uint32_t cell = self->begin; cell < self->end; cell++) {
        for (uint32_t gene = 0; gene < matrix.genes; gene++) {
            const int64_t element = cell * matrix.cell_stride + gene * matrix.gene_stride;
            uint64_t bits = 0;
            memcpy(&bits, (const char *)matrix.values + element * (int64_t)value_bytes,
                   value_bytes);
            const uint64_t place = self->cursors[gene];
            self->cursors[gene] += bits != 0;
            if (to != NULL && bits != 0) {
                to->indices[place] = (int32_t)(self->cells_before + cell);
                memcpy((char *)to->values + place * value_bytes, &bits, value_bytes);
            }
        }
    }
}

static void count_rows(run *self) {
    const hr_cells matrix = *self->matrix;
    uint64_t *counts = self->cursors;
    bool is_unsorted = false;
    for (uint32_t cell = self->begin; cell < self->end; cell++) {
        const uint64_t end = matrix.offsets[cell + 1];
        uint64_t previous = 0;
        for (uint64_t entry = matrix.offsets[cell]; entry < end; entry++) {
            const uint64_t gene = hr_index_at(&matrix, entry);
            if (gene >= matrix.genes) {
                self->stray = entry;
                return;
            }
            counts[gene]++;
            is_unsorted |= gene < previous;
            previous = gene;
        }
    }
    self->is_unsorted = is_unsorted;
}

/* Deals the entries of `cells` cells from their places in `next` on, up to the gene `stop`. */
HR_INLINE void deal_tile(const run *self, uint32_t first, uint32_t cells, uint64_t *next,
                         uint64_t stop, size_t value_bytes, const hr_csc_arrays *to) {
    const hr_cells matrix = *self->matrix;
    uint64_t *cursors = self->cursors;
    int32_t *indices = to->indices;
    char *values = to->values;
    const uint64_t index_bytes = hr_index_bytes(&matrix);
    for (uint32_t row = 0; row < cells; row++) {
        const uint64_t soon = next[hr_min_u64(row + CELLS_AHEAD, cells - 1)];
        hr_prefetch((uintptr_t)matrix.indices + soon * index_bytes,
                    PREFETCHED_ENTRIES * index_bytes);
        hr_prefetch((uintptr_t)matrix.values + soon * value_bytes,
                    PREFETCHED_ENTRIES * value_bytes);
        const int32_t index = (int32_t)(self->cells_before + first + row);
        const uint64_t end = matrix.offsets[first + row + 1];
        uint64_t entry = next[row];
        for (; entry < end && hr_index_at(&matrix, entry) < stop; entry++) {
            const uint64_t place = cursors[hr_index_at(&matrix, entry)]++;
            hr_prefetch_next_line(indices + place);
            hr_prefetch_next_line(values + place * value_bytes);
            indices[place] = index;
            memcpy(values + place * value_bytes, (const char *)matrix.values + entry * value_bytes,
                   value_bytes);
        }
        next[row] = entry;
    }
}

HR_INLINE void deal_rows(const run *self, size_t value_bytes, const hr_csc_arrays *to) {
    const hr_cells *matrix = self->matrix;
    for (uint32_t first = self->begin; first < self->end; first += BAND_CELLS) {
        const uint32_t cells = (uint32_t)hr_min_u64(self->end - first, BAND_CELLS);
        const uint64_t *offsets = matrix->offsets + first;
        const uint64_t worthwhile =
            hr_min_u64((offsets[cells] - offsets[0]) / cells / LEAST_TILE_ENTRIES,
                       matrix->genes / LEAST_TILE_GENES);
        /* Tiles of unsorted cells would put a gene's entries out of order. */
        const uint64_t tiles = self->is_unsorted ? 1 : hr_max_u64(worthwhile, 1);
        uint64_t next[BAND_CELLS];
        memcpy(next, offsets, cells * sizeof *next);
        for (uint64_t tile = 1; tile <= tiles; tile++) {
            deal_tile(self, first, cells, next, matrix->genes * tile / tiles, value_bytes, to);
        }
    }
}

/* Checks the indices too, which saves reading them twice. */
static void copy_columns(run *self, size_t value_bytes, const hr_csc_arrays *to) {
    const hr_cells matrix = *self->matrix;
    const uint32_t before = self->cells_before;
    for (uint32_t gene = 0; gene < matrix.genes; gene++) {
        const uint64_t first = matrix.offsets[gene];
        const uint64_t count = matrix.offsets[gene + 1] - first;
        if (count == 0) {
            continue;
        }
        int32_t *indices = to->indices + self->cursors[gene];
        uint32_t has_stray = 0;
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t cell = hr_index_at(&matrix, first + i);
            has_stray |= cell >= matrix.cells;
            indices[i] = (int32_t)(before + (uint32_t)cell);
        }
        if (has_stray != 0) {
            for (self->stray = first; hr_index_at(&matrix, self->stray) < matrix.cells;) {
                self->stray++;
            }
            return;
        }
        memcpy((char *)to->values + self->cursors[gene] * value_bytes,
               (const char *)matrix.values + first * value_bytes, count * value_bytes);
    }
}

HR_INLINE void deal_as(const run *self, size_t value_bytes, const hr_csc_arrays *to) {
    if (self->matrix->format == HR_MATRIX_DENSE) {
        deal_dense(self, value_bytes, to);
    } else if (to != NULL) {
        deal_rows(self, value_bytes, to);
    }
}

static void deal(const run *self, size_t value_bytes, const hr_csc_arrays *to) {
    if (value_bytes == 1) {
        deal_as(self, 1, to);
    } else if (value_bytes == 2) {
        deal_as(self, 2, to);
    } else if (value_bytes == 4) {
        deal_as(self, 4, to);
    } else {
        deal_as(self, 8, to);
    }
}

static bool count_run(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const stacking *self = shared;
    run *own = &self->runs[task];
    const hr_cells *matrix = own->matrix;
    if (matrix->format == HR_MATRIX_DENSE) {
        deal(own, self->value_bytes, NULL);
    } else if (matrix->format == HR_MATRIX_CSR) {
        count_rows(own);
    } else {
        for (uint32_t gene = 0; gene < matrix->genes; gene++) {
            own->cursors[gene] = matrix->offsets[gene + 1] - matrix->offsets[gene];
        }
    }
    return own->stray == HR_NO_INDEX;
}

static bool fill_run(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const stacking *self = shared;
    run *own = &self->runs[task];
    if (own->matrix->format == HR_MATRIX_CSC) {
        copy_columns(own, self->value_bytes, &self->to);
    } else {
        deal(own, self->value_bytes, &self->to);
    }
    return own->stray == HR_NO_INDEX;
}

static hr_status take_runs(const hr_call *call, stacking *self, hr_task_fn take) {
    HR_TRY(hr_tasks_run(call, self->run_count, take, self));
    for (const run *each = self->runs; each < self->runs + self->run_count; each++) {
        if (each->stray != HR_NO_INDEX) {
            return hr_cells_refuse_index(call, each->matrix, each->stray);
        }
    }
    return HR_OK;
}

static hr_status count_and_fill(const hr_call *call, stacking *self) {
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, COUNTING_SHARE);
    HR_TRY(take_runs(&part, self, count_run));
    uint64_t entries = 0;
    self->to.indptr[0] = 0;
    for (uint32_t gene = 0; gene < self->matrices->genes; gene++) {
        for (run *each = self->runs; each < self->runs + self->run_count; each++) {
            const uint64_t count = each->cursors[gene];
            each->cursors[gene] = entries;
            entries += count;
        }
        self->to.indptr[gene + 1] = (int64_t)entries;
    }
    const uint64_t room = self->to.values != NULL && self->to.indices != NULL ? self->to.room : 0;
    if (entries > room) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "there are %" PRIu64 " entries, but the arrays have room for %" PRIu64,
                       entries, room);
    }
    part = hr_call_stage(call, &stage, COUNTING_SHARE, 1);
    return take_runs(&part, self, fill_run);
}

static hr_status stack_open(const hr_call *call, stacking *self) {
    const uint64_t count = (uint64_t)self->opened;
    const uint64_t genes = self->matrices->genes;
    const uint64_t run_bytes = sizeof(run) + genes * sizeof(uint64_t);
    HR_TRY(hr_rank_check_room(call, run_bytes, call->host_limit / count,
                              "counting a matrix's entries by gene"));
    const uint64_t most_runs =
        hr_min_u64(hr_divide_up((uint64_t)call->threads * RUNS_PER_THREAD, count),
                   call->host_limit / count / run_bytes);
    self->runs = calloc(count * most_runs, run_bytes);
    if (self->runs == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    uint64_t *cursors = (uint64_t *)(self->runs + count * most_runs);
    uint32_t before = 0;
    for (const hr_cells *each = self->matrices; each < self->matrices + count; each++) {
        const uint64_t runs = each->format == HR_MATRIX_CSC ? 1 : most_runs;
        for (uint64_t i = 0; i < runs; i++, cursors += genes) {
            self->runs[self->run_count++] = (run){.matrix = each,
                                                  .begin = (uint32_t)(i * each->cells / runs),
                                                  .end = (uint32_t)((i + 1) * each->cells / runs),
                                                  .cells_before = before,
                                                  .stray = HR_NO_INDEX,
                                                  .cursors = cursors};
        }
        before += each->cells;
    }
    self->value_bytes = hr_dtype_size(self->matrices->dtype);
    return count_and_fill(call, self);
}

/* The caller's structs may be of another size than ours, which the first one tells. */
static hr_status open_all(hr_call *call, stacking *self, const hr_matrix *matrices, int64_t count) {
    int64_t cells = 0;
    for (int64_t i = 0; i < count; i++) {
        const void *given = (const char *)matrices + (size_t)i * matrices->struct_size;
        hr_cells *each = &self->matrices[i];
        HR_TRY(hr_cells_open(call, given, each));
        self->opened++;
        call->host_limit -= hr_cells_own_bytes(each);
        if (each->device.kind != HR_DEVICE_CPU || each->dtype != self->matrices->dtype ||
            each->genes != self->matrices->genes) {
            return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                           "matrix %" PRId64
                           " must be in host memory, with the first one's %" PRIu32 " genes of %s",
                           i, self->matrices->genes, hr_dtype_name(self->matrices->dtype));
        }
        cells += each->cells;
        HR_TRY(hr_check_extent(cells, "cells", call->error));
    }
    return HR_OK;
}

hr_status hr_stack_cells(const hr_call *call, const hr_matrix *matrices, int64_t count,
                         const hr_csc_arrays *stacked) {
    HR_REQUIRE(matrices, call->error);
    HR_REQUIRE(stacked, call->error);
    if (count < 1) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "there are %" PRId64 " matrices", count);
    }
    stacking self = {0};
    HR_TRY(hr_sized_import(&self.to, sizeof self.to, stacked, "hr_csc_arrays", call->error));
    HR_REQUIRE(self.to.indptr, call->error);
    self.matrices = calloc((size_t)count, sizeof *self.matrices);
    if (self.matrices == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    hr_call rest = *call;
    hr_status status = open_all(&rest, &self, matrices, count);
    status = status == HR_OK ? stack_open(&rest, &self) : status;
    for (int64_t i = 0; i < self.opened; i++) {
        hr_cells_close(&self.matrices[i]);
    }
    free(self.runs);
    free(self.matrices);
    return status;
}

hr_status hr_matrix_stack(hr_context *context, const hr_matrix *matrices, int64_t count,
                          const hr_options *options, const hr_csc_arrays *stacked,
                          hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    hr_status status = hr_ranksum_default_limits(&call);
    status = status == HR_OK ? hr_stack_cells(&call, matrices, count, stacked) : status;
    hr_call_end(&call);
    return status;
}
