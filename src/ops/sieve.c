#include "ops/sieve.h"

#include "ops/sort_lanes.h"

HR_INLINE size_t to_narrow_words(const hr_quantile_rules *rules, const void *restrict elements,
                                 size_t count, size_t bytes, uint32_t *restrict words) {
    const uint32_t sign_bit = (uint32_t)rules->format.sign_bit;
    const uint32_t fold = rules->format.is_float ? UINT32_MAX : 0;
    const uint32_t first_missing = (uint32_t)rules->first_missing;
    const uint32_t missing_keys = (uint32_t)rules->missing_keys;
    uint32_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t key = hr_narrow_key(elements, i, bytes, sign_bit, fold);
        const uint32_t if_missing = 0 - (uint32_t)(key - first_missing < missing_keys);
        missing -= if_missing;
        words[i] = (key | if_missing) ^ 1U << 31;
    }
    return missing;
}

HR_INLINE size_t to_wide_words(const hr_quantile_rules *rules, const void *restrict elements,
                               size_t count, uint64_t *restrict words) {
    const uint64_t sign_bit = rules->format.sign_bit;
    const uint64_t fold = rules->format.is_float ? UINT64_MAX : 0;
    const uint64_t first_missing = rules->first_missing;
    const uint64_t missing_keys = rules->missing_keys;
    uint64_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = hr_wide_key(elements, i, sign_bit, fold);
        const uint64_t if_missing = 0 - (uint64_t)(key - first_missing < missing_keys);
        missing -= if_missing;
        words[i] = (key | if_missing) ^ (uint64_t)1 << 63;
    }
    return missing;
}

#define NAMED(name) name##_portable
#define TARGET
#define VECTOR int64_t
#define LANES(bytes) ((size_t)1)
#include "ops/sieve_template.h"

#if HR_HAVE_X86_LEVELS
#define NAMED(name) name##_avx2
#define TARGET HR_TARGET_AVX2
#define VECTOR __m256i
#define LANES(bytes) (32 / (bytes))
#include "ops/sieve_template.h"

#define NAMED(name) name##_avx512
#define TARGET HR_TARGET_AVX512
#define VECTOR __m512i
#define LANES(bytes) (64 / (bytes))
#include "ops/sieve_template.h"
#endif

const hr_sieve_loops *hr_sieve_loops_for(hr_simd simd) {
    static const hr_sieve_loops *const levels[] = {
        [HR_SIMD_PORTABLE] = &loops_portable,
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = &loops_avx2,
        [HR_SIMD_AVX512] = &loops_avx512,
#endif
    };
    return levels[simd];
}
