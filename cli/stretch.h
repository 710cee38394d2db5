/* From pixel values to shades of grey. */
#ifndef HEADRACE_CLI_STRETCH_H
#define HEADRACE_CLI_STRETCH_H

#include "job.h"

#include <stdbool.h>
#include <stddef.h>

/* Values on the host, row by row, with NaN where there is none. */
typedef struct picture {
    double *values;
    size_t width;
    size_t height;
} picture;

typedef struct stretch {
    /* The values that are black and white. Equal for a constant picture, and NaN for one without a
     * finite value. */
    double low;
    double high;
    double softening; /* the share of that range over which asinh is about linear; 0 for linear */
} stretch;

/* Chooses the stretch that --stretch names. False after a failure, which it reports. */
bool stretch_choose(job *self, const picture *shown, stretch *chosen);

/* From 0 for black to 1 for white. `value` is not NaN. */
double stretch_apply(const stretch *self, double value);

#endif
