/* The size of an inflating thread block, and its shared memory. */
#ifndef HR_CODECS_INFLATE_SHAPE_H
#define HR_CODECS_INFLATE_SHAPE_H

#include "codecs/deflate_format.h"

#include <stdalign.h>

#define HR_INFLATE_THREADS 128U
#define HR_INFLATE_WARPS (HR_INFLATE_THREADS / 32U)

/* As many as the shared memory of a Hopper multiprocessor holds. Blocks wait at barriers much of
 * the time, and seven small ones fill each other's gaps better than four of twice the size. */
#define HR_INFLATE_RESIDENT_BLOCKS 7U

/* The most input that one thread decodes in a round. An odd number of words starts the threads of a
 * warp in different banks. */
#define HR_INFLATE_PIECE_WORDS 15U

/* A round's pieces; up to 8 words before them, for alignment; and 8 after them, for the last symbol
 * (48 bits) and look-ahead. */
#define HR_INFLATE_INPUT_WORDS (HR_INFLATE_THREADS * HR_INFLATE_PIECE_WORDS + 16U)

/* Bytes of output that are put together in shared memory at a time. */
#define HR_INFLATE_WINDOW 8192U

/* Output is padded to a multiple of this, so that it can be read as vectors. */
#define HR_INFLATE_STORED_BYTES 16U

#define HR_LITERAL_TABLE_BITS 10U
#define HR_DISTANCE_TABLE_BITS 8U

/* A canonical Huffman code, by code length. */
typedef struct hr_huffman_code {
    /* Codes of this length or less, padded to 15 bits, are below this. */
    uint16_t limit[HR_LONGEST_CODE + 1];
    /* Added to a code modulo 2^16, this gives its place among the symbols sorted by code. */
    uint16_t to_place[HR_LONGEST_CODE + 1];
    uint16_t first_place[HR_LONGEST_CODE + 1];
} hr_huffman_code;

typedef struct hr_inflate_shared {
    alignas(32) uint16_t window[HR_INFLATE_WINDOW];
    alignas(32) uint32_t input[HR_INFLATE_INPUT_WORDS];
    uint32_t literal_table[1U << HR_LITERAL_TABLE_BITS];
    uint32_t distance_table[1U << HR_DISTANCE_TABLE_BITS];
    uint32_t sorted_literals[HR_LITERAL_SYMBOLS]; /* table entries, in the order of their codes */
    uint32_t sorted_distances[HR_DISTANCE_SYMBOLS];
    hr_huffman_code literal_code;
    hr_huffman_code distance_code;
    uint8_t code_lengths[HR_LITERAL_SYMBOLS + HR_DISTANCE_SYMBOLS];
    uint32_t header_end; /* what the warp that reads a block's header tells the others */
    uint32_t header_fault;
    uint32_t piece_ends[HR_INFLATE_THREADS];
    uint32_t warp_events[HR_INFLATE_WARPS];
    uint32_t warp_totals[HR_INFLATE_WARPS];
} hr_inflate_shared;

#endif
