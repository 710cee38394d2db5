/* Copying boxes out of a pool of decoded tiles: the arithmetic that both devices share. */
#ifndef HR_CUTOUTS_GATHER_PARAMS_H
#define HR_CUTOUTS_GATHER_PARAMS_H

#include "cutouts/span.h"

#define HR_GATHER_THREADS 128U
#define HR_UNIT_PIXELS 2048U /* the most in one unit of work, which a warp takes */
#define HR_UNIT_ROWS 128U

typedef struct hr_tiling_axis {
    uint64_t extent; /* of the image */
    uint64_t tile;   /* at most that; the last tile may be cut short */
    uint64_t tiles;
} hr_tiling_axis;

/* Slowest axis first. Tiles are numbered in C order. */
typedef struct hr_tiling {
    uint32_t ndim;
    uint32_t pixel_bytes;
    uint64_t tile_pixels; /* of a whole tile */
    hr_tiling_axis axis[HR_CUT_MAX_AXES];
} hr_tiling;

/* Tile first_tile + k, if a box touches it, has its pixels from position slots[k] x tile_pixels on.
 * The pool holds `count` positions from `first` on. */
typedef struct hr_tile_pool {
    const void *pixels;
    uint64_t first;
    uint64_t count;
    const uint32_t *slots;
    uint64_t first_tile;
    uint64_t tile_count;
} hr_tile_pool;

/* One image's side of a gather. */
typedef struct hr_gather_source {
    void *result;
    hr_tile_pool pool;
    hr_tiling tiling;
} hr_gather_source;

/* A selection, packed: only the image's own number of spans follows it. */
typedef struct hr_cut {
    const hr_gather_source *source;
    uint64_t first_unit;
    int64_t origin;
} hr_cut;

typedef struct hr_gather_params {
    const uint8_t *cuts;
    uint64_t cut_bytes; /* from one to the next */
    uint64_t cut_count;
    uint64_t unit_count;
} hr_gather_params;

HR_INLINE const hr_cut *hr_cut_at(const hr_gather_params *params, uint64_t index) {
    return (const hr_cut *)(params->cuts + index * params->cut_bytes);
}

HR_INLINE const hr_span *hr_cut_spans(const hr_cut *cut) {
    return (const hr_span *)(cut + 1);
}

/* The number of the cut to which a unit belongs. */
HR_INLINE uint64_t hr_cut_of_unit(const hr_gather_params *params, uint64_t unit) {
    uint64_t low = 0;
    for (uint64_t high = params->cut_count; high - low > 1;) {
        const uint64_t middle = low + (high - low) / 2;
        const bool is_later = hr_cut_at(params, middle)->first_unit > unit;
        low = is_later ? low : middle;
        high = is_later ? middle : high;
    }
    return low;
}

/* A box is rows along its last axis. A unit is several short rows, or a strip of a long one. */
typedef struct hr_units {
    uint64_t rows;
    uint64_t columns;
    uint64_t strips; /* in a row */
    uint64_t rows_each;
} hr_units;

HR_INLINE hr_units hr_units_of(const hr_span *spans, uint32_t ndim) {
    hr_units units = {1, spans[ndim - 1].count, 1, 1};
    for (uint32_t axis = 0; axis + 1 < ndim; axis++) {
        units.rows *= spans[axis].count;
    }
    if (units.columns > HR_UNIT_PIXELS) {
        units.strips = hr_divide_up(units.columns, HR_UNIT_PIXELS);
    } else {
        units.rows_each = hr_min_u64(HR_UNIT_PIXELS / (uint32_t)units.columns, HR_UNIT_ROWS);
    }
    return units;
}

typedef struct hr_unit {
    uint64_t row;
    uint64_t row_end;
    uint64_t column;
    uint64_t column_end;
} hr_unit;

HR_INLINE hr_unit hr_cut_unit(const hr_cut *cut, uint64_t number) {
    const hr_units units = hr_units_of(hr_cut_spans(cut), cut->source->tiling.ndim);
    const uint64_t own = number - cut->first_unit;
    const uint64_t row = own / units.strips * units.rows_each;
    const uint64_t column = own % units.strips * HR_UNIT_PIXELS;
    const hr_unit unit = {row, hr_min_u64(row + units.rows_each, units.rows), column,
                          hr_min_u64(column + HR_UNIT_PIXELS, units.columns)};
    return unit;
}

/* Where a row of a box lies. */
typedef struct hr_row {
    uint64_t tile; /* the one at the start of the image's row */
    uint64_t line; /* the row's number within each of its tiles */
    int64_t to;    /* in the result */
} hr_row;

HR_INLINE hr_row hr_cut_row(const hr_cut *cut, uint64_t number) {
    const hr_tiling *tiling = &cut->source->tiling;
    hr_row row = {0, 0, cut->origin};
    uint64_t tiles = tiling->axis[tiling->ndim - 1].tiles;
    uint64_t lines = 1;
    for (uint32_t axis = tiling->ndim - 1; axis-- > 0;) {
        const hr_span *span = &hr_cut_spans(cut)[axis];
        const hr_tiling_axis *along = &tiling->axis[axis];
        const uint64_t beyond = axis > 0 ? number / span->count : 0;
        const uint64_t index = number - beyond * span->count;
        const uint64_t place = span->start + index * span->step;
        const uint64_t tile = place / along->tile;
        row.tile += tile * tiles;
        row.line += (place - tile * along->tile) * lines;
        row.to += (int64_t)index * span->stride;
        tiles *= along->tiles;
        lines *= hr_min_u64(along->tile, along->extent - tile * along->tile);
        number = beyond;
    }
    return row;
}

/* The part of an image's row that is in one tile. The pixel in column x is at `base` + x in the
 * pool if that sum, which may wrap round, is below the pool's count; else the pool lacks it. */
typedef struct hr_row_part {
    uint64_t base;
    uint64_t end; /* the column after it */
    uint64_t width;
} hr_row_part;

#define HR_NOT_IN_POOL ((uint64_t)1 << 62)

HR_INLINE hr_row_part hr_row_part_at(const hr_gather_source *source, const hr_row *row,
                                     uint64_t column) {
    const hr_tile_pool *pool = &source->pool;
    const hr_tiling_axis *across = &source->tiling.axis[source->tiling.ndim - 1];
    const uint64_t tile = column / across->tile;
    const uint64_t start = tile * across->tile;
    const uint64_t width = hr_min_u64(across->tile, across->extent - start);
    const uint64_t entry = row->tile + tile - pool->first_tile;
    hr_row_part part = {HR_NOT_IN_POOL, start + width, width};
    if (entry < pool->tile_count) {
        part.base = pool->slots[entry] * source->tiling.tile_pixels - pool->first +
                    row->line * width - start;
    }
    return part;
}

#endif
