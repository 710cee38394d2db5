#include "h5ad/normalize.h"

#include "context/tasks.h"
#include "core/error.h"
#include "h5ad/counts.h"
#include "ranksum/rank.h"

#include <math.h>
#include <stdlib.h>

#define TARGET_SUM 10000
#define SMALL_COUNTS 24

typedef struct job {
    const hr_block *block;
    double *sums;
    const double *totals;
    /* For each worker and index, the entry that last had it. Never cleared: see has_index. */
    uint64_t *entry_of_index;
    uint64_t extent;
    void (*take_line)(const struct job *self, uint32_t line, int32_t worker);
} job;

static bool take_lines(void *shared, uint64_t task, int32_t worker) {
    const job *self = shared;
    const uint32_t end = hr_line_from(self->block, (task + 1) * HR_SWEEP_ENTRIES);
    for (uint32_t line = hr_line_from(self->block, task * HR_SWEEP_ENTRIES); line < end; line++) {
        self->take_line(self, line, worker);
    }
    return true;
}

static uint64_t tasks_of(const hr_block *block) {
    return hr_divide_up(block->box.entries, HR_SWEEP_ENTRIES);
}

HR_INLINE double value_at(const hr_block *block, uint64_t entry) {
    return block->form.dtype == HR_FLOAT32 ? ((const float *)block->values)[entry]
                                           : ((const double *)block->values)[entry];
}

static void set_value(const hr_block *block, uint64_t entry, double value) {
    if (block->form.dtype == HR_FLOAT32) {
        ((float *)block->values)[entry] = (float)value;
    } else {
        ((double *)block->values)[entry] = value;
    }
}

static bool is_rising(const uint32_t *indices, uint64_t begin, uint64_t end) {
    uint32_t falls = 0;
    for (uint64_t entry = begin + 1; entry < end; entry++) {
        falls |= indices[entry] <= indices[entry - 1];
    }
    return falls == 0;
}

/* Whether a table's `entry` for `index` is true of the entries from `begin` up to `end`. */
HR_INLINE bool has_index(const uint32_t *indices, uint64_t begin, uint64_t end, uint64_t entry,
                         uint64_t index) {
    return entry - begin < end - begin && indices[entry] == index;
}

static void merge_duplicates(const hr_block *block, uint64_t begin, uint64_t end, uint64_t *table) {
    const uint32_t *indices = block->indices;
    for (uint64_t entry = begin; entry < end; entry++) {
        const uint64_t first = table[indices[entry]];
        if (has_index(indices, begin, entry, first, indices[entry])) {
            set_value(block, first, value_at(block, first) + value_at(block, entry));
            set_value(block, entry, 0);
        } else {
            table[indices[entry]] = entry;
        }
    }
}

/* Counts add up exactly in any order. Other values must be taken gene after gene. */
static double sum_unsorted(const job *self, uint64_t begin, uint64_t end, const uint64_t *table) {
    const hr_block *block = self->block;
    double sum = 0;
    uint64_t entry = begin;
    for (; entry < end && hr_is_count(value_at(block, entry)) && hr_is_count(sum); entry++) {
        sum += value_at(block, entry);
    }
    if (entry == end) {
        return sum;
    }
    sum = 0;
    for (uint64_t gene = 0; gene < self->extent; gene++) {
        if (has_index(block->indices, begin, end, table[gene], gene)) {
            sum += value_at(block, table[gene]);
        }
    }
    return sum;
}

static void merge_and_sum(const job *self, uint32_t line, int32_t worker) {
    const hr_block *block = self->block;
    const uint64_t begin = hr_line_start(block, line);
    const uint64_t end = hr_line_start(block, (uint64_t)line + 1);
    if (block->form.format != HR_MATRIX_DENSE && !is_rising(block->indices, begin, end)) {
        uint64_t *table = self->entry_of_index + (uint64_t)worker * self->extent;
        merge_duplicates(block, begin, end, table);
        if (block->form.format == HR_MATRIX_CSR) {
            self->sums[line] = sum_unsorted(self, begin, end, table);
        }
    } else if (block->form.format != HR_MATRIX_CSC) {
        double sum = self->sums[line];
        for (uint64_t entry = begin; entry < end; entry++) {
            sum += value_at(block, entry);
        }
        self->sums[line] = sum;
    }
}

/* On one thread, since the order of the additions matters. */
static hr_status sum_columns(const hr_call *call, const hr_block *block, double *totals) {
    const uint32_t *cells = block->indices;
    for (uint64_t entry = 0; entry < block->box.entries;) {
        HR_TRY(hr_call_progress(call, entry, block->box.entries, call->error));
        for (const uint64_t end = hr_min_u64(entry + HR_SWEEP_ENTRIES, block->box.entries);
             entry < end; entry++) {
            totals[cells[entry]] += value_at(block, entry);
        }
    }
    return HR_OK;
}

hr_status hr_add_to_totals(const hr_call *call, const hr_block *block, double *totals) {
    const hr_matrix_format format = block->form.format;
    job self = {.block = block,
                .sums = totals + block->box.first_cell,
                .extent = format == HR_MATRIX_CSC   ? block->box.cells
                          : format == HR_MATRIX_CSR ? block->box.genes
                                                    : 0,
                .take_line = merge_and_sum};
    const uint64_t table_bytes = (self.extent + 1) * sizeof *self.entry_of_index;
    HR_TRY(hr_rank_check_room(call, table_bytes, call->host_limit, "normalizing"));
    hr_call narrowed = *call;
    narrowed.threads =
        hr_tasks_width(call, hr_min_u64(tasks_of(block), call->host_limit / table_bytes));
    self.entry_of_index = calloc((size_t)narrowed.threads, table_bytes);
    if (self.entry_of_index == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    const hr_status status = hr_tasks_run(&narrowed, tasks_of(block), take_lines, &self);
    free(self.entry_of_index);
    return status == HR_OK && format == HR_MATRIX_CSC ? sum_columns(call, block, totals) : status;
}

HR_INLINE double scaled_log(const hr_block *block, double value, double total) {
    if (block->form.dtype == HR_FLOAT32) {
        const float divisor = (float)total / TARGET_SUM;
        return log1pf(divisor != 0 ? (float)value / divisor : (float)value);
    }
    const double divisor = total / TARGET_SUM;
    return log1p(divisor != 0 ? value / divisor : value);
}

static void scale_gene(const job *self, uint32_t line, int32_t worker) {
    (void)worker;
    const hr_block *block = self->block;
    const uint32_t *cells = block->indices;
    for (uint64_t entry = block->offsets[line]; entry < block->offsets[line + 1]; entry++) {
        const double value = value_at(block, entry);
        if (value != 0) {
            set_value(block, entry, scaled_log(block, value, self->totals[cells[entry]]));
        }
    }
}

/* Nearly all of a cell's counts are small, so their logs are taken once. */
static void scale_cell(const job *self, uint32_t line, int32_t worker) {
    (void)worker;
    const hr_block *block = self->block;
    const double total = self->totals[line];
    double logs[SMALL_COUNTS] = {0};
    for (int count = 1; count < SMALL_COUNTS; count++) {
        logs[count] = scaled_log(block, count, total);
    }
    const uint64_t end = hr_line_start(block, (uint64_t)line + 1);
    for (uint64_t entry = hr_line_start(block, line); entry < end; entry++) {
        const double value = value_at(block, entry);
        const bool is_small = value >= 0 && value < SMALL_COUNTS && value == (int)value;
        set_value(block, entry, is_small ? logs[(int)value] : scaled_log(block, value, total));
    }
}

hr_status hr_normalize(const hr_call *call, const hr_block *block, const double *totals) {
    job self = {.block = block,
                .totals = totals + block->box.first_cell,
                .take_line = block->form.format == HR_MATRIX_CSC ? scale_gene : scale_cell};
    return hr_tasks_run(call, tasks_of(block), take_lines, &self);
}
