/* One quantile in one pass. A sorted sample gives two keys that very likely lie on either side of
 * it. The pass counts the keys that are not between them, and collects the rest for sorting. */
#include "ops/quantile.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ops/sieve.h"
#include "ops/sort_quick.h"

#include <stdlib.h>

/* Some 50 us of work, which repays waking a thread. */
#define TASK_KEYS ((uint64_t)1 << 17)
/* A quantile's place among s sampled keys has a standard deviation of at most sqrt(s) / 2. With
 * three of those on each side, at most one random input in 370 misses. */
#define MARGIN 1.5

typedef struct sifting {
    const hr_quantile_job *job;
    const hr_sieve_loops *loops;
    hr_quick_fn sort;
    size_t word_bytes;
    uint64_t room; /* in `words`, and again in `spare` */
    char *words;
    char *spare;
    int64_t low;
    int64_t high;
    atomic_uint_fast64_t missing;
    atomic_uint_fast64_t below_low;
    atomic_uint_fast64_t above_low;
    atomic_uint_fast64_t above_high;
    atomic_uint_fast64_t between;
} sifting;

typedef union word_batch {
    _Alignas(64) int64_t wide[HR_BATCH_KEYS];
    int32_t narrow[2 * HR_BATCH_KEYS];
} word_batch;

static int64_t word_at(const sifting *run, uint64_t place) {
    return run->word_bytes == sizeof(int64_t) ? ((const int64_t *)run->words)[place]
                                              : ((const int32_t *)run->words)[place];
}

static int64_t greatest_word(const sifting *run) {
    return run->word_bytes == sizeof(int64_t) ? INT64_MAX : INT32_MAX;
}

static void choose_bounds(sifting *run, double q, uint32_t count) {
    const hr_flat *input = &run->job->input;
    for (uint32_t i = 0; i < count; i++) {
        memcpy(run->spare + (size_t)i * input->element_bytes,
               hr_flat_element(input, hr_sample_place(input->count, count, i)),
               input->element_bytes);
    }
    const double present =
        (double)(count - run->loops->to_words(&run->job->rules, run->spare, count, run->words));
    run->sort(run->words, run->spare, count);
    const double first = q * present - MARGIN * sqrt(present) - 1;
    const double last = q * present + MARGIN * sqrt(present);
    run->low = first >= 0 ? word_at(run, (uint64_t)first) : -greatest_word(run) - 1;
    run->high = last < present ? word_at(run, (uint64_t)last) : greatest_word(run);
}

static bool sift_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    sifting *run = shared;
    const hr_flat *input = &run->job->input;
    const size_t bytes = run->word_bytes;
    const uint64_t end = hr_min_u64((task + 1) * TASK_KEYS, input->count);
    uint64_t gathered[HR_BATCH_KEYS];
    word_batch words;
    word_batch kept[2];
    hr_sieve sieve = {.low = run->low, .high = run->high};
    uint64_t missing = 0;
    size_t kept_count = 0;
    for (uint64_t first = task * TASK_KEYS; first < end; first += HR_BATCH_KEYS) {
        const size_t count = hr_min_u64(end - first, HR_BATCH_KEYS);
        missing += run->loops->to_words(&run->job->rules,
                                        hr_flat_run(input, first, count, gathered), count, &words);
        kept_count += run->loops->keep_between(&sieve, bytes, &words, count,
                                               (char *)kept + kept_count * bytes);
        if (kept_count > HR_BATCH_KEYS || first + count == end) {
            const uint64_t place = atomic_fetch_add(&run->between, kept_count);
            if (place + kept_count > run->room) {
                return false;
            }
            memcpy(run->words + place * bytes, kept, kept_count * bytes);
            kept_count = 0;
        }
    }
    run->missing += missing;
    run->below_low += sieve.below_low;
    run->above_low += sieve.above_low;
    run->above_high += sieve.above_high;
    return true;
}

/* For a rank that is within the bounds. */
static uint64_t key_at(const sifting *run, uint64_t rank) {
    const uint64_t first_between = run->job->input.count - run->above_low;
    const int64_t word = rank < first_between                  ? run->low
                         : rank < first_between + run->between ? word_at(run, rank - first_between)
                                                               : run->high;
    return (uint64_t)word + (uint64_t)greatest_word(run) + 1;
}

/* False if the sample misled. */
static bool conclude(const sifting *run, double q, hr_scalar *quantile) {
    const hr_quantile_rules *rules = &run->job->rules;
    const uint64_t all = run->job->input.count;
    if (run->between > run->room) {
        return false;
    }
    if (!hr_has_quantiles(rules, all - run->missing, all)) {
        *quantile = hr_no_quantile(rules);
        return true;
    }
    const hr_ranks ranks = hr_ranks_of(rules->method, q, all - run->missing);
    if (ranks.lower < run->below_low || ranks.upper >= all - run->above_high) {
        return false;
    }
    run->sort(run->words, run->spare, run->between);
    *quantile =
        hr_quantile_of(rules, key_at(run, ranks.lower), key_at(run, ranks.upper), ranks.weight);
    return true;
}

hr_status hr_quantile_by_sample(const hr_call *call, const hr_quantile_job *job, double q,
                                hr_scalar *quantile, bool *is_found) {
    const uint32_t sampled = hr_sample_size(job->input.count);
    const double expected = 2 * MARGIN * (double)job->input.count / sqrt(sampled);
    sifting run = {.job = job,
                   .loops = hr_sieve_loops_for(call->context->simd),
                   .word_bytes = hr_max_u64(job->rules.format.bytes, sizeof(int32_t)),
                   .room = (uint64_t)(2 * expected)};
    const size_t bytes = run.room * run.word_bytes;
    *is_found = false;
    if (run.room > HR_QUICK_MAX_WORDS || 2 * bytes > call->host_limit) {
        return HR_OK;
    }
    run.words = malloc(2 * bytes);
    if (run.words == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    run.spare = run.words + bytes;
    run.sort = hr_quick_sorter(run.word_bytes, call->context->simd);
    choose_bounds(&run, q, sampled);
    const hr_status status =
        hr_tasks_run(call, hr_divide_up(job->input.count, TASK_KEYS), sift_task, &run);
    *is_found = status == HR_OK && conclude(&run, q, quantile);
    free(run.words);
    return status;
}
