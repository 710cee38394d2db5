/* A quadtree is walked through lists of its nodes, so a sparse plane costs little, however large.
 */
#include "codecs/hcompress_planes.h"

#include "core/cpu.h"

enum {
    PLANE_PLAIN = 0x0,
    PLANE_QUADTREE = 0xF,
    LONGEST_CODE = 6,
    CODES_PER_PEEK = HR_BITS_PEEKED / LONGEST_CODE
};

/* The format's fixed Huffman code, by the next LONGEST_CODE bits. */
/* clang-format off */
static const uint8_t code_values[1 << LONGEST_CODE] = {
     1,  1,  1,  1,  1,  1,  1,  1,    2,  2,  2,  2,  2,  2,  2,  2,
     4,  4,  4,  4,  4,  4,  4,  4,    8,  8,  8,  8,  8,  8,  8,  8,
     3,  3,  3,  3,  5,  5,  5,  5,   10, 10, 10, 10, 12, 12, 12, 12,
    15, 15, 15, 15,  6,  6,  7,  7,    9,  9, 11, 11, 13, 13,  0, 14};
static const uint8_t code_lengths[1 << LONGEST_CODE] = {
     3,  3,  3,  3,  3,  3,  3,  3,    3,  3,  3,  3,  3,  3,  3,  3,
     3,  3,  3,  3,  3,  3,  3,  3,    3,  3,  3,  3,  3,  3,  3,  3,
     4,  4,  4,  4,  4,  4,  4,  4,    4,  4,  4,  4,  4,  4,  4,  4,
     4,  4,  4,  4,  5,  5,  5,  5,    5,  5,  5,  5,  5,  5,  6,  6};
/* clang-format on */

/* One level's nodes, in the stream's order: from the last row and column to the first. */
typedef struct node_list {
    uint32_t *row_sizes;
    uint32_t *columns;
} node_list;

/* A list is written one place past its end, and a quadrant without blocks still has a root. */
static size_t list_words(hr_extent_2d level) {
    return (level.rows + 1) + (level.rows * level.columns + 1);
}

uint64_t hr_planes_scratch(hr_extent_2d quadrant) {
    const hr_extent_2d blocks = hr_extent_shrunk(quadrant, 1);
    const size_t count = blocks.rows * blocks.columns;
    const size_t words = count + list_words(blocks) + list_words(hr_extent_shrunk(quadrant, 2));
    return words * sizeof(uint32_t) + count + 1;
}

/* Bits 3 to 0 of a code, as the lowest bits of bytes 0 to 3. */
HR_INLINE uint32_t spread(uint32_t code) {
    return (code * 0x08040201U >> 3) & 0x01010101U;
}

HR_INLINE void read_codes(hr_bit_stream *shared, uint8_t *codes, size_t count) {
    hr_bit_stream stream = *shared; /* a copy can live in registers */
    for (size_t done = 0; done < count;) {
        uint64_t bits = hr_bits_peek(&stream);
        for (const size_t end = hr_min_u64(done + CODES_PER_PEEK, count); done < end; done++) {
            const size_t entry = bits >> (64 - LONGEST_CODE);
            const uint32_t length = code_lengths[entry];
            codes[done] = code_values[entry];
            bits <<= length;
            stream.position += length;
        }
    }
    shared->position = stream.position;
}

/* Lists the children that the parents' codes mark, in a level of this shape, and counts them. */
HR_INLINE size_t list_children(node_list parents, const uint8_t *codes, hr_extent_2d level,
                               node_list children) {
    size_t count = 0;
    for (size_t row = level.rows; row-- > 0;) {
        const size_t parent_count = parents.row_sizes[row / 2];
        const uint32_t shift = row % 2 == 0 ? 2 : 0;
        const size_t row_start = count;
        for (size_t parent = 0; parent < parent_count; parent++) {
            const uint32_t marks = (uint32_t)codes[parent] >> shift;
            const uint32_t left = 2 * parents.columns[parent];
            children.columns[count] = left + 1;
            count += marks & (left + 1 < level.columns);
            children.columns[count] = left;
            count += marks >> 1 & 1;
        }
        children.row_sizes[row] = (uint32_t)(count - row_start);
        if (row % 2 == 0) {
            parents.columns += parent_count;
            codes += parent_count;
        }
    }
    return count;
}

HR_INLINE void read_quadtree(hr_bit_stream *stream, hr_extent_2d quadrant, uint32_t bit,
                             uint32_t *words) {
    const hr_extent_2d blocks = hr_extent_shrunk(quadrant, 1);
    const hr_extent_2d above = hr_extent_shrunk(quadrant, 2);
    uint32_t *odd = words + blocks.rows * blocks.columns;
    uint32_t *even = odd + list_words(blocks);
    uint8_t *codes = (uint8_t *)(even + list_words(above));
    const node_list lists[2] = {{even, even + above.rows + 1}, {odd, odd + blocks.rows + 1}};

    uint32_t level = hr_extent_levels(quadrant);
    lists[level % 2].row_sizes[0] = 1;
    lists[level % 2].columns[0] = 0;
    read_codes(stream, codes, 1);
    if (codes[0] == 0 || blocks.rows * blocks.columns == 0) {
        return;
    }
    while (--level > 0) {
        const size_t count = list_children(lists[(level + 1) % 2], codes,
                                           hr_extent_shrunk(quadrant, level), lists[level % 2]);
        read_codes(stream, codes, count);
    }
    const uint32_t *columns = lists[1].columns;
    for (size_t row = blocks.rows; row-- > 0;) {
        uint32_t *line = words + row * blocks.columns;
        for (size_t left = lists[1].row_sizes[row]; left > 0; left--) {
            line[*columns++] |= spread(*codes++) << bit;
        }
    }
}

HR_INLINE void read_plain(hr_bit_stream *stream, size_t count, uint32_t bit,
                          uint32_t *restrict words) {
    if (stream->position + 4 * count > 8 * stream->size) {
        stream->position += 4 * count;
        return;
    }
    /* A pair of codes lies across two bytes, and only the last pair may have no second one. */
    const uint8_t *restrict bytes = stream->bytes + stream->position / 8;
    const uint32_t shift = 8 - (uint32_t)(stream->position % 8);
    const size_t pairs = count > 0 ? (count - 1) / 2 : 0;
    for (size_t pair = 0; pair < pairs; pair++) {
        const uint32_t both = ((uint32_t)bytes[pair] << 8 | bytes[pair + 1]) >> shift;
        words[2 * pair] |= spread(both >> 4 & 0xF) << bit;
        words[2 * pair + 1] |= spread(both & 0xF) << bit;
    }
    stream->position += 8 * pairs;
    for (size_t block = 2 * pairs; block < count; block++) {
        words[block] |= spread((uint32_t)hr_bits_take(stream, 4)) << bit;
    }
}

HR_INLINE hr_fault read_planes(hr_bit_stream *stream, hr_extent_2d quadrant, uint32_t count,
                               uint32_t *words) {
    const hr_extent_2d blocks = hr_extent_shrunk(quadrant, 1);
    memset(words, 0, blocks.rows * blocks.columns * sizeof *words);
    for (uint32_t bit = count; bit-- > 0;) {
        const uint64_t form = hr_bits_take(stream, 4);
        if (form == PLANE_QUADTREE) {
            read_quadtree(stream, quadrant, bit, words);
        } else if (form == PLANE_PLAIN) {
            read_plain(stream, blocks.rows * blocks.columns, bit, words);
        } else if (!hr_bits_overrun(stream)) {
            return HR_FAULT_HCOMPRESS_CODE;
        }
        if (hr_bits_overrun(stream)) {
            return HR_FAULT_TRUNCATED;
        }
    }
    return HR_FAULT_NONE;
}

hr_fault hr_read_planes_portable(hr_bit_stream *stream, hr_extent_2d quadrant, uint32_t count,
                                 uint32_t *scratch) {
    return read_planes(stream, quadrant, count, scratch);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 hr_fault hr_read_planes_avx2(hr_bit_stream *stream, hr_extent_2d quadrant,
                                            uint32_t count, uint32_t *scratch) {
    return read_planes(stream, quadrant, count, scratch);
}
#endif
