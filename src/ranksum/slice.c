#include "ranksum/slice.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ranksum/prefetch.h"

#include <string.h>

enum {
    MAX_TASKS = 1024, /* their totals are on the stack */
    MIN_TASK_CELLS = 256,
    CELLS_AHEAD = 8 /* of prefetching: about what a core can have in flight */
};

/* Between the two passes, a cell's offset holds its number of entries. If the matrix is canonical
 * that is the low half, and the high half is how many entries come before them. */
typedef struct slicer {
    const hr_cells *matrix;
    const hr_slice_room *room;
    bool is_canonical;
    uint32_t first;
    uint32_t count;
    uint64_t task_cells;
    uint64_t task_starts[MAX_TASKS];
} slicer;

/* Rows resemble one another, so where a gene lay in the earlier ones says where to look for it. */
typedef struct gene_finder {
    uint64_t gene;
    double entries_before;
    double entries;
} gene_finder;

HR_INLINE uint64_t guess_entry(const gene_finder *finder, const uint64_t *row) {
    const double share = finder->entries_before / finder->entries;
    return row[0] + (uint64_t)(int64_t)((double)(int64_t)(row[1] - row[0]) * share);
}

/* The row's first entry whose index is not below the finder's gene. */
HR_INLINE uint64_t find_entry(const hr_cells *matrix, gene_finder *finder, const uint64_t *row) {
    uint64_t low = guess_entry(finder, row);
    uint64_t high = low;
    for (uint64_t step = 16; low > row[0] && hr_index_at(matrix, low - 1) >= finder->gene;
         step *= 2) {
        high = low - 1;
        low -= hr_min_u64(step, low - row[0]);
    }
    for (uint64_t step = 16; high < row[1] && hr_index_at(matrix, high) < finder->gene; step *= 2) {
        low = high + 1;
        high += hr_min_u64(step, row[1] - high);
    }
    for (uint64_t left = high - low; left > 0; left /= 2) {
        low += hr_index_at(matrix, low + left / 2) < finder->gene ? left - left / 2 : 0;
    }
    finder->entries_before += (double)(int64_t)(low - row[0]);
    finder->entries += (double)(int64_t)(row[1] - row[0]);
    return low;
}

static uint64_t measure_sorted(const slicer *self, uint64_t begin, uint64_t end) {
    const hr_cells matrix = *self->matrix;
    const uint64_t index_bytes = hr_index_bytes(&matrix);
    const uint64_t stop = (uint64_t)self->first + self->count;
    gene_finder ends[] = {{self->first, (double)self->first / matrix.genes, 1},
                          {stop, (double)stop / matrix.genes, 1}};
    uint64_t total = 0;
    for (uint64_t cell = begin; cell < end; cell++) {
        const uint64_t *ahead = matrix.offsets + hr_min_u64(cell + CELLS_AHEAD, end - 1);
        for (size_t i = 0; i < HR_COUNT_OF(ends); i++) {
            const uintptr_t guess =
                (uintptr_t)matrix.indices + guess_entry(&ends[i], ahead) * index_bytes;
            hr_prefetch(guess - HR_CACHE_LINE_BYTES, (uint64_t)2 * HR_CACHE_LINE_BYTES);
        }
        const uint64_t *row = matrix.offsets + cell;
        const uint64_t start = find_entry(&matrix, &ends[0], row);
        const uint64_t count = find_entry(&matrix, &ends[1], row) - start;
        self->room->offsets[cell + 1] = (start - row[0]) << 32 | count;
        total += count;
    }
    return total;
}

static uint64_t measure_unsorted(const slicer *self, uint64_t begin, uint64_t end) {
    const hr_cells *matrix = self->matrix;
    uint64_t total = 0;
    for (uint64_t cell = begin; cell < end; cell++) {
        uint64_t count = 0;
        for (uint64_t entry = matrix->offsets[cell]; entry < matrix->offsets[cell + 1]; entry++) {
            count += (uint32_t)hr_index_at(matrix, entry) - self->first < self->count;
        }
        self->room->offsets[cell + 1] = count;
        total += count;
    }
    return total;
}

static void copy_sorted(const slicer *self, uint64_t begin, uint64_t end, uint64_t place) {
    const hr_cells matrix = *self->matrix;
    const hr_slice_room room = *self->room;
    const uint32_t first = self->first;
    const uint64_t index_bytes = hr_index_bytes(&matrix);
    const uint64_t value_bytes = hr_dtype_size(matrix.dtype);
    for (uint64_t cell = begin; cell < end; cell++) {
        if (cell + CELLS_AHEAD / 2 < end) {
            const uint64_t found = room.offsets[cell + CELLS_AHEAD / 2 + 1];
            const uint64_t start = matrix.offsets[cell + CELLS_AHEAD / 2] + (found >> 32);
            hr_prefetch((uintptr_t)matrix.indices + start * index_bytes,
                        (uint32_t)found * index_bytes);
            hr_prefetch((uintptr_t)matrix.values + start * value_bytes,
                        (uint32_t)found * value_bytes);
        }
        const uint64_t start = matrix.offsets[cell] + (room.offsets[cell + 1] >> 32);
        const uint64_t count = (uint32_t)room.offsets[cell + 1];
        for (uint64_t i = 0; i < count; i++) {
            room.indices[place + i] = (uint32_t)hr_index_at(&matrix, start + i) - first;
        }
        if (count != 0) {
            memcpy((char *)room.values + place * value_bytes,
                   (const char *)matrix.values + start * value_bytes, count * value_bytes);
        }
        place += count;
        room.offsets[cell + 1] = place;
    }
}

/* Every entry is written, and stays if it belongs: a branch could not be predicted. */
HR_INLINE void copy_unsorted(const slicer *self, uint64_t begin, uint64_t end, uint64_t place,
                             size_t value_bytes) {
    const hr_cells matrix = *self->matrix;
    const hr_slice_room room = *self->room;
    const uint32_t first = self->first;
    const uint32_t count = self->count;
    for (uint64_t cell = begin; cell < end; cell++) {
        const uint64_t stop = place + room.offsets[cell + 1];
        for (uint64_t entry = matrix.offsets[cell]; place < stop; entry++) {
            const uint32_t gene = (uint32_t)hr_index_at(&matrix, entry) - first;
            room.indices[place] = gene;
            memcpy((char *)room.values + place * value_bytes,
                   (const char *)matrix.values + entry * value_bytes, value_bytes);
            place += gene < count;
        }
        room.offsets[cell + 1] = place;
    }
}

static bool measure_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    slicer *self = shared;
    const uint64_t begin = task * self->task_cells;
    const uint64_t end = hr_min_u64(begin + self->task_cells, self->matrix->cells);
    self->task_starts[task] =
        self->is_canonical ? measure_sorted(self, begin, end) : measure_unsorted(self, begin, end);
    return true;
}

static bool copy_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const slicer *self = shared;
    const uint64_t begin = task * self->task_cells;
    const uint64_t end = hr_min_u64(begin + self->task_cells, self->matrix->cells);
    const size_t value_bytes = hr_dtype_size(self->matrix->dtype);
    if (self->is_canonical) {
        copy_sorted(self, begin, end, self->task_starts[task]);
    } else if (value_bytes == 4) {
        copy_unsorted(self, begin, end, self->task_starts[task], 4);
    } else {
        copy_unsorted(self, begin, end, self->task_starts[task], value_bytes);
    }
    return true;
}

hr_status hr_slice_genes(const hr_call *call, const hr_cells *matrix, bool is_canonical,
                         uint32_t first, uint32_t count, const hr_slice_room *room,
                         hr_cells *slice) {
    slicer self = {.matrix = matrix,
                   .room = room,
                   .is_canonical = is_canonical,
                   .first = first,
                   .count = count,
                   .task_cells =
                       hr_max_u64(hr_divide_up(matrix->cells, MAX_TASKS), MIN_TASK_CELLS)};
    const uint64_t tasks = hr_divide_up(matrix->cells, self.task_cells);
    HR_TRY(hr_tasks_run(call, tasks, measure_task, &self));
    for (uint64_t task = 0, start = 0; task < tasks; task++) {
        const uint64_t entries = self.task_starts[task];
        self.task_starts[task] = start;
        start += entries;
    }
    room->offsets[0] = 0;
    HR_TRY(hr_tasks_run(call, tasks, copy_task, &self));
    *slice = *matrix;
    slice->genes = count;
    slice->values = room->values;
    slice->indices = room->indices;
    slice->index_dtype = HR_UINT32;
    slice->offsets = room->offsets;
    return HR_OK;
}
