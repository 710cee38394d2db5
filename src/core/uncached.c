#include "core/uncached.h"

#include "core/cpu.h"

#include <string.h>

#if HR_HAVE_X86_LEVELS
#include <immintrin.h>

HR_TARGET_AVX2 static void copy_avx2(__m256i *to, const char *from, size_t size, bool prefetches) {
#pragma GCC unroll 4
    for (size_t done = 0; done < size; done += sizeof *to) {
        if (prefetches && done % (2 * sizeof *to) == 0) {
            hr_prefetch_next_page(from + done, 1);
        }
        _mm256_stream_si256(to++, _mm256_loadu_si256((const void *)(from + done)));
    }
}
#endif

static void copy(void *to, const void *from, size_t size, hr_simd simd, bool prefetches) {
#if HR_HAVE_X86_LEVELS
    if (simd >= HR_SIMD_AVX2) {
        copy_avx2(to, from, size, prefetches);
        return;
    }
#endif
    (void)simd;
    (void)prefetches;
    memcpy(to, from, size);
}

void hr_uncached_fence(void) {
#if HR_HAVE_X86_LEVELS
    _mm_sfence(); /* no atomic operation orders streaming stores */
#endif
}

void hr_copy_uncached(void *to, const void *from, size_t size, hr_simd simd) {
    copy(to, from, size, simd, false);
    hr_uncached_fence();
}

void hr_stream_uncached(void *to, const void *from, size_t size, hr_simd simd) {
    copy(to, from, size, simd, true);
}
