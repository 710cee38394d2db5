/* How the tiles in the COMPRESSED_DATA column are encoded. */
#include "fits/hdu.h"

#include "codecs/dither.h"
#include "core/error.h"

#include <inttypes.h>

enum {
    MAX_RICE_BLOCK = 1024,
    QUANTIZED_WIDTH = 4
};

/* Parameters go by name: real files put them in any order. */
static const char *find_parameter(hr_header *header, const char *name) {
    const char *names[HR_MAX_INDEX];
    const char *values[HR_MAX_INDEX];
    const size_t count = hr_header_find_indexed(header, "ZNAME", HR_MAX_INDEX, names);
    hr_header_find_indexed(header, "ZVAL", count, values);
    const char *first = NULL;
    for (size_t k = 0; k < count; k++) {
        if (hr_same_name(hr_card_string(names[k]).text, name)) {
            hr_header_compare(header, first, values[k]);
            first = first != NULL ? first : values[k];
        }
    }
    return first;
}

static hr_status read_rice_parameters(hr_hdu *hdu, hr_error *error) {
    int64_t block = 32;
    int64_t width = 4;
    HR_TRY(hr_card_integer(find_parameter(&hdu->header, "BLOCKSIZE"), 1, INT64_MAX, &block, error));
    HR_TRY(hr_card_integer(find_parameter(&hdu->header, "BYTEPIX"), 1, INT64_MAX, &width, error));
    if (block > MAX_RICE_BLOCK) {
        return HR_FAIL(error, HR_ERROR_LIMIT, "the Rice BLOCKSIZE is %" PRId64 "; the limit is %d",
                       block, MAX_RICE_BLOCK);
    }
    if (width == 8) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED, "RICE_1 with BYTEPIX 8 is not supported");
    }
    if (width != 1 && width != 2 && width != 4) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "the Rice BYTEPIX is %" PRId64 ", not 1, 2 or 4",
                       width);
    }
    hdu->format.rice_block = (uint32_t)block;
    hdu->model.widths = (uint8_t)width;
    return HR_OK;
}

/* HCOMPRESS's SCALE is not among them: each tile has its own. */
static hr_status read_host_parameters(hr_hdu *hdu, hr_error *error) {
    hr_pixel_format *format = &hdu->format;
    hdu->model.widths = (uint8_t)hr_min_u64(format->stored_size, sizeof(int32_t));
    if (hdu->model.codec == HR_CODEC_PLIO) {
        /* A list cannot hold a negative value, so CFITSIO stores unsigned pixels as they are. */
        const bool is_unsigned = format->stored_type == HR_INT16 && format->zero == 1 << 15;
        format->plio_bias = is_unsigned ? 1 << 15 : 0;
        return HR_OK;
    }
    const char *card = find_parameter(&hdu->header, "SMOOTH");
    bool smooth = false;
    if (hr_card_logical(card, &smooth, NULL) != HR_OK) {
        double number = 0;
        HR_TRY(hr_card_real(card, &number, error));
        smooth = number != 0;
    }
    format->smooth = smooth;
    return HR_OK;
}

uint32_t hr_hdu_tile_columns(const hr_hdu *hdu, uint64_t index) {
    for (int32_t axis = hdu->info.ndim - 1; axis >= 0; axis--) {
        const uint64_t extent = (uint64_t)hdu->shape[axis];
        const uint64_t step = (uint64_t)hdu->tile_shape[axis];
        const uint64_t tiles = hr_divide_up(extent, step);
        const uint64_t columns = hr_min_u64(step, extent - index % tiles * step);
        if (columns > 1) {
            return columns <= INT32_MAX ? (uint32_t)columns : 0;
        }
        index /= tiles;
    }
    return 1;
}

static hr_status read_codec(hr_hdu *hdu, hr_error *error) {
    static const struct {
        const char *stored_name;
        const char *name;
        hr_codec codec;
        hr_byte_order byte_order;
    } codecs[] = {
        {"RICE_1", "RICE_1", HR_CODEC_RICE, HR_BYTES_LITTLE_ENDIAN},
        {"RICE_ONE", "RICE_1", HR_CODEC_RICE, HR_BYTES_LITTLE_ENDIAN},
        {"GZIP_1", "GZIP_1", HR_CODEC_GZIP, HR_BYTES_BIG_ENDIAN},
        {"GZIP_2", "GZIP_2", HR_CODEC_GZIP, HR_BYTES_PLANES},
        {"HCOMPRESS_1", "HCOMPRESS_1", HR_CODEC_HCOMPRESS, HR_BYTES_LITTLE_ENDIAN},
        {"PLIO_1", "PLIO_1", HR_CODEC_PLIO, HR_BYTES_LITTLE_ENDIAN},
        {"NOCOMPRESS", "NOCOMPRESS", HR_CODEC_NONE, HR_BYTES_BIG_ENDIAN},
    };
    const char *name = hdu->compression.text;
    for (size_t k = 0; k < HR_COUNT_OF(codecs); k++) {
        if (hr_same_name(name, codecs[k].stored_name)) {
            hdu->info.compression = codecs[k].name;
            hdu->model.codec = (uint8_t)codecs[k].codec;
            hdu->model.byte_order = (uint8_t)codecs[k].byte_order;
            return HR_OK;
        }
    }
    if (*name == '\0') {
        return HR_FAIL(error, HR_ERROR_FORMAT, "the header has no ZCMPTYPE");
    }
    return HR_FAIL(error, HR_ERROR_UNSUPPORTED, "%s compression is not supported", name);
}

static hr_status read_dither(hr_hdu *hdu, hr_error *error) {
    static const char *const methods[] = {
        [HR_DITHER_NONE] = "NO_DITHER",
        [HR_DITHER_SUBTRACT] = "SUBTRACTIVE_DITHER_1",
        [HR_DITHER_SUBTRACT_KEEP_ZERO] = "SUBTRACTIVE_DITHER_2",
    };
    const hr_card_text name = hr_card_string(hr_header_find(&hdu->header, "ZQUANTIZ"));
    size_t method = HR_DITHER_NONE;
    if (name.text[0] != '\0' && !hr_same_name(name.text, "NONE")) {
        while (!hr_same_name(name.text, methods[method])) {
            if (++method == HR_COUNT_OF(methods)) {
                return HR_FAIL(error, HR_ERROR_UNSUPPORTED, "%s quantization is not supported",
                               name.text);
            }
        }
    }
    hdu->info.quantization = methods[method];
    hdu->format.dither = (uint8_t)method;
    if (method != HR_DITHER_NONE) {
        const int64_t period = HR_DITHER_TABLE_SIZE;
        int64_t seed = 1;
        HR_TRY(
            hr_card_integer(hr_header_find(&hdu->header, "ZDITHER0"), 0, INT32_MAX, &seed, error));
        hdu->table.first_seed = (uint32_t)((seed + period - 1) % period);
    }
    return HR_OK;
}

/* Writers make both columns or neither, so a lone one means that the other's name is damaged. */
static hr_status check_column_pair(hr_hdu *hdu, hr_error *error) {
    const bool has_scale = hr_hdu_has_column(hdu, HR_COLUMN_SCALE);
    const char *other = has_scale ? "ZZERO" : "ZSCALE";
    if (has_scale != hr_hdu_has_column(hdu, HR_COLUMN_ZERO) &&
        hr_header_find(&hdu->header, other) == NULL) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "the tile table has a %s column, but there is no %s",
                       has_scale ? "ZSCALE" : "ZZERO", other);
    }
    return HR_OK;
}

/* The ZSCALE column is what marks quantization: lossless files carry ZQUANTIZ too. */
static hr_status read_quantization(hr_hdu *hdu, hr_error *error) {
    hr_tile *model = &hdu->model;
    HR_TRY(hr_card_real(hr_header_find(&hdu->header, "ZSCALE"), &model->scale, error));
    HR_TRY(hr_card_real(hr_header_find(&hdu->header, "ZZERO"), &model->zero, error));
    const bool scaled_by_keywords = model->scale != 1 || model->zero != 0;
    if (model->kind == HR_VALUES_INTEGER) {
        return scaled_by_keywords ? HR_FAIL(error, HR_ERROR_UNSUPPORTED, HR_SCALED_INTEGERS_MESSAGE)
                                  : HR_OK;
    }
    /* These code only integers. Without a scale they are the pixels, as astropy writes them. */
    if (hr_hdu_has_column(hdu, HR_COLUMN_SCALE) || model->codec == HR_CODEC_RICE ||
        hr_codec_is_host_only(model->codec)) {
        model->kind = HR_VALUES_QUANTIZED;
        hdu->info.quantization = "NO_DITHER";
        HR_TRY(check_column_pair(hdu, error));
        return scaled_by_keywords || hr_hdu_has_column(hdu, HR_COLUMN_SCALE)
                   ? read_dither(hdu, error)
                   : HR_OK;
    }
    if (scaled_by_keywords || hr_hdu_has_column(hdu, HR_COLUMN_ZERO)) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "ZSCALE or ZZERO without a ZSCALE column leaves it open whether the tiles "
                       "hold floats or integers");
    }
    return HR_OK;
}

hr_status hr_hdu_describe_compression(hr_hdu *hdu, hr_error *error) {
    hr_tile *model = &hdu->model;
    HR_TRY(read_codec(hdu, error));
    HR_TRY(read_quantization(hdu, error));
    if (hdu->table.has_mask || hr_header_find(&hdu->header, "ZMASKCMP") != NULL) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "null-pixel masks (NULL_PIXEL_MASK, ZMASKCMP) are not supported");
    }
    if (model->codec == HR_CODEC_RICE) {
        HR_TRY(read_rice_parameters(hdu, error));
    } else if (hr_codec_is_host_only(model->codec)) {
        HR_TRY(read_host_parameters(hdu, error));
    } else if (model->kind == HR_VALUES_QUANTIZED) {
        model->widths = QUANTIZED_WIDTH;
    } else if (model->kind == HR_VALUES_INTEGER) {
        model->widths |= 1 | 2 | 4; /* old writers widened every integer to four bytes */
    }
    bool has_blank = false;
    return model->kind == HR_VALUES_QUANTIZED ? hr_hdu_read_blank(hdu, HR_INT32, &has_blank, error)
                                              : HR_OK;
}
