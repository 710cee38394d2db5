/* A histogram's bins, as ranges of the input's keys. All of NumPy's rules of promotion and rounding
 * are applied once, to the edges, so that counting compares nothing but integers. */
#ifndef HR_OPS_BINS_H
#define HR_OPS_BINS_H

#include "ops/keys.h"

#include <math.h>

/* The edges of numpy.linspace. */
typedef struct hr_even_spacing {
    double low;
    double high;
    double step;
    uint64_t count; /* of bins */
    bool is_float32;
} hr_even_spacing;

/* Guesses where a key lies, with edge i at position i, as (measure - origin) * scale + bias. The
 * measure is a float's value, or else the key's distance from the lowest that is counted. Nothing
 * relies on the guess but for this: it never falls as the key rises. */
typedef struct hr_ruler {
    bool by_value;
    double origin; /* 0 unless by value */
    double scale;
    double bias;
} hr_ruler;

typedef struct hr_bins {
    hr_key_format format;
    uint64_t count;
    uint64_t used;     /* later bins start above `high_key`; if 0, nothing is counted */
    uint64_t low_key;  /* the start of the first bin */
    uint64_t high_key; /* the last key of the last */
    /* Given edges, as keys of their own type, or NULL. Those who need them as the input's keys
     * convert them, which on a GPU many threads do at once. */
    const uint64_t *edges;
    hr_key_format edge_format;
    bool has_exact_edges; /* they are integers of the input's type, which a double might round */
    hr_even_spacing even;
    hr_ruler ruler;
} hr_bins;

HR_INLINE double hr_even_edge(const hr_even_spacing *even, uint64_t index) {
    const double edge = index == even->count ? even->high : (double)index * even->step + even->low;
    return even->is_float32 ? (double)(float)edge : edge;
}

/* As a double, to which the 64-bit integers round. */
HR_INLINE double hr_key_value(const hr_key_format *format, uint64_t key) {
    const hr_scalar scalar = hr_key_to_scalar(format, key);
    if (format->is_float) {
        return scalar.as_float;
    }
    return format->sign_bit != 0 ? (double)scalar.as_int : (double)scalar.as_uint;
}

HR_INLINE uint64_t hr_first_float_from(const hr_key_format *format, double edge) {
    edge = edge == 0 ? -0.0 : edge;
    if (format->bytes == sizeof(float)) {
        const float nearest = (float)edge;
        uint32_t bits = 0;
        memcpy(&bits, &nearest, sizeof bits);
        return (uint64_t)(bits >> 31 ? ~bits : bits | 1U << 31) + ((double)nearest < edge);
    }
    uint64_t bits = 0;
    memcpy(&bits, &edge, sizeof bits);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

HR_INLINE uint64_t hr_first_integer_from(const hr_key_format *format, double edge) {
    if (edge <= -(double)format->sign_bit) {
        return 0;
    }
    if (fabs(edge) < 0x1p53) {
        const int64_t whole = (int64_t)edge;
        return (uint64_t)whole + ((double)whole < edge) + format->sign_bit;
    }
    /* Integers round up to the edge from half-way to the double below it, or just after. */
    uint64_t bits = 0;
    memcpy(&bits, &edge, sizeof bits);
    bits = edge > 0 ? bits - 1 : bits + 1;
    double below = 0;
    memcpy(&below, &bits, sizeof below);
    const uint64_t half_way = (below < 0 ? (uint64_t)(int64_t)below : (uint64_t)below) +
                              (uint64_t)((edge - below) / 2) + format->sign_bit;
    return half_way + (hr_key_value(format, half_way) < edge);
}

/* The least key whose hr_key_value is not below `edge`. There must be one. */
HR_INLINE uint64_t hr_first_key_from(const hr_key_format *format, double edge) {
    return format->is_float ? hr_first_float_from(format, edge)
                            : hr_first_integer_from(format, edge);
}

/* Comparing as doubles is exact, or rounds as NumPy does, or rounds a side far beyond the other. */
HR_INLINE uint64_t hr_start_at_edge(const hr_bins *bins, uint64_t edge_key) {
    return bins->has_exact_edges
               ? edge_key
               : hr_first_key_from(&bins->format, hr_key_value(&bins->edge_format, edge_key));
}

/* The first key of a used bin. Even bins need no table, so a GPU need not be sent one. */
HR_INLINE uint64_t hr_bin_start(const hr_bins *bins, uint64_t bin) {
    return bins->edges != NULL ? hr_start_at_edge(bins, bins->edges[bin])
                               : hr_first_key_from(&bins->format, hr_even_edge(&bins->even, bin));
}

HR_INLINE double hr_bin_position(const hr_bins *bins, uint64_t key) {
    const hr_ruler *ruler = &bins->ruler;
    const double measure =
        ruler->by_value ? hr_key_value(&bins->format, key) : (double)(key - bins->low_key);
    return (measure - ruler->origin) * ruler->scale + ruler->bias;
}

/* The bin of a key that is counted, found in growing steps from its position. */
HR_INLINE uint64_t hr_bin_search(const hr_bins *bins, uint64_t key) {
    const double position = hr_bin_position(bins, key);
    const uint64_t top = bins->used - 1;
    uint64_t first =
        position < (double)top ? (uint64_t)(int64_t)(position > 0 ? position : 0) : top;
    uint64_t beyond = first + 1;
    for (uint64_t step = 1; key < hr_bin_start(bins, first); step *= 4) {
        beyond = first;
        first -= hr_min_u64(step, first);
    }
    for (uint64_t step = 1; beyond <= top && key >= hr_bin_start(bins, beyond); step *= 4) {
        first = beyond;
        beyond = hr_min_u64(beyond + step, bins->used);
    }
    while (beyond - first > 1) {
        const uint64_t middle = first + (beyond - first) / 2;
        if (hr_bin_start(bins, middle) <= key) {
            first = middle;
        } else {
            beyond = middle;
        }
    }
    return first;
}

#endif
