/* IRAF's zscale: the range of values around the sky, from a line through a sorted sample. */
#ifndef HEADRACE_CLI_ZSCALE_H
#define HEADRACE_CLI_ZSCALE_H

#include <stddef.h>

enum {
    ZSCALE_SAMPLES = 1000
};

typedef struct interval {
    double low;
    double high;
} interval;

/* Takes 1 to ZSCALE_SAMPLES finite values, and sorts them. */
interval zscale(double *samples, size_t count);

#endif
