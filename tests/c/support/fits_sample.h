/* A small FITS file, built in memory. */
#ifndef TEST_SUPPORT_FITS_SAMPLE_H
#define TEST_SUPPORT_FITS_SAMPLE_H

#include "codecs/tile.h"
#include "support/bytes.h"

enum {
    CARD = 80,
    BLOCK = 2880,
    ROWS = 6,
    COLUMNS = 40,
    PIXELS = ROWS * COLUMNS,
    HDUS = 5 /* an empty one, then the same pixels: plain, Rice, gzip, and quantized to floats */
};

test_bytes test_fits_sample(void);

int16_t test_fits_pixel(size_t index);

/* `cards` is a list such as "NAXIS=2 EXTNAME='SCI'". */
void test_fits_add_unit(test_bytes *file, const char *cards, const test_bytes *data);

/* The same pixels, a row to each tile. */
void test_fits_add_tiled(test_bytes *file, hr_codec codec, const char *more_cards);

test_bytes test_gzip(const test_bytes *plain);

#endif
