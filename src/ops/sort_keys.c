#include "ops/sort_keys.h"

#include "core/cpu.h"

#define LEVEL(name) name##_portable
#define TARGET
#include "ops/sort_keys_widths.h"

#if HR_HAVE_X86_LEVELS
#define LEVEL(name) name##_avx2
#define TARGET HR_TARGET_AVX2
#include "ops/sort_keys_widths.h"

#define LEVEL(name) name##_avx512
#define TARGET HR_TARGET_AVX512
#include "ops/sort_keys_widths.h"
#endif

const hr_key_loops *hr_key_loops_for(size_t key_bytes, hr_simd simd) {
    static const hr_key_loops *const *const levels[] = {
        [HR_SIMD_PORTABLE] = widths_portable,
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = widths_avx2,
        [HR_SIMD_AVX512] = widths_avx512,
#endif
    };
    return levels[simd][__builtin_ctzll(key_bytes)];
}
