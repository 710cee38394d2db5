/* Each value of a class is looked up in the base: a bin once for all of its values, and a word by
 * itself. With `below` values of the base under it and `equal` at it, it adds 2 below + equal to
 * twice U. A class that is part of the base has thereby met itself, which gave its size squared. */
#include "ranksum/cpu_tally.h"

#include "ops/sort_quick.h"
#include "ranksum/cpu_base.h"
#include "ranksum/exact_sum.h"

typedef struct gene_work {
    const hr_cpu_plan *plan;
    const hr_ranker *ranker;
    hr_quick_fn sort;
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
    uint32_t listed;
    void *words;
    int64_t least; /* of the words */
    int64_t greatest;
} class_values;

HR_INLINE class_values values_of(const gene_work *work, uint32_t each, size_t bytes) {
    static const uint32_t no_bins[HR_BINS];
    const hr_ranker *ranker = work->ranker;
    const uint32_t *bins = ranker->column.bins;
    const uint32_t start = ranker->column_starts[each];
    return (class_values){.size = hr_class_size(work->plan->job->design, each),
                          .bins = bins != NULL ? bins + (uint64_t)each * HR_BINS : no_bins,
                          .listed = ranker->column.ends[each] - start,
                          .words = (char *)ranker->column.words + start * bytes};
}

HR_INLINE void make_base(gene_work *work, hr_base_tally *tally, size_t bytes) {
    const hr_design *design = work->plan->job->design;
    char *words = (char *)work->ranker->base_words + HR_BINS * bytes;
    uint32_t all_bins[HR_BINS] = {0};
    uint32_t all_listed = 0;
    uint32_t listed = 0;
    for (uint32_t each = 0; each < design->classes; each++) {
        const class_values values = values_of(work, each, bytes);
        for (int bin = 0; bin < HR_BINS; bin++) {
            all_bins[bin] += values.bins[bin];
        }
        all_listed += values.listed;
        if (values.listed != 0 && (design->reference == HR_NO_CLASS || design->reference == each)) {
            memcpy(words + listed * bytes, values.words, values.listed * bytes);
            listed += values.listed;
        }
    }
    for (work->bin_count = HR_BINS; work->bin_count > 1 && all_bins[work->bin_count - 1] == 0;) {
        work->bin_count--;
    }
    tally->side = (hr_side){.size = design->members, .expressed = listed};
    if (design->reference != HR_NO_CLASS) {
        const class_values reference = values_of(work, design->reference, bytes);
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

/* For a class with words. Equal ones must be neighbours if ties are joined. */
HR_INLINE void find_range(const gene_work *work, class_values *values, size_t bytes) {
    if (work->joins_ties && values->listed > 1) {
        work->sort(values->words, work->ranker->spare_words, values->listed);
    }
    int64_t least = hr_word_at(values->words, 0, bytes);
    int64_t greatest = hr_word_at(values->words, values->listed - 1, bytes);
    for (uint32_t i = 0; i < values->listed && !work->joins_ties; i++) {
        const int64_t word = hr_word_at(values->words, i, bytes);
        least = word < least ? word : least;
        greatest = word > greatest ? word : greatest;
    }
    values->least = least;
    values->greatest = greatest;
}

/* What `added` values add to the tie term of a run of `length`: (l + a)^3 - l^3 - a. The factor is
 * below 3 x 2^62. */
HR_INLINE hr_u128 ties_of_joining(uint64_t length, uint64_t added) {
    return (hr_u128)(3 * length * (length + added) + added * added - 1) * added;
}

HR_INLINE uint64_t score_bins(const gene_work *work, const class_values *values, hr_u128 *ties) {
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

HR_INLINE uint64_t score_words(const gene_work *work, const class_values *values, hr_u128 *ties,
                               bool joins_ties, size_t bytes) {
    const hr_base *base = &work->base;
    uint64_t score = 0;
    uint64_t repeats = 0;
    int64_t before = ~values->least;
    for (uint32_t i = 0; i < values->listed; i++) {
        const int64_t word = hr_word_at(values->words, i, bytes);
        const uint64_t run = hr_find_run(base, word, bytes);
        const uint64_t below = base->starts[run];
        const uint64_t not_above =
            base->starts[run + (hr_word_at(base->words, run, bytes) == word)];
        score += below + not_above;
        if (joins_ties) {
            repeats = (repeats + 1) & (0 - (uint64_t)(word == before));
            before = word;
            const uint64_t length = not_above - below + repeats;
            *ties += 3 * length * (length + 1);
        }
    }
    return score;
}

HR_INLINE double sum_of(const gene_work *work, const class_values *values, hr_dtype dtype,
                        size_t bytes) {
    const hr_test_rules rules = work->plan->job->rules;
    if (values->listed == 0 && rules.scale != HR_SCALE_LOG_UNDO_FIRST) {
        int64_t whole = 0;
        for (uint32_t bin = 1; bin < work->bin_count; bin++) {
            whole += (int64_t)bin * values->bins[bin];
        }
        return (double)whole;
    }
    double least = 0;
    double greatest = 0;
    if (values->listed != 0) {
        least = hr_term_of(&rules, hr_value_of_word(dtype, values->least));
        greatest = hr_term_of(&rules, hr_value_of_word(dtype, values->greatest));
    }
    for (uint32_t bin = 1; bin < work->bin_count; bin++) {
        const double term = work->bin_terms[bin];
        greatest = values->bins[bin] != 0 && term > greatest ? term : greatest;
    }
    const double scale = hr_sum_scale(least, greatest);
    hr_exact_sum sum = {0};
    for (uint32_t bin = 1; bin < work->bin_count && scale != 0; bin++) {
        hr_sum_add(&sum, values->bins[bin] != 0 ? work->bin_terms[bin] : 0, scale,
                   values->bins[bin]);
    }
    for (uint32_t i = 0; i < values->listed && scale != 0; i++) {
        const double value = hr_value_of_word(dtype, hr_word_at(values->words, i, bytes));
        hr_sum_add(&sum, hr_term_of(&rules, value), scale, 1);
    }
    return hr_sum_value(sum, least, greatest);
}

/* Whether the class holds nothing but the one value of a constant base. */
HR_INLINE bool matches_base(const gene_work *work, const class_values *values) {
    for (uint32_t bin = 0; bin < work->bin_count; bin++) {
        if (work->bin_equals[bin] != 0) {
            return (bin == 0 ? values->zeros : values->bins[bin]) == values->size;
        }
    }
    return values->listed == values->size && values->least == work->base.buckets.least &&
           values->greatest == work->base.buckets.least;
}

HR_INLINE bool tally_class(const gene_work *work, uint32_t each, uint64_t place, hr_dtype dtype,
                           size_t bytes) {
    const hr_rank_job *job = work->plan->job;
    hr_class_tally *tally = &work->plan->tallies[place];
    class_values values = values_of(work, each, bytes);
    if (values.listed != 0) {
        find_range(work, &values, bytes);
        if (isnan(hr_value_of_word(dtype, values.least)) ||
            isnan(hr_value_of_word(dtype, values.greatest))) {
            return false;
        }
    }
    uint32_t expressed = values.listed;
    for (uint32_t bin = 1; bin < work->bin_count; bin++) {
        expressed += values.bins[bin];
    }
    values.zeros = values.size - expressed;
    tally->expressed = expressed;
    tally->sum = work->needs_sums ? sum_of(work, &values, dtype, bytes) : 0;
    if (!hr_tables_have_row(&job->tables, job->design->row_of_class[each])) {
        return true;
    }
    hr_u128 ties = work->base.ties;
    uint64_t score = score_bins(work, &values, &ties);
    if (work->joins_ties) {
        score += score_words(work, &values, &ties, true, bytes);
        work->plan->ties[place] = ties;
    } else {
        score += score_words(work, &values, &ties, false, bytes);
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

HR_INLINE bool tally_gene(gene_work *work, uint32_t gene, hr_dtype dtype, size_t bytes) {
    const hr_cpu_plan *plan = work->plan;
    const hr_design *design = plan->job->design;
    const uint64_t first = (uint64_t)gene * design->classes;
    hr_side *base = &plan->bases[gene].side;
    make_base(work, &plan->bases[gene], bytes);
    for (uint32_t each = 0; each < design->classes; each++) {
        if (!tally_class(work, each, first + each, dtype, bytes)) {
            return false;
        }
    }
    if (design->reference != HR_NO_CLASS) {
        *base = hr_side_of(&plan->job->rules, base->size, base->expressed,
                           plan->tallies[first + design->reference].sum);
    } else if (design->classes != 0) {
        sum_rests(plan->tallies + first, design->classes);
    }
    return true;
}

bool hr_tally_gene(const hr_cpu_plan *plan, const hr_ranker *ranker, uint32_t gene) {
    const hr_dtype dtype = plan->job->matrix.dtype;
    gene_work work = {.plan = plan,
                      .ranker = ranker,
                      .sort = hr_quick_sorter(plan->word_bytes, plan->simd),
                      .needs_sums = hr_tables_need_sums(&plan->job->tables),
                      .joins_ties = plan->ties != NULL};
    return dtype == HR_FLOAT32     ? tally_gene(&work, gene, HR_FLOAT32, 4)
           : plan->word_bytes == 4 ? tally_gene(&work, gene, dtype, 4)
                                   : tally_gene(&work, gene, dtype, 8);
}
