#include "support/fits_sample.h"

#include "support/deflate.h"
#include "support/rice_encoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int16_t test_fits_pixel(size_t index) {
    return (int16_t)((int)(index * index % 1009) - 500);
}

static void add_big_endian(test_bytes *bytes, uint64_t value, size_t size) {
    while (size-- > 0) {
        *test_bytes_add(bytes, NULL, 1) = (uint8_t)(value >> 8 * size);
    }
}

static void pad(test_bytes *bytes, size_t multiple, int fill) {
    const size_t size = hr_round_up(bytes->size, multiple) - bytes->size;
    memset(test_bytes_add(bytes, NULL, size), fill, size);
}

void test_fits_add_unit(test_bytes *file, const char *cards, const test_bytes *data) {
    while (*cards != '\0') {
        const int keyword = (int)strcspn(cards, "=");
        const int length = (int)strcspn(cards, " ");
        char card[CARD + 1];
        (void)snprintf(card, sizeof card, "%-8.*s= %-70.*s", keyword, cards, length - keyword - 1,
                       cards + keyword + 1);
        test_bytes_add(file, card, CARD);
        cards += length + (cards[length] == ' ');
    }
    test_bytes_add(file, "END", 3);
    pad(file, BLOCK, ' ');
    test_bytes_add(file, data->data, data->size);
    pad(file, BLOCK, 0);
}

test_bytes test_gzip(const test_bytes *plain) {
    return test_deflate(&(test_deflate_settings){.codec = HR_CODEC_GZIP, .level = 1}, plain->data,
                        plain->size);
}

static test_bytes stored_pixels(size_t first, size_t count, size_t width) {
    test_bytes bytes = {0};
    for (size_t k = first; k < first + count; k++) {
        add_big_endian(&bytes, (uint64_t)test_fits_pixel(k), width);
    }
    return bytes;
}

static test_bytes encode_row(size_t row, hr_codec codec) {
    if (codec == HR_CODEC_RICE) {
        int32_t values[COLUMNS];
        for (size_t k = 0; k < COLUMNS; k++) {
            values[k] = test_fits_pixel(row * COLUMNS + k);
        }
        const test_bits bits = test_rice_encode(values, COLUMNS, 4, 32, TEST_RICE_SHORTEST);
        return (test_bytes){.data = bits.bytes, .size = bits.size};
    }
    const test_bytes plain = stored_pixels(row * COLUMNS, COLUMNS, 4);
    const test_bytes packed = test_gzip(&plain);
    free(plain.data);
    return packed;
}

void test_fits_add_tiled(test_bytes *file, hr_codec codec, const char *more_cards) {
    test_bytes data = {0};
    test_bytes heap = {0};
    for (size_t row = 0; row < ROWS; row++) {
        const test_bytes tile = encode_row(row, codec);
        add_big_endian(&data, tile.size, 4);
        add_big_endian(&data, heap.size, 4);
        add_big_endian(&data, 0, 8);
        add_big_endian(&data, 0x3f800000, 4); /* 1.0 as a float32 */
        test_bytes_add(&heap, tile.data, tile.size);
        free(tile.data);
    }
    test_bytes_add(&data, heap.data, heap.size);
    char cards[1024];
    (void)snprintf(cards, sizeof cards,
                   "XTENSION='BINTABLE' BITPIX=8 NAXIS=2 NAXIS1=20 NAXIS2=6 PCOUNT=%zu GCOUNT=1 "
                   "TFIELDS=3 TTYPE1='COMPRESSED_DATA' TFORM1='1PB' TTYPE2='UNCOMPRESSED_DATA' "
                   "TFORM2='1PE' TTYPE3='ZSCALE' TFORM3='1E' THEAP=120 ZIMAGE=T ZNAXIS=2 "
                   "ZNAXIS1=40 ZNAXIS2=6 ZTILE1=40 ZTILE2=1 ZNAME1='BYTEPIX' ZVAL1=4 "
                   "ZNAME2='BLOCKSIZE' ZVAL2=32 %s",
                   heap.size, more_cards);
    test_fits_add_unit(file, cards, &data);
    free(data.data);
    free(heap.data);
}

test_bytes test_fits_sample(void) {
    test_bytes file = {0};
    const test_bytes pixels = stored_pixels(0, PIXELS, 2);
    test_fits_add_unit(&file, "SIMPLE=T BITPIX=8 NAXIS=0", &(test_bytes){0});
    test_fits_add_unit(&file,
                       "XTENSION='IMAGE' BITPIX=16 NAXIS=2 NAXIS1=40 NAXIS2=6 PCOUNT=0 GCOUNT=1 "
                       "EXTNAME='RAW' BSCALE=1 BZERO=32768 BLANK=-32767",
                       &pixels);
    test_fits_add_tiled(&file, HR_CODEC_RICE, "ZBITPIX=16 ZCMPTYPE='RICE_ONE' EXTNAME='SCI'");
    test_fits_add_tiled(&file, HR_CODEC_GZIP,
                        "ZBITPIX=16 ZCMPTYPE='GZIP_1' EXTNAME='SCI' EXTVER=2");
    test_fits_add_tiled(
        &file, HR_CODEC_RICE,
        "ZBITPIX=-32 ZCMPTYPE='RICE_1' ZQUANTIZ='NO_DITHER' ZDITHER0=5 ZBLANK=9999 ZZERO=0");
    free(pixels.data);
    return file;
}
