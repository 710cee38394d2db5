#include "zscale.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

/* These are the defaults of astropy's ZScaleInterval, so that the two agree. */
enum {
    MOST_FITS = 5,
    FEWEST_KEPT = 5
};
static const double contrast = 0.25;
static const double outlier_sigmas = 2.5;

/* Sorted samples against their ranks. The sums are long doubles, so that squares cannot overflow.
 */
typedef struct ramp {
    const double *samples;
    size_t count;
    double median; /* subtracted first, so that equal samples have a slope of exactly 0 */
    bool is_out[ZSCALE_SAMPLES];
    size_t kept;
} ramp;

typedef struct line {
    long double mean_rank;
    long double mean_height;
    long double slope;
} line;

static long double residual(const ramp *points, const line *fit, size_t rank) {
    return (long double)points->samples[rank] - points->median - fit->mean_height -
           fit->slope * (rank - fit->mean_rank);
}

static line fit_line(const ramp *points) {
    line fit = {0};
    for (size_t rank = 0; rank < points->count; rank++) {
        if (!points->is_out[rank]) {
            fit.mean_rank += rank;
            fit.mean_height += (long double)points->samples[rank] - points->median;
        }
    }
    fit.mean_rank /= points->kept;
    fit.mean_height /= points->kept;
    long double products = 0;
    long double squares = 0;
    for (size_t rank = 0; rank < points->count; rank++) {
        const long double offset = points->is_out[rank] ? 0 : rank - fit.mean_rank;
        products += offset * residual(points, &fit, rank);
        squares += offset * offset;
    }
    fit.slope = products / squares;
    return fit;
}

/* Every sample that is out, now or from before, takes a hundredth of all as its neighbours. */
static void reject_outliers(ramp *points, const line *fit) {
    long double squares = 0;
    for (size_t rank = 0; rank < points->count; rank++) {
        const long double miss = points->is_out[rank] ? 0 : residual(points, fit, rank);
        squares += miss * miss;
    }
    const long double tolerance = outlier_sigmas * sqrtl(squares / points->kept);
    const ramp before = *points;
    const size_t width = points->count >= 100 ? points->count / 100 : 1;
    const size_t below = (width - 1) / 2;
    for (size_t rank = 0; rank < points->count; rank++) {
        if (before.is_out[rank] || fabsl(residual(points, fit, rank)) > tolerance) {
            for (size_t near = rank > below ? rank - below : 0;
                 near <= rank + width / 2 && near < points->count; near++) {
                points->kept -= !points->is_out[near];
                points->is_out[near] = true;
            }
        }
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

interval zscale(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, by_value);
    const size_t middle = (count - 1) / 2;
    ramp points = {.samples = samples,
                   .count = count,
                   .median = (double)(((long double)samples[middle] + samples[count / 2]) / 2),
                   .kept = count};
    const size_t fewest = count / 2 > FEWEST_KEPT ? count / 2 : FEWEST_KEPT;
    line fit = {0};
    for (size_t fits = 0, before = count + 1;
         fits < MOST_FITS && points.kept < before && points.kept >= fewest; fits++) {
        before = points.kept;
        fit = fit_line(&points);
        reject_outliers(&points, &fit);
    }
    const interval whole = {samples[0], samples[count - 1]};
    if (points.kept < fewest) {
        return whole;
    }
    const long double step = fit.slope / contrast;
    return (interval){(double)fmaxl(whole.low, points.median - step * (middle - 1)),
                      (double)fminl(whole.high, points.median + step * (count - middle))};
}
