/* From a quantile to the ranks that it needs, and from their keys to its value, in NumPy's
 * arithmetic. */
#ifndef HR_OPS_QUANTILE_RANKS_H
#define HR_OPS_QUANTILE_RANKS_H

#include "ops/bins.h"

#include <headrace/quantile.h>

#include <math.h>

typedef struct hr_quantile_rules {
    hr_key_format format;
    hr_quantile_method method;
    bool missing_spoils; /* one missing element makes every result NaN */
    /* The keys that are left out. Those of NaNs run past the greatest key and round to 0. */
    uint64_t first_missing;
    uint64_t missing_keys;
} hr_quantile_rules;

typedef struct hr_ranks {
    uint64_t lower;
    uint64_t upper; /* the same, or the next */
    double weight;  /* of the upper */
} hr_ranks;

HR_INLINE bool hr_method_interpolates(hr_quantile_method method) {
    return method == HR_QUANTILE_LINEAR || method == HR_QUANTILE_MIDPOINT;
}

HR_INLINE bool hr_has_quantiles(const hr_quantile_rules *rules, uint64_t present, uint64_t all) {
    return present > 0 && (present == all || !rules->missing_spoils);
}

HR_INLINE hr_scalar hr_no_quantile(const hr_quantile_rules *rules) {
    hr_scalar scalar;
    const bool is_float = rules->format.is_float || hr_method_interpolates(rules->method);
    scalar.as_uint = is_float ? 0x7ff8000000000000 /* NaN */ : 0;
    return scalar;
}

HR_INLINE hr_ranks hr_ranks_of(hr_quantile_method method, double q, uint64_t present) {
    const double exact = (double)(present - 1) * q;
    const uint64_t below = hr_min_u64((uint64_t)exact, present - 1);
    const double fraction = exact - (double)below;
    const uint64_t above = hr_min_u64(below + (fraction > 0), present - 1);
    const bool above_is_nearer = fraction > 0.5 || (fraction == 0.5 && below % 2 == 1);
    hr_ranks ranks = {below, above, method == HR_QUANTILE_MIDPOINT ? 0.5 : fraction};
    if (method == HR_QUANTILE_HIGHER || (method == HR_QUANTILE_NEAREST && above_is_nearer)) {
        ranks.lower = above;
    } else if (!hr_method_interpolates(method)) {
        ranks.upper = below;
    }
    return ranks;
}

HR_INLINE hr_scalar hr_quantile_of(const hr_quantile_rules *rules, uint64_t lower_key,
                                   uint64_t upper_key, double weight) {
    const hr_key_format *format = &rules->format;
    if (!hr_method_interpolates(rules->method)) {
        return hr_key_to_scalar(format, lower_key);
    }
    const double lower = hr_key_value(format, lower_key);
    const double upper = hr_key_value(format, upper_key);
    const double gap = format->is_float ? upper - lower : hr_key_difference(upper_key, lower_key);
    hr_scalar scalar;
    if (lower_key == upper_key) {
        scalar.as_float = lower;
    } else if (gap < INFINITY) {
        scalar.as_float = weight < 0.5 ? lower + gap * weight : upper - gap * (1 - weight);
    } else if (isinf(lower) && isinf(upper)) {
        scalar = hr_no_quantile(rules);
    } else {
        /* One is infinite, or they have opposite signs and this sum cannot overflow. */
        scalar.as_float = lower * (1 - weight) + upper * weight;
    }
    return scalar;
}

#endif
