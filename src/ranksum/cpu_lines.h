/* Reading one line of a matrix, and dealing its values to slots: the genes of a cell, or the
 * classes of a gene. This is all that depends on the matrix's layout and element type. */
#ifndef HR_RANKSUM_CPU_LINES_H
#define HR_RANKSUM_CPU_LINES_H

#include "ranksum/cells.h"
#include "ranksum/cpu_words.h"

typedef struct hr_line {
    const char *indices; /* valid ones; NULL: they count up from 0 */
    uint64_t index_bytes;
    const char *values;
    int64_t value_step; /* in bytes */
    uint64_t count;
} hr_line;

/* A value adds one to its bin if it has one and `bins` is not NULL. Otherwise, unless it is zero,
 * it goes to words[ends[slot]++]. A slot has room for a word from each line that can reach it. */
typedef struct hr_slots {
    void *words;
    uint32_t *ends;
    void *bins; /* HR_BINS for each slot, of which the first means nothing */
} hr_slots;

/* Where the entries of a line that share an index are added up. */
typedef struct hr_merger {
    uint32_t *place_of_index; /* any values will do, but they must have been written */
    uint32_t *indices;
    void *values;
} hr_merger;

typedef struct hr_line_loops {
    /* Deals to the slot index - first, with bins of 16 bits. Stops at the first entry that is not
     * within `count` slots, and returns how many came before it. */
    uint64_t (*deal_by_gene)(const hr_line *line, uint32_t first, uint32_t count,
                             const hr_slots *slots);
    /* Deals to the slot class_of_cell[index], if there is one, with bins of 32 bits. */
    void (*deal_by_class)(const hr_line *line, const uint32_t *class_of_cell,
                          const hr_slots *slots);
    /* The entries with `count` indices from `first` on, each index once, in no order. The merger's
     * arrays have `count` elements. */
    hr_line (*merge)(const hr_line *line, uint32_t first, uint32_t count, const hr_merger *merger);
} hr_line_loops;

const hr_line_loops *hr_line_loops_for(hr_dtype dtype);

/* Entries of a sparse matrix whose elements have `value_bytes`. */
HR_INLINE hr_line hr_line_of_entries(const hr_cells *matrix, uint64_t begin, uint64_t end,
                                     size_t value_bytes) {
    if (begin == end) {
        return (hr_line){0};
    }
    return (hr_line){(const char *)matrix->indices + begin * hr_index_bytes(matrix),
                     hr_index_bytes(matrix), (const char *)matrix->values + begin * value_bytes,
                     (int64_t)value_bytes, end - begin};
}

/* Among a sample of the values that are not zero, the share that has a bin. */
double hr_share_with_bins(const hr_cells *matrix);

#endif
