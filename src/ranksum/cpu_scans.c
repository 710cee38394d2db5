#include "ranksum/cpu_scans.h"

#include "core/cpu.h"

enum {
    /* Words are looked up this many at a time, one step after another. A single loop would be a
     * chain of five loads, of which a core overlaps too few. */
    BATCH_WORDS = 128
};

/* Narrow words are compared as such, so that a vector holds twice as many. */
HR_INLINE void scan_range(hr_words *words, size_t bytes) {
    int64_t wide[] = {INT64_MAX, INT64_MIN};
    int32_t narrow[] = {INT32_MAX, INT32_MIN};
    for (uint32_t i = 0; i < words->count; i++) {
        const int64_t word = hr_word_at(words->words, i, bytes);
        wide[0] = word < wide[0] ? word : wide[0];
        wide[1] = word > wide[1] ? word : wide[1];
        narrow[0] = (int32_t)word < narrow[0] ? (int32_t)word : narrow[0];
        narrow[1] = (int32_t)word > narrow[1] ? (int32_t)word : narrow[1];
    }
    words->least = bytes == 8 ? wide[0] : narrow[0];
    words->greatest = bytes == 8 ? wide[1] : narrow[1];
}

HR_INLINE hr_exact_sum add_terms(const hr_words *words, hr_dtype dtype, const hr_test_rules *rules,
                                 double scale) {
    hr_exact_sum sum = {0};
    for (uint32_t i = 0; i < words->count; i++) {
        const int64_t word = hr_word_at(words->words, i, hr_word_bytes(dtype));
        hr_sum_add(&sum, hr_term_of(rules, hr_value_of_word(dtype, word)), scale, 1);
    }
    return sum;
}

/* How many of HR_BASE_PADDING sorted words are below `word`; the last may be left out. */
HR_INLINE uint32_t count_below_portable(const void *sorted, int64_t word, size_t bytes) {
    uint32_t count = (uint32_t)(hr_word_at(sorted, 3, bytes) < word) * 4;
    count += (uint32_t)(hr_word_at(sorted, count + 1, bytes) < word) * 2;
    return count + (hr_word_at(sorted, count, bytes) < word);
}

#define NAMED(name) name##_portable
#define TARGET
#include "ranksum/cpu_scans_template.h"

#if HR_HAVE_X86_LEVELS
#include <immintrin.h>

HR_TARGET_AVX2 HR_INLINE uint32_t count_below_avx2(const void *sorted, int64_t word, size_t bytes) {
    const __m256i *vectors = sorted;
    const __m256i below =
        bytes == 4
            ? _mm256_cmpgt_epi32(_mm256_set1_epi32((int)word), _mm256_loadu_si256(vectors))
            : _mm256_packs_epi32(
                  _mm256_cmpgt_epi64(_mm256_set1_epi64x(word), _mm256_loadu_si256(vectors)),
                  _mm256_cmpgt_epi64(_mm256_set1_epi64x(word), _mm256_loadu_si256(vectors + 1)));
    return (uint32_t)__builtin_popcount((uint32_t)_mm256_movemask_ps((__m256)below));
}

#define NAMED(name) name##_avx2
#define TARGET HR_TARGET_AVX2
#include "ranksum/cpu_scans_template.h"

#define count_below_avx512 count_below_avx2
#define NAMED(name) name##_avx512
#define TARGET HR_TARGET_AVX512
#include "ranksum/cpu_scans_template.h"
#endif

const hr_scans *hr_scans_for(hr_simd simd) {
    static const hr_scans levels[] = {
        [HR_SIMD_PORTABLE] = {find_range_portable, score_portable, sum_portable},
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = {find_range_avx2, score_avx2, sum_avx2},
        [HR_SIMD_AVX512] = {find_range_avx512, score_avx512, sum_avx512},
#endif
    };
    return &levels[simd];
}
