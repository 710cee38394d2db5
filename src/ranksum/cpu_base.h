/* A gene's base: the values that its classes are ranked in, sorted once into runs of equal ones.
 * Each bin is a run as well, and so are the zeros. */
#ifndef HR_RANKSUM_CPU_BASE_H
#define HR_RANKSUM_CPU_BASE_H

#include "ranksum/cpu_plan.h"

typedef struct hr_word_range {
    int64_t least;
    int64_t greatest;
} hr_word_range;

/* Equal stretches of words, each of which knows its first run. They cover a range on either side of
 * zero, as a float's usual words are far from it. Any other word belongs to the nearest. */
typedef struct hr_buckets {
    hr_word_range negative;
    hr_word_range positive;
    uint32_t shift;
    const uint32_t *starts;
} hr_buckets;

typedef struct hr_base {
    uint32_t runs;
    const void *words;      /* of each run; padded with the greatest word */
    const uint32_t *starts; /* how many values are below each run; padded with all of them */
    uint32_t run_of_bin[HR_BINS];
    hr_buckets buckets;
    bool is_constant;
    int64_t least_listed; /* if any word is listed */
    hr_u128 ties;         /* only if they are corrected */
} hr_base;

/* The `listed` words start HR_BINS places into the ranker's base_words. There are `bin_count` bins,
 * the first of which counts the zeros. About `lookups` words will be looked for. */
void hr_base_make(const hr_cpu_plan *plan, const hr_ranker *ranker, uint32_t listed,
                  const uint32_t *bins, uint32_t bin_count, uint32_t lookups, hr_base *base);

/* How far into the range a word is. Narrow ones are kept so, as a vector holds twice as many. */
HR_INLINE uint64_t hr_offset_within(hr_word_range range, int64_t word, size_t bytes) {
    if (bytes == 4) {
        const int32_t least = (int32_t)range.least;
        const int32_t greatest = (int32_t)range.greatest;
        const int32_t raised = (int32_t)word > least ? (int32_t)word : least;
        return (uint32_t)(raised < greatest ? raised : greatest) - (uint32_t)least;
    }
    const int64_t raised = word > range.least ? word : range.least;
    return (uint64_t)(raised < range.greatest ? raised : range.greatest) - (uint64_t)range.least;
}

HR_INLINE uint64_t hr_bucket_of(const hr_buckets *buckets, int64_t word, size_t bytes) {
    const uint64_t offset = hr_offset_within(buckets->negative, word, bytes) +
                            hr_offset_within(buckets->positive, word, bytes);
    return bytes == 4 ? (uint32_t)offset >> buckets->shift : offset >> buckets->shift;
}

/* The first of the words from `low` up to `high` that is not below `word`, or else `high`. */
HR_INLINE uint64_t hr_search_words(const void *words, uint64_t low, uint64_t high, int64_t word,
                                   size_t bytes) {
    for (uint64_t left = high - low; left > 0; left /= 2) {
        low += hr_word_at(words, low + left / 2, bytes) < word ? left - left / 2 : 0;
    }
    return low;
}

#endif
