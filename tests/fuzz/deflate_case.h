/* A DEFLATE tile made from a fuzzer's input, with zlib's verdict on it. */
#ifndef FUZZ_DEFLATE_CASE_H
#define FUZZ_DEFLATE_CASE_H

#include "fuzz.h"
#include "support/deflate.h"
#include "support/streams.h"

typedef struct fuzz_deflate {
    test_bytes encoded;
    test_bytes contents; /* as far as zlib gets */
    test_stream stream;
    bool has_spare_bytes;
} fuzz_deflate;

/* The input is a whole stream, or a raw one. That gets a stored block of `lead` bytes before it,
 * unless that is 0, and a wrapper whose checksum is right, which no mutation would keep. */
fuzz_deflate fuzz_deflate_case(fuzz_input input, uint16_t lead);

void fuzz_deflate_free(fuzz_deflate *tested);

#endif
