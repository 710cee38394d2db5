/* The test as textbooks give it, in long double, for one group and one gene at a time. */
#include "support/ranksum_case.h"

#include "support/cases.h"
#include "support/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct observation {
    long double value;
    int32_t code;
} observation;

typedef struct side {
    long double size;
    long double expressed;
    long double sum;
    long double magnitude; /* the greatest of its terms */
} side;

typedef struct ranking {
    side sides[2]; /* the group, and the other */
    long double rank_sum;
    long double ties;
    int64_t runs;
} ranking;

typedef struct checker {
    const test_problem *problem;
    const test_answer *got;
    long double ln_base;
    int64_t place;
} checker;

static void expect(const checker *self, test_table table, long double expected,
                   long double tolerance) {
    const double got = self->got->of[table][self->place];
    if (isnan(expected)
            ? !isnan(got)
            : got != expected && (isinf(expected) || !(fabsl(got - expected) <= tolerance))) {
        fail_msg("table %d, row %" PRId64 ", gene %" PRId64 ": %.17g, but %.17Lg is right", table,
                 self->place / self->got->genes, self->place % self->got->genes, got, expected);
    }
}

static int by_value(const void *a, const void *b) {
    const long double first = ((const observation *)a)->value;
    const long double second = ((const observation *)b)->value;
    return (first > second) - (first < second);
}

static bool takes_part(const test_problem *problem, int64_t cell) {
    const int32_t *reference = problem->options.reference;
    bool is_compared = reference == NULL || problem->codes[cell] == *reference;
    for (int64_t row = 0; !is_compared && row < test_problem_rows(problem); row++) {
        is_compared = problem->codes[cell] == test_problem_group(problem, row);
    }
    return is_compared && (problem->mask == NULL || problem->mask[cell] != 0);
}

static void add_value(const checker *self, side *to, long double value) {
    const bool undoes_log = self->problem->options.scale == HR_SCALE_LOG_UNDO_FIRST;
    const long double term = undoes_log ? expm1((double)(value * self->ln_base)) : value;
    to->size++;
    to->expressed += value != 0;
    to->sum += term;
    to->magnitude = fabsl(term) > to->magnitude ? fabsl(term) : to->magnitude;
}

static ranking rank(const checker *self, const observation *sorted, int64_t count, int32_t group) {
    const int32_t *reference = self->problem->options.reference;
    ranking result = {0};
    for (int64_t i = 0; i < count;) {
        const long double own_before = result.sides[0].size;
        const long double before = own_before + result.sides[1].size;
        for (const long double value = sorted[i].value; i < count && sorted[i].value == value;
             i++) {
            if (sorted[i].code == group || reference == NULL || sorted[i].code == *reference) {
                add_value(self, &result.sides[sorted[i].code != group], value);
            }
        }
        const long double length = result.sides[0].size + result.sides[1].size - before;
        result.rank_sum += (result.sides[0].size - own_before) * (before + (length + 1) / 2);
        result.ties += length * length * length - length;
        result.runs += length != 0;
    }
    return result;
}

static void check_ranks(const checker *self, const ranking *ranked) {
    const hr_ranksum_options *options = &self->problem->options;
    const long double own = ranked->sides[0].size;
    const long double pairs = own * ranked->sides[1].size;
    const long double all = own + ranked->sides[1].size;
    const long double u = ranked->rank_sum - own * (own + 1) / 2;
    long double z = 0;
    long double p = 1;
    if (ranked->runs > 1 && pairs != 0) {
        const long double excess = u - pairs / 2;
        const long double toward = options->alternative == HR_ALTERNATIVE_GREATER ? 1
                                   : options->alternative == HR_ALTERNATIVE_LESS
                                       ? -1
                                       : (excess > 0) - (excess < 0);
        const long double ties = options->no_tie_correction ? 0 : ranked->ties;
        z = (excess - (options->continuity ? toward / 2 : 0)) /
            sqrtl(pairs / 12 * (all + 1 - ties / (all * (all - 1))));
        p = erfcl(toward * z / sqrtl(2)) /
            (options->alternative == HR_ALTERNATIVE_TWO_SIDED ? 1 : 2);
    }
    expect(self, TEST_U, u, 0);
    expect(self, TEST_AUC, u / pairs, 1e-15L);
    expect(self, TEST_Z, z, 1e-13L * fabsl(z));
    expect(self, TEST_P, p, 1e-11L * p + 1e-320L);
    expect(self, TEST_NEG_LOG10_P, -log10l(p), 1e-12L * (1 - log10l(p)));
}

/* From the means that were just checked. Gives the level's sign, and log2 of its magnitude. */
static int level_of(const checker *self, test_table table, long double *log2_magnitude) {
    const hr_ranksum_options *options = &self->problem->options;
    const long double mean = self->got->of[table][self->place];
    const bool is_log = options->scale == HR_SCALE_LOG;
    /* In double, as a pseudocount of 1 may cancel all of it. */
    const double level = (is_log ? expm1((double)(mean * self->ln_base)) : (double)mean) +
                         (options->pseudocount != NULL ? *options->pseudocount : 1e-9);
    *log2_magnitude = is_log && isinf(level) ? mean * self->ln_base / logl(2) : log2l(fabs(level));
    return (level > 0) - (level < 0);
}

static void check_means(const checker *self, const ranking *ranked) {
    for (int i = 0; i < 2; i++) {
        const side *each = &ranked->sides[i];
        expect(self, i == 0 ? TEST_MEAN : TEST_MEAN_OTHER, each->sum / each->size,
               2e-13L * each->magnitude);
        expect(self, i == 0 ? TEST_SHARE : TEST_SHARE_OTHER, each->expressed / each->size, 1e-15L);
    }
    long double own = 0;
    long double other = 0;
    const int signs[] = {level_of(self, TEST_MEAN, &own), level_of(self, TEST_MEAN_OTHER, &other)};
    if ((signs[0] < 0) != (signs[1] < 0) && (isinf(own) || isinf(other))) {
        return; /* a negative level against zero or infinity has no meaning */
    }
    if (isnan(own) || isnan(other) || signs[0] * signs[1] < 0) {
        expect(self, TEST_FOLD_CHANGE, NAN, 0);
    } else {
        expect(self, TEST_FOLD_CHANGE, signs[0] == 0 && signs[1] == 0 ? 0 : own - other,
               1e-12L * (1 + fabsl(own) + fabsl(other)));
    }
}

static void check_gene(checker *self, int64_t gene, const bool *members, observation *sorted) {
    const test_problem *problem = self->problem;
    int64_t count = 0;
    bool has_nan = false;
    for (int64_t cell = 0; cell < problem->cells; cell++) {
        const uint64_t place = (uint64_t)(cell * problem->genes + gene);
        sorted[count] = (observation){test_value_at(problem->dtype, problem->values, place),
                                      problem->codes[cell]};
        has_nan |= members[cell] && isnan(sorted[count].value);
        count += members[cell] && !isnan(sorted[count].value);
    }
    assert_int_equal(self->got->results.has_nan[gene], has_nan);
    qsort(sorted, (size_t)count, sizeof *sorted, by_value);
    for (int64_t row = 0; row < self->got->rows; row++) {
        self->place = row * problem->genes + gene;
        for (test_table table = 0; has_nan && table < TEST_TABLES; table++) {
            expect(self, table, NAN, 0);
        }
        if (!has_nan) {
            const ranking ranked = rank(self, sorted, count, test_problem_group(problem, row));
            check_ranks(self, &ranked);
            check_means(self, &ranked);
        }
    }
}

/* Benjamini-Hochberg: the least p m / rank among the genes whose p is no smaller. */
static void check_adjustment(checker *self, int64_t row, observation *sorted) {
    const int64_t genes = self->problem->genes;
    int64_t count = 0;
    for (int32_t gene = 0; gene < genes; gene++) {
        sorted[count] = (observation){self->got->of[TEST_P][row * genes + gene], gene};
        count += !self->got->results.has_nan[gene];
    }
    qsort(sorted, (size_t)count, sizeof *sorted, by_value);
    long double least = 1;
    for (int64_t place = count; place > 0; place--) {
        const long double scaled = sorted[place - 1].value * (long double)count;
        least = fminl(least, scaled / (long double)place);
        const bool is_bonferroni = self->problem->options.correction == HR_CORRECTION_BONFERRONI;
        const long double adjusted = is_bonferroni ? fminl(scaled, 1) : least;
        self->place = row * genes + sorted[place - 1].code;
        expect(self, TEST_P_ADJUSTED, adjusted, 1e-14L * adjusted + 1e-320L);
    }
}

void test_expect_right_answer(const test_problem *problem, const test_answer *got) {
    const double base = problem->options.log_base;
    checker self = {problem, got, base != 0 ? log(base) : 1, 0};
    observation *sorted = calloc((size_t)(problem->cells + problem->genes) + 1, sizeof *sorted);
    bool *members = calloc((size_t)problem->cells + 1, sizeof *members);
    for (int64_t cell = 0; cell < problem->cells; cell++) {
        members[cell] = takes_part(problem, cell);
    }
    for (int64_t gene = 0; gene < problem->genes; gene++) {
        check_gene(&self, gene, members, sorted);
    }
    for (int64_t row = 0; row < got->rows; row++) {
        check_adjustment(&self, row, sorted);
    }
    free(members);
    free(sorted);
}
