#include "ops/sort_run.h"

#include <string.h>

enum {
    CACHE_LINE_BYTES = 64,
    DIGIT_BATCH = 1024, /* with their keys, these stay in the first cache */
    BYTE_DIGITS = 256,
    /* Below this, clearing and summing the counters costs more than comparing. */
    MIN_COUNTED_ITEMS = 128,
    MAX_COUNTED_ITEMS = 1 << 18 /* narrow keys of this many fit the second cache */
};

void hr_items_copy(const hr_sorter *sorter, hr_items from, size_t count, hr_items to) {
    if (to.keys != from.keys) {
        memcpy(to.keys, from.keys, count * sorter->key_bytes);
    }
    if (to.values != from.values) {
        memcpy(to.values, from.values, count * sorter->value_bytes);
    }
}

/* Counting */

void hr_run_count(const hr_sorter *sorter, const char *keys, size_t count,
                  const hr_key_field *digit, uint64_t *counts) {
    uint16_t digits[DIGIT_BATCH];
    for (size_t first = 0; first < count; first += DIGIT_BATCH) {
        const size_t batch = hr_min_u64(DIGIT_BATCH, count - first);
        sorter->loops->to_digits(&sorter->order, keys + first * sorter->key_bytes, batch, digit,
                                 digits);
#pragma GCC unroll 4
        for (size_t i = 0; i < batch; i++) {
            counts[digits[i]]++;
        }
    }
}

typedef struct distribution {
    hr_items from;
    hr_items to;
    size_t count;
    const uint16_t *digits;
    uint64_t *places;
} distribution;

/* No core follows so many streams by itself, so each asks for its next line. That may lie past the
 * array, where a prefetch is harmless but a pointer may not go. */
HR_INLINE void append(char *to, const char *from, size_t bytes) {
    if (bytes != 0) {
        memcpy(to, from, bytes);
        __builtin_prefetch((const void *)((uintptr_t)to + CACHE_LINE_BYTES), 1, 2);
    }
}

HR_INLINE void distribute_sized(distribution batch, size_t key_bytes, size_t value_bytes) {
#pragma GCC unroll 2
    for (size_t i = 0; i < batch.count; i++) {
        const uint64_t place = batch.places[batch.digits[i]]++;
        append(batch.to.keys + place * key_bytes, batch.from.keys + i * key_bytes, key_bytes);
        append(batch.to.values + place * value_bytes, batch.from.values + i * value_bytes,
               value_bytes);
    }
}

HR_INLINE void distribute_keys_sized(distribution batch, size_t key_bytes, size_t value_bytes) {
    switch (value_bytes) {
    case 0:
        distribute_sized(batch, key_bytes, 0);
        break;
    case 1:
        distribute_sized(batch, key_bytes, 1);
        break;
    case 2:
        distribute_sized(batch, key_bytes, 2);
        break;
    case 4:
        distribute_sized(batch, key_bytes, 4);
        break;
    default:
        distribute_sized(batch, key_bytes, 8);
    }
}

void hr_run_distribute(const hr_sorter *sorter, hr_items from, size_t count,
                       const hr_key_field *digit, uint64_t *places, hr_items to) {
    uint16_t digits[DIGIT_BATCH];
    distribution batch = {.to = to, .digits = digits};
    batch.places = places;
    for (size_t first = 0; first < count; first += DIGIT_BATCH) {
        batch.from = hr_items_at(sorter, from, first);
        batch.count = hr_min_u64(DIGIT_BATCH, count - first);
        sorter->loops->to_digits(&sorter->order, batch.from.keys, batch.count, digit, digits);
        switch (sorter->key_bytes) {
        case 1:
            distribute_keys_sized(batch, 1, sorter->value_bytes);
            break;
        case 2:
            distribute_keys_sized(batch, 2, sorter->value_bytes);
            break;
        case 4:
            distribute_keys_sized(batch, 4, sorter->value_bytes);
            break;
        default:
            distribute_keys_sized(batch, 8, sorter->value_bytes);
        }
    }
}

static void sort_by_byte(const hr_sorter *sorter, hr_items from, size_t count, uint64_t least,
                         uint32_t shift, hr_items to) {
    const hr_key_field digit = {least, shift, BYTE_DIGITS - 1};
    uint64_t places[BYTE_DIGITS] = {0};
    hr_run_count(sorter, from.keys, count, &digit, places);
    for (uint64_t i = 0, place = 0; i < BYTE_DIGITS; i++) {
        const uint64_t digit_count = places[i];
        places[i] = place;
        place += digit_count;
    }
    hr_run_distribute(sorter, from, count, &digit, places, to);
}

/* Comparing. The scratch has two halves, each with room for a word or tag for every item. */

static size_t word_bytes(const hr_sorter *sorter) {
    return sorter->value_bytes != 0 ? sizeof(uint64_t)
                                    : hr_max_u64(sorter->key_bytes, sizeof(uint32_t));
}

static size_t half_bytes(const hr_sorter *sorter, size_t count) {
    return hr_round_up(count * word_bytes(sorter), CACHE_LINE_BYTES);
}

size_t hr_run_scratch_bytes(const hr_sorter *sorter, size_t count) {
    return 2 * half_bytes(sorter, count);
}

uint64_t hr_run_capacity(const hr_sorter *sorter) {
    if (sorter->key_bytes < sizeof(uint32_t)) {
        return MAX_COUNTED_ITEMS;
    }
    return sorter->value_bytes != 0 ? (uint64_t)1 << HR_TAG_INDEX_BITS : HR_QUICK_MAX_WORDS;
}

/* Equal keys are alike, twins apart, so the sort need not be stable. */
static void sort_keys(const hr_sorter *sorter, const char *from, size_t count, char *to,
                      char *scratch) {
    const hr_sort_order *order = &sorter->order;
    const hr_key_loops *loops = sorter->loops;
    char *second_half = scratch + half_bytes(sorter, count);
    const bool has_twins = loops->to_words(order, from, count, scratch);
    const size_t twins = has_twins ? loops->save_twins(order, from, count, second_half) : 0;
    /* Only floats have twins, and their words fit the output. */
    char *spare = word_bytes(sorter) == sorter->key_bytes ? to : second_half;
    hr_quick_sorter(word_bytes(sorter), sorter->simd)(scratch, spare, count);
    loops->from_words(order, scratch, count, to);
    if (has_twins) {
        loops->restore_twins(order, to, count, second_half, twins);
    }
}

HR_INLINE void fetch_sized(const char *from, const uint64_t *tags, size_t count, char *to,
                           size_t bytes) {
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * bytes, from + (uint16_t)tags[i] * bytes, bytes);
    }
}

static void fetch(const char *from, const uint64_t *tags, size_t count, char *to, size_t bytes,
                  char *spare) {
    from = from == to ? memcpy(spare, from, count * bytes) : from;
    switch (bytes) {
    case 1:
        fetch_sized(from, tags, count, to, 1);
        break;
    case 2:
        fetch_sized(from, tags, count, to, 2);
        break;
    case 4:
        fetch_sized(from, tags, count, to, 4);
        break;
    default:
        fetch_sized(from, tags, count, to, 8);
    }
}

/* Sorts each stretch of tags with one field again, by the lowest bits. */
static void break_ties(const hr_sorter *sorter, const char *keys, size_t count, hr_key_field field,
                       uint64_t *tags, char *spare) {
    field.shift = 0;
    for (size_t first = 0, end = 1; end < count; first = end++) {
        while (end < count && (tags[first] ^ tags[end]) >> HR_TAG_INDEX_BITS == 0) {
            end++;
        }
        if (end - first == 1) {
            continue;
        }
        bool is_sorted = true;
        for (size_t i = first; i < end; i++) {
            const uint16_t index = (uint16_t)tags[i];
            sorter->loops->to_tags(&sorter->order, keys + index * sorter->key_bytes, 1, &field,
                                   &tags[i]);
            tags[i] |= index;
            is_sorted &= i == first || tags[i - 1] < tags[i];
        }
        if (!is_sorted) {
            hr_quick_sorter(sizeof *tags, sorter->simd)(tags + first, spare, end - first);
        }
    }
}

/* Tags all differ, and those of equal keys rise with the index, which makes the sort stable. */
static void sort_pairs(const hr_sorter *sorter, hr_items from, size_t count, hr_key_range range,
                       hr_items to, char *scratch) {
    const uint32_t bits = hr_range_bits(range);
    const hr_key_field field = {range.least,
                                bits > HR_TAG_FIELD_BITS ? bits - HR_TAG_FIELD_BITS : 0,
                                ((uint64_t)1 << HR_TAG_FIELD_BITS) - 1};
    uint64_t *tags = (uint64_t *)scratch;
    char *spare = scratch + half_bytes(sorter, count);
    sorter->loops->to_tags(&sorter->order, from.keys, count, &field, tags);
    hr_quick_sorter(sizeof *tags, sorter->simd)(tags, spare, count);
    if (field.shift != 0) {
        break_ties(sorter, from.keys, count, field, tags, spare);
    }
    fetch(from.keys, tags, count, to.keys, sorter->key_bytes, spare);
    fetch(from.values, tags, count, to.values, sorter->value_bytes, spare);
}

void hr_run_sort(const hr_sorter *sorter, hr_items from, size_t count, hr_items to, char *scratch) {
    const bool is_short = count < MIN_COUNTED_ITEMS;
    if (sorter->value_bytes == 0 && (is_short || sorter->key_bytes >= sizeof(uint32_t))) {
        sort_keys(sorter, from.keys, count, to.keys, scratch);
        return;
    }
    const hr_key_range range = sorter->loops->range(&sorter->order, from.keys, count);
    const uint32_t bits = hr_range_bits(range);
    const hr_items between = {scratch, scratch + half_bytes(sorter, count)};
    if (bits == 0) {
        hr_items_copy(sorter, from, count, to);
    } else if (sorter->value_bytes == 0 && bits > 8) {
        sort_keys(sorter, from.keys, count, to.keys, scratch);
    } else if (is_short || bits > 16) {
        sort_pairs(sorter, from, count, range, to, scratch);
    } else if (bits > 8) {
        sort_by_byte(sorter, from, count, range.least, 0, between);
        sort_by_byte(sorter, between, count, range.least, 8, to);
    } else {
        const bool is_apart = from.keys != to.keys && from.values != to.values;
        sort_by_byte(sorter, from, count, range.least, 0, is_apart ? to : between);
        hr_items_copy(sorter, is_apart ? to : between, count, to);
    }
}
