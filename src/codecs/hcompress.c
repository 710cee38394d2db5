#include "codecs/hcompress.h"

enum {
    MAGIC = 0xDD99,
    STRETCH_VALUES = 2048, /* which stay in L1 until they are restored */
    CACHE_LINE = 64
};

/* Offsets in the scratch, which starts with the coefficients. */
typedef struct layout {
    uint64_t sums[2];
    uint64_t zeros;
    uint64_t row_pair;
    uint64_t values;
    uint64_t end;
} layout;

/* Each level of the transform adds a bit or two, so 32-bit pixels need 64. */
static uint64_t coefficient_bytes(uint32_t width) {
    return width <= 2 ? sizeof(uint32_t) : sizeof(uint64_t);
}

static uint64_t stretch_rows(hr_extent_2d shape) {
    return 2 * hr_divide_up(STRETCH_VALUES / 2, shape.columns);
}

/* A level is written in whole blocks of 2 x 2. */
static uint64_t padded_area(hr_extent_2d shape) {
    return hr_round_up(shape.rows, 2) * hr_round_up(shape.columns, 2);
}

static layout lay_out(hr_extent_2d shape, uint32_t width) {
    const uint64_t size = coefficient_bytes(width);
    const hr_extent_2d half = hr_extent_shrunk(shape, 1);
    layout at;
    at.sums[0] = hr_round_up(shape.rows * shape.columns * size, CACHE_LINE);
    at.sums[1] = at.sums[0] + hr_round_up(padded_area(half) * size, CACHE_LINE);
    at.zeros = at.sums[1] + hr_round_up(padded_area(hr_extent_shrunk(shape, 2)) * size, CACHE_LINE);
    at.row_pair = at.zeros + hr_round_up(half.columns * size, CACHE_LINE);
    at.values = at.row_pair + hr_round_up(4 * half.columns * size, CACHE_LINE);
    at.end = hr_max_u64(at.values + stretch_rows(shape) * shape.columns * width,
                        at.sums[0] + hr_planes_scratch(half));
    return at;
}

static hr_extent_2d shape_of(const hr_tile *tile) {
    return (hr_extent_2d){tile->count / tile->columns, tile->columns};
}

/* Writers differ in whether a single line of pixels is a row or a column. */
static hr_extent_2d other_shape_of(const hr_tile *tile) {
    return tile->count == tile->columns ? (hr_extent_2d){tile->count, 1} : shape_of(tile);
}

uint64_t hr_hcompress_scratch(const hr_tile *tile) {
    return hr_max_u64(lay_out(shape_of(tile), tile->widths).end,
                      lay_out(other_shape_of(tile), tile->widths).end);
}

static bool same_shape(hr_extent_2d a, hr_extent_2d b) {
    return a.rows == b.rows && a.columns == b.columns;
}

static hr_fault read_header(hr_hcompress *self, const hr_tile *tile) {
    hr_bit_stream *stream = &self->stream;
    if (stream->size < HR_HCOMPRESS_HEADER_BYTES) {
        return HR_FAULT_TRUNCATED;
    }
    if (hr_bits_take(stream, 16) != MAGIC) {
        return HR_FAULT_HCOMPRESS_HEADER;
    }
    self->shape.rows = hr_bits_take(stream, 32);
    self->shape.columns = hr_bits_take(stream, 32);
    if (!same_shape(self->shape, shape_of(tile)) &&
        !same_shape(self->shape, other_shape_of(tile))) {
        return HR_FAULT_HCOMPRESS_SHAPE;
    }
    const int32_t scale = (int32_t)hr_bits_take(stream, 32);
    self->scale = scale > 1 ? (uint64_t)scale : 1;
    self->total = hr_bits_take(stream, 32) << 32;
    self->total |= hr_bits_take(stream, 32);
    for (size_t index = 0; index < HR_COUNT_OF(self->planes); index++) {
        self->planes[index] = (uint8_t)hr_bits_take(stream, 8);
        if (self->planes[index] > 8 * coefficient_bytes(self->width)) {
            return HR_FAULT_HCOMPRESS_HEADER;
        }
    }
    return HR_FAULT_NONE;
}

hr_fault hr_hcompress_start(hr_hcompress *self, const hr_tile *tile, bool smooth,
                            const uint8_t *encoded, uint8_t *scratch, hr_simd simd) {
    *self = (hr_hcompress){.stream = {encoded, tile->size, 0}, .width = tile->widths};
    const hr_fault fault = read_header(self, tile);
    if (fault != HR_FAULT_NONE) {
        return fault;
    }
    const layout at = lay_out(self->shape, self->width);
    self->coefficients = scratch;
    self->sums[0] = self->plane_scratch = scratch + at.sums[0];
    self->sums[1] = scratch + at.sums[1];
    self->zeros = scratch + at.zeros;
    self->row_pair = scratch + at.row_pair;
    self->values = scratch + at.values;
    self->smoothing = smooth ? self->scale / 2 : 0;
    self->steps = coefficient_bytes(self->width) == sizeof(uint32_t)
                      ? hr_hcompress_narrow_steps(simd)
                      : hr_hcompress_wide_steps(simd);
    return self->steps->prepare(self);
}

size_t hr_hcompress_next(hr_hcompress *self) {
    const size_t rows = hr_min_u64(stretch_rows(self->shape), self->shape.rows - self->rows_done);
    self->steps->finish_rows(self, rows);
    self->rows_done += rows;
    return rows * self->shape.columns;
}
