#include "ops/sort_quick.h"

#include "ops/sort_lanes.h"

#include <string.h>

enum {
    MAX_ROWS = 16, /* vectors in the largest network */
    /* The pivot is the median of this many words, which one network sorts at any level. */
    SAMPLE_WORDS = 15,
    SHORT_SAMPLE_WORDS = 3,
    SHORT_PART_WORDS = 128,
    /* A step either takes an eighth off a part, which 2^31 words allow 161 times, or is
     * followed by one that halves the range of its words, which can happen 64 times. */
    MAX_DEPTH = 161 + 2 * 64 + 1
};

/* Words that are yet to be sorted among themselves. */
typedef struct part {
    size_t count;
    int64_t least; /* bounds, which no word need reach */
    int64_t greatest;
    bool is_in_spare;
    bool halves_range;
} part;

/* Unrolled, a network stays in registers. With a sanitizer's checks on every row it would also take
 * a minute to compile. */
#ifdef __SANITIZE_ADDRESS__
#define UNROLL _Pragma("GCC unroll 1")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

#define NAMED(name) name##_portable
#define TARGET
#define VECTOR int64_t
#define LANES(bytes) ((size_t)1)
#include "ops/sort_quick_template.h"

#if HR_HAVE_X86_LEVELS
#define NAMED(name) name##_avx2
#define TARGET HR_TARGET_AVX2
#define VECTOR __m256i
#define LANES(bytes) (32 / (bytes))
#define HAS_LANES
#include "ops/sort_quick_template.h"

#define NAMED(name) name##_avx512
#define TARGET HR_TARGET_AVX512
#define VECTOR __m512i
#define LANES(bytes) (64 / (bytes))
#define HAS_LANES
#include "ops/sort_quick_template.h"
#endif

hr_quick_fn hr_quick_sorter(size_t word_bytes, hr_simd simd) {
    static const hr_quick_fn sorters[][2] = {
        [HR_SIMD_PORTABLE] = {sort_32_portable, sort_64_portable},
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = {sort_32_avx2, sort_64_avx2},
        [HR_SIMD_AVX512] = {sort_32_avx512, sort_64_avx512},
#endif
    };
    return sorters[simd][word_bytes == sizeof(int64_t)];
}
