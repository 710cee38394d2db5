/* What every HDU has: a name, a kind, and data of a size that leads to the next. */
#include "fits/hdu.h"

#include "core/error.h"

#include <inttypes.h>

/* Leaves room to add an offset in any real file without overflow. */
#define MAX_DATA_BYTES ((uint64_t)1 << 62)

hr_status hr_header_bitpix(hr_header *header, const char *keyword, hr_dtype *dtype,
                           hr_error *error) {
    static const struct {
        int64_t bitpix;
        hr_dtype dtype;
    } types[] = {{8, HR_UINT8},  {16, HR_INT16},    {32, HR_INT32},
                 {64, HR_INT64}, {-32, HR_FLOAT32}, {-64, HR_FLOAT64}};
    int64_t bitpix = 0;
    HR_TRY(hr_header_require(header, keyword, INT64_MIN, INT64_MAX, &bitpix, error));
    for (size_t k = 0; k < HR_COUNT_OF(types); k++) {
        if (types[k].bitpix == bitpix) {
            *dtype = types[k].dtype;
            return HR_OK;
        }
    }
    return HR_FAIL(error, HR_ERROR_FORMAT, "%s is %" PRId64 ", not 8, 16, 32, 64, -32 or -64",
                   keyword, bitpix);
}

hr_status hr_header_extents(hr_header *header, const char *stem, size_t count, int64_t *extents,
                            hr_error *error) {
    const char *cards[HR_MAX_INDEX];
    hr_header_find_indexed(header, stem, count, cards);
    for (size_t axis = 0; axis < count; axis++) {
        if (cards[axis] == NULL) {
            return HR_FAIL(error, HR_ERROR_FORMAT, "the header has no %s%zu", stem, axis + 1);
        }
        HR_TRY(hr_card_integer(cards[axis], 0, INT64_MAX, &extents[axis], error));
    }
    return HR_OK;
}

static uint64_t saturating_product(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? MAX_DATA_BYTES
                                                  : hr_min_u64(product, MAX_DATA_BYTES);
}

static hr_status measure_data(hr_hdu *hdu, hr_error *error) {
    hr_header *header = &hdu->header;
    hr_dtype dtype = HR_DTYPE_NONE;
    int64_t axes = 0;
    int64_t extents[HR_MAX_INDEX];
    HR_TRY(hr_header_bitpix(header, "BITPIX", &dtype, error));
    HR_TRY(hr_header_require(header, "NAXIS", 0, HR_MAX_INDEX, &axes, error));
    HR_TRY(hr_header_extents(header, "NAXIS", (size_t)axes, extents, error));

    bool random_groups = false;
    if (hdu->info.index == 0 && axes > 0 && extents[0] == 0) {
        HR_TRY(hr_card_logical(hr_header_find(header, "GROUPS"), &random_groups, error));
    }
    int64_t parameters = 0;
    int64_t groups = 1;
    if (hdu->info.index > 0 || random_groups) {
        HR_TRY(hr_card_integer(hr_header_find(header, "PCOUNT"), 0, INT64_MAX, &parameters, error));
        HR_TRY(hr_card_integer(hr_header_find(header, "GCOUNT"), 0, INT64_MAX, &groups, error));
    }
    uint64_t values = axes > 0;
    for (int64_t axis = random_groups; axis < axes; axis++) {
        values = saturating_product(values, (uint64_t)extents[axis]);
    }
    values = saturating_product(values + (uint64_t)parameters, (uint64_t)groups);
    hdu->info.stored_bytes = saturating_product(values, hr_dtype_size(dtype));
    if (hdu->info.stored_bytes == MAX_DATA_BYTES) {
        return HR_FAIL(error, HR_ERROR_LIMIT, "the header claims 2^62 bytes of data or more");
    }
    if (random_groups) {
        hdu->info.kind = HR_FITS_OTHER;
    }
    return HR_OK;
}

static hr_status classify_extension(hr_hdu *hdu, hr_error *error) {
    const hr_card_text type = hr_card_string(hr_header_find(&hdu->header, "XTENSION"));
    /* IUEIMAGE and A3DTABLE are the names that IMAGE and BINTABLE had as prototypes. */
    if (hr_same_name(type.text, "IMAGE") || hr_same_name(type.text, "IUEIMAGE")) {
        hdu->info.kind = HR_FITS_IMAGE;
    } else if (hr_same_name(type.text, "BINTABLE") || hr_same_name(type.text, "A3DTABLE")) {
        HR_TRY(hr_card_logical(hr_header_find(&hdu->header, "ZIMAGE"), &hdu->tiled, error));
        hdu->info.kind = hdu->tiled ? HR_FITS_IMAGE : HR_FITS_TABLE;
    } else {
        hdu->info.kind = hr_same_name(type.text, "TABLE") ? HR_FITS_TABLE : HR_FITS_OTHER;
    }
    return HR_OK;
}

static void read_name(hr_hdu *hdu) {
    hr_fits_hdu *info = &hdu->info;
    hr_header header = hdu->header; /* a copy, since a conflict here does not concern the pixels */
    hdu->name = hr_card_string(hr_header_find(&header, "EXTNAME"));
    if (hdu->name.text[0] == '\0') {
        hdu->name = hr_card_string(hr_header_find(&header, "HDUNAME"));
    }
    info->name = info->index == 0 && hdu->name.text[0] == '\0' ? "PRIMARY" : hdu->name.text;
    info->version = 1;
    hr_number version = {0};
    if (hr_card_number(hr_header_find(&header, "EXTVER"), &version, NULL) == HR_OK) {
        (void)hr_number_to_int64(&version, &info->version);
    }
}

hr_status hr_hdu_describe(hr_hdu *hdu, hr_error *error) {
    hr_fits_hdu *info = &hdu->info;
    info->struct_size = sizeof *info;
    info->cards = hdu->header.cards;
    info->card_count = (int64_t)hdu->header.count;
    info->problem = hdu->problem.message;
    info->compression = hdu->compression.text;
    info->quantization = "";

    read_name(hdu);
    info->checksums = hr_hdu_checksums(hdu);

    info->kind = HR_FITS_IMAGE;
    HR_TRY(measure_data(hdu, error));
    if (info->index > 0) {
        HR_TRY(classify_extension(hdu, error));
    }
    if (info->kind == HR_FITS_IMAGE) {
        hdu->problem.status = hr_hdu_describe_image(hdu, &hdu->problem);
    }
    /* Only cards that decide the pixels were looked for, and readers differ in which they take. */
    if (info->kind == HR_FITS_IMAGE && hdu->header.conflict[0] != NULL) {
        hdu->problem.status = hr_header_explain_conflict(&hdu->header, &hdu->problem);
    }
    return HR_OK;
}
