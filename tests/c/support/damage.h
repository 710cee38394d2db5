/* Seeded DEFLATE streams, damaged by turns in a Huffman table, a distance and the payload. */
#ifndef TEST_SUPPORT_DAMAGE_H
#define TEST_SUPPORT_DAMAGE_H

#include "support/inflate_case.h"

/* A few survive, by chance or for lack of a checksum. A short one holds up to a few KiB, and a long
 * one several spans and parts of a split stream. */
test_inflate_case test_damaged_case(uint64_t seed, bool is_long);

#endif
