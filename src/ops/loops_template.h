/* The body of loops.c, included once for each kind of element. Its parameters:
 *   NAMED(name)  the name with this kind's suffix
 *   ELEMENT      the element's type, which is unsigned for integers
 *   BITS         the unsigned type of the same width
 *   IS_FLOAT     1 or 0
 *
 * The loops are kept simple enough for the compiler to vectorise.
 */
#include "ops/transform_element.h"

#define TOP_BIT ((BITS)1 << (8 * sizeof(BITS) - 1))

HR_INLINE BITS NAMED(bits_of)(ELEMENT x) {
    BITS bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

HR_INLINE ELEMENT NAMED(from_bits)(uint64_t wide) {
    const BITS bits = (BITS)wide;
    ELEMENT x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* An integer itself, and a float's key. */
HR_INLINE BITS NAMED(ordered_bits)(ELEMENT x) {
    const BITS bits = NAMED(bits_of)(x);
    return IS_FLOAT ? (BITS)(bits ^ ((0U - (bits >> (8 * sizeof bits - 1))) | TOP_BIT)) : bits;
}

/* For a float `flip` is a constant, and the sign or nothing: a negation keeps SIMD's own minimum
 * within the compiler's sight. */
HR_INLINE ELEMENT NAMED(flipped)(ELEMENT x, BITS flip) {
#if IS_FLOAT
    return flip != 0 ? -x : x;
#else
    return x ^ flip;
#endif
}

/* The least of the flipped elements. NaN never counts, but is noted. */
HR_INLINE ELEMENT NAMED(least)(const ELEMENT *run, size_t count, BITS flip, ELEMENT greatest,
                               bool *has_nan) {
    enum {
        COLUMNS = LEAST_BYTES / sizeof(ELEMENT)
    };
    ELEMENT least[COLUMNS];
    BITS nans[COLUMNS] = {0};
    for (size_t i = 0; i < COLUMNS; i++) {
        least[i] = greatest;
    }
    size_t done = 0;
    for (; done + COLUMNS <= count; done += COLUMNS) {
        prefetch_beyond(run + done, LEAST_BYTES);
#pragma GCC unroll 4
        for (size_t i = 0; i < COLUMNS; i++) {
            const ELEMENT x = NAMED(flipped)(run[done + i], flip);
            least[i] = x < least[i] ? x : least[i];
            nans[i] |= IS_FLOAT && isnan((double)x) ? (BITS)-1 : 0;
        }
    }
    for (size_t i = 0; done + i < count; i++) {
        const ELEMENT x = NAMED(flipped)(run[done + i], flip);
        least[i] = x < least[i] ? x : least[i];
        nans[i] |= IS_FLOAT && isnan((double)x) ? (BITS)-1 : 0;
    }
    BITS any_nan = 0;
    for (size_t i = 0; i < COLUMNS; i++) {
        greatest = least[i] < greatest ? least[i] : greatest;
        any_nan |= nans[i];
    }
    *has_nan = any_nan != 0;
    return greatest;
}

#if IS_FLOAT

HR_INLINE double NAMED(sum)(const ELEMENT *run, size_t count, bool skip_nan) {
    double columns[SUM_COLUMNS] = {0};
    size_t done = 0;
    for (; done + SUM_COLUMNS <= count; done += SUM_COLUMNS) {
        prefetch_beyond(run + done, SUM_COLUMNS * sizeof(ELEMENT));
#pragma GCC unroll 4
        for (size_t i = 0; i < SUM_COLUMNS; i++) {
            const ELEMENT x = run[done + i];
            columns[i] +=
                NAMED(from_bits)(NAMED(bits_of)(x) & (skip_nan && isnan(x) ? 0 : (BITS)-1));
        }
    }
    double sum = 0;
    for (size_t i = 0; i < SUM_COLUMNS; i++) {
        sum += columns[i];
    }
    for (; done < count; done++) {
        sum += skip_nan && isnan(run[done]) ? 0 : run[done];
    }
    return sum;
}

HR_INLINE void NAMED(add_up)(const hr_reduce_rule *rule, const ELEMENT *run, size_t count,
                             hr_scalar *sum) {
    sum->as_float += rule->skip_nan ? NAMED(sum)(run, count, true) : NAMED(sum)(run, count, false);
}

HR_INLINE bool NAMED(holds)(const ELEMENT *run, size_t count, BITS bits) {
    BITS found = 0;
    for (size_t i = 0; i < count; i++) {
        found |= NAMED(bits_of)(run[i]) == bits ? (BITS)-1 : 0;
    }
    return found != 0;
}

/* A float's own minimum is the fastest, but takes a second look to tell -0.0 from +0.0, and the
 * starting value from an infinity that is really there. */
HR_INLINE uint64_t NAMED(least_rank)(const hr_reduce_rule *rule, const ELEMENT *run, size_t count) {
    const BITS negate = (BITS)rule->flip & TOP_BIT;
    bool has_nan = false;
    ELEMENT least = negate != 0 ? NAMED(least)(run, count, TOP_BIT, INFINITY, &has_nan)
                                : NAMED(least)(run, count, 0, INFINITY, &has_nan);
    if (has_nan &&
        (!rule->skip_nan ||
         (least == INFINITY && !NAMED(holds)(run, count, NAMED(bits_of)(least) ^ negate)))) {
        return rule->nan_rank;
    }
    if (least == 0) {
        const bool is_negative =
            rule->wants_index ? negate != 0 : NAMED(holds)(run, count, TOP_BIT ^ negate);
        least = NAMED(from_bits)(is_negative ? TOP_BIT : 0);
    }
    return NAMED(ordered_bits)(least);
}

/* A mask, which has the elements' width. */
HR_INLINE BITS NAMED(differ)(ELEMENT a, ELEMENT b, uint8_t nan_hits) {
    const bool differ = nan_hits == 0                   ? (a < b) | (a > b)
                        : nan_hits == HR_ONE_NAN_IS_HIT ? (a != b) & (!isnan(a) | !isnan(b))
                                                        : a != b;
    return differ ? (BITS)-1 : 0;
}

#else

HR_INLINE void NAMED(add_up)(const hr_reduce_rule *rule, const ELEMENT *run, size_t count,
                             hr_scalar *sum) {
    /* Keys have no sign, so a word of them can be added up in place, which is faster than widening
     * each. A chunk of narrow ones fits in the word's two halves. */
    const size_t per_word = 8 / sizeof(BITS);
    const uint64_t sign_bits = rule->sign_bit * (UINT64_MAX / (BITS)-1);
    const size_t words = count / per_word;
    uint64_t total = 0;
    for (size_t first = 0; first < words; first += STRETCH_BYTES / sizeof total) {
        prefetch_beyond(run + first * per_word, STRETCH_BYTES);
        const size_t end = hr_min_u64(words, first + STRETCH_BYTES / sizeof total);
#pragma GCC unroll 4
        for (size_t i = first; i < end; i++) {
            uint64_t keys;
            memcpy(&keys, run + i * per_word, sizeof keys);
            keys ^= sign_bits;
            keys = sizeof(BITS) == 1 ? add_neighbours(keys, 8) : keys;
            total += sizeof(BITS) <= 2 ? add_neighbours(keys, 16)
                     : sizeof(BITS) == 4 ? add_neighbours(keys, 32)
                                         : keys;
        }
    }
    total = sizeof(BITS) <= 2 ? add_neighbours(total, 32) : total;
    for (size_t i = words * per_word; i < count; i++) {
        total += run[i] ^ rule->sign_bit;
    }
    sum->as_uint += total - count * rule->sign_bit;
}

HR_INLINE uint64_t NAMED(least_rank)(const hr_reduce_rule *rule, const ELEMENT *run, size_t count) {
    bool has_nan = false;
    return NAMED(least)(run, count, (BITS)(rule->sign_bit ^ rule->flip), (BITS)-1, &has_nan);
}

HR_INLINE BITS NAMED(differ)(ELEMENT a, ELEMENT b, uint8_t nan_hits) {
    (void)nan_hits;
    return a ^ b;
}

#endif

HR_INLINE BITS NAMED(hit)(hr_interval interval, ELEMENT a, ELEMENT b, bool paired,
                          uint8_t nan_hits) {
    if (paired) {
        return NAMED(differ)(a, b, nan_hits);
    }
    return (BITS)(NAMED(ordered_bits)(a) - (BITS)interval.start) <= (BITS)interval.span ? (BITS)-1
                                                                                        : 0;
}

/* `paired` and `nan_hits` are constants wherever this is inlined. */
HR_INLINE size_t NAMED(first_hit)(hr_interval interval, const ELEMENT *a, const ELEMENT *b,
                                  size_t count, bool paired, uint8_t nan_hits) {
    for (size_t first = 0; first < count; first += STRETCH_BYTES / sizeof(ELEMENT)) {
        const size_t end = hr_min_u64(count, first + STRETCH_BYTES / sizeof(ELEMENT));
        prefetch_beyond(a + first, STRETCH_BYTES);
        prefetch_beyond(b + first, paired ? STRETCH_BYTES : 0);
        BITS any = 0;
#pragma GCC unroll 4
        for (size_t i = first; i < end; i++) {
            any |= NAMED(hit)(interval, a[i], b[i], paired, nan_hits);
        }
        for (size_t i = first; any != 0 && i < end; i++) {
            if (NAMED(hit)(interval, a[i], b[i], paired, nan_hits) != 0) {
                return i;
            }
        }
    }
    return count;
}

HR_INLINE size_t NAMED(search)(const hr_search_rule *rule, const ELEMENT *a, const ELEMENT *b,
                               size_t count) {
    if (b == NULL) {
        return NAMED(first_hit)(rule->interval, a, a, count, false, 0);
    }
    if (!IS_FLOAT || rule->nan_hits == 0) {
        return NAMED(first_hit)(rule->interval, a, b, count, true, 0);
    }
    return rule->nan_hits == HR_ONE_NAN_IS_HIT
               ? NAMED(first_hit)(rule->interval, a, b, count, true, HR_ONE_NAN_IS_HIT)
               : NAMED(first_hit)(rule->interval, a, b, count, true, HR_ANY_NAN_IS_HIT);
}

HR_INLINE void NAMED(transform_each)(hr_builtin builtin, const hr_transform_rule *rule,
                                     const ELEMENT *input, ELEMENT *output, size_t count) {
    const ELEMENT operand = NAMED(from_bits)(rule->operand);
    const uint64_t sign_bit = rule->sign_bit;
    HR_INDEPENDENT_ITERATIONS
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        output[i] =
            NAMED(transformed)(builtin, builtin == HR_FILL ? 0 : input[i], operand, sign_bit);
    }
}

HR_INLINE void NAMED(transform)(const hr_transform_rule *rule, const ELEMENT *input,
                                ELEMENT *output, size_t count) {
#define EACH(builtin)                                                                              \
    case builtin:                                                                                  \
        NAMED(transform_each)(builtin, rule, input, output, count);                                \
        break;
    switch (rule->builtin) {
#if IS_FLOAT
        HR_FLOAT_TRANSFORMS(EACH)
#endif
        HR_COMMON_TRANSFORMS(EACH)
    default:
        NAMED(transform_each)(HR_FILL, rule, input, output, count);
    }
#undef EACH
}

#define LEVELLED(name) NAMED(name##_portable)
#define TARGET
#include "ops/loops_level.h"

#if HR_HAVE_X86_LEVELS
#define LEVELLED(name) NAMED(name##_avx2)
#define TARGET HR_TARGET_AVX2
#include "ops/loops_level.h"

#define LEVELLED(name) NAMED(name##_avx512)
#define TARGET HR_TARGET_AVX512
#include "ops/loops_level.h"
#endif

#define LOOPS(level)                                                                               \
    { NAMED(add_up_##level), NAMED(lower_##level), NAMED(search_##level), NAMED(transform_##level) }

static const hr_loops NAMED(levels)[] = {
    [HR_SIMD_PORTABLE] = LOOPS(portable),
#if HR_HAVE_X86_LEVELS
    [HR_SIMD_AVX2] = LOOPS(avx2),
    [HR_SIMD_AVX512] = LOOPS(avx512),
#endif
};

#undef LOOPS
#undef TOP_BIT
#undef NAMED
#undef ELEMENT
#undef BITS
