/* The geometry of an image and of its tiles. */
#include "fits/hdu.h"

#include "codecs/grid.h"
#include "core/dtype.h"
#include "core/error.h"

#include <inttypes.h>

/* Makes the HDU an empty one if the image has no pixel. */
static hr_status read_shape(hr_hdu *hdu, hr_error *error) {
    const char *stem = hdu->tiled ? "ZNAXIS" : "NAXIS";
    int64_t axes = 0;
    int64_t extents[HR_MAX_INDEX];
    HR_TRY(hr_header_require(&hdu->header, stem, 0, HR_MAX_INDEX, &axes, error));
    HR_TRY(hr_header_extents(&hdu->header, stem, (size_t)axes, extents, error));
    hdu->pixels = axes > 0;
    for (int64_t axis = 0; axis < axes; axis++) {
        if (__builtin_mul_overflow(hdu->pixels, extents[axis], &hdu->pixels)) {
            hdu->pixels = UINT64_MAX;
        }
    }
    if (hdu->pixels == 0) {
        hdu->info.kind = HR_FITS_EMPTY;
        return HR_OK;
    }
    if (axes > HR_MAX_AXES) {
        return HR_FAIL(error, HR_ERROR_LIMIT, "the image has %" PRId64 " axes; the limit is %d",
                       axes, HR_MAX_AXES);
    }
    for (int64_t axis = 0; axis < axes; axis++) {
        hdu->shape[axes - 1 - axis] = extents[axis];
    }
    hdu->info.ndim = (int32_t)axes;
    hdu->info.shape = hdu->shape;
    if (hdu->pixels > HR_MAX_PIXELS) {
        return HR_FAIL(error, HR_ERROR_LIMIT, "the image has more pixels than the limit of 2^%d",
                       HR_GRID_MAX_AXES);
    }
    return HR_OK;
}

static hr_status read_tile_shape(hr_hdu *hdu, hr_error *error) {
    const int32_t ndim = hdu->info.ndim;
    const char *cards[HR_MAX_AXES];
    hr_header_find_indexed(&hdu->header, "ZTILE", (size_t)ndim, cards);
    for (int32_t axis = 0; axis < ndim; axis++) {
        hdu->tile_shape[axis] = axis == ndim - 1 ? hdu->shape[axis] : 1;
        HR_TRY(
            hr_card_integer(cards[ndim - 1 - axis], 1, INT64_MAX, &hdu->tile_shape[axis], error));
    }
    hr_grid grid;
    hr_grid_init(&grid, ndim, hdu->shape, hdu->tile_shape);
    hdu->info.tile_shape = hdu->tile_shape;
    hdu->info.tile_count = hr_grid_tile_count(&grid);
    if (hdu->info.tile_count > HR_MAX_TILES) {
        return HR_FAIL(error, HR_ERROR_LIMIT, "the image has more tiles than the limit of 2^32");
    }
    return HR_OK;
}

static hr_status check_plain(hr_hdu *hdu, hr_error *error) {
    bool conforms = true;
    if (hdu->info.index == 0) {
        HR_TRY(hr_card_logical(hr_header_find(&hdu->header, "SIMPLE"), &conforms, error));
    }
    if (!conforms) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "SIMPLE is F, so the pixels may be stored in any way");
    }
    if (hdu->info.stored_bytes != hdu->pixels * hdu->format.stored_size) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "an image needs PCOUNT = 0 and GCOUNT = 1");
    }
    return HR_OK;
}

hr_status hr_hdu_describe_image(hr_hdu *hdu, hr_error *error) {
    HR_TRY(read_shape(hdu, error));
    if (hdu->info.kind == HR_FITS_EMPTY) {
        return HR_OK;
    }
    HR_TRY(hr_header_bitpix(&hdu->header, hdu->tiled ? "ZBITPIX" : "BITPIX", &hdu->info.raw_dtype,
                            error));
    hdu->model = (hr_tile){
        .codec = HR_CODEC_NONE,
        .kind = hr_dtype_is_float(hdu->info.raw_dtype) ? HR_VALUES_FLOAT : HR_VALUES_INTEGER,
        .byte_order = HR_BYTES_BIG_ENDIAN,
        .widths = (uint8_t)hr_dtype_size(hdu->info.raw_dtype),
        .scale = 1,
    };
    if (!hdu->tiled) {
        HR_TRY(hr_hdu_describe_pixels(hdu, error));
        return check_plain(hdu, error);
    }
    hdu->compression = hr_card_string(hr_header_find(&hdu->header, "ZCMPTYPE"));
    HR_TRY(read_tile_shape(hdu, error));
    HR_TRY(hr_hdu_describe_table(hdu, error));
    HR_TRY(hr_hdu_describe_pixels(hdu, error));
    return hr_hdu_describe_compression(hdu, error);
}
