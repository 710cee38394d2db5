#include "distribution.h"

#include <math.h>
#include <string.h>

/* The quantiles that are always found, ahead of the user's. */
enum {
    LEAST,
    LOW_TAIL,
    LOW_QUARTILE,
    MEDIAN,
    HIGH_QUARTILE,
    HIGH_TAIL,
    GREATEST,
    FIXED_QUANTILES
};

/* Tukey's outer fences, which lie at 4.7 standard deviations of Gaussian noise. */
#define FENCE_QUARTILE_RANGES 3

typedef struct span {
    double low;
    double high;
} span;

static bool is_usable(span range) {
    return isfinite(range.low) && isfinite(range.high) && range.low < range.high;
}

/* Stars and hot pixels would squeeze the sky into one bin, so they are left outside. Where half of
 * the pixels are equal, as in a mask, the others are what there is to see. */
static span span_to_show(const hr_scalar *at) {
    const span whole = {at[LEAST].as_float, at[GREATEST].as_float};
    const span quartiles = {at[LOW_QUARTILE].as_float, at[HIGH_QUARTILE].as_float};
    const double reach = FENCE_QUARTILE_RANGES * (quartiles.high - quartiles.low);
    const span candidates[] = {
        {fmax(whole.low, quartiles.low - reach), fmin(whole.high, quartiles.high + reach)},
        {at[LOW_TAIL].as_float, at[HIGH_TAIL].as_float},
        whole,
        quartiles};
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        if (is_usable(candidates[i])) {
            return candidates[i];
        }
    }
    return (span){at[MEDIAN].as_float, at[MEDIAN].as_float};
}

static void place_integer_bins(span range, size_t most, histogram *chart) {
    const double first = floor(range.low);
    const double values = ceil(range.high) - first + 1;
    const double width = ceil(values / (double)most);
    chart->bins = (size_t)fmin(ceil(values / width), (double)most);
    for (size_t i = 0; i <= chart->bins; i++) {
        chart->edges[i] = first - 0.5 + (double)i * width;
    }
}

static void place_float_bins(span range, size_t most, histogram *chart) {
    chart->bins = range.low < range.high ? most : 1;
    const double half_width = range.high / 2 - range.low / 2; /* the whole may overflow */
    for (size_t i = 0; i < chart->bins; i++) {
        const double half_way = half_width * ((double)i / (double)chart->bins);
        chart->edges[i] = fmin(range.low + half_way + half_way, range.high);
    }
    chart->edges[chart->bins] = range.high;
}

static double blank_value(const summarised_image *image) {
    return dtype_kind(image->view->dtype) == 'u' ? (double)image->blank->as_uint
                                                 : (double)image->blank->as_int;
}

/* What lies outside is counted in the same pass, by a bin at each end. */
static hr_status count_bins(const summarised_image *image, histogram *chart, hr_error *error) {
    const size_t bins = chart->bins;
    double edges[MAX_BINS + 3] = {-INFINITY};
    memcpy(edges + 1, chart->edges, bins * sizeof *edges);
    edges[bins + 1] = nextafter(chart->edges[bins], INFINITY);
    edges[bins + 2] = INFINITY;
    uint64_t counts[MAX_BINS + 2];
    const int64_t lengths[] = {(int64_t)bins + 3, (int64_t)bins + 2};
    const hr_view edge_view = {edges, {HR_DEVICE_CPU, 0}, HR_FLOAT64, 1, &lengths[0], NULL};
    const hr_view count_view = {counts, {HR_DEVICE_CPU, 0}, HR_UINT64, 1, &lengths[1], NULL};
    const hr_status status =
        hr_histogram(image->context, image->view, &edge_view, &count_view, &image->options, error);
    if (status != HR_OK) {
        return status;
    }
    if (image->blank != NULL) {
        size_t bin = bins + 1;
        while (bin > 0 && blank_value(image) < edges[bin]) {
            bin--;
        }
        counts[bin] -= image->summary->nan_count;
    }
    chart->below = counts[0];
    memcpy(chart->counts, counts + 1, bins * sizeof *counts);
    chart->above = counts[bins + 1];
    return HR_OK;
}

/* Values of a wide range are sorted. An image that leaves no memory for that gets no count. */
static hr_status count_distinct(const summarised_image *image, distribution *spread,
                                hr_error *error) {
    const hr_status status =
        hr_count_distinct(image->context, image->view, &image->options, &spread->distinct, error);
    spread->has_distinct = status == HR_OK;
    if (spread->has_distinct && image->summary->nan_count > 0) {
        spread->distinct--;
    }
    return status == HR_ERROR_LIMIT || status == HR_ERROR_MEMORY ? HR_OK : status;
}

hr_status distribution_measure(const summarised_image *image, const arguments *asked,
                               distribution *spread, hr_error *error) {
    double q[FIXED_QUANTILES + MAX_PERCENTILES] = {
        [LOW_TAIL] = 0.001,     [LOW_QUARTILE] = 0.25, [MEDIAN] = 0.5,
        [HIGH_QUARTILE] = 0.75, [HIGH_TAIL] = 0.999,   [GREATEST] = 1};
    for (size_t i = 0; i < asked->percentile_count; i++) {
        q[FIXED_QUANTILES + i] = asked->percentiles[i] / 100;
    }
    const hr_quantile_options how = {
        .struct_size = sizeof how, .skip_nan = 1, .blank = image->blank};
    hr_scalar at[FIXED_QUANTILES + MAX_PERCENTILES];
    hr_status status =
        hr_quantile(image->context, image->view, q, FIXED_QUANTILES + asked->percentile_count, &how,
                    &image->options, at, error);
    if (status != HR_OK) {
        return status;
    }
    *spread = (distribution){.median = at[MEDIAN].as_float};
    for (size_t i = 0; i < asked->percentile_count; i++) {
        spread->percentiles[i] = at[FIXED_QUANTILES + i].as_float;
    }

    const bool of_integers = dtype_kind(image->view->dtype) != 'f';
    const span range = span_to_show(at);
    /* An integer's bins end at halves, which a double has only up to here. Beyond, they must be
     * wider than its steps, of up to 2048. */
    const double reach = of_integers ? EXACT_INTEGERS / 2 : INFINITY;
    const bool can_part = range.high - range.low >= (double)asked->bins * 4096 ||
                          fmax(-range.low, range.high) < reach;
    if (asked->bins > 0 && isfinite(range.low) && can_part) {
        (of_integers ? place_integer_bins : place_float_bins)(range, (size_t)asked->bins,
                                                              &spread->histogram);
        status = count_bins(image, &spread->histogram, error);
    }
    return status == HR_OK && of_integers ? count_distinct(image, spread, error) : status;
}
