/* An image that has been read, and its pixels as doubles on the host, wherever it lies. */
#ifndef HEADRACE_CLI_PIXELS_H
#define HEADRACE_CLI_PIXELS_H

#include "job.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The caller sets the first three fields and zeroes the rest. */
typedef struct pixels {
    job *owner;
    hr_array *array;
    const hr_scalar *blank; /* NULL for none */
    /* The stretch of an image on a GPU that has been fetched. */
    void *fetched;
    uint64_t fetched_start;
    uint64_t fetched_count;
} pixels;

/* Reads an image onto the job's device. `array` is NULL after a failure. */
pixels pixels_read(job *owner, const input *from, const part *wanted);
void pixels_free(pixels *self);

uint64_t pixels_count(const pixels *self);

/* The most for one call of pixels_widen: so many doubles stay in the first cache. */
enum {
    PIXEL_RUN = 2048
};

/* Gives pixels from `start` on, in C order, with NaN for a blank. Integers past 2^53 are rounded.
 * This and the next are quickest if calls go forward, and report a failure and return false. */
bool pixels_widen(pixels *self, uint64_t start, size_t count, double *values);

/* One pixel, exactly. */
bool pixels_at(pixels *self, uint64_t index, hr_scalar *value);

#endif
