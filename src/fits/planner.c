#include "fits/planner.h"

#include "codecs/dither.h"
#include "core/dtype.h"
#include "core/error.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How far into gzipped data a claim is checked before its memory is taken: some 0.1 s of work. */
#define MOST_CONFIRMED_BYTES (16 * HR_MIB)

HR_INLINE uint64_t load_unsigned(const uint8_t *at, uint32_t bytes) {
    if (bytes == 8) {
        uint64_t value = 0;
        memcpy(&value, at, sizeof value);
        return be64toh(value);
    }
    if (bytes == 4) {
        uint32_t value = 0;
        memcpy(&value, at, sizeof value);
        return be32toh(value);
    }
    return bytes == 2 ? (uint64_t)at[0] << 8 | at[1] : at[0];
}

HR_INLINE int64_t integer_cell(const uint8_t *row, const hr_column *column) {
    const uint64_t bits = load_unsigned(row + column->offset, column->value_bytes);
    return column->value_bytes == 2   ? (int16_t)bits
           : column->value_bytes == 4 ? (int32_t)bits
                                      : (int64_t)bits;
}

HR_INLINE double real_cell(const uint8_t *row, const hr_column *column, double otherwise) {
    if (!column->is_float) {
        return column->value_bytes != 0 ? (double)integer_cell(row, column) : otherwise;
    }
    const uint64_t bits = load_unsigned(row + column->offset, column->value_bytes);
    const union {
        uint64_t bits;
        double value;
    } wide = {bits};
    const union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    return column->value_bytes == 8 ? wide.value : narrow.value;
}

/* Finds the first column that has bytes for the tile, and where in the source they are. */
static hr_status locate_bytes(const hr_hdu *hdu, const uint8_t *row, hr_tile *tile,
                              hr_column_role *role, hr_error *error) {
    const uint64_t heap_size = hdu->info.stored_bytes - hdu->table.heap_offset;
    for (*role = HR_COLUMN_COMPRESSED; *role <= HR_COLUMN_UNCOMPRESSED; ++*role) {
        const hr_column *column = &hdu->table.columns[*role];
        const uint8_t *cell = row + column->offset;
        const uint32_t word = column->word_bytes;
        const uint64_t elements = word != 0 ? load_unsigned(cell, word) : 0;
        if (elements == 0) {
            continue;
        }
        const uint64_t offset = load_unsigned(cell + word, word);
        if (__builtin_mul_overflow(elements, column->value_bytes, &tile->size) ||
            offset > heap_size || tile->size > heap_size - offset) {
            return HR_FAIL(error, HR_ERROR_FORMAT,
                           "its descriptor (%" PRIu64 " elements at offset %" PRIu64
                           ") points outside the heap of %" PRIu64 " bytes",
                           elements, offset, heap_size);
        }
        tile->offset = hdu->data_offset + hdu->table.heap_offset + offset;
        return HR_OK;
    }
    return HR_FAIL(error, HR_ERROR_FORMAT, "it is empty: no column has bytes for it");
}

/* The fallback columns hold plain big-endian pixels, whatever the other tiles are. */
static hr_status describe_fallback(const hr_hdu *hdu, hr_column_role role, hr_tile *tile,
                                   hr_error *error) {
    const hr_column *column = &hdu->table.columns[role];
    const bool is_float = hr_dtype_is_float(hdu->format.stored_type);
    if (role == HR_COLUMN_UNCOMPRESSED && column->is_float != is_float) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "UNCOMPRESSED_DATA of %s is not supported in an image of %s",
                       is_float ? "integers" : "floats", is_float ? "floats" : "integers");
    }
    tile->codec = role == HR_COLUMN_GZIP ? HR_CODEC_GZIP : HR_CODEC_NONE;
    tile->widths = role == HR_COLUMN_GZIP ? hdu->format.stored_size : column->value_bytes;
    tile->kind = is_float ? HR_VALUES_FLOAT : HR_VALUES_INTEGER;
    tile->byte_order = HR_BYTES_BIG_ENDIAN;
    return HR_OK;
}

static hr_status describe_values(const hr_planner *planner, const uint8_t *row, hr_column_role role,
                                 hr_tile *tile, hr_error *error) {
    const hr_hdu *hdu = planner->hdu;
    const hr_column *columns = hdu->table.columns;
    if (role != HR_COLUMN_COMPRESSED) {
        HR_TRY(describe_fallback(hdu, role, tile, error));
    } else {
        tile->scale = real_cell(row, &columns[HR_COLUMN_SCALE], tile->scale);
        tile->zero = real_cell(row, &columns[HR_COLUMN_ZERO], tile->zero);
    }
    if (tile->kind == HR_VALUES_INTEGER && (tile->scale != 1 || tile->zero != 0)) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED, HR_SCALED_INTEGERS_MESSAGE);
    }
    if (hr_hdu_has_column(hdu, HR_COLUMN_BLANK)) {
        hr_tile_set_blank(tile,
                          tile->kind == HR_VALUES_INTEGER ? hdu->format.stored_type : HR_INT32,
                          integer_cell(row, &columns[HR_COLUMN_BLANK]));
    }
    if (tile->kind == HR_VALUES_FLOAT || !hr_dtype_is_float(planner->plan.format.output_type)) {
        tile->has_blank = false;
    }
    return HR_OK;
}

/* Whether any stream of the tile's size could give its pixels. Settles an unencoded tile's width.
 */
static bool size_is_possible(const hr_pixel_format *format, hr_tile *tile) {
    if (tile->codec == HR_CODEC_NONE) {
        tile->widths = (uint8_t)hr_tile_width_for(tile, tile->size);
        return tile->widths != 0;
    }
    const uint64_t size = hr_min_u64(tile->size, 8 * HR_MAX_PIXELS); /* keeps the products small */
    if (tile->codec == HR_CODEC_RICE) {
        return 3 * tile->count <= 8 * size * format->rice_block; /* a block takes 3 bits or more */
    }
    if (hr_codec_is_host_only(tile->codec)) {
        return tile->codec == HR_CODEC_PLIO || tile->columns != 0; /* zeros take no bytes */
    }
    const uint64_t narrowest = tile->widths & (0U - tile->widths);
    return tile->count * narrowest <= size * HR_DEFLATE_MAX_RATIO;
}

static hr_status describe_tile(const hr_planner *planner, const uint8_t *row, uint64_t index,
                               uint64_t source_size, hr_tile *tile, hr_error *error) {
    const hr_hdu *hdu = planner->hdu;
    *tile = hdu->model;
    tile->index = index;
    tile->count = hr_grid_box(&planner->plan.grid, index).pixels;
    tile->dither.seed = (uint32_t)((index + hdu->table.first_seed) % HR_DITHER_TABLE_SIZE);
    tile->columns = tile->codec == HR_CODEC_HCOMPRESS ? hr_hdu_tile_columns(hdu, index) : 0;
    hr_column_role role = HR_COLUMN_COMPRESSED;
    HR_TRY(locate_bytes(hdu, row, tile, &role, error));
    HR_TRY(describe_values(planner, row, role, tile, error));
    if (tile->offset + tile->size > source_size) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "the file is truncated: the tile ends at byte %" PRIu64
                       ", past the end of the file",
                       tile->offset + tile->size);
    }
    if (!size_is_possible(&hdu->format, tile)) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "its %" PRIu64 " bytes cannot be those of %" PRIu64 " pixels", tile->size,
                       tile->count);
    }
    return HR_OK;
}

/* Describes as many tiles as one read of the table gives, and says how many, even on failure. */
static hr_status describe_some(const hr_planner *planner, uint64_t first, size_t count,
                               hr_tile *tiles, size_t *done, hr_error *error) {
    const uint64_t row_bytes = planner->hdu->table.row_bytes;
    const size_t rows = hr_min_u64(count, HR_MAX_ROW_BYTES / row_bytes);
    size_t got = 0;
    HR_TRY(hr_source_read_some(planner->plan.source, planner->hdu->data_offset + first * row_bytes,
                               rows * row_bytes, planner->rows, &got, error));
    if (got < rows * row_bytes) {
        *done = got / row_bytes;
        return HR_FAIL(error, HR_ERROR_FORMAT, "the file is truncated: it ends in the tile table");
    }
    const uint64_t source_size = hr_source_size_bound(planner->plan.source);
    for (size_t k = 0; k < rows; k++) {
        *done = k;
        HR_TRY(describe_tile(planner, planner->rows + k * row_bytes, first + k, source_size,
                             &tiles[k], error));
    }
    *done = rows;
    return HR_OK;
}

static hr_status describe_tiles(void *planner, uint64_t first, size_t count, hr_tile *tiles,
                                hr_error *error) {
    for (size_t at = 0; at < count;) {
        size_t done = 0;
        const hr_status status =
            describe_some(planner, first + at, count - at, tiles + at, &done, error);
        at += done;
        if (status != HR_OK) {
            hr_error_prefix(error, "tile %" PRIu64, first + at);
            return status;
        }
    }
    return HR_OK;
}

static hr_status describe_plain(void *opaque, uint64_t first, size_t count, hr_tile *tiles,
                                hr_error *error) {
    const hr_planner *planner = opaque;
    const hr_hdu *hdu = planner->hdu;
    if (first == 0 && count > 0) {
        tiles[0] = hdu->model;
        tiles[0].offset = hdu->data_offset;
        tiles[0].size = hdu->info.stored_bytes;
        tiles[0].count = hdu->pixels;
        tiles[0].has_blank &= hr_dtype_is_float(planner->plan.format.output_type);
    }
    return hr_hdu_check_complete(hdu, planner->plan.source, error);
}

hr_status hr_planner_confirm(hr_planner *planner, const hr_watch *watch, hr_error *error) {
    const hr_hdu *hdu = planner->hdu;
    hr_source *source = planner->plan.source;
    const uint64_t reach = hr_source_is_sequential(source)
                               ? hr_min_u64(hdu->info.stored_bytes, MOST_CONFIRMED_BYTES)
                               : hdu->info.stored_bytes;
    /* If the source ends sooner, this makes its size bound exact. */
    HR_TRY(hr_source_skip(source, hdu->data_offset + reach, watch, error));
    if (!hdu->tiled) {
        return hr_hdu_check_complete(hdu, source, error);
    }
    hr_tile tiles[128];
    const uint64_t rows = hr_min_u64(hdu->info.tile_count, reach / hdu->table.row_bytes);
    for (uint64_t first = 0; first < rows; first += HR_COUNT_OF(tiles)) {
        const size_t count = hr_min_u64(HR_COUNT_OF(tiles), rows - first);
        HR_TRY(
            hr_source_skip(source, hdu->data_offset + first * hdu->table.row_bytes, watch, error));
        HR_TRY(describe_tiles(planner, first, count, tiles, error));
    }
    return HR_OK;
}

/* Tiles may share bytes, so no ratio is too high to be true. But where the image is more than
 * DEFLATE could make of the file, the tiles are looked at before memory is taken. */
static bool tiles_are_doubtful(const hr_hdu *hdu, const hr_source *source) {
    const uint64_t image_bytes = hdu->pixels * hdu->format.stored_size;
    return image_bytes / HR_DEFLATE_MAX_RATIO > hdu->info.stored_bytes ||
           (hr_source_is_sequential(source) && image_bytes > hr_source_size_bound(source));
}

static hr_status init(hr_planner *planner, hr_source *source, const hr_hdu *hdu, bool raw,
                      bool whole, const hr_watch *watch, hr_error *error) {
    hr_plan *plan = &planner->plan;
    planner->hdu = hdu;
    planner->rows = NULL;
    *plan = (hr_plan){.source = source,
                      .format = hdu->format,
                      .tiled = hdu->tiled,
                      .describe = hdu->tiled ? describe_tiles : describe_plain,
                      .planner = planner};
    hr_grid_init(&plan->grid, hdu->info.ndim, hdu->shape, hdu->info.tile_shape);
    if (raw) {
        plan->format.output_type = plan->format.stored_type;
        plan->format.output_size = plan->format.stored_size;
        plan->format.flip_sign = false;
        plan->format.scaled = false;
    }
    HR_TRY(hr_source_skip(source, hdu->data_offset, watch, error));
    if (!hdu->tiled) {
        return hr_hdu_check_complete(hdu, source, error);
    }
    planner->rows = malloc(HR_MAX_ROW_BYTES);
    if (planner->rows == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    if ((whole && tiles_are_doubtful(hdu, source)) ||
        hr_hdu_check_complete(hdu, source, NULL) != HR_OK) {
        HR_TRY(hr_planner_confirm(planner, watch, error));
    }
    return HR_OK;
}

hr_status hr_planner_approach(const hr_planner *planner, const hr_watch *watch, hr_error *error) {
    const hr_hdu *hdu = planner->hdu;
    const uint64_t start = hdu->data_offset + (hdu->tiled ? hdu->table.heap_offset : 0);
    return hr_source_skip(planner->plan.source, start, watch, error);
}

hr_status hr_planner_init(hr_planner *planner, hr_source *source, const hr_hdu *hdu, bool raw,
                          const hr_watch *watch, hr_error *error) {
    return init(planner, source, hdu, raw, true, watch, error);
}

hr_status hr_planner_init_for_some(hr_planner *planner, hr_source *source, const hr_hdu *hdu,
                                   bool raw, const hr_watch *watch, hr_error *error) {
    return init(planner, source, hdu, raw, false, watch, error);
}

void hr_planner_release(hr_planner *planner) {
    free(planner->rows);
}
