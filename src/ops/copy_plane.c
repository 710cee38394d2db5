/* Everything here is inlined into one function for each item size and SIMD level, where `size` is a
 * constant. The compiler then vectorises the loops whose strides it knows. */
#include "ops/copy_plane.h"

#include "core/cpu.h"

#include <string.h>

#if HR_HAVE_X86_LEVELS
#include <emmintrin.h>
#endif

enum {
    SQUARE_BYTES = 16, /* the side of a square that is transposed in registers */
    SHORT_LINE = 8     /* items that cost less than starting a loop */
};

HR_INLINE void copy_stepped(char *restrict to, int64_t to_stride, const char *restrict from,
                            int64_t from_stride, int64_t count, int64_t size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_stride, from + i * from_stride, (size_t)size);
    }
}

/* The known steps are those of fills, reversals, complex numbers and colour channels. */
HR_INLINE void copy_line(char *to, const char *from, hr_copy_axis line, int64_t size) {
    const int64_t count = (int64_t)line.extent;
    const int64_t step = line.to_stride == size ? line.from_stride : INT64_MAX;
    if (step == size) {
        memcpy(to, from, (size_t)(count * size));
    } else if (step == 0 && size == 1) {
        memset(to, *from, (size_t)count);
    } else if (step == 0) {
        copy_stepped(to, size, from, 0, count, size);
    } else if (step == -size) {
        copy_stepped(to, size, from, -size, count, size);
    } else if (step == 2 * size) {
        copy_stepped(to, size, from, 2 * size, count, size);
    } else if (step == 3 * size) {
        copy_stepped(to, size, from, 3 * size, count, size);
    } else if (step == 4 * size) {
        copy_stepped(to, size, from, 4 * size, count, size);
    } else {
        copy_stepped(to, line.to_stride, from, line.from_stride, count, size);
    }
}

HR_INLINE void copy_lines(char *to, const char *from, hr_copy_axis inner, hr_copy_axis outer,
                          int64_t size) {
    const bool swaps = inner.extent < SHORT_LINE && inner.extent < outer.extent;
    const hr_copy_axis line = swaps ? outer : inner;
    const hr_copy_axis across = swaps ? inner : outer;
    for (int64_t i = 0; i < (int64_t)across.extent; i++) {
        copy_line(to + i * across.to_stride, from + i * across.from_stride, line, size);
    }
}

#if HR_HAVE_X86_LEVELS
HR_INLINE void interleave(__m128i a, __m128i b, int64_t size, __m128i *halves) {
    halves[0] = size == 1   ? _mm_unpacklo_epi8(a, b)
                : size == 2 ? _mm_unpacklo_epi16(a, b)
                : size == 4 ? _mm_unpacklo_epi32(a, b)
                            : _mm_unpacklo_epi64(a, b);
    halves[1] = size == 1   ? _mm_unpackhi_epi8(a, b)
                : size == 2 ? _mm_unpackhi_epi16(a, b)
                : size == 4 ? _mm_unpackhi_epi32(a, b)
                            : _mm_unpackhi_epi64(a, b);
}

/* Interleaving a square's upper half with its lower rotates the bits of each item's index by one,
 * so log2(side) rounds exchange row and column. */
HR_INLINE void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                                int64_t size) {
    const int64_t side = SQUARE_BYTES / size;
    __m128i rows[2][SQUARE_BYTES];
    int turn = 0;
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        rows[0][i] = _mm_loadu_si128((const void *)(from + i * from_pitch));
    }
#pragma GCC unroll 4
    for (int64_t round = 1; round < side; round *= 2, turn ^= 1) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++) {
            interleave(rows[turn][i], rows[turn][i + side / 2], size, &rows[turn ^ 1][2 * i]);
        }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        _mm_storeu_si128((void *)(to + i * to_pitch), rows[turn][i]);
    }
}
#else
HR_INLINE void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                                int64_t size) {
    for (int64_t i = 0; i < SQUARE_BYTES / size; i++) {
        copy_stepped(to + i * to_pitch, size, from + i * size, from_pitch, SQUARE_BYTES / size,
                     size);
    }
}
#endif

/* Wide items move in blocks of several squares, so as to use more of each line of the cache. */
HR_INLINE int64_t block_side(int64_t size) {
    return size == 1 ? SQUARE_BYTES : size == 8 ? SHORT_LINE / 2 : SHORT_LINE;
}

/* No hardware follows so many rows at once, which costs 8-byte items a third of their speed. Two
 * blocks share each line of the source, so each fetches half of the rows, two lines ahead. */
HR_INLINE void prefetch_wide_block(const char *from, int64_t from_pitch, int64_t y) {
    for (int64_t i = 0; i < 2; i++) {
        __builtin_prefetch(from + (i + (y & 4) / 2) * from_pitch + (y + 16) * 8);
    }
}

HR_INLINE void transpose_block(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                               int64_t size) {
#pragma GCC unroll 4
    for (int64_t y = 0; y < block_side(size); y += SQUARE_BYTES / size) {
#pragma GCC unroll 4
        for (int64_t x = 0; x < block_side(size); x += SQUARE_BYTES / size) {
            transpose_square(to + y * to_pitch + x * size, to_pitch,
                             from + x * from_pitch + y * size, from_pitch, size);
        }
    }
}

/* The last block of a line moves back to overlap the one before it. */
HR_INLINE int64_t next_block(int64_t start, int64_t side, uint64_t extent) {
    const int64_t last = (int64_t)extent - side;
    return start == last || start + side < last ? start + side : last;
}

HR_INLINE void copy_plane(char *to, const char *from, hr_copy_axis inner, hr_copy_axis outer,
                          int64_t size) {
    const int64_t side = block_side(size);
    const bool crosses =
        inner.to_stride == size && outer.from_stride == size && inner.from_stride != size;
    if (!crosses ||
        hr_min_u64(inner.extent, outer.extent) < hr_max_u64((uint64_t)side, SHORT_LINE)) {
        copy_lines(to, from, inner, outer, size);
        return;
    }
    for (int64_t y = 0; y < (int64_t)outer.extent; y = next_block(y, side, outer.extent)) {
        for (int64_t x = 0; x < (int64_t)inner.extent; x = next_block(x, side, inner.extent)) {
            if (size == 8) {
                prefetch_wide_block(from + x * inner.from_stride, inner.from_stride, y);
            }
            transpose_block(to + y * outer.to_stride + x * size, outer.to_stride,
                            from + x * inner.from_stride + y * size, inner.from_stride, size);
        }
    }
}

#define PLANE_KERNEL(level, target, size)                                                          \
    target static void copy_plane_##level##_##size(char *to, const char *from, hr_copy_axis inner, \
                                                   hr_copy_axis outer) {                           \
        copy_plane(to, from, inner, outer, size);                                                  \
    }
#define PLANE_KERNELS(level, target)                                                               \
    PLANE_KERNEL(level, target, 1)                                                                 \
    PLANE_KERNEL(level, target, 2)                                                                 \
    PLANE_KERNEL(level, target, 4)                                                                 \
    PLANE_KERNEL(level, target, 8)                                                                 \
    static const hr_copy_plane_fn level##_kernels[] = {                                            \
        copy_plane_##level##_1, copy_plane_##level##_2, copy_plane_##level##_4,                    \
        copy_plane_##level##_8};

PLANE_KERNELS(portable, )
#if HR_HAVE_X86_LEVELS
PLANE_KERNELS(avx2, HR_TARGET_AVX2) /* which already waits for memory, so it serves AVX-512 too */
#endif

hr_copy_plane_fn hr_copy_plane_kernel(uint32_t item_bytes, hr_simd simd) {
#if HR_HAVE_X86_LEVELS
    if (simd >= HR_SIMD_AVX2) {
        return avx2_kernels[__builtin_ctz(item_bytes)];
    }
#endif
    (void)simd;
    return portable_kernels[__builtin_ctz(item_bytes)];
}
