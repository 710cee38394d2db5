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
    return format->is_float ? hr_first_float_from(format, INFINITY)
                            : UINT64_MAX >> (64 - 8 * format->bytes);
}

/* Sets `high_key`, and gives its value, which no used bin's lower edge is above. */
static double set_top_edge(hr_bins *bins, double edge) {
    const hr_key_format *format = &bins->format;
    bins->high_key = top_key(format);
    if (edge < hr_key_value(format, bins->high_key)) {
        const uint64_t beyond = hr_first_key_from(format, nextafter(edge, INFINITY));
        if (beyond == 0) {
            return NAN; /* every integer is above the edges, and no edge is at or below NaN */
        }
        bins->high_key = beyond - 1;
    }
    return hr_key_value(format, bins->high_key);
}

/* A ruler that puts the measures `from` and `to` at the positions `first` and `last`. GPUs apply it
 * in float32, and one that is no use to them puts everything at 0. */
static hr_ruler ruler_through(const hr_bins *bins, bool by_value, double from, double to,
                              uint64_t first, uint64_t last) {
    const double scale = (double)(last - first) / (to - from);
    const hr_ruler ruler = {by_value, by_value ? from : 0, scale,
                            (double)first - (by_value ? 0 : from * scale)};
    const bool is_wide = by_value && bins->format.bytes == sizeof(double);
    const bool fits = is_wide ? scale > 0 && scale <= DBL_MAX
                              : scale >= FLT_MIN && scale <= FLT_MAX &&
                                    fabs(ruler.origin) <= FLT_MAX && fabs(ruler.bias) <= FLT_MAX;
    return fits ? ruler : (hr_ruler){0};
}

static hr_ruler ruler_of_edges(const hr_bins *bins, double from, double to, uint64_t first,
                               uint64_t last) {
    const bool by_value = bins->format.is_float;
    const double base = by_value ? 0 : hr_key_value(&bins->format, bins->low_key);
    return ruler_through(bins, by_value, from - base, to - base, first, last);
}

hr_status hr_bins_even(double low, double high, hr_bins *bins, hr_error *error) {
    const bool is_float32 = bins->format.is_float && bins->format.bytes == sizeof(float);
    HR_TRY(hr_even_spacing_of(low, high, bins->count, is_float32, &bins->even, error));
    const double highest = set_top_edge(bins, hr_even_edge(&bins->even, bins->count));
    bins->used = 0;
    for (uint64_t beyond = bins->count; bins->used < beyond;) {
        const uint64_t middle = bins->used + (beyond - bins->used) / 2;
        if (hr_even_edge(&bins->even, middle) <= highest) {
            bins->used = middle + 1;
        } else {
            beyond = middle;
        }
    }
    if (bins->used > 0) {
        bins->low_key = hr_bin_start(bins, 0);
        bins->ruler = ruler_of_edges(bins, bins->even.low, bins->even.high, 0, bins->count);
    }
    return HR_OK;
}

/* The edges' own keys, checked. */
static hr_status load_edges(const hr_call *call, const hr_view *edges, const hr_key_format *format,
                            uint64_t count, uint64_t *keys) {
    const uint64_t top = top_key(format);
    const uint64_t bottom = format->is_float ? hr_first_float_from(format, -INFINITY) : 0;
    const uint64_t plus_zero = format->is_float ? format->sign_bit : 0;
    uint64_t previous = bottom;
    hr_key_batch batch;
    for (uint64_t first = 0; first < count; first += HR_BATCH_KEYS) {
        hr_key_batch_load(call->context->simd, format, (char *)edges->data + first * format->bytes,
                          hr_min_u64(count - first, HR_BATCH_KEYS), &batch);
        for (size_t i = 0; i < batch.count; i++) {
            const uint64_t key = batch.keys[i] - (format->is_float && batch.keys[i] == plus_zero);
            if (key < previous || key > top) {
                return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "edge %" PRIu64 " is %s", first + i,
                               key < bottom || key > top ? "NaN" : "below the one before it");
            }
            keys[first + i] = previous = key;
        }
    }
    return HR_OK;
}

/* Edges that are spaced like logarithms are about evenly spaced as keys. */
static void try_ruler_by_key(hr_bins *bins, uint64_t first, uint64_t last) {
    const uint64_t middle = first + (last - first) / 2;
    const hr_ruler by_key =
        ruler_through(bins, false, (double)(bins->starts[first] - bins->low_key),
                      (double)(bins->starts[last] - bins->low_key), first, last);
    const hr_ruler *by_value = &bins->ruler;
    const double value = hr_key_value(&bins->format, bins->starts[middle]);
    const double value_miss =
        fabs((value - by_value->origin) * by_value->scale + by_value->bias - (double)middle);
    const double key_miss = fabs((double)(bins->starts[middle] - bins->low_key) * by_key.scale +
                                 by_key.bias - (double)middle);
    if (key_miss + 1 < value_miss) {
        bins->ruler = by_key;
    }
}

hr_status hr_bins_of_edges(const hr_call *call, const hr_view *edges, uint64_t *starts,
                           hr_bins *bins) {
    const hr_key_format *format = &bins->format;
    const hr_key_format given = hr_key_batch_format(edges->dtype, NULL);
    const uint64_t count = bins->count;
    HR_TRY(load_edges(call, edges, &given, count + 1, starts));
    const double top_edge = hr_key_value(&given, starts[count]);
    const uint64_t first = hr_key_value(&given, starts[0]) == -INFINITY;
    const uint64_t last = isinf(top_edge) && count > first ? count - 1 : count;
    const double from = hr_key_value(&given, starts[first]);
    const double to = hr_key_value(&given, starts[last]);

    bins->starts = starts;
    if (given.bytes == format->bytes && given.is_float == format->is_float &&
        given.sign_bit == format->sign_bit) {
        bins->used = count;
        bins->high_key = starts[count] + (format->is_float && top_edge == 0);
    } else {
        /* Comparing as doubles is exact, or rounds as NumPy does, or rounds one side only when it
         * is far beyond the other's reach. */
        const double highest = set_top_edge(bins, top_edge);
        for (bins->used = 0; bins->used < count; bins->used++) {
            const double edge = hr_key_value(&given, starts[bins->used]);
            if (!(edge <= highest)) {
                break;
            }
            starts[bins->used] = hr_first_key_from(format, edge);
        }
    }
    if (bins->used > 0) {
        bins->low_key = starts[0];
        bins->ruler = ruler_of_edges(bins, from, to, first, last);
    }
    if (format->is_float && bins->used > first + 2) {
        try_ruler_by_key(bins, first, bins->used - 1);
    }
    return HR_OK;
}
