/* The CPU's loops from keys to what it sorts by, for each width of key and SIMD level. */
#ifndef HR_OPS_SORT_KEYS_H
#define HR_OPS_SORT_KEYS_H

#include "ops/sort_order.h"

#include <headrace/context.h>

/* A tag is a signed word with 47 bits of a key's field above the key's index. */
enum {
    HR_TAG_INDEX_BITS = 16,
    HR_TAG_FIELD_BITS = 47
};

typedef struct hr_key_range {
    uint64_t least; /* ordinals */
    uint64_t greatest;
} hr_key_range;

/* A key's field is (ordinal - least) >> shift & mask. */
typedef struct hr_key_field {
    uint64_t least;
    uint32_t shift;
    uint64_t mask;
} hr_key_field;

/* A word is an ordinal as a signed integer, of 4 bytes or the key's 8. */
typedef struct hr_key_loops {
    hr_key_range (*range)(const hr_sort_order *order, const void *keys, size_t count);
    /* True if there are twins: keys that their words do not give back, as -0.0 and most NaNs. */
    bool (*to_words)(const hr_sort_order *order, const void *keys, size_t count, void *words);
    void (*from_words)(const hr_sort_order *order, const void *words, size_t count, void *keys);
    void (*to_digits)(const hr_sort_order *order, const void *keys, size_t count,
                      const hr_key_field *field, uint16_t *digits);
    void (*to_tags)(const hr_sort_order *order, const void *keys, size_t count,
                    const hr_key_field *field, uint64_t *tags);
    /* Copies out the zeros and NaNs, and returns how many there are. */
    size_t (*save_twins)(const hr_sort_order *order, const void *keys, size_t count, void *saved);
    /* Writes them over the zeros and NaNs of the sorted keys. */
    void (*restore_twins)(const hr_sort_order *order, void *keys, size_t count, const void *saved,
                          size_t saved_count);
} hr_key_loops;

const hr_key_loops *hr_key_loops_for(size_t key_bytes, hr_simd simd);

#endif
