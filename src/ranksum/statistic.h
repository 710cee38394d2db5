/* From the tallies of one group and one gene to its results, on either device. */
#ifndef HR_RANKSUM_STATISTIC_H
#define HR_RANKSUM_STATISTIC_H

#include "core/basics.h"

#include <headrace/ranksum.h>

#include <float.h>
#include <math.h>

#define HR_LN_2 0.69314718055994530942
#define HR_LN_10 2.30258509299404568402
#define HR_SQRT_HALF 0.70710678118654752440
#define HR_SQRT_2_PI 2.50662827463100050242

__extension__ typedef unsigned __int128 hr_u128;

typedef struct hr_test_rules {
    bool corrects_ties;
    bool continuity;
    hr_alternative alternative;
    hr_value_scale scale;
    double ln_base;
    double pseudocount;
} hr_test_rules;

typedef enum hr_output {
    HR_OUTPUT_U,
    HR_OUTPUT_Z,
    HR_OUTPUT_P,
    HR_OUTPUT_FOLD_CHANGE,
    HR_OUTPUT_NEG_LOG10_P,
    HR_OUTPUT_AUC,
    HR_OUTPUT_MEAN,
    HR_OUTPUT_MEAN_OTHER,
    HR_OUTPUT_SHARE,
    HR_OUTPUT_SHARE_OTHER,
    HR_OUTPUTS
} hr_output;

/* Where results go: those of the design's row r and of gene g at (r - first_row) x stride + g. */
typedef struct hr_tables {
    double *of[HR_OUTPUTS]; /* NULL if not wanted */
    uint64_t stride;
    uint32_t first_row;
    uint32_t rows;    /* the design's other rows are not wanted */
    uint8_t *has_nan; /* one for each gene; never NULL */
} hr_tables;

HR_INLINE bool hr_tables_have_row(const hr_tables *tables, uint32_t row) {
    return row - tables->first_row < tables->rows;
}

HR_INLINE hr_tables hr_tables_from_gene(const hr_tables *tables, uint64_t gene) {
    hr_tables part = *tables;
    part.has_nan += gene;
    for (int output = 0; output < HR_OUTPUTS; output++) {
        part.of[output] = part.of[output] != NULL ? part.of[output] + gene : NULL;
    }
    return part;
}

HR_INLINE bool hr_tables_need_sums(const hr_tables *tables) {
    return tables->of[HR_OUTPUT_FOLD_CHANGE] || tables->of[HR_OUTPUT_MEAN] ||
           tables->of[HR_OUTPUT_MEAN_OTHER];
}

/* What a value adds to its class's sum: see exact_sum.h. */
HR_INLINE double hr_term_of(const hr_test_rules *rules, double value) {
    return rules->scale == HR_SCALE_LOG_UNDO_FIRST ? expm1(value * rules->ln_base) : value;
}

/* What a run of `length` equal values adds to a tie term. */
HR_INLINE hr_u128 hr_ties_of_run(uint64_t length) {
    return (hr_u128)(length * length - 1) * length;
}

/* A group, or what it is compared with. */
typedef struct hr_side {
    uint32_t size;
    uint32_t expressed;
    double mean;
    double level; /* the mean as a fold change takes it */
} hr_side;

/* The sum of a rest is that of the classes before the group, added forwards from 0, plus that of
 * those after it, added backwards from 0. Unlike a difference from the total, it cannot cancel. */
HR_INLINE hr_side hr_side_of(const hr_test_rules *rules, uint32_t size, uint32_t expressed,
                             double sum) {
    const double mean = sum / size;
    const double linear = rules->scale == HR_SCALE_LOG ? expm1(mean * rules->ln_base) : mean;
    const hr_side side = {size, expressed, mean, linear + rules->pseudocount};
    return side;
}

typedef struct hr_comparison {
    hr_side own;
    hr_side other;
    uint64_t twice_u;
    hr_u128 ties;     /* of both sides together; read only if ties are corrected */
    bool is_constant; /* both sides together hold one value */
} hr_comparison;

HR_INLINE double hr_u128_to_double(hr_u128 value) {
    return (double)(int64_t)(value >> 47) * 0x1p47 + (double)(int64_t)(value & 0x7fffffffffff);
}

/* For a comparison that is not constant, with cells on both sides. */
HR_INLINE double hr_z_of(const hr_test_rules *rules, const hr_comparison *tally) {
    const int64_t pairs = (int64_t)tally->own.size * tally->other.size;
    const int64_t cells = (int64_t)tally->own.size + tally->other.size;
    int64_t twice_excess = (int64_t)tally->twice_u - pairs;
    if (rules->continuity) {
        twice_excess -= rules->alternative == HR_ALTERNATIVE_GREATER ? 1
                        : rules->alternative == HR_ALTERNATIVE_LESS
                            ? -1
                            : (twice_excess > 0) - (twice_excess < 0);
    }
    /* Subtracted as integers: where nearly all cells tie, doubles would cancel. */
    const double spread = rules->corrects_ties
                              ? hr_u128_to_double(hr_ties_of_run((uint64_t)cells) - tally->ties) /
                                    (double)(cells * (cells - 1))
                              : (double)(cells + 1);
    return (double)twice_excess / sqrt((double)pairs * spread * (1.0 / 3));
}

/* z, with the sign that makes a large one significant. */
HR_INLINE double hr_evidence_of(const hr_test_rules *rules, double z) {
    return rules->alternative == HR_ALTERNATIVE_TWO_SIDED ? fabs(z)
           : rules->alternative == HR_ALTERNATIVE_GREATER ? z
                                                          : -z;
}

HR_INLINE double hr_tails_of(const hr_test_rules *rules) {
    return rules->alternative == HR_ALTERNATIVE_TWO_SIDED ? 2 : 1;
}

HR_INLINE double hr_neg_log10_p_of(const hr_test_rules *rules, double z, double p) {
    if (p > 1e-300) {
        return 0 - log10(p);
    }
    /* Mills' ratio by its asymptotic series. Here z > 37, so the next term is below 2e-13. */
    const double x = hr_evidence_of(rules, z);
    const double t = 1 / (x * x);
    const double ratio = (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / x;
    return (x * x / 2 - log(hr_tails_of(rules) * ratio / HR_SQRT_2_PI)) / HR_LN_10;
}

/* Undoing the log of raw counts overflows, though the log of that is finite. */
HR_INLINE double hr_log2_level_of(const hr_test_rules *rules, const hr_side *side, double sign) {
    const double level = side->level * sign;
    return level == HUGE_VAL && rules->scale == HR_SCALE_LOG ? side->mean * rules->ln_base / HR_LN_2
                                                             : log2(level);
}

HR_INLINE double hr_fold_change_of(const hr_test_rules *rules, const hr_comparison *tally) {
    const double own = tally->own.level;
    const double other = tally->other.level;
    if (own == 0 && other == 0) {
        return 0;
    }
    const double ratio = own / other;
    if (fabs(ratio) >= DBL_MIN && fabs(ratio) <= DBL_MAX) {
        return log2(ratio);
    }
    /* The ratio has lost some or all of its digits. */
    const double sign = other < 0 ? -1 : 1;
    return hr_log2_level_of(rules, &tally->own, sign) -
           hr_log2_level_of(rules, &tally->other, sign);
}

HR_INLINE void hr_store(const hr_tables *tables, hr_output output, uint64_t place, double value) {
    if (tables->of[output] != NULL) {
        tables->of[output][place] = value;
    }
}

HR_INLINE void hr_store_results(const hr_test_rules *rules, const hr_comparison *tally,
                                const hr_tables *tables, uint64_t place) {
    const double pairs = (double)tally->own.size * tally->other.size;
    const double u = (double)(int64_t)tally->twice_u / 2;
    const bool is_void = tally->is_constant || pairs == 0;
    const double z = is_void ? 0 : hr_z_of(rules, tally);
    hr_store(tables, HR_OUTPUT_U, place, u);
    hr_store(tables, HR_OUTPUT_Z, place, z);
    if (tables->of[HR_OUTPUT_P] || tables->of[HR_OUTPUT_NEG_LOG10_P]) {
        const double p =
            is_void ? 1 : hr_tails_of(rules) / 2 * erfc(hr_evidence_of(rules, z) * HR_SQRT_HALF);
        hr_store(tables, HR_OUTPUT_P, place, p);
        if (tables->of[HR_OUTPUT_NEG_LOG10_P]) {
            hr_store(tables, HR_OUTPUT_NEG_LOG10_P, place, hr_neg_log10_p_of(rules, z, p));
        }
    }
    if (tables->of[HR_OUTPUT_FOLD_CHANGE]) {
        hr_store(tables, HR_OUTPUT_FOLD_CHANGE, place, hr_fold_change_of(rules, tally));
    }
    hr_store(tables, HR_OUTPUT_AUC, place, u / pairs);
    hr_store(tables, HR_OUTPUT_MEAN, place, tally->own.mean);
    hr_store(tables, HR_OUTPUT_MEAN_OTHER, place, tally->other.mean);
    hr_store(tables, HR_OUTPUT_SHARE, place, (double)tally->own.expressed / tally->own.size);
    hr_store(tables, HR_OUTPUT_SHARE_OTHER, place,
             (double)tally->other.expressed / tally->other.size);
}

HR_INLINE void hr_store_nan(const hr_tables *tables, uint64_t place) {
    for (int output = 0; output < HR_OUTPUTS; output++) {
        hr_store(tables, (hr_output)output, place, NAN);
    }
}

#endif
