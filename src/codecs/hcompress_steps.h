/* From an HCOMPRESS stream to values, for the type of coefficient that hcompress_inverse.h asks
 * for. The coefficients lie as in the stream: each level's sums in the top left quadrant, which is
 * the next level, with `right` beside them, `down` below and `cross` in the far corner. */
#ifndef HR_CODECS_HCOMPRESS_STEPS_H
#define HR_CODECS_HCOMPRESS_STEPS_H

#include "codecs/hcompress_inverse.h"

/* Appends a byte to each of a row's magnitudes, from the two bytes of each word at `shift`. */
HR_INLINE void append_bytes(word *restrict line, const uint32_t *restrict words, size_t count,
                            uint32_t shift, bool is_first) {
    for (size_t at = 0; at < count / 2; at++) {
        const uint32_t pair = words[at] >> shift;
        line[2 * at] = (is_first ? 0 : line[2 * at] << 8) | (pair & 0xFF);
        line[2 * at + 1] = (is_first ? 0 : line[2 * at + 1] << 8) | (pair >> 8 & 0xFF);
    }
    if (count % 2 != 0) {
        line[count - 1] =
            (is_first ? 0 : line[count - 1] << 8) | (words[count / 2] >> shift & 0xFF);
    }
}

HR_INLINE hr_fault read_quadrant(hr_hcompress *self, word *corner, hr_extent_2d quadrant,
                                 uint32_t planes, hr_planes_reader *read_planes) {
    const size_t words_stride = hr_extent_shrunk(quadrant, 1).columns;
    const uint32_t bytes = planes > 0 ? (planes + 7) / 8 : 1;
    for (uint32_t left = bytes; left > 0; left--) {
        const bool is_first = left == bytes;
        const uint32_t count = is_first ? planes - 8 * (bytes - 1) : 8;
        const hr_fault fault = read_planes(&self->stream, quadrant, count, self->plane_scratch);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
        for (size_t row = 0; row < quadrant.rows; row++) {
            word *line = corner + row * self->shape.columns;
            const uint32_t *words = (const uint32_t *)self->plane_scratch + row / 2 * words_stride;
            const uint32_t shift = row % 2 == 0 ? 0 : 16;
            if (is_first) {
                append_bytes(line, words, quadrant.columns, shift, true);
            } else {
                append_bytes(line, words, quadrant.columns, shift, false);
            }
        }
    }
    return HR_FAULT_NONE;
}

HR_INLINE hr_fault read_magnitudes(hr_hcompress *self, hr_planes_reader *read_planes) {
    const hr_extent_2d first = hr_extent_shrunk(self->shape, 1);
    for (size_t index = 0; index < 4; index++) {
        const size_t lower = index / 2;
        const size_t right = index % 2;
        const hr_extent_2d quadrant = {lower ? self->shape.rows / 2 : first.rows,
                                       right ? self->shape.columns / 2 : first.columns};
        word *corner = (word *)self->coefficients + lower * first.rows * self->shape.columns +
                       right * first.columns;
        const hr_fault fault =
            read_quadrant(self, corner, quadrant, self->planes[lower + right], read_planes);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
    }
    return hr_bits_take(&self->stream, 4) == 0 ? HR_FAULT_NONE : HR_FAULT_HCOMPRESS_CODE;
}

/* The signs start at a whole byte, with a bit for each coefficient that is not zero. */
HR_INLINE hr_fault apply_signs_and_scale(const hr_hcompress *self) {
    hr_bit_stream stream = self->stream;
    stream.position = hr_round_up(stream.position, 8);
    word *coefficients = self->coefficients;
    const word scale = (word)self->scale;
    const size_t count = self->shape.rows * self->shape.columns;
    for (size_t at = 0; at < count;) {
        const uint64_t signs = hr_bits_peek(&stream);
        uint32_t used = 0;
#pragma GCC unroll 4
        for (const size_t end = hr_min_u64(at + HR_BITS_PEEKED - 1, count); at < end; at++) {
            const word magnitude = coefficients[at];
            const word sign = (word)((int64_t)(signs << used) >> 63);
            coefficients[at] = ((magnitude ^ sign) - sign) * scale;
            used += magnitude != 0;
        }
        stream.position += used;
    }
    return hr_bits_overrun(&stream) ? HR_FAULT_TRUNCATED : HR_FAULT_NONE;
}

/* Rows of sums are written in whole blocks. */
HR_INLINE size_t padded_columns(hr_extent_2d shape) {
    return hr_round_up(shape.columns, 2);
}

/* Writes the two rows that one row of a level's blocks gives. */
HR_INLINE void expand_row(const hr_hcompress *self, uint32_t level, size_t index, word *rows) {
    const hr_extent_2d shape = hr_extent_shrunk(self->shape, level);
    const hr_extent_2d blocks = hr_extent_shrunk(shape, 1);
    const size_t stride = self->shape.columns;
    word *coefficients = self->coefficients;
    block_row row = {.sums = (const word *)self->sums[level % 2] + index * padded_columns(blocks),
                     .sums_stride = padded_columns(blocks),
                     .down = self->zeros,
                     .right = coefficients + index * stride + blocks.columns,
                     .cross = self->zeros};
    if (index < shape.rows / 2) {
        row.down = coefficients + (blocks.rows + index) * stride;
        row.cross = row.down + blocks.columns;
    }
    if (self->smoothing != 0) {
        smooth_row(row, index, blocks, (word)self->smoothing);
    }
    invert_row(row, shape.columns, level, rows, rows + padded_columns(shape));
}

typedef void row_expander(const hr_hcompress *self, uint32_t level, size_t index, word *rows);

HR_INLINE hr_fault prepare(hr_hcompress *self, hr_planes_reader *read_planes,
                           row_expander *expand) {
    hr_fault fault = read_magnitudes(self, read_planes);
    fault = fault != HR_FAULT_NONE ? fault : apply_signs_and_scale(self);
    if (fault != HR_FAULT_NONE) {
        return fault;
    }
    memset(self->zeros, 0, hr_extent_shrunk(self->shape, 1).columns * sizeof(word));
    const uint32_t top = hr_extent_levels(self->shape) - 1;
    const word total = (word)(self->total * self->scale);
    /* A lone pixel is not transformed, so it is not the sum of four. */
    const bool is_lone = self->shape.rows * self->shape.columns == 1;
    *(word *)self->sums[top % 2] = is_lone ? 4 * total : rounded(total, (word)4 << top);
    for (uint32_t level = top; level > 0; level--) {
        const hr_extent_2d shape = hr_extent_shrunk(self->shape, level);
        word *sums = self->sums[(level - 1) % 2];
        for (size_t row = 0; row < shape.rows; row += 2) {
            expand(self, level, row / 2, sums + row * padded_columns(shape));
        }
    }
    return HR_FAULT_NONE;
}

HR_INLINE void narrow(const word *restrict row, size_t count, uint32_t width,
                      void *restrict values) {
    if (sizeof(word) == sizeof(uint64_t)) {
        for (size_t at = 0; at < count; at++) {
            ((uint32_t *)values)[at] = (uint32_t)row[at];
        }
    } else if (width == 2) {
        for (size_t at = 0; at < count; at++) {
            ((uint16_t *)values)[at] =
                (uint16_t)larger(smaller(row[at], INT16_MAX), (word)INT16_MIN);
        }
    } else {
        for (size_t at = 0; at < count; at++) {
            ((uint8_t *)values)[at] = (uint8_t)larger(smaller(row[at], UINT8_MAX), 0);
        }
    }
}

HR_INLINE void finish_rows(const hr_hcompress *self, size_t count, row_expander *expand) {
    const size_t columns = self->shape.columns;
    for (size_t row = 0; row < count; row++) {
        if (row % 2 == 0) {
            expand(self, 0, (self->rows_done + row) / 2, self->row_pair);
        }
        narrow((const word *)self->row_pair + row % 2 * padded_columns(self->shape), columns,
               self->width, self->values + row * columns * self->width);
    }
}

/* One copy serves every level. */
__attribute__((noinline)) static void expand_portable(const hr_hcompress *self, uint32_t level,
                                                      size_t index, word *rows) {
    expand_row(self, level, index, rows);
}

static hr_fault prepare_portable(hr_hcompress *self) {
    return prepare(self, hr_read_planes_portable, expand_portable);
}

static void finish_portable(const hr_hcompress *self, size_t count) {
    finish_rows(self, count, expand_portable);
}

#if HR_HAVE_X86_LEVELS
__attribute__((noinline)) HR_TARGET_AVX2 static void
expand_avx2(const hr_hcompress *self, uint32_t level, size_t index, word *rows) {
    expand_row(self, level, index, rows);
}

HR_TARGET_AVX2 static hr_fault prepare_avx2(hr_hcompress *self) {
    return prepare(self, hr_read_planes_avx2, expand_avx2);
}

HR_TARGET_AVX2 static void finish_avx2(const hr_hcompress *self, size_t count) {
    finish_rows(self, count, expand_avx2);
}
#endif

static const hr_hcompress_steps steps_by_level[] = {
    [HR_SIMD_AUTO] = {prepare_portable, finish_portable},
    [HR_SIMD_PORTABLE] = {prepare_portable, finish_portable},
#if HR_HAVE_X86_LEVELS
    [HR_SIMD_AVX2] = {prepare_avx2, finish_avx2},
    [HR_SIMD_AVX512] = {prepare_avx2, finish_avx2},
#endif
};

#endif
