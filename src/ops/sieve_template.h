/* The loops of sieve.h for one SIMD level. sieve.c includes this once for each, with:
 *
 *   NAMED(name)    the name with the level's suffix, as in sort_lanes.h
 *   TARGET         the level's function attribute
 *   VECTOR         its vector type
 *   LANES(bytes)   the words in a vector
 */

TARGET static size_t NAMED(to_words)(const hr_quantile_rules *rules, const void *elements,
                                     size_t count, void *words) {
    switch (rules->format.bytes) {
    case 1:
        return to_narrow_words(rules, elements, count, 1, words);
    case 2:
        return to_narrow_words(rules, elements, count, 2, words);
    case 4:
        return to_narrow_words(rules, elements, count, 4, words);
    default:
        return to_wide_words(rules, elements, count, words);
    }
}

TARGET HR_INLINE void NAMED(fill_last_vector)(char *words, size_t count, int64_t word,
                                              size_t bytes) {
    for (size_t at = count; at % LANES(bytes) != 0; at++) {
        store_portable(words + at * bytes, word, bytes);
    }
}

TARGET HR_INLINE size_t NAMED(count_lanes)(uint32_t mask) {
    return LANES(4) > 1 ? (size_t)__builtin_popcount(mask) : mask;
}

TARGET HR_INLINE size_t NAMED(sift)(hr_sieve *sieve, char *words, size_t count, char *kept,
                                    size_t bytes) {
    hr_sieve own = *sieve;
    const VECTOR low = NAMED(repeat)(own.low, bytes);
    const VECTOR high = NAMED(repeat)(own.high, bytes);
    size_t kept_count = 0;
    NAMED(fill_last_vector)(words, count, own.low, bytes); /* which is neither counted nor kept */
    for (size_t at = 0; at < count; at += LANES(bytes)) {
        const VECTOR vector = NAMED(load)(words + at * bytes, bytes);
        const uint32_t above_low = NAMED(above)(vector, low, bytes);
        const uint32_t between = above_low & NAMED(above)(high, vector, bytes);
        own.below_low += NAMED(count_lanes)(NAMED(above)(low, vector, bytes));
        own.above_low += NAMED(count_lanes)(above_low);
        own.above_high += NAMED(count_lanes)(NAMED(above)(vector, high, bytes));
        NAMED(store)(kept + kept_count * bytes, NAMED(pack)(vector, between, bytes), bytes);
        kept_count += NAMED(count_lanes)(between);
    }
    *sieve = own;
    return kept_count;
}

TARGET static size_t NAMED(keep_between)(hr_sieve *sieve, size_t word_bytes, void *words,
                                         size_t count, void *kept) {
    return word_bytes == 8 ? NAMED(sift)(sieve, words, count, kept, 8)
                           : NAMED(sift)(sieve, words, count, kept, 4);
}

TARGET static void NAMED(drop_key)(hr_key_batch *batch, uint64_t key) {
    const size_t bytes = sizeof key;
    const VECTOR dropped = NAMED(repeat)((int64_t)key, bytes);
    char *keys = (char *)batch->keys;
    size_t kept = 0;
    NAMED(fill_last_vector)(keys, batch->count, (int64_t)key, bytes);
    for (size_t at = 0, count = batch->count; at < count; at += LANES(bytes)) {
        const VECTOR vector = NAMED(load)(keys + at * bytes, bytes);
        const uint32_t others =
            NAMED(above)(vector, dropped, bytes) | NAMED(above)(dropped, vector, bytes);
        NAMED(store)(keys + kept * bytes, NAMED(pack)(vector, others, bytes), bytes);
        kept += NAMED(count_lanes)(others);
    }
    batch->count = kept;
}

static const hr_sieve_loops NAMED(loops) = {NAMED(to_words), NAMED(keep_between), NAMED(drop_key)};

#undef NAMED
#undef TARGET
#undef VECTOR
#undef LANES
