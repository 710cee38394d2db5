/* How an image's values are spread, without its NaN and blank pixels. */
#ifndef HEADRACE_CLI_DISTRIBUTION_H
#define HEADRACE_CLI_DISTRIBUTION_H

#include "job.h"

/* A double holds every integer up to this. */
#define EXACT_INTEGERS 0x1p53

/* Bin i holds edges[i] <= x < edges[i + 1], and the last also its top edge. Bins of an integer
 * image hold equally many whole numbers, with edges halfway between two. */
typedef struct histogram {
    size_t bins; /* 0 if there is no histogram */
    double edges[MAX_BINS + 1];
    uint64_t counts[MAX_BINS];
    uint64_t below;
    uint64_t above;
} histogram;

typedef struct distribution {
    double median;
    double percentiles[MAX_PERCENTILES];
    bool has_distinct;
    uint64_t distinct;
    histogram histogram;
} distribution;

typedef struct summarised_image {
    hr_context *context;
    hr_options options;
    const hr_view *view;
    const hr_scalar *blank; /* or NULL */
    const hr_summary *summary;
} summarised_image;

hr_status distribution_measure(const summarised_image *image, const arguments *asked,
                               distribution *spread, hr_error *error);

/* chart.c: draws bars, with an axis and a line about what lies outside it. */
void histogram_draw(FILE *stream, const histogram *chart, bool of_integers);

#endif
