#include "ranksum/cpu_base.h"

#include "ops/sort_quick.h"

enum {
    /* One in this many runs, at each end of a range, is left outside it. An outlier then spreads
     * no buckets, and the slower search in the outer ones is rare. */
    RUNS_PER_OUTLIER = 1024
};

/* Runs are written over the sorted words, whose head start leaves room for the bins. */
typedef struct run_writer {
    void *words;
    uint32_t *starts;
    uint64_t runs;
    uint64_t next_word;
    uint32_t below;
} run_writer;

HR_INLINE void add_run(run_writer *writer, int64_t word, uint32_t length, size_t bytes) {
    hr_set_word(writer->words, writer->runs, word, bytes);
    writer->starts[writer->runs++] = writer->below;
    writer->below += length;
}

/* Each word is written as the next run, and stays if it is new: a branch could not be predicted. */
HR_INLINE void add_words(run_writer *writer, uint64_t end, size_t bytes) {
    if (writer->next_word == end) {
        return;
    }
    for (int64_t before = ~hr_word_at(writer->words, writer->next_word, bytes);
         writer->next_word < end; writer->next_word++) {
        const int64_t word = hr_word_at(writer->words, writer->next_word, bytes);
        hr_set_word(writer->words, writer->runs, word, bytes);
        writer->starts[writer->runs] = writer->below++;
        writer->runs += word != before;
        before = word;
    }
}

HR_INLINE void find_runs(hr_dtype dtype, const hr_ranker *ranker, uint32_t listed,
                         const uint32_t *bins, uint32_t bin_count, hr_base *base, size_t bytes) {
    const uint64_t end = (uint64_t)HR_BINS + listed;
    run_writer writer = {ranker->base_words, ranker->base_starts, 0, HR_BINS, 0};
    for (uint32_t bin = 0; bin < bin_count; bin++) {
        const int64_t word = hr_word_of_bin(dtype, bin);
        add_words(&writer, hr_search_words(writer.words, writer.next_word, end, word, bytes),
                  bytes);
        base->run_of_bin[bin] = (uint32_t)writer.runs;
        add_run(&writer, word, bins[bin], bytes);
    }
    add_words(&writer, end, bytes);
    base->runs = (uint32_t)writer.runs;
    for (int i = 0; i < HR_BASE_PADDING; i++) {
        add_run(&writer, hr_greatest_word(bytes), 0, bytes);
    }
}

HR_INLINE hr_word_range usual_range(const hr_base *base, uint32_t begin, uint32_t end,
                                    size_t bytes) {
    const uint32_t outliers = (end - begin) / RUNS_PER_OUTLIER;
    return begin == end ? (hr_word_range){0, 0}
                        : (hr_word_range){hr_word_at(base->words, begin + outliers, bytes),
                                          hr_word_at(base->words, end - 1 - outliers, bytes)};
}

/* Makes at most `most` buckets, which is 2 or more, and one start beyond them. */
HR_INLINE void fill_buckets(hr_base *base, uint32_t *starts, uint64_t most, size_t bytes) {
    const uint32_t zero = base->run_of_bin[0];
    hr_buckets buckets = {usual_range(base, 0, zero, bytes),
                          usual_range(base, zero + 1, base->runs, bytes), 0, starts};
    while (hr_bucket_of(&buckets, hr_greatest_word(bytes), bytes) >= most) {
        buckets.shift++;
    }
    const uint64_t count = hr_bucket_of(&buckets, hr_greatest_word(bytes), bytes) + 2;
    const uint32_t runs = base->runs;
    memset(starts, 0, count * sizeof *starts);
    for (uint32_t run = 0; run < runs; run++) {
        starts[hr_bucket_of(&buckets, hr_word_at(base->words, run, bytes), bytes) + 1] = run + 1;
    }
    uint32_t start = 0;
    for (uint64_t bucket = 0; bucket < count; bucket++) {
        start = starts[bucket] > start ? starts[bucket] : start;
        starts[bucket] = start;
    }
    base->buckets = buckets;
}

HR_INLINE void make(const hr_cpu_plan *plan, const hr_ranker *ranker, uint32_t listed,
                    const uint32_t *bins, uint32_t bin_count, uint32_t lookups, hr_base *base,
                    size_t bytes) {
    void *sorted = (char *)ranker->base_words + HR_BINS * bytes;
    *base = (hr_base){.words = ranker->base_words, .starts = ranker->base_starts};
    if (listed != 0) {
        hr_quick_sorter(bytes, plan->simd)(sorted, ranker->spare_words, listed);
        base->least_listed = hr_word_at(sorted, 0, bytes);
    }
    find_runs(plan->job->matrix.dtype, ranker, listed, bins, bin_count, base, bytes);
    fill_buckets(base, ranker->bucket_starts,
                 (uint64_t)base->runs + 1 + hr_min_u64(lookups / 4, HR_EXTRA_BUCKETS), bytes);
}

void hr_base_make(const hr_cpu_plan *plan, const hr_ranker *ranker, uint32_t listed,
                  const uint32_t *bins, uint32_t bin_count, uint32_t lookups, hr_base *base) {
    if (plan->word_bytes == 8) {
        make(plan, ranker, listed, bins, bin_count, lookups, base, 8);
    } else {
        make(plan, ranker, listed, bins, bin_count, lookups, base, 4);
    }
    uint32_t values = base->runs;
    for (uint32_t bin = 0; bin < bin_count; bin++) {
        values -= bins[bin] == 0;
    }
    base->is_constant = values == 1;
    hr_u128 ties = 0;
    for (uint32_t run = 0; run < base->runs && plan->job->rules.corrects_ties; run++) {
        ties += hr_ties_of_run(base->starts[run + 1] - base->starts[run]);
    }
    base->ties = ties;
}
