/* The PLIO decoder: IRAF's run-length lists, made for masks. It can stop after any value. */
#ifndef HR_CODECS_PLIO_H
#define HR_CODECS_PLIO_H

#include "codecs/tile.h"

#include <headrace/status.h>

enum {
    HR_PLIO_SLACK = 32 /* bytes that a decode may write past its values */
};

typedef struct hr_plio {
    const uint8_t *next; /* instruction */
    const uint8_t *end;
    uint32_t width;
    uint32_t zero; /* what a pixel outside the mask is stored as */
    uint32_t high; /* and one inside it, for now */
    /* What the last instruction has yet to give, in this order. */
    size_t zeros_owed;
    size_t highs_owed;
} hr_plio;

/* For values of 1, 2 or 4 bytes, each of which is `bias` less than the list says. */
HR_NODISCARD hr_fault hr_plio_start(hr_plio *self, const uint8_t *encoded, uint64_t size,
                                    uint32_t width, uint32_t bias);

/* Writes the next `count` values in the machine's byte order. Past the list's end they are zero. */
HR_NODISCARD hr_fault hr_plio_decode(hr_plio *self, uint8_t *values, size_t count);

/* Checks that the list holds no more values. */
HR_NODISCARD hr_fault hr_plio_finish(hr_plio *self);

#endif
