/* Included by cumsum_chunk.c once for each kind, with these defined:
 *
 *     NAMED(name)   the kind's own version of a name
 *     IN, OUT       the types of the items and of the stored sums
 *     FLOAT         for floats
 */
#ifdef FLOAT
#define SUM double
#define MEMBER as_float
#else
#define SUM OUT
#define MEMBER as_uint
#endif

HR_INLINE SUM NAMED(term)(IN item, hr_cumsum_rules rules) {
#ifdef FLOAT
    return rules.skips_nan && isnan(item) ? 0 : item;
#else
    const SUM sign_bit = sizeof(IN) < sizeof(SUM) ? (SUM)rules.sign_bit : 0;
    return (SUM)((item ^ sign_bit) - sign_bit);
#endif
}

HR_INLINE SUM NAMED(add_up)(const IN *items, size_t count, hr_cumsum_rules rules) {
    SUM total = (SUM) - (SUM)0;
    size_t i = 0;
#ifdef FLOAT
    SUM columns[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++) {
        columns[column] = total;
    }
    for (; i + COLUMNS <= count; i += COLUMNS) {
#pragma GCC unroll 1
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
    const SUM total = NAMED(add_up)(items, count, rules);
#ifdef FLOAT
    /* Which of two NaNs an addition passes on depends on how it was compiled. */
    return (hr_scalar){.as_float = isnan(total) ? NAN : total};
#else
    return (hr_scalar){.as_uint = total};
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

static void NAMED(store_sums)(const void *input, size_t count, hr_cumsum_rules rules,
                              hr_scalar before, void *output) {
    const IN *items = input;
    OUT *sums = output;
    SUM sum = (SUM)before.MEMBER;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const SUM earlier = sum;
        sum += NAMED(term)(items[i], rules);
        sums[i] = (OUT)(rules.is_exclusive ? earlier : sum);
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
