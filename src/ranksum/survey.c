#include "ranksum/slice.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ranksum/matrix.h"
#include "ranksum/prefetch.h"

#include <stdlib.h>
#include <string.h>

enum {
    TASK_ENTRIES = 1 << 18, /* about 0.2 ms */
    /* Checked by one vector loop, and still in the first cache when they are counted. */
    STRETCH_ENTRIES = 256,
    ENTRIES_AHEAD = 1024 /* the hardware's own prefetching stops at each page */
};

typedef struct surveyor {
    const hr_cells *matrix;
    uint64_t *gene_entries; /* worker 0 counts here */
    uint64_t *more_entries; /* and the others here */
    uint64_t stride;
    atomic_uint_fast64_t first_bad;
    atomic_bool is_disordered;
} surveyor;

HR_INLINE uint64_t load(const void *indices, uint64_t entry, size_t bytes) {
    return bytes == 4 ? ((const uint32_t *)indices)[entry] : ((const uint64_t *)indices)[entry];
}

/* The first line that starts at `entry` or after it. */
static uint32_t line_from(const hr_cells *matrix, uint64_t entry) {
    uint32_t low = 0;
    for (uint32_t high = hr_line_count(matrix); low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (matrix->offsets[middle] < entry) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* How many lines start from `begin` up to `end` with an index that is not above the one before. */
static uint64_t falls_between_lines(const hr_cells *matrix, uint64_t begin, uint64_t end) {
    uint64_t falls = 0;
    for (const uint64_t *start = matrix->offsets + line_from(matrix, begin); *start < end;
         start++) {
        falls += start[0] != matrix->offsets[0] && start[0] != start[1] &&
                 hr_index_at(matrix, *start) <= hr_index_at(matrix, *start - 1);
    }
    return falls;
}

static void note_bad_entry(surveyor *self, uint64_t entry) {
    while (hr_index_at(self->matrix, entry) < hr_line_extent(self->matrix)) {
        entry++;
    }
    uint_fast64_t first = atomic_load(&self->first_bad);
    while (entry < first && !atomic_compare_exchange_weak(&self->first_bad, &first, entry)) {
    }
}

/* Entries are taken without regard to lines, which rise if every fall is between two of them. */
HR_INLINE bool survey_entries(surveyor *self, uint64_t begin, uint64_t end, uint64_t *counts,
                              size_t bytes) {
    const hr_cells *matrix = self->matrix;
    const void *indices = matrix->indices;
    const uint32_t extent = hr_line_extent(matrix);
    uint64_t all_falls = 0;
    for (uint64_t at = begin; at < end; at += STRETCH_ENTRIES) {
        const uint64_t stop = hr_min_u64(at + STRETCH_ENTRIES, end);
        hr_prefetch((uintptr_t)indices + (at + ENTRIES_AHEAD) * bytes, STRETCH_ENTRIES * bytes);
        uint32_t bad = load(indices, at, bytes) >= extent;
        uint32_t falls = 0;
        for (uint64_t entry = at + (at == matrix->offsets[0]); entry < stop; entry++) {
            const uint64_t index = load(indices, entry, bytes);
            bad |= (uint32_t)(index >> 32) | ((uint32_t)index >= extent);
            falls += (uint32_t)index <= (uint32_t)load(indices, entry - 1, bytes);
        }
        if (bad != 0) {
            note_bad_entry(self, at);
            return false;
        }
        all_falls += falls;
        if (counts != NULL) {
#pragma GCC unroll 4
            for (uint64_t entry = at; entry < stop; entry++) {
                counts[load(indices, entry, bytes)]++;
            }
        }
    }
    if (all_falls != falls_between_lines(matrix, begin, end)) {
        atomic_store(&self->is_disordered, true);
    }
    return true;
}

static bool survey_task(void *shared, uint64_t task, int32_t worker) {
    surveyor *self = shared;
    const hr_cells *matrix = self->matrix;
    const uint64_t begin = matrix->offsets[0] + task * TASK_ENTRIES;
    const uint64_t end = hr_min_u64(begin + TASK_ENTRIES, matrix->offsets[hr_line_count(matrix)]);
    uint64_t *counts = matrix->format == HR_MATRIX_CSC ? NULL
                       : worker == 0                   ? self->gene_entries
                                     : self->more_entries + (uint64_t)(worker - 1) * self->stride;
    return hr_index_bytes(matrix) == 4 ? survey_entries(self, begin, end, counts, 4)
                                       : survey_entries(self, begin, end, counts, 8);
}

hr_status hr_survey_host(const hr_call *call, const hr_cells *matrix, hr_survey *survey) {
    const bool is_csc = matrix->format == HR_MATRIX_CSC;
    const uint64_t *offsets = matrix->offsets;
    const uint64_t tasks = hr_divide_up(hr_cells_entries(matrix), TASK_ENTRIES);
    for (uint32_t gene = 0; gene < matrix->genes; gene++) {
        survey->gene_entries[gene] = is_csc ? offsets[gene + 1] - offsets[gene] : 0;
    }
    surveyor self = {.matrix = matrix,
                     .gene_entries = survey->gene_entries,
                     .stride = hr_round_up(matrix->genes, HR_CACHE_LINE_BYTES / sizeof(uint64_t)),
                     .first_bad = UINT64_MAX};
    const uint64_t worker_bytes = is_csc ? 0 : self.stride * sizeof(uint64_t);
    hr_call narrowed = *call;
    narrowed.threads =
        hr_tasks_width(call, hr_min_u64(tasks, 1 + call->host_limit / hr_max_u64(worker_bytes, 1)));
    const uint64_t bytes = (uint64_t)(narrowed.threads - 1) * worker_bytes;
    void *memory = NULL;
    HR_TRY(hr_call_allocate_host(call, bytes, &memory));
    self.more_entries = bytes != 0 ? memset(memory, 0, bytes) : NULL;
    const hr_status status = hr_tasks_run(&narrowed, tasks, survey_task, &self);
    for (uint64_t start = 0; start < bytes / sizeof(uint64_t); start += self.stride) {
        for (uint32_t gene = 0; gene < matrix->genes; gene++) {
            survey->gene_entries[gene] += self.more_entries[start + gene];
        }
    }
    free(memory);
    HR_TRY(status);
    survey->is_canonical = !self.is_disordered;
    return self.first_bad == UINT64_MAX ? HR_OK
                                        : hr_cells_refuse_index(call, matrix, self.first_bad);
}
