/* Threads take runs of units, and copy the rows that share a tile as one block. */
#include "cutouts/gather.h"

#include "context/tasks.h"

#include <string.h>

#define LEAST_TASK_UNITS 64U /* less would not repay waking a thread */
#define TASKS_FOR_THREAD 4U
/* Threads that write side by side fault on the same huge page, and each clears it. */
#define MOST_TASK_BYTES (4 * HR_MIB)

/* Pixels of a box that lie in one tile. Positions in the pool may wrap round. */
typedef struct block {
    uint64_t rows;
    uint64_t columns;
    uint64_t from;
    uint64_t from_row; /* the step to the next row */
    int64_t to;
    int64_t to_row;
} block;

HR_INLINE void copy_pixels(const hr_gather_source *source, const hr_span *across, block part,
                           size_t size) {
    const uint8_t *pool = source->pool.pixels;
    uint8_t *result = source->result;
    const uint64_t held = source->pool.count;
    const uint64_t step = across->step;
    const int64_t stride = across->stride;
    for (; part.rows > 0; part.rows--, part.from += part.from_row, part.to += part.to_row) {
        uint8_t *to = result + part.to * (int64_t)size;
        if (step == 1 && stride == 1 && part.from < held && part.columns <= held - part.from) {
            memcpy(to, pool + part.from * size, part.columns * size);
            continue;
        }
        for (uint64_t i = 0, from = part.from; i < part.columns; i++, from += step) {
            if (from < held) {
                memcpy(to + (int64_t)(i * size) * stride, pool + from * size, size);
            }
        }
    }
}

static void copy_block(const hr_gather_source *source, const hr_span *across, const block *part) {
    switch (source->tiling.pixel_bytes) {
    case 1:
        copy_pixels(source, across, *part, 1);
        break;
    case 2:
        copy_pixels(source, across, *part, 2);
        break;
    case 4:
        copy_pixels(source, across, *part, 4);
        break;
    default:
        copy_pixels(source, across, *part, 8);
    }
}

/* How many rows from `row` on follow one another along `down`, within the same tiles. */
static uint64_t rows_alike(const hr_span *down, uint64_t tile, uint64_t row) {
    if (tile <= down->step) {
        return 1;
    }
    const uint64_t index = row % down->count;
    const uint64_t within = (down->start + index * down->step) % tile;
    return hr_min_u64(down->count - index, hr_places_before(within, down->step, tile));
}

static void gather_unit(const hr_cut *cut, uint64_t number) {
    static const hr_span one_row = {0, 1, 1, 0};
    const hr_tiling *tiling = &cut->source->tiling;
    const hr_unit unit = hr_cut_unit(cut, number);
    const hr_span *across = &hr_cut_spans(cut)[tiling->ndim - 1];
    const hr_span *down = tiling->ndim > 1 ? across - 1 : &one_row;
    const uint64_t height = tiling->ndim > 1 ? tiling->axis[tiling->ndim - 2].tile : 1;
    block part = {.to_row = down->stride};
    for (uint64_t at = unit.row; at < unit.row_end; at += part.rows) {
        const hr_row row = hr_cut_row(cut, at);
        part.rows = hr_min_u64(unit.row_end - at, rows_alike(down, height, at));
        for (uint64_t i = unit.column; i < unit.column_end; i += part.columns) {
            const uint64_t column = across->start + i * across->step;
            const hr_row_part held = hr_row_part_at(cut->source, &row, column);
            part.columns =
                hr_min_u64(unit.column_end - i, hr_places_before(column, across->step, held.end));
            part.from = held.base + column;
            part.from_row = held.width * down->step;
            part.to = row.to + (int64_t)i * across->stride;
            if (held.base != HR_NOT_IN_POOL) {
                copy_block(cut->source, across, &part);
            }
        }
    }
}

typedef struct gathering {
    const hr_gather_params *params;
    uint64_t task_units;
} gathering;

static bool gather_units(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const gathering *self = shared;
    const hr_gather_params *params = self->params;
    const uint64_t first = task * self->task_units;
    const uint64_t end = hr_min_u64(first + self->task_units, params->unit_count);
    uint64_t cut = hr_cut_of_unit(params, first);
    for (uint64_t unit = first; unit < end; unit++) {
        cut += cut + 1 < params->cut_count && hr_cut_at(params, cut + 1)->first_unit == unit;
        gather_unit(hr_cut_at(params, cut), unit);
    }
    return true;
}

hr_status hr_gather_cpu(const hr_call *call, const hr_gather_params *params) {
    const uint64_t share = params->unit_count / (TASKS_FOR_THREAD * (uint64_t)call->threads);
    const uint64_t pixel_bytes = hr_cut_at(params, 0)->source->tiling.pixel_bytes;
    const uint64_t most = MOST_TASK_BYTES / HR_UNIT_PIXELS / pixel_bytes;
    gathering self = {params, hr_max_u64(LEAST_TASK_UNITS, hr_min_u64(share, most))};
    return hr_tasks_run(call, hr_divide_up(params->unit_count, self.task_units), gather_units,
                        &self);
}
