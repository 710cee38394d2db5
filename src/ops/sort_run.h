/* What one CPU thread does to a run of items: sort it, or distribute it by a digit. */
#ifndef HR_OPS_SORT_RUN_H
#define HR_OPS_SORT_RUN_H

#include "ops/sort.h"
#include "ops/sort_keys.h"
#include "ops/sort_quick.h"

typedef struct hr_sorter {
    hr_sort_order order;
    const hr_key_loops *loops;
    hr_simd simd;
    size_t key_bytes;
    size_t value_bytes;
} hr_sorter;

/* Where a run's keys and values start. Without values, that pointer is the keys' and unused. */
typedef struct hr_items {
    char *keys;
    char *values;
} hr_items;

HR_INLINE hr_items hr_items_at(const hr_sorter *sorter, hr_items items, uint64_t index) {
    return (hr_items){items.keys + index * sorter->key_bytes,
                      items.values + index * sorter->value_bytes};
}

/* How many bits the differences within a range take. */
HR_INLINE uint32_t hr_range_bits(hr_key_range range) {
    const uint64_t span = range.greatest - range.least;
    return span == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(span);
}

/* Either column of `to` may be that of `from`. */
void hr_items_copy(const hr_sorter *sorter, hr_items from, size_t count, hr_items to);

/* Adds to counts[digit] for each key. A digit is a field of at most 16 bits. */
void hr_run_count(const hr_sorter *sorter, const char *keys, size_t count,
                  const hr_key_field *digit, uint64_t *counts);

/* Moves each item, in order, to index places[digit]++ of `to`. */
void hr_run_distribute(const hr_sorter *sorter, hr_items from, size_t count,
                       const hr_key_field *digit, uint64_t *places, hr_items to);

/* The longest run that hr_run_sort takes, and the scratch that it needs. */
uint64_t hr_run_capacity(const hr_sorter *sorter);
size_t hr_run_scratch_bytes(const hr_sorter *sorter, size_t count);

/* Either column of `to` may be that of `from`. */
void hr_run_sort(const hr_sorter *sorter, hr_items from, size_t count, hr_items to, char *scratch);

#endif
