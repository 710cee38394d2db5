/* Undoing one level of the H-transform, for one row of blocks of 2 x 2. The including file defines
 * `word`, an unsigned type, and its twin `signed_word`. Coefficients are signed, but are held
 * unsigned so that those of a damaged stream wrap round. */
#ifndef HR_CODECS_HCOMPRESS_INVERSE_H
#define HR_CODECS_HCOMPRESS_INVERSE_H

#include "codecs/hcompress.h"
#include "core/cpu.h"

/* A block's coefficients: its sum, and how it changes from row to row, from column to column and
 * across both. A block that an odd edge cuts short lacks the changes across that edge. */
typedef struct block_row {
    const word *sums;
    size_t sums_stride;
    word *down;
    word *right;
    word *cross;
} block_row;

/* All ones or all zeros. Choices are made with it, since a compiler may turn others into branches.
 */
HR_INLINE word sign_of(word value) {
    return (word)((signed_word)value >> (8 * sizeof value - 1));
}

HR_INLINE word smaller(word a, word b) {
    return (signed_word)a < (signed_word)b ? a : b;
}

HR_INLINE word larger(word a, word b) {
    return (signed_word)a > (signed_word)b ? a : b;
}

HR_INLINE word shifted_down(word value, uint32_t bits) {
    return (word)((signed_word)value >> bits);
}

/* To the nearest multiple of `unit`, a power of two, with ties away from zero. */
HR_INLINE word rounded(word value, word unit) {
    return (value + unit / 2 - (sign_of(value) & (unit > 1))) & (0 - unit);
}

HR_INLINE word towards_zero(word value, word step) {
    return value - step + (sign_of(value) & 2 * step);
}

/* The encoder rounds off the low bits that follow from the other coefficients of the block. `unit`
 * is the lowest bit that it keeps of `cross`; it keeps one less of the slopes, and two of the sum.
 */
HR_INLINE void invert_block(word sum, word down, word right, word cross, word unit, uint32_t shift,
                            word *upper, word *lower) {
    cross = rounded(cross, unit);
    const word low = cross & unit;
    down = towards_zero(rounded(down, 2 * unit), low);
    right = towards_zero(rounded(right, 2 * unit), low);
    const word next = (cross ^ down ^ right) & 2 * unit;
    sum += low - next + (sign_of(sum) & sign_of(low - 1) & 2 * next);
    upper[0] = shifted_down((sum - down) - (right - cross), shift);
    upper[1] = shifted_down((sum - down) + (right - cross), shift);
    lower[0] = shifted_down((sum + down) - (right + cross), shift);
    lower[1] = shifted_down((sum + down) + (right + cross), shift);
}

/* Writes two rows of `columns`, rounded up to an even number. */
HR_INLINE void invert_row(block_row row, size_t columns, uint32_t level, word *upper, word *lower) {
    const word unit = (word)1 << level;
    const uint32_t shift = level == 0 ? 2 : 1;
    const size_t whole = columns / 2;
    HR_INDEPENDENT_ITERATIONS
    for (size_t at = 0; at < whole; at++) {
        invert_block(row.sums[at], row.down[at], row.right[at], row.cross[at], unit, shift,
                     upper + 2 * at, lower + 2 * at);
    }
    if (columns % 2 != 0) {
        invert_block(row.sums[whole], row.down[whole], 0, 0, unit, shift, upper + 2 * whole,
                     lower + 2 * whole);
    }
}

/* Smoothing moves a coefficient towards what the neighbouring sums suggest, as far as keeps the
 * image monotonic, and by at most `limit`, which is what the loss may have changed it by. `wanted`
 * and its bounds have `bits` more bits than the coefficient. */
HR_INLINE word nudged(word value, word wanted, word least, word most, uint32_t bits, word limit) {
    const word gap = larger(smaller(wanted, most), least) - (value << bits);
    const word step = shifted_down(gap + (sign_of(gap) & (((word)1 << bits) - 1)), bits);
    const bool has_room = (signed_word)least < (signed_word)most;
    return value + (has_room ? larger(smaller(step, limit), 0 - limit) : 0);
}

HR_INLINE void smooth_slopes(word *slopes, const word *sums, size_t stride, size_t count,
                             word limit) {
    const word *before = sums - stride;
    const word *after = sums + stride;
    HR_INDEPENDENT_ITERATIONS
    for (size_t at = 0; at < count; at++) {
        const word into = sums[at] - before[at];
        const word out = after[at] - sums[at];
        slopes[at] = nudged(slopes[at], into + out, smaller(larger(into, out), 0) << 2,
                            larger(smaller(into, out), 0) << 2, 3, limit);
    }
}

HR_INLINE void smooth_crosses(block_row row, size_t blocks, word limit) {
    const word *above = row.sums - row.sums_stride;
    const word *below = row.sums + row.sums_stride;
    HR_INDEPENDENT_ITERATIONS
    for (size_t at = 1; at < blocks - 1; at++) {
        /* For each corner: the step to it, signed as it counts in `cross`, and the slopes' part. */
        const word sum = row.sums[at];
        const word both = 2 * (row.down[at] + row.right[at]);
        const word either = 2 * (row.down[at] - row.right[at]);
        const word steps[4] = {below[at + 1] - sum, sum - below[at - 1], sum - above[at + 1],
                               above[at - 1] - sum};
        const word most =
            smaller(smaller(larger(steps[0], 0) - both, larger(steps[1], 0) + either),
                    smaller(larger(steps[2], 0) - either, larger(steps[3], 0) + both));
        const word least =
            larger(larger(smaller(steps[0], 0) - both, smaller(steps[1], 0) + either),
                   larger(smaller(steps[2], 0) - either, smaller(steps[3], 0) + both));
        row.cross[at] = nudged(row.cross[at], steps[0] + steps[1] + steps[2] + steps[3], least << 4,
                               most << 4, 6, limit);
    }
}

/* Blocks at an edge keep their changes across it. */
HR_INLINE void smooth_row(block_row row, size_t index, hr_extent_2d blocks, word limit) {
    const bool is_inner = index > 0 && index + 1 < blocks.rows;
    if (is_inner) {
        smooth_slopes(row.down, row.sums, row.sums_stride, blocks.columns, limit);
    }
    if (blocks.columns > 2) {
        smooth_slopes(row.right + 1, row.sums + 1, 1, blocks.columns - 2, limit);
    }
    if (is_inner) {
        smooth_crosses(row, blocks.columns, limit);
    }
}

#endif
