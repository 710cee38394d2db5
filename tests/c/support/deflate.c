#include "support/deflate.h"

#include "support/check.h"

#include <endian.h>

int test_window_bits(hr_codec codec, int bits) {
    return codec == HR_CODEC_GZIP ? bits + 16 : codec == HR_CODEC_ZLIB ? bits : -bits;
}

static void feed(z_stream *zlib, size_t size, int flush, test_bytes *stream) {
    zlib->avail_in = (uInt)size;
    do {
        uint8_t piece[16 * HR_KIB];
        zlib->next_out = piece;
        zlib->avail_out = sizeof piece;
        assert_int_not_equal(deflate(zlib, flush), Z_STREAM_ERROR);
        test_bytes_add(stream, piece, sizeof piece - zlib->avail_out);
    } while (zlib->avail_out == 0);
}

test_bytes test_deflate(const test_deflate_settings *settings, const void *data, size_t size) {
    z_stream zlib = {.next_in = (Bytef *)data};
    const int bits = settings->window_bits != 0 ? settings->window_bits : MAX_WBITS;
    assert_int_equal(
        deflateInit2(&zlib, settings->level, Z_DEFLATED, test_window_bits(settings->codec, bits),
                     settings->memory_level != 0 ? settings->memory_level : 8, settings->strategy),
        Z_OK);
    if (settings->header != NULL) {
        assert_int_equal(deflateSetHeader(&zlib, settings->header), Z_OK);
    }
    test_bytes stream = {0};
    for (; settings->flush_every > 0 && size >= settings->flush_every;
         size -= settings->flush_every) {
        feed(&zlib, settings->flush_every, settings->flush, &stream);
    }
    feed(&zlib, size, Z_FINISH, &stream);
    assert_int_equal(deflateEnd(&zlib), Z_OK);
    return stream;
}

bool test_inflate(hr_codec codec, const test_bytes *stream, size_t limit, test_bytes *contents) {
    z_stream zlib = {.next_in = stream->data,
                     .avail_in = (uInt)stream->size,
                     .next_out = test_bytes_add(contents, NULL, limit),
                     .avail_out = (uInt)limit};
    assert_int_equal(inflateInit2(&zlib, test_window_bits(codec, MAX_WBITS)), Z_OK);
    const int result = inflate(&zlib, Z_FINISH);
    contents->size -= zlib.avail_out;
    assert_int_equal(inflateEnd(&zlib), Z_OK);
    return result == Z_STREAM_END;
}

test_bytes test_wrap(hr_codec codec, const test_bytes *raw, const test_bytes *contents) {
    const uInt size = (uInt)contents->size;
    test_bytes stream = {0};
    if (codec == HR_CODEC_GZIP) {
        const uint32_t trailer[] = {htole32((uint32_t)crc32(0, contents->data, size)),
                                    htole32(size)};
        test_bytes_add(&stream, (uint8_t[10]){0x1f, 0x8b, Z_DEFLATED}, 10);
        test_bytes_add(&stream, raw->data, raw->size);
        test_bytes_add(&stream, trailer, sizeof trailer);
    } else if (codec == HR_CODEC_ZLIB) {
        const uint32_t trailer = htobe32((uint32_t)adler32(1, contents->data, size));
        test_bytes_add(&stream, (uint8_t[]){0x78, 0x01}, 2);
        test_bytes_add(&stream, raw->data, raw->size);
        test_bytes_add(&stream, &trailer, sizeof trailer);
    } else {
        test_bytes_add(&stream, raw->data, raw->size);
    }
    return stream;
}
