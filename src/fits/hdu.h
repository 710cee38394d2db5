/* What is known about one HDU, and the steps that find it out. Messages give the cause alone. */
#ifndef HR_FITS_HDU_H
#define HR_FITS_HDU_H

#include "codecs/tile.h"
#include "core/source.h"
#include "core/view.h"
#include "fits/cards.h"

#include <headrace/fits.h>

enum {
    HR_FITS_BLOCK = 2880,
    HR_MAX_ROW_BYTES = 1 << 16 /* of a tile table; real rows take 8 to 48 */
};

#define HR_SCALED_INTEGERS_MESSAGE "ZSCALE or ZZERO on an integer image is not supported"

typedef enum hr_column_role {
    HR_COLUMN_COMPRESSED, /* the three places for a tile's bytes, in order of precedence */
    HR_COLUMN_GZIP,
    HR_COLUMN_UNCOMPRESSED,
    HR_COLUMN_SCALE,
    HR_COLUMN_ZERO,
    HR_COLUMN_BLANK,
    HR_COLUMN_ROLES
} hr_column_role;

typedef struct hr_column {
    uint32_t offset;     /* in the row */
    uint8_t value_bytes; /* of the cell, or of an element of its array; 0: no such column */
    uint8_t word_bytes;  /* of each half of an array's descriptor; 0 for a scalar */
    bool is_float;
} hr_column;

/* The binary table that holds a compressed image. Offsets count from the start of the data. */
typedef struct hr_tile_table {
    uint64_t row_bytes;
    uint64_t heap_offset;
    hr_column columns[HR_COLUMN_ROLES];
    bool has_mask;       /* a NULL_PIXEL_MASK column */
    uint32_t first_seed; /* the dither seed of tile 0 */
} hr_tile_table;

/* Never changes once the file has listed it. */
typedef struct hr_hdu {
    hr_fits_hdu info; /* points into the fields below */
    hr_header header;
    uint64_t data_offset;
    hr_card_text name;
    bool tiled;

    /* Images only. */
    hr_error problem; /* HR_OK, or why the pixels cannot be read */
    int64_t shape[HR_MAX_AXES];
    uint64_t pixels;
    hr_pixel_format format; /* for a read that is not raw */
    hr_tile model;          /* what the tiles have in common, fallback tiles aside */
    hr_scalar blank;
    hr_scalar raw_blank;

    /* Tiled images only. */
    hr_card_text compression;
    int64_t tile_shape[HR_MAX_AXES];
    hr_tile_table table;
} hr_hdu;

HR_INLINE bool hr_hdu_has_column(const hr_hdu *hdu, hr_column_role role) {
    return hdu->table.columns[role].value_bytes != 0;
}

HR_INLINE uint64_t hr_hdu_data_end(const hr_hdu *hdu) {
    return hdu->data_offset + hdu->info.stored_bytes;
}

/* scan.c */

/* Refuses a source that does not start as FITS does, saying what it is instead. */
HR_NODISCARD hr_status hr_fits_check_signature(hr_source *source, hr_error *error);

/* Says whether an extension starts at `offset`. If none does, only padding may follow. */
HR_NODISCARD hr_status hr_fits_has_extension(hr_source *source, uint64_t offset,
                                             const hr_watch *watch, bool *found, hr_error *error);

/* Reads the header at `offset`, which is 0 or where an extension was found. */
HR_NODISCARD hr_status hr_hdu_scan(hr_source *source, uint64_t offset, int64_t index,
                                   const hr_watch *watch, hr_hdu **hdu, hr_error *error);
void hr_hdu_free(hr_hdu *hdu);

/* Fails if the source is known to end before the HDU's data do. */
HR_NODISCARD hr_status hr_hdu_check_complete(const hr_hdu *hdu, const hr_source *source,
                                             hr_error *error);

/* layout.c: the name, kind and size of the data. A failure hides all later HDUs as well. */
HR_NODISCARD hr_status hr_hdu_describe(hr_hdu *hdu, hr_error *error);

/* layout.c: BITPIX or ZBITPIX as a type. */
HR_NODISCARD hr_status hr_header_bitpix(hr_header *header, const char *keyword, hr_dtype *dtype,
                                        hr_error *error);

/* layout.c: STEM1 to STEMcount, which must all be there. */
HR_NODISCARD hr_status hr_header_extents(hr_header *header, const char *stem, size_t count,
                                         int64_t *extents, hr_error *error);

/* image.c: the shape, and then all of the following. */
HR_NODISCARD hr_status hr_hdu_describe_image(hr_hdu *hdu, hr_error *error);

/* table.c: the table's columns and heap. */
HR_NODISCARD hr_status hr_hdu_describe_table(hr_hdu *hdu, hr_error *error);

/* pixels.c: what BSCALE, BZERO and BLANK make of the stored type. */
HR_NODISCARD hr_status hr_hdu_describe_pixels(hr_hdu *hdu, hr_error *error);

/* pixels.c: sets the model tile's blank, for integers of `type`, and says whether the header
 * declares one, be it out of range or by tile. */
HR_NODISCARD hr_status hr_hdu_read_blank(hr_hdu *hdu, hr_dtype type, bool *declared,
                                         hr_error *error);

/* pixels.c: sets or clears the tile's blank; a value that `type` cannot hold marks no pixel. */
void hr_tile_set_blank(hr_tile *tile, hr_dtype type, int64_t blank);

/* compression.c: the codec and the quantization. */
HR_NODISCARD hr_status hr_hdu_describe_compression(hr_hdu *hdu, hr_error *error);

/* compression.c: the tile's fastest extent above 1, or 1; 0 if HCOMPRESS could not state it. */
uint32_t hr_hdu_tile_columns(const hr_hdu *hdu, uint64_t index);

/* checksum.c: the sums that the header states, as in hr_fits_hdu. */
uint64_t hr_hdu_checksums(const hr_hdu *hdu);

#endif
