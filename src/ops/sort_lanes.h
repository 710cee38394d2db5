/* The vector operations under sort_quick_template.h, for each SIMD level. A lane is a signed word
 * of `bytes`, which is always the constant 4 or 8.
 *
 *   load_some, store_some   the first `count` lanes, up to all; the others load as `filler`
 *   across                  lane i takes lane i ^ bits
 *   blend                   from `set` in the lanes whose index has `bit`, and else from `clear`
 *   zip                     the lanes of one half of a and of b, in turns
 *   above                   a bit for each lane that is greater than the pivot's
 *   pack                    moves the lanes of such a mask to the front
 */
#ifndef HR_OPS_SORT_LANES_H
#define HR_OPS_SORT_LANES_H

#include "core/basics.h"
#include "core/cpu.h"

/* Portable C has vectors of one lane, and so needs no across, blend or zip. */

HR_INLINE int64_t load_portable(const char *at, size_t bytes) {
    return bytes == 8 ? *(const int64_t *)at : *(const int32_t *)at;
}

HR_INLINE void store_portable(char *at, int64_t word, size_t bytes) {
    if (bytes == 8) {
        *(int64_t *)at = word;
    } else {
        *(int32_t *)at = (int32_t)word;
    }
}

HR_INLINE int64_t load_some_portable(const char *at, size_t count, int64_t filler, size_t bytes) {
    return count > 0 ? load_portable(at, bytes) : filler;
}

HR_INLINE void store_some_portable(char *at, size_t count, int64_t word, size_t bytes) {
    if (count > 0) {
        store_portable(at, word, bytes);
    }
}

#define least_portable(a, b, bytes) ((void)(bytes), (a) < (b) ? (a) : (b))
#define greatest_portable(a, b, bytes) ((a) < (b) ? (b) : (a))
#define repeat_portable(word, bytes) (word)
#define above_portable(word, pivot, bytes) ((uint32_t)((word) > (pivot)))
#define pack_portable(word, mask, bytes) (word)

#if HR_HAVE_X86_LEVELS
#include <immintrin.h>

#define AVX2 HR_TARGET_AVX2 HR_INLINE
#define AVX512 HR_TARGET_AVX512 HR_INLINE

AVX2 __m256i load_avx2(const char *at, size_t bytes) {
    (void)bytes;
    return _mm256_loadu_si256((const __m256i *)at);
}

AVX2 void store_avx2(char *at, __m256i vector, size_t bytes) {
    (void)bytes;
    _mm256_storeu_si256((__m256i *)at, vector);
}

AVX2 __m256i first_lanes_avx2(size_t count, size_t bytes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(count * bytes / 4)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

AVX2 __m256i load_some_avx2(const char *at, size_t count, __m256i filler, size_t bytes) {
    const __m256i mask = first_lanes_avx2(count, bytes);
    return _mm256_maskload_epi32((const int *)at, mask) | _mm256_andnot_si256(mask, filler);
}

/* Masked stores are slow on AMD's cores. */
AVX2 void store_some_avx2(char *at, size_t count, __m256i vector, size_t bytes) {
    if (count * bytes == sizeof vector) {
        store_avx2(at, vector, bytes);
    } else if (count > 0) {
        _mm256_maskstore_epi32((int *)at, first_lanes_avx2(count, bytes), vector);
    }
}

AVX2 __m256i repeat_avx2(int64_t word, size_t bytes) {
    return bytes == 8 ? _mm256_set1_epi64x(word) : _mm256_set1_epi32((int)word);
}

AVX2 __m256i least_avx2(__m256i a, __m256i b, size_t bytes) {
    return bytes == 8 ? _mm256_xor_si256(a, (a ^ b) & _mm256_cmpgt_epi64(a, b))
                      : _mm256_min_epi32(a, b);
}

AVX2 __m256i greatest_avx2(__m256i a, __m256i b, size_t bytes) {
    return bytes == 8 ? _mm256_xor_si256(b, (a ^ b) & _mm256_cmpgt_epi64(a, b))
                      : _mm256_max_epi32(a, b);
}

AVX2 __m256i across_avx2(__m256i vector, size_t bits, size_t bytes) {
    switch (bits * bytes / 4) {
    case 1:
        return _mm256_shuffle_epi32(vector, 0xb1);
    case 2:
        return _mm256_shuffle_epi32(vector, 0x4e);
    case 3:
        return _mm256_shuffle_epi32(vector, 0x1b);
    case 6:
        return _mm256_permute4x64_epi64(vector, 0x1b);
    default: /* 7, since no network compares lanes 4 or 5 apart */
        return _mm256_permutevar8x32_epi32(vector, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
    }
}

AVX2 __m256i blend_avx2(__m256i clear, __m256i set, size_t bit, size_t bytes) {
    return bit * bytes == 4   ? _mm256_blend_epi32(clear, set, 0xaa)
           : bit * bytes == 8 ? _mm256_blend_epi32(clear, set, 0xcc)
                              : _mm256_blend_epi32(clear, set, 0xf0);
}

AVX2 __m256i zip_avx2(__m256i a, __m256i b, bool upper, size_t bytes) {
    const __m256i low = bytes == 8 ? _mm256_unpacklo_epi64(a, b) : _mm256_unpacklo_epi32(a, b);
    const __m256i high = bytes == 8 ? _mm256_unpackhi_epi64(a, b) : _mm256_unpackhi_epi32(a, b);
    return upper ? _mm256_permute2x128_si256(low, high, 0x31)
                 : _mm256_permute2x128_si256(low, high, 0x20);
}

AVX2 uint32_t above_avx2(__m256i vector, __m256i pivot, size_t bytes) {
    return (uint32_t)(bytes == 8 ? _mm256_movemask_pd((__m256d)_mm256_cmpgt_epi64(vector, pivot))
                                 : _mm256_movemask_ps((__m256)_mm256_cmpgt_epi32(vector, pivot)));
}

/* For each mask, the places of its set bits, a byte each. A mask for 8-byte lanes is doubled. */
#define PLACE(mask, bit)                                                                           \
    ((uint64_t)((mask) >> (bit)&1) * (bit) << 8 * __builtin_popcount((mask) % (1U << (bit))))
#define PLACES(mask)                                                                               \
    (PLACE(mask, 1) | PLACE(mask, 2) | PLACE(mask, 3) | PLACE(mask, 4) | PLACE(mask, 5) |          \
     PLACE(mask, 6) | PLACE(mask, 7))
#define DOUBLED(mask) PLACES(((mask)&1) * 3 + ((mask)&2) * 6 + ((mask)&4) * 12 + ((mask)&8) * 24)
#define FOUR(of, first) of(first), of((first) + 1), of((first) + 2), of((first) + 3)
#define SIXTEEN(of, first)                                                                         \
    FOUR(of, first), FOUR(of, (first) + 4), FOUR(of, (first) + 8), FOUR(of, (first) + 12)
#define ROW(row) SIXTEEN(PLACES, 16 * (row))
#define FOUR_ROWS(first) ROW(first), ROW((first) + 1), ROW((first) + 2), ROW((first) + 3)

static const uint64_t narrow_places[] = {FOUR_ROWS(0), FOUR_ROWS(4), FOUR_ROWS(8), FOUR_ROWS(12)};
static const uint64_t wide_places[] = {SIXTEEN(DOUBLED, 0)};

AVX2 __m256i pack_avx2(__m256i vector, uint32_t mask, size_t bytes) {
    const uint64_t *places = bytes == 8 ? &wide_places[mask] : &narrow_places[mask];
    return _mm256_permutevar8x32_epi32(
        vector, _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)places)));
}

AVX512 __m512i load_avx512(const char *at, size_t bytes) {
    (void)bytes;
    return _mm512_loadu_si512(at);
}

AVX512 void store_avx512(char *at, __m512i vector, size_t bytes) {
    (void)bytes;
    _mm512_storeu_si512(at, vector);
}

AVX512 __m512i load_some_avx512(const char *at, size_t count, __m512i filler, size_t bytes) {
    return _mm512_mask_loadu_epi32(filler, (__mmask16)((1U << count * bytes / 4) - 1), at);
}

AVX512 void store_some_avx512(char *at, size_t count, __m512i vector, size_t bytes) {
    _mm512_mask_storeu_epi32(at, (__mmask16)((1U << count * bytes / 4) - 1), vector);
}

AVX512 __m512i repeat_avx512(int64_t word, size_t bytes) {
    return bytes == 8 ? _mm512_set1_epi64(word) : _mm512_set1_epi32((int)word);
}

AVX512 __m512i least_avx512(__m512i a, __m512i b, size_t bytes) {
    return bytes == 8 ? _mm512_min_epi64(a, b) : _mm512_min_epi32(a, b);
}

/* Intel's cores have one port for a minimum or maximum of this width, and two for logic. */
AVX512 __m512i greatest_avx512(__m512i a, __m512i b, size_t bytes) {
    return _mm512_ternarylogic_epi32(a, b, least_avx512(a, b, bytes), 0x96); /* ^ of all three */
}

AVX512 __m512i across_avx512(__m512i vector, size_t bits, size_t bytes) {
    const __m512i places = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_permutexvar_epi32(places ^ _mm512_set1_epi32((int)(bits * bytes / 4)), vector);
}

AVX512 __m512i blend_avx512(__m512i clear, __m512i set, size_t bit, size_t bytes) {
    const __mmask16 lanes[] = {0xaaaa, 0xcccc, 0xf0f0, 0xff00};
    return _mm512_mask_blend_epi32(lanes[__builtin_ctzll(bit * bytes / 4)], clear, set);
}

AVX512 __m512i zip_avx512(__m512i a, __m512i b, bool upper, size_t bytes) {
    const __m512i narrow =
        _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i wide = _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
    const __m512i places = (bytes == 8 ? wide : narrow) | _mm512_set1_epi32(upper ? 8 : 0);
    return _mm512_permutex2var_epi32(a, places, b);
}

AVX512 uint32_t above_avx512(__m512i vector, __m512i pivot, size_t bytes) {
    return bytes == 8 ? _mm512_cmpgt_epi64_mask(vector, pivot)
                      : _mm512_cmpgt_epi32_mask(vector, pivot);
}

/* The zeroing form waits for its destination's last value on AMD's cores. */
AVX512 __m512i pack_avx512(__m512i vector, uint32_t mask, size_t bytes) {
    return bytes == 8 ? _mm512_mask_compress_epi64(vector, (__mmask8)mask, vector)
                      : _mm512_mask_compress_epi32(vector, (__mmask16)mask, vector);
}
#endif

#endif
