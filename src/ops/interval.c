#include "ops/interval.h"

#include <math.h>

/* The keys of numbers, split by the operand. Those that are below it come first, then those that
 * equal it, then those above. Either end may be empty, and so may the middle. */
typedef struct split {
    uint64_t lowest;
    uint64_t highest;
    uint64_t first_not_below; /* if there is one */
    uint64_t last_not_above;  /* likewise */
    bool all_below;
    bool all_above;
} split;

static uint64_t float_key(const hr_key_format *format, double value) {
    return hr_bits_to_key(format, hr_scalar_to_bits(format, (hr_scalar){.as_float = value}));
}

/* A float32 may lie on either side of the double that rounds to it. */
static split split_floats(const hr_key_format *format, double operand) {
    const double rounded = hr_key_to_scalar(format, float_key(format, operand)).as_float;
    const uint64_t first = float_key(format, rounded == 0 ? -0.0 : rounded);
    const uint64_t last = float_key(format, rounded == 0 ? 0.0 : rounded);
    return (split){.lowest = float_key(format, -INFINITY),
                   .highest = float_key(format, INFINITY),
                   .first_not_below = rounded < operand ? last + 1 : first,
                   .last_not_above = rounded > operand ? first - 1 : last};
}

static split split_integers(const hr_key_format *format, hr_scalar operand) {
    const uint64_t key = operand.as_uint + format->sign_bit;
    const bool is_outside = key > hr_greatest_key(format);
    const bool is_negative = format->sign_bit != 0 && operand.as_int < 0;
    return (split){.highest = hr_greatest_key(format),
                   .first_not_below = is_outside ? 0 : key,
                   .last_not_above = is_outside ? hr_greatest_key(format) : key,
                   .all_below = is_outside && !is_negative,
                   .all_above = is_outside && is_negative};
}

/* The keys from `first` to `last`, going round if need be. */
static bool between(const hr_key_format *format, uint64_t first, uint64_t last,
                    hr_interval *interval) {
    *interval = (hr_interval){format->is_float ? first : first - format->sign_bit,
                              (last - first) & hr_greatest_key(format)};
    return true;
}

bool hr_predicate_interval(const hr_key_format *format, hr_builtin predicate, hr_scalar operand,
                           hr_interval *interval) {
    const bool is_nan = format->is_float && isnan(operand.as_float);
    const split keys = format->is_float ? split_floats(format, is_nan ? 0 : operand.as_float)
                                        : split_integers(format, operand);
    const uint64_t not_below = keys.first_not_below;
    const uint64_t not_above = keys.last_not_above;
    const bool any_not_below = !is_nan && !keys.all_below;
    const bool any_not_above = !is_nan && !keys.all_above;
    const bool any_equal = any_not_below && any_not_above && not_below <= not_above;
    switch (predicate) {
    case HR_EQUAL:
        return any_equal && between(format, not_below, not_above, interval);
    case HR_NOT_EQUAL:
        return any_equal ? between(format, not_above + 1, not_below - 1, interval)
                         : between(format, 0, hr_greatest_key(format), interval);
    case HR_LESS:
        return keys.all_below ? between(format, keys.lowest, keys.highest, interval)
                              : !is_nan && not_below > keys.lowest &&
                                    between(format, keys.lowest, not_below - 1, interval);
    case HR_LESS_EQUAL:
        return any_not_above && between(format, keys.lowest, not_above, interval);
    case HR_GREATER:
        return keys.all_above ? between(format, keys.lowest, keys.highest, interval)
                              : !is_nan && not_above < keys.highest &&
                                    between(format, not_above + 1, keys.highest, interval);
    case HR_GREATER_EQUAL:
        return any_not_below && between(format, not_below, keys.highest, interval);
    default:
        return format->is_float && between(format, keys.highest + 1, keys.lowest - 1, interval);
    }
}
