/* The loops over the words of one class in one gene, for each SIMD level. There is at least one. */
#ifndef HR_RANKSUM_CPU_SCANS_H
#define HR_RANKSUM_CPU_SCANS_H

#include "ranksum/cpu_base.h"
#include "ranksum/exact_sum.h"

typedef struct hr_words {
    hr_dtype dtype;
    uint32_t count;
    void *words;
    int64_t least;
    int64_t greatest;
} hr_words;

typedef struct hr_scans {
    void (*find_range)(hr_words *words);
    /* The sum of 2 below + equal, which count the base's values under each word and at it. If
     * `ties` is not NULL the words are sorted, and it gains what they add to the base's tie term.
     */
    uint64_t (*score)(const hr_words *words, const hr_base *base, hr_u128 *ties);
    /* Of their terms. The scale is not 0. */
    hr_exact_sum (*sum)(const hr_words *words, const hr_test_rules *rules, double scale);
} hr_scans;

const hr_scans *hr_scans_for(hr_simd simd);

#endif
