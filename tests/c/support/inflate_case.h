/* Holds the loader to zlib's verdict on one stream. */
#ifndef TEST_SUPPORT_INFLATE_CASE_H
#define TEST_SUPPORT_INFLATE_CASE_H

#include "core/error.h"
#include "support/deflate.h"

#include <headrace/context.h>

typedef struct test_inflate_case {
    hr_codec codec;
    test_bytes stream;
    size_t size;    /* of the tile, 1 or more */
    uint64_t place; /* modulo 32, it shifts the stream in the file; over 32, the output */
} test_inflate_case;

/* If zlib inflates the stream to `size` bytes, the loader must give those; if not, it must refuse
 * the tile. Returns zlib's verdict. The last arguments name the case. */
HR_PRINTF(3)
bool test_agrees_with_zlib(hr_context *context, const test_inflate_case *tested, const char *format,
                           ...);

/* The same with the stream split, however short. Under $HEADRACE_TEST_SCALE the above does both. */
HR_PRINTF(3)
bool test_split_agrees_with_zlib(hr_context *context, const test_inflate_case *tested,
                                 const char *format, ...);

/* Gzip, zlib and raw in turn. */
HR_INLINE hr_codec test_deflate_codec(uint64_t turn) {
    return (hr_codec)(HR_CODEC_GZIP + turn % 3);
}

#endif
