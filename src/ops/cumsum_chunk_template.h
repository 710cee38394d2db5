/* Included by cumsum_chunk.c once for each kind, with these defined:
 *
 *     NAMED(name)   the kind's own version of a name
 *     IN, OUT       the types of the items and of the stored sums
 *     FLOAT         for floats
 */
#ifdef FLOAT
#define SUM double
#define MEMBER as_float
#define NOTHING (-0.0)
#else
#define SUM OUT
#define MEMBER as_uint
#define NOTHING 0
#endif

HR_INLINE SUM NAMED(term)(IN item, hr_cumsum_rules rules) {
#ifdef FLOAT
    const IN number = isnan(item) ? 0 : item;
    return rules.skips_nan ? number : item;
#else
    const SUM sign_bit = sizeof(SUM) == 8 ? (SUM)rules.sign_bit : 0;
    return (SUM)((item ^ sign_bit) - sign_bit);
#endif
}

HR_INLINE SUM NAMED(add_up)(const IN *items, size_t count, hr_cumsum_rules rules) {
    SUM total = NOTHING;
    size_t i = 0;
#ifdef FLOAT
    SUM columns[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++) {
        columns[column] = total;
    }
    for (; i + COLUMNS <= count; i += COLUMNS) {
        for (size_t column = 0; column < COLUMNS; column++) {
            columns[column] += NAMED(term)(items[i + column], rules);
        }
    }
    for (size_t column = 0; column < COLUMNS; column++) {
        total += columns[column];
    }
#endif
    for (; i < count; i++) {
        total += NAMED(term)(items[i], rules);
    }
    return total;
}

HR_INLINE hr_scalar NAMED(total)(const void *items, size_t count, hr_cumsum_rules rules) {
#ifdef FLOAT
    const SUM total = rules.skips_nan
                          ? NAMED(add_up)(items, count, (hr_cumsum_rules){.skips_nan = true})
                          : NAMED(add_up)(items, count, (hr_cumsum_rules){0});
    /* Which of two NaNs an addition passes on depends on how it was compiled. */
    return (hr_scalar){.as_float = isnan(total) ? NAN : total};
#else
    return (hr_scalar){.as_uint = NAMED(add_up)(items, count, rules)};
#endif
}

static hr_scalar NAMED(total_portable)(const void *items, size_t count, hr_cumsum_rules rules) {
    return NAMED(total)(items, count, rules);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static hr_scalar NAMED(total_avx2)(const void *items, size_t count,
                                                  hr_cumsum_rules rules) {
    return NAMED(total)(items, count, rules);
}

HR_TARGET_AVX512 static hr_scalar NAMED(total_avx512)(const void *items, size_t count,
                                                      hr_cumsum_rules rules) {
    return NAMED(total)(items, count, rules);
}
#endif

HR_INLINE void NAMED(add_in_turn)(const IN *items, size_t count, hr_cumsum_rules rules, SUM sum,
                                  OUT *sums) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const SUM earlier = sum;
        sum += NAMED(term)(items[i], rules);
        sums[i] = (OUT)(rules.is_exclusive ? earlier : sum);
    }
}

/* The usual rules get a loop without tests. */
static void NAMED(store_sums)(const void *items, size_t count, hr_cumsum_rules rules,
                              hr_scalar before, void *sums) {
    if (rules.is_exclusive || rules.skips_nan) {
        NAMED(add_in_turn)(items, count, rules, (SUM)before.MEMBER, sums);
    } else {
        const hr_cumsum_rules usual = {.sign_bit = rules.sign_bit};
        NAMED(add_in_turn)(items, count, usual, (SUM)before.MEMBER, sums);
    }
}

static const hr_cumsum_kernels NAMED(kernels) = {
    .total =
        {
            [HR_SIMD_PORTABLE] = NAMED(total_portable),
#if HR_HAVE_X86_LEVELS
            [HR_SIMD_AVX2] = NAMED(total_avx2),
            [HR_SIMD_AVX512] = NAMED(total_avx512),
#endif
        },
    .store_sums = NAMED(store_sums),
};

#undef NAMED
#undef IN
#undef OUT
#undef FLOAT
#undef SUM
#undef MEMBER
#undef NOTHING
