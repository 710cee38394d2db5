/* Streams given straight to the decoding kernels. The loader has one allocation and stops at one
 * fault; here input, scratch and pixels each have their own, and every stream gets a verdict. */
#ifndef TEST_SUPPORT_STREAMS_H
#define TEST_SUPPORT_STREAMS_H

#include "codecs/tile.h"

#include <headrace/context.h>

typedef struct test_stream {
    /* Its codec, size, count, one width and flags. `offset` is the bytes to leave before it. */
    hr_tile tile;
    const uint8_t *bytes;
    const uint8_t *values; /* native integers; NULL if it must be refused */
    hr_fault fault;        /* set for the first that each launch refuses */
} test_stream;

/* The streams have one width, and are all LZF or none is. Fails the test unless each gives its
 * values or is refused, as stated, and writes nothing outside its own scratch and pixels. Several
 * streams have guards around those. One alone has none, so that a sanitizer sees stray reads. */
void test_decode_streams(hr_context *context, test_stream *streams, size_t count, size_t per_launch,
                         uint32_t rice_block);

#endif
