/* Turns edges into ranges of keys. */
#include "ops/histogram.h"

#include "core/error.h"
#include "ops/key_batch.h"

#include <float.h>
#include <inttypes.h>

static bool even_edges_differ(const hr_even_spacing *even) {
    /* An edge is rounded at most three times, by under 2 epsilon of the reach in all. */
    const double reach = fmax(fabs(even->low), fabs(even->high));
    const double epsilon = even->is_float32 ? FLT_EPSILON : DBL_EPSILON;
    const double least = even->is_float32 ? FLT_MIN : DBL_MIN;
    if (even->step > 8 * epsilon * reach + least && !(even->is_float32 && reach > FLT_MAX)) {
        return true;
    }
    for (uint64_t i = 0; i < even->count; i++) {
        if (hr_even_edge(even, i) >= hr_even_edge(even, i + 1)) {
            return false;
        }
    }
    return true;
}

hr_status hr_even_spacing_of(double low, double high, uint64_t count, bool is_float32,
                             hr_even_spacing *even, hr_error *error) {
    if (!isfinite(high - low)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the range from %g to %g is not finite", low,
                       high);
    }
    if (low > high) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the range from %g to %g runs backwards", low,
                       high);
    }
    *even = low == high ? (hr_even_spacing){low - 0.5, high + 0.5, 0, count, is_float32}
                        : (hr_even_spacing){low, high, 0, count, is_float32};
    even->step = (even->high - even->low) / (double)count;
    if (!even_edges_differ(even)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "too many bins for the range from %g to %g: %" PRIu64
                       " of them have no distinct %s edges",
                       low, high, count, is_float32 ? "float32" : "float64");
    }
    return HR_OK;
}

/* The key of infinity, or of the greatest integer. */
static uint64_t top_key(const hr_key_format *format) {
    return format->is_float ? hr_first_float_from(format, INFINITY) : hr_greatest_key(format);
}

static double edge_value(const hr_bins *bins, uint64_t index) {
    return bins->edges != NULL ? hr_key_value(&bins->edge_format, bins->edges[index])
                               : hr_even_edge(&bins->even, index);
}

/* Sets `high_key` and `used`. */
static void find_reach(hr_bins *bins) {
    const hr_key_format *format = &bins->format;
    if (bins->has_exact_edges) {
        bins->high_key = bins->edges[bins->count];
        bins->used = bins->count;
        return;
    }
    const double top_edge = edge_value(bins, bins->count);
    bins->high_key = top_key(format);
    bins->used = 0;
    if (top_edge < hr_key_value(format, bins->high_key)) {
        const uint64_t first_above = hr_first_key_from(format, nextafter(top_edge, INFINITY));
        if (first_above == 0) {
            return;
        }
        bins->high_key = first_above - 1;
    }
    const double highest = hr_key_value(format, bins->high_key);
    for (uint64_t beyond = bins->count; bins->used < beyond;) {
        const uint64_t middle = bins->used + (beyond - bins->used) / 2;
        if (edge_value(bins, middle) <= highest) {
            bins->used = middle + 1;
        } else {
            beyond = middle;
        }
    }
}

/* A ruler that puts the measures `from` and `to` at the positions `first` and `last`. GPUs apply it
 * in float32, and one that is no use to them puts everything at 0. */
static hr_ruler ruler_through(const hr_bins *bins, bool by_value, double from, double to,
                              uint64_t first, uint64_t last) {
    const double scale = ((double)last - (double)first) / (to - from);
    const hr_ruler ruler = {by_value, by_value ? from : 0, scale,
                            (double)first - (by_value ? 0 : from * scale)};
    const bool is_wide = by_value && bins->format.bytes == sizeof(double);
    const bool fits = is_wide ? scale > 0 && scale <= DBL_MAX
                              : scale >= FLT_MIN && scale <= FLT_MAX &&
                                    fabs(ruler.origin) <= FLT_MAX && fabs(ruler.bias) <= FLT_MAX;
    return fits ? ruler : (hr_ruler){0};
}

/* Edges that are spaced like logarithms are about evenly spaced as a float's keys. */
static void try_ruler_by_key(hr_bins *bins, uint64_t first, uint64_t last) {
    const uint64_t middle = first + (last - first) / 2;
    const uint64_t key = hr_bin_start(bins, middle);
    hr_bins by_key = *bins;
    by_key.ruler = ruler_through(bins, false, (double)(hr_bin_start(bins, first) - bins->low_key),
                                 (double)(hr_bin_start(bins, last) - bins->low_key), first, last);
    if (fabs(hr_bin_position(&by_key, key) - (double)middle) + 1 <
        fabs(hr_bin_position(bins, key) - (double)middle)) {
        bins->ruler = by_key.ruler;
    }
}

/* Derives all else from the edges, even or given. */
static void settle(hr_bins *bins) {
    find_reach(bins);
    if (bins->used == 0) {
        return;
    }
    bins->low_key = hr_bin_start(bins, 0);
    const bool is_float = bins->format.is_float;
    const uint64_t first = edge_value(bins, 0) == -INFINITY;
    const uint64_t last = bins->count - (edge_value(bins, bins->count) == INFINITY);
    const double base = is_float ? 0 : hr_key_value(&bins->format, bins->low_key);
    bins->ruler = ruler_through(bins, is_float, edge_value(bins, first) - base,
                                edge_value(bins, last) - base, first, last);
    if (is_float && bins->edges != NULL && bins->used > first + 2) {
        try_ruler_by_key(bins, first, bins->used - 1);
    }
}

hr_status hr_bins_even(double low, double high, hr_bins *bins, hr_error *error) {
    const bool is_float32 = bins->format.is_float && bins->format.bytes == sizeof(float);
    HR_TRY(hr_even_spacing_of(low, high, bins->count, is_float32, &bins->even, error));
    settle(bins);
    return HR_OK;
}

/* Edges that numpy.linspace made in float64 need no table. */
static bool recognise_even_edges(const hr_view *edges, hr_bins *bins) {
    const double *given = edges->data;
    hr_even_spacing even;
    if (edges->dtype != HR_FLOAT64 || bins->count > INT32_MAX || !(given[0] < given[bins->count]) ||
        hr_even_spacing_of(given[0], given[bins->count], bins->count, false, &even, NULL) !=
            HR_OK) {
        return false;
    }
    for (int32_t i = 1; i < (int32_t)even.count; i++) {
        if (given[i] != i * even.step + even.low) {
            return false;
        }
    }
    bins->even = even;
    return true;
}

/* The edges' own keys, checked, with both zeros as -0.0. */
static hr_status load_edges(const hr_call *call, const hr_view *edges, hr_key_format format,
                            uint64_t count, uint64_t *keys) {
    const uint64_t top = top_key(&format);
    const uint64_t bottom = format.is_float ? hr_first_float_from(&format, -INFINITY) : 0;
    const uint64_t plus_zero = format.is_float ? format.sign_bit : 0;
    const uint64_t minus_zero = plus_zero - format.is_float;
    uint64_t previous = bottom;
    hr_key_batch batch;
    for (uint64_t first = 0; first < count; first += HR_BATCH_KEYS) {
        const size_t length = hr_min_u64(count - first, HR_BATCH_KEYS);
        hr_key_batch_load(call->context->simd, &format, (char *)edges->data + first * format.bytes,
                          length, &batch);
        for (size_t i = 0; i < length; i++) {
            const uint64_t key = batch.keys[i] == plus_zero ? minus_zero : batch.keys[i];
            if (key < previous || key > top) {
                return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "edge %" PRIu64 " is %s", first + i,
                               key < bottom || key > top ? "NaN" : "below the one before it");
            }
            keys[first + i] = previous = key;
        }
    }
    return HR_OK;
}

hr_status hr_bins_of_edges(const hr_call *call, const hr_view *edges, uint64_t *keys,
                           hr_bins *bins) {
    if (!recognise_even_edges(edges, bins)) {
        const hr_key_format given = hr_key_format_of(edges->dtype, NULL);
        HR_TRY(load_edges(call, edges, given, bins->count + 1, keys));
        bins->edges = keys;
        bins->edge_format = given;
        bins->has_exact_edges = !given.is_float && !bins->format.is_float &&
                                given.bytes == bins->format.bytes &&
                                given.sign_bit == bins->format.sign_bit;
    }
    settle(bins);
    return HR_OK;
}
