/* The quicksort for one SIMD level. sort_quick.c includes this once for each, with:
 *
 *   NAMED(name)    the name with the level's suffix, as in sort_lanes.h
 *   TARGET         the level's function attribute
 *   VECTOR         its vector type
 *   LANES(bytes)   the words in a vector
 *   HAS_LANES      defined if there is more than one
 */

TARGET HR_INLINE void NAMED(order_rows)(VECTOR *low, VECTOR *high, size_t bytes) {
    const VECTOR least = NAMED(least)(*low, *high, bytes);
    *high = NAMED(greatest)(*low, *high, bytes);
    *low = least;
}

/* Batcher's odd-even merge sort, of each lane by itself. */
TARGET HR_INLINE void NAMED(sort_columns)(VECTOR *row, size_t rows, size_t bytes) {
    UNROLL
    for (int level = 0; level < __builtin_ctzll(rows); level++) {
        UNROLL
        for (int step = 0; step <= level; step++) {
            const size_t run = (size_t)1 << level;
            const size_t gap = run >> step;
            UNROLL
            for (size_t i = 0; i < rows; i++) {
                if ((i & gap) == gap % run && i / (2 * run) == (i + gap) / (2 * run)) {
                    NAMED(order_rows)(&row[i], &row[i + gap], bytes);
                }
            }
        }
    }
}

#ifdef HAS_LANES
/* A bitonic merge of sorted runs of `run` columns into runs of twice that. With the words in the
 * order of columns, most comparisons are between whole rows and need no shuffle. */
TARGET HR_INLINE void NAMED(merge_columns)(VECTOR *row, size_t rows, size_t run, size_t bytes) {
    UNROLL
    for (size_t i = 0; i < (rows + 1) / 2; i++) {
        VECTOR low = row[i];
        VECTOR high = NAMED(across)(row[rows - 1 - i], 2 * run - 1, bytes);
        NAMED(order_rows)(&low, &high, bytes);
        row[rows - 1 - i] = NAMED(across)(NAMED(blend)(high, low, run, bytes), 2 * run - 1, bytes);
        row[i] = NAMED(blend)(low, high, run, bytes);
    }
    UNROLL
    for (int step = 1; step <= __builtin_ctzll(run); step++) {
        UNROLL
        for (size_t i = 0; i < rows; i++) {
            VECTOR high = NAMED(across)(row[i], run >> step, bytes);
            NAMED(order_rows)(&row[i], &high, bytes);
            row[i] = NAMED(blend)(row[i], high, run >> step, bytes);
        }
    }
    UNROLL
    for (int step = 1; step <= __builtin_ctzll(rows); step++) {
        UNROLL
        for (size_t i = 0; i < rows; i++) {
            if ((i & rows >> step) == 0) {
                NAMED(order_rows)(&row[i], &row[i + (rows >> step)], bytes);
            }
        }
    }
}

/* Each perfect shuffle moves one bit of the row's number below those of the lane's. */
TARGET HR_INLINE void NAMED(columns_to_rows)(VECTOR *row, size_t rows, size_t bytes) {
    UNROLL
    for (int step = 0; step < __builtin_ctzll(rows); step++) {
        VECTOR zipped[MAX_ROWS];
        UNROLL
        for (size_t i = 0; i < rows; i++) {
            zipped[i] = NAMED(zip)(row[i / 2], row[(rows + i) / 2], i % 2 != 0, bytes);
        }
        UNROLL
        for (size_t i = 0; i < rows; i++) {
            row[i] = zipped[i];
        }
    }
}
#endif

/* The words fill more than half of `rows` vectors. */
TARGET HR_INLINE void NAMED(network)(const char *from, char *to, size_t count, size_t rows,
                                     size_t bytes) {
    const size_t lanes = LANES(bytes);
    const VECTOR filler = NAMED(repeat)(bytes == 8 ? INT64_MAX : INT32_MAX, bytes);
    VECTOR row[MAX_ROWS];
    UNROLL
    for (size_t i = 0; i < rows; i++) {
        const size_t first = hr_min_u64(i * lanes, count);
        row[i] = i < rows / 2 ? NAMED(load)(from + i * lanes * bytes, bytes)
                              : NAMED(load_some)(from + first * bytes,
                                                 hr_min_u64(count - first, lanes), filler, bytes);
    }
    NAMED(sort_columns)(row, rows, bytes);
#ifdef HAS_LANES
    UNROLL
    for (int level = 0; level < __builtin_ctzll(lanes); level++) {
        NAMED(merge_columns)(row, rows, (size_t)1 << level, bytes);
    }
    NAMED(columns_to_rows)(row, rows, bytes);
#endif
    UNROLL
    for (size_t i = 0; i < rows; i++) {
        const size_t first = hr_min_u64(i * lanes, count);
        if (i < rows / 2) {
            NAMED(store)(to + i * lanes * bytes, row[i], bytes);
        } else {
            NAMED(store_some)(to + first * bytes, hr_min_u64(count - first, lanes), row[i], bytes);
        }
    }
}

TARGET HR_INLINE void NAMED(least_network)(const char *from, char *to, size_t count, size_t bytes) {
    if (count > 8 * LANES(bytes)) {
        NAMED(network)(from, to, count, 16, bytes);
    } else if (count > 4 * LANES(bytes)) {
        NAMED(network)(from, to, count, 8, bytes);
    } else if (count > 2 * LANES(bytes)) {
        NAMED(network)(from, to, count, 4, bytes);
    } else if (count > LANES(bytes)) {
        NAMED(network)(from, to, count, 2, bytes);
    } else {
        NAMED(network)(from, to, count, 1, bytes);
    }
}

/* Up to MAX_ROWS vectors. `from` and `to` may overlap. */
TARGET static void NAMED(sort_few)(const char *from, char *to, size_t count, size_t bytes) {
    if (bytes == 8) {
        NAMED(least_network)(from, to, count, 8);
    } else {
        NAMED(least_network)(from, to, count, 4);
    }
}

/* From `least` up to, but not including, `greatest`, so that both sides get a smaller range. */
TARGET HR_INLINE int64_t NAMED(choose_pivot)(const char *words, part whole, size_t bytes) {
    if (whole.halves_range) {
        return whole.least + (int64_t)(((uint64_t)whole.greatest - (uint64_t)whole.least) / 2);
    }
    const bool is_short = whole.count < SHORT_PART_WORDS;
    const size_t count = is_short ? SHORT_SAMPLE_WORDS : SAMPLE_WORDS;
    const size_t step = is_short ? whole.count / SHORT_SAMPLE_WORDS : whole.count / SAMPLE_WORDS;
    union {
        int32_t narrow[SAMPLE_WORDS];
        int64_t wide[SAMPLE_WORDS];
    } room;
    char *sample = (char *)&room;
    for (size_t i = 0; i < count; i++) {
        memcpy(sample + i * bytes, words + (i * step + step / 2) * bytes, bytes);
    }
    NAMED(sort_few)(sample, sample, count, bytes);
    const int64_t median = load_portable(sample + count / 2 * bytes, bytes);
    return median < whole.greatest ? median : median - 1;
}

/* Moves the words above the pivot to `highs`, closes up the rest, and returns how many moved. Whole
 * vectors can be stored, since neither end runs ahead of what has been read. */
TARGET HR_INLINE size_t NAMED(partition)(char *words, size_t count, int64_t pivot, char *highs,
                                         size_t bytes) {
    const size_t lanes = LANES(bytes);
    const VECTOR pivots = NAMED(repeat)(pivot, bytes);
    size_t moved = 0;
    size_t at = 0;
    _Pragma("GCC unroll 2") for (; at + lanes <= count; at += lanes) {
        const VECTOR vector = NAMED(load)(words + at * bytes, bytes);
        const uint32_t above = NAMED(above)(vector, pivots, bytes);
        const VECTOR lows = NAMED(pack)(vector, above ^ ((1U << lanes) - 1), bytes);
        NAMED(store)(words + (at - moved) * bytes, lows, bytes);
        NAMED(store)(highs + moved * bytes, NAMED(pack)(vector, above, bytes), bytes);
        moved += lanes > 1 ? (size_t)__builtin_popcount(above) : above;
    }
    const VECTOR rest = NAMED(load_some)(words + at * bytes, count - at, pivots, bytes);
    const uint32_t above = NAMED(above)(rest, pivots, bytes);
    const VECTOR lows = NAMED(pack)(rest, above ^ ((1U << lanes) - 1), bytes);
    NAMED(store_some)(words + (at - moved) * bytes, count - at, lows, bytes);
    NAMED(store_some)(highs + moved * bytes, count - at, NAMED(pack)(rest, above, bytes), bytes);
    return moved + (size_t)__builtin_popcount(above);
}

/* Both arrays are stacks of parts, and the part with the greatest words is on top of one of them.
 * Splitting it moves its upper half to the top of the other. Once small, it goes to its final
 * place, which is above the stack in `words`, as all that is stacked comes before it. */
TARGET HR_INLINE void NAMED(sort)(char *words, char *spare, size_t count, size_t bytes) {
    char *tops[] = {words + count * bytes, spare};
    const int64_t greatest = bytes == 8 ? INT64_MAX : INT32_MAX;
    part parts[MAX_DEPTH];
    parts[0] = (part){count, -greatest - 1, greatest, false, false};
    for (size_t depth = 1; depth > 0;) {
        const part whole = parts[--depth];
        char *start = tops[whole.is_in_spare] -= whole.count * bytes;
        if (whole.count <= MAX_ROWS * LANES(bytes)) {
            count -= whole.count;
            NAMED(sort_few)(start, words + count * bytes, whole.count, bytes);
        } else if (whole.least == whole.greatest) {
            count -= whole.count;
            memmove(words + count * bytes, start, whole.count * bytes);
        } else {
            const int64_t pivot = NAMED(choose_pivot)(start, whole, bytes);
            const size_t highs =
                NAMED(partition)(start, whole.count, pivot, tops[!whole.is_in_spare], bytes);
            const size_t lows = whole.count - highs;
            const size_t too_many = whole.halves_range ? SIZE_MAX : whole.count - whole.count / 8;
            tops[whole.is_in_spare] += lows * bytes;
            tops[!whole.is_in_spare] += highs * bytes;
            parts[depth++] = (part){lows, whole.least, pivot, whole.is_in_spare, lows >= too_many};
            parts[depth++] =
                (part){highs, pivot + 1, whole.greatest, !whole.is_in_spare, highs >= too_many};
        }
    }
}

TARGET static void NAMED(sort_32)(void *words, void *spare, size_t count) {
    NAMED(sort)(words, spare, count, sizeof(int32_t));
}

TARGET static void NAMED(sort_64)(void *words, void *spare, size_t count) {
    NAMED(sort)(words, spare, count, sizeof(int64_t));
}

#undef NAMED
#undef TARGET
#undef VECTOR
#undef LANES
#undef HAS_LANES
