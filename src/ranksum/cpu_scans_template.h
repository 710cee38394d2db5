/* The scans for one SIMD level. cpu_scans.c includes this once for each, with:
 *
 *   NAMED(name)    the name with the level's suffix, which count_below has too
 *   TARGET         the level's function attribute
 */

TARGET static void NAMED(find_range)(hr_words *words) {
    if (hr_word_bytes(words->dtype) == 8) {
        scan_range(words, 8);
    } else {
        scan_range(words, 4);
    }
}

/* For each word, the first run that is not below it. Few buckets hold more than one step passes. */
TARGET HR_INLINE void NAMED(find_runs)(const hr_base *base, const char *words, uint64_t count,
                                       uint32_t *restrict runs, size_t bytes) {
    const hr_buckets buckets = base->buckets;
    const char *base_words = base->words;
    for (uint64_t i = 0; i < count; i++) {
        runs[i] = (uint32_t)hr_bucket_of(&buckets, hr_word_at(words, i, bytes), bytes);
    }
    for (uint64_t i = 0; i < count; i++) {
        const int64_t word = hr_word_at(words, i, bytes);
        const uint32_t *bucket = &buckets.starts[runs[i]];
        const uint32_t passed = NAMED(count_below)(base_words + bucket[0] * bytes, word, bytes);
        runs[i] = bucket[0] + passed;
        if (__builtin_expect(passed >= HR_BASE_PADDING - 1 && runs[i] < bucket[1], 0)) {
            runs[i] = (uint32_t)hr_search_words(base_words, runs[i], bucket[1], word, bytes);
        }
    }
}

/* A value that joins a run of t equal ones adds 3t(t + 1) to the tie term. */
TARGET HR_INLINE uint64_t NAMED(score_words)(const hr_words *words, const hr_base *base,
                                             hr_u128 *ties, size_t bytes) {
    const void *base_words = base->words;
    const uint32_t *starts = base->starts;
    uint32_t runs[BATCH_WORDS];
    uint64_t score = 0;
    hr_u128 third_of_ties = 0;
    uint64_t repeats = 0;
    int64_t before = ~words->least;
    for (uint64_t first = 0; first < words->count; first += BATCH_WORDS) {
        const char *batch = (const char *)words->words + first * bytes;
        const uint64_t count = hr_min_u64(words->count - first, BATCH_WORDS);
        NAMED(find_runs)(base, batch, count, runs, bytes);
        for (uint64_t i = 0; i < count; i++) {
            const int64_t word = hr_word_at(batch, i, bytes);
            const uint64_t run = runs[i];
            const uint64_t below = starts[run];
            const uint64_t not_above = starts[run + (hr_word_at(base_words, run, bytes) == word)];
            score += below + not_above;
            if (ties != NULL) {
                repeats = (repeats + 1) & (0 - (uint64_t)(word == before));
                before = word;
                const uint64_t length = not_above - below + repeats;
                const uint64_t third = length * (length + 1);
                third_of_ties += third;
            }
        }
    }
    if (ties != NULL) {
        *ties += 3 * third_of_ties;
    }
    return score;
}

TARGET static uint64_t NAMED(score)(const hr_words *words, const hr_base *base, hr_u128 *ties) {
    if (hr_word_bytes(words->dtype) == 8) {
        return NAMED(score_words)(words, base, ties, 8);
    }
    return ties != NULL ? NAMED(score_words)(words, base, ties, 4)
                        : NAMED(score_words)(words, base, NULL, 4);
}

TARGET static hr_exact_sum NAMED(sum)(const hr_words *words, const hr_test_rules *rules,
                                      double scale) {
    const hr_test_rules as_they_are = {.scale = HR_SCALE_LINEAR};
    if (rules->scale == HR_SCALE_LOG_UNDO_FIRST || !hr_dtype_is_float(words->dtype)) {
        return add_terms(words, words->dtype, rules, scale);
    }
    return words->dtype == HR_FLOAT32 ? add_terms(words, HR_FLOAT32, &as_they_are, scale)
                                      : add_terms(words, HR_FLOAT64, &as_they_are, scale);
}

#undef NAMED
#undef TARGET
