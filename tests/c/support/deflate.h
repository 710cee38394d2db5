/* zlib as a compressor, and as the judge of what a stream holds. */
#ifndef TEST_SUPPORT_DEFLATE_H
#define TEST_SUPPORT_DEFLATE_H

#include "codecs/tile.h"
#include "support/bytes.h"

#include <zlib.h>

typedef struct test_deflate_settings {
    hr_codec codec;
    int level;
    int strategy;
    int memory_level;   /* 0: zlib's default */
    int window_bits;    /* 0: the most */
    int flush;          /* how to flush... */
    size_t flush_every; /* ...after this many bytes; 0: never */
    gz_header *header;
} test_deflate_settings;

/* How zlib is told the wrapper. */
int test_window_bits(hr_codec codec, int bits);

test_bytes test_deflate(const test_deflate_settings *settings, const void *data, size_t size);

/* Whether the stream is valid and holds at most `limit` bytes. Appends them to *contents. */
bool test_inflate(hr_codec codec, const test_bytes *stream, size_t limit, test_bytes *contents);

/* A raw stream in the codec's plainest wrapper, with the checksum and length of `contents`. */
test_bytes test_wrap(hr_codec codec, const test_bytes *raw, const test_bytes *contents);

#endif
