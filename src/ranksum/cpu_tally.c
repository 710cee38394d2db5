/* Each value of a class is looked up in the base: a bin once for all of its values, and a word by
 * itself. With `below` values of the base under it and `equal` at it, it adds 2 below + equal to
 * twice U. A class that is part of the base has thereby met itself, which gave its size squared. */
#include "ranksum/cpu_tally.h"

#include "ops/sort_quick.h"
#include "ranksum/cpu_scans.h"

typedef struct gene_work {
    const hr_cpu_plan *plan;
    const hr_ranker *ranker;
    hr_quick_fn sort;
    const hr_scans *scans;
    bool needs_sums;
    bool joins_ties;    /* each class has its own tie term, with the reference */
    uint32_t bin_count; /* no class has a value in a later one */
    hr_base base;
    uint64_t bin_scores[HR_BINS]; /* 2 below + equal */
    uint64_t bin_equals[HR_BINS];
    double bin_terms[HR_BINS];
} gene_work;

/* One class's values. */
typedef struct class_values {
    uint32_t size;
    uint32_t zeros;
    const uint32_t *bins; /* from the second on */
    hr_words listed;
} class_values;

static class_values values_of(const gene_work *work, uint32_t each) {
    static const uint32_t no_bins[HR_BINS];
    const hr_ranker *ranker = work->ranker;
    const uint32_t *bins = ranker->column.bins;
    const uint32_t start = ranker->column_starts[each];
    return (class_values){
        .size = hr_class_size(work->plan->job->design, each),
        .bins = bins != NULL ? bins + (uint64_t)each * HR_BINS : no_bins,
        .listed = {work->plan->job->matrix.dtype, ranker->column.ends[each] - start,
                   (char *)ranker->column.words + start * work->plan->word_bytes, 0, 0}};
}

static void make_base(gene_work *work, hr_base_tally *tally) {
    const hr_design *design = work->plan->job->design;
    const size_t bytes = work->plan->word_bytes;
    char *words = (char *)work->ranker->base_words + HR_BINS * bytes;
    uint32_t all_bins[HR_BINS] = {0};
    uint32_t all_listed = 0;
    uint32_t listed = 0;
    for (uint32_t each = 0; each < design->classes; each++) {
        const class_values values = values_of(work, each);
        for (int bin = 0; bin < HR_BINS; bin++) {
            all_bins[bin] += values.bins[bin];
        }
        all_listed += values.listed.count;
        if (values.listed.count != 0 &&
            (design->reference == HR_NO_CLASS || design->reference == each)) {
            memcpy(words + listed * bytes, values.listed.words, values.listed.count * bytes);
            listed += values.listed.count;
        }
    }
    for (work->bin_count = HR_BINS; work->bin_count > 1 && all_bins[work->bin_count - 1] == 0;) {
        work->bin_count--;
    }
    tally->side = (hr_side){.size = design->members, .expressed = listed};
    if (design->reference != HR_NO_CLASS) {
        const class_values reference = values_of(work, design->reference);
        memcpy(all_bins, reference.bins, sizeof all_bins);
        tally->side.size = reference.size;
    }
    for (uint32_t bin = 1; bin < work->bin_count; bin++) {
        tally->side.expressed += all_bins[bin];
    }
    all_bins[0] = tally->side.size - tally->side.expressed;
    hr_base_make(work->plan, work->ranker, listed, all_bins, work->bin_count, all_listed,
                 &work->base);
    tally->ties = work->base.ties;
    for (uint32_t bin = 0; bin < work->bin_count; bin++) {
        const uint32_t *run = &work->base.starts[work->base.run_of_bin[bin]];
        work->bin_scores[bin] = (uint64_t)run[0] + run[1];
        work->bin_equals[bin] = run[1] - run[0];
        work->bin_terms[bin] = hr_term_of(&work->plan->job->rules, bin);
    }
}

/* Sorts the words if ties are joined. Returns false if one is NaN. */
static bool find_range(const gene_work *work, hr_words *listed) {
    const size_t bytes = work->plan->word_bytes;
    if (!work->joins_ties) {
        work->scans->find_range(listed);
    } else {
        work->sort(listed->words, work->ranker->spare_words, listed->count);
        listed->least = hr_word_at(listed->words, 0, bytes);
        listed->greatest = hr_word_at(listed->words, listed->count - 1, bytes);
    }
    return !isnan(hr_value_of_word(listed->dtype, listed->least)) &&
           !isnan(hr_value_of_word(listed->dtype, listed->greatest));
}

/* What `added` values add to the tie term of a run of `length`: (l + a)^3 - l^3 - a. The factor is
 * below 3 x 2^62. */
static hr_u128 ties_of_joining(uint64_t length, uint64_t added) {
    return (hr_u128)(3 * length * (length + added) + added * added - 1) * added;
}

static uint64_t score_bins(const gene_work *work, const class_values *values, hr_u128 *ties) {
    uint64_t score = work->bin_scores[0] * values->zeros;
    for (uint32_t bin = 1; bin < work->bin_count; bin++) {
        score += work->bin_scores[bin] * values->bins[bin];
    }
    if (work->joins_ties) {
        *ties += ties_of_joining(work->bin_equals[0], values->zeros);
        for (uint32_t bin = 1; bin < work->bin_count; bin++) {
            *ties += ties_of_joining(work->bin_equals[bin], values->bins[bin]);
        }
    }
    return score;
}

static double sum_of(const gene_work *work, const class_values *values) {
    const hr_test_rules *rules = &work->plan->job->rules;
    if (values->listed.count == 0 && rules->scale != HR_SCALE_LOG_UNDO_FIRST) {
        int64_t whole = 0;
        for (uint32_t bin = 1; bin < work->bin_count; bin++) {
            whole += (int64_t)bin * values->bins[bin];
        }
        return (double)whole;
    }
    double least = 0;
    double greatest = 0;
    if (values->listed.count != 0) {
        least = hr_term_of(rules, hr_value_of_word(values->listed.dtype, values->listed.least));
        greatest =
            hr_term_of(rules, hr_value_of_word(values->listed.dtype, values->listed.greatest));
    }
    for (uint32_t bin = 1; bin < work->bin_count; bin++) {
        const double term = work->bin_terms[bin];
        greatest = values->bins[bin] != 0 && term > greatest ? term : greatest;
    }
    const double scale = hr_sum_scale(least, greatest);
    hr_exact_sum sum = {0};
    if (values->listed.count != 0 && scale != 0) {
        sum = work->scans->sum(&values->listed, rules, scale);
    }
    for (uint32_t bin = 1; bin < work->bin_count && scale != 0; bin++) {
        const uint32_t times = values->bins[bin];
        hr_sum_add(&sum, times != 0 ? work->bin_terms[bin] : 0, scale, times);
    }
    return hr_sum_value(sum, least, greatest);
}

/* Whether the class holds nothing but the one value of a constant base. */
static bool matches_base(const gene_work *work, const class_values *values) {
    for (uint32_t bin = 0; bin < work->bin_count; bin++) {
        if (work->bin_equals[bin] != 0) {
            return (bin == 0 ? values->zeros : values->bins[bin]) == values->size;
        }
    }
    return values->listed.count == values->size &&
           values->listed.least == work->base.least_listed &&
           values->listed.greatest == work->base.least_listed;
}

static bool tally_class(const gene_work *work, uint32_t each, uint64_t place) {
    const hr_rank_job *job = work->plan->job;
    hr_class_tally *tally = &work->plan->tallies[place];
    class_values values = values_of(work, each);
    if (values.listed.count != 0 && !find_range(work, &values.listed)) {
        return false;
    }
    uint32_t expressed = values.listed.count;
    for (uint32_t bin = 1; bin < work->bin_count; bin++) {
        expressed += values.bins[bin];
    }
    values.zeros = values.size - expressed;
    tally->expressed = expressed;
    tally->sum = work->needs_sums ? sum_of(work, &values) : 0;
    if (!hr_tables_have_row(&job->tables, job->design->row_of_class[each])) {
        return true;
    }
    hr_u128 ties = work->base.ties;
    uint64_t score = score_bins(work, &values, &ties);
    if (values.listed.count != 0) {
        score += work->scans->score(&values.listed, &work->base, work->joins_ties ? &ties : NULL);
    }
    if (work->joins_ties) {
        work->plan->ties[place] = ties;
    }
    const bool is_in_base = job->design->reference == HR_NO_CLASS;
    tally->twice_u = score - (is_in_base ? (uint64_t)values.size * values.size : 0);
    tally->is_constant = work->base.is_constant && matches_base(work, &values);
    return true;
}

/* In the order that statistic.h sets. */
static void sum_rests(hr_class_tally *tallies, uint32_t classes) {
    double before = 0;
    for (uint32_t each = 0; each < classes; each++) {
        tallies[each].rest_sum = before;
        before += tallies[each].sum;
    }
    double after = 0;
    for (uint32_t each = classes; each-- > 0;) {
        tallies[each].rest_sum += after;
        after += tallies[each].sum;
    }
}

bool hr_tally_gene(const hr_cpu_plan *plan, const hr_ranker *ranker, uint32_t gene) {
    const hr_design *design = plan->job->design;
    const uint64_t first = (uint64_t)gene * design->classes;
    gene_work work = {.plan = plan,
                      .ranker = ranker,
                      .sort = hr_quick_sorter(plan->word_bytes, plan->simd),
                      .scans = hr_scans_for(plan->simd),
                      .needs_sums = hr_tables_need_sums(&plan->job->tables),
                      .joins_ties = plan->ties != NULL};
    make_base(&work, &plan->bases[gene]);
    for (uint32_t each = 0; each < design->classes; each++) {
        if (!tally_class(&work, each, first + each)) {
            return false;
        }
    }
    hr_side *base = &plan->bases[gene].side;
    if (design->reference != HR_NO_CLASS) {
        *base = hr_side_of(&plan->job->rules, base->size, base->expressed,
                           plan->tallies[first + design->reference].sum);
    } else if (design->classes != 0) {
        sum_rests(plan->tallies + first, design->classes);
    }
    return true;
}
