/* A matrix turned from rows into columns by way of temporary files.
 *
 * Blocks are cut into pieces of a few hundred cells, and each piece is sorted by gene while it is
 * in cache. Any range of genes is then one stretch of each piece, so the ranges to read back can be
 * chosen afterwards, when every gene's size is known, and none can overflow. */
#ifndef HR_H5AD_SPILL_H
#define HR_H5AD_SPILL_H

#include "h5ad/block.h"

#include <string.h>

enum {
    HR_MOST_SPILL_FILES = 16 /* writers of one file wait for each other */
};

/* On disk: box.genes + 1 starts of 32 bits, and then for each entry its cell within the box and its
 * value, without padding. Within a gene, entries keep their order. */
typedef struct hr_piece_place {
    hr_box box;
    uint64_t offset;
    int file;
    uint32_t cell_bytes;
} hr_piece_place;

typedef struct hr_spill {
    const char *folder;
    uint32_t genes;
    uint32_t value_bytes;
    int files[HR_MOST_SPILL_FILES];
    int32_t file_count;
    atomic_uint_fast64_t file_sizes[HR_MOST_SPILL_FILES];
    hr_piece_place *pieces; /* by cell, within any gene */
    uint64_t piece_count;
    uint64_t largest_piece; /* in bytes */
    uint64_t *offsets;      /* those of a CSC matrix, after hr_spill_finish */
    /* Until then: */
    int32_t writers;
    uint64_t piece_entries; /* at most */
    uint64_t writer_bytes;
    char *writers_memory;
} hr_spill;

/* For blocks of this form and of `whole`, whose lines have at most `longest_line` entries. Until it
 * is finished it takes up to `room`. Whether or not this fails, it must be matched by a close. */
HR_NODISCARD hr_status hr_spill_open(const hr_call *call, hr_spill *spill, const char *folder,
                                     const hr_block_form *form, const hr_box *whole,
                                     uint64_t longest_line, uint64_t room);

/* The block is on the host, with checked 32-bit indices. A dense one loses its zeros. */
HR_NODISCARD hr_status hr_spill_write(const hr_call *call, hr_spill *spill, const hr_block *block);
void hr_spill_finish(hr_spill *spill);

/* Fills a CSC block with 32-bit indices, in the call's host_limit. */
HR_NODISCARD hr_status hr_spill_read(const hr_call *call, const hr_spill *spill,
                                     const hr_block *block);

/* All zeros is ignored. */
void hr_spill_close(const hr_call *call, hr_spill *spill);

uint64_t hr_spill_file_bytes(const hr_spill *spill);
uint64_t hr_spill_own_bytes(const hr_spill *spill); /* of memory, once it is finished */

/* The rest are for the spill's own use. */

/* Moves all `bytes`, and returns 0 or an errno. */
int hr_spill_transfer(int file, void *memory, uint64_t bytes, uint64_t offset, bool writes);

/* For 1, 2, 4 or 8 bytes. Unlike memcpy of a varying size, these need no call. */
HR_INLINE uint64_t hr_load_field(const char *from, uint32_t bytes) {
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    return bytes == 1   ? (uint8_t)*from
           : bytes == 2 ? (memcpy(&two, from, 2), two)
           : bytes == 4 ? (memcpy(&four, from, 4), four)
                        : (memcpy(&eight, from, 8), eight);
}

HR_INLINE void hr_store_field(char *to, uint64_t bits, uint32_t bytes) {
    if (bytes == 1) {
        *to = (char)bits;
    } else if (bytes == 2) {
        memcpy(to, &(uint16_t){(uint16_t)bits}, 2);
    } else if (bytes == 4) {
        memcpy(to, &(uint32_t){(uint32_t)bits}, 4);
    } else {
        memcpy(to, &bits, 8);
    }
}

#endif
