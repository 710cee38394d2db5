/* Whether two images hold the same values. NaN and blank pixels equal each other, and -0.0 equals
 * 0.0. Other values are compared exactly, whatever their types. */
#ifndef HEADRACE_CLI_COMPARE_H
#define HEADRACE_CLI_COMPARE_H

#include "job.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum verdict {
    SAME,
    PIXEL_DIFFERS,
    SHAPE_DIFFERS,
    UNPAIRED
} verdict;

/* One image of a pair. */
typedef struct side {
    const input *file;
    const part *image; /* NULL if the other has no partner */
    /* Its pixel at the first difference. */
    hr_scalar value;
    bool is_blank;
} side;

/* The caller sets each side's file and image. */
typedef struct pair {
    side a;
    side b;
    verdict verdict;
    uint64_t index; /* of the first pixel that differs, in C order */
} pair;

/* False after a failure, which it reports. */
bool compare_pair(job *self, pair *images);

#endif
