/* Radix selection, for whatever quantile_sample.c does not find. Each pass over the input counts
 * the next digit of the keys that begin as one of the wanted keys does. Once few such candidates
 * are left, one more pass collects them, and the search ends in the cache. */
#include "ops/quantile.h"

#include "core/error.h"
#include "ops/checks.h"
#include "ops/key_batch.h"

#include <stdlib.h>

/* Selecting among collected keys takes several times as long as a pass, for each key. */
#define COLLECTED_SHARE 16
#define FEW_KEYS 2048
#define KEYS_PER_QUANTILE 512

enum {
    PASS_BITS = 16, /* a worker's counters fit in its second-level cache */
    LEAST_PASS_BITS = 4,
    FILTER_BITS = 12,
    SPLIT_BITS = 10,
    INSERTION_KEYS = 16,
    MOST_SAMPLED_QUANTILES = 4
};

typedef struct target {
    uint64_t rank;  /* among all keys that are not missing */
    uint64_t place; /* among the candidates */
    uint64_t key;
} target;

typedef struct selection {
    const hr_call *call;
    const hr_quantile_job *job;
    target *targets; /* in order, with no rank twice */
    uint64_t target_count;
    uint64_t present; /* keys that are not missing */
    uint64_t candidates;
    uint32_t open_bits;               /* the low ones, that the prefixes leave out */
    uint64_t *prefixes;               /* of the candidates, in order */
    uint64_t prefix_count;            /* 0 while every key is a candidate */
    uint8_t filter[1 << FILTER_BITS]; /* 1 at the hash of each prefix */
    /* What the pass in progress fills. */
    uint32_t digit_bits;
    uint64_t counter_count;
    uint64_t *tallies;
    uint64_t *collected;
    atomic_uint_fast64_t collected_count;
} selection;

static uint32_t bit_length(uint64_t value) {
    return value == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(value);
}

HR_INLINE uint64_t filter_place(uint64_t prefix) {
    return prefix * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS);
}

static void drop_missing(const hr_quantile_rules *rules, hr_key_batch *batch) {
    const uint64_t mask = hr_greatest_key(&rules->format);
    const uint64_t first = rules->first_missing;
    const uint64_t missing = rules->missing_keys;
    if (((batch->least - first) & mask) < missing ||
        (missing > 0 && batch->least <= first && first <= batch->greatest)) {
        const size_t count = batch->count;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t key = batch->keys[i];
            batch->keys[kept] = key;
            kept += ((key - first) & mask) >= missing;
        }
        batch->count = kept;
    }
}

/* Keeps just the candidates, and gives the index of each one's prefix. */
static void keep_candidates(const selection *run, hr_key_batch *batch, uint64_t *restrict groups) {
    const uint32_t open_bits = run->open_bits;
    const uint64_t *prefixes = run->prefixes;
    uint64_t *keys = batch->keys;
    if (batch->least >> open_bits == prefixes[0] && batch->greatest >> open_bits == prefixes[0]) {
        memset(groups, 0, batch->count * sizeof *groups); /* as for integers in a narrow range */
        return;
    }
    size_t likely = 0;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        const uint64_t key = keys[i];
        keys[likely] = key;
        likely += run->filter[filter_place(key >> open_bits)];
    }
    memset(groups, 0, likely * sizeof *groups);
    for (uint64_t left = run->prefix_count; left > 1; left -= left / 2) {
        for (size_t i = 0; i < likely; i++) {
            const bool is_later = prefixes[groups[i] + left / 2] <= keys[i] >> open_bits;
            groups[i] += left / 2 & (0 - (uint64_t)is_later);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < likely; i++) {
        const uint64_t key = keys[i];
        const uint64_t group = groups[i];
        keys[kept] = key;
        groups[kept] = group;
        kept += prefixes[group] == key >> open_bits;
    }
    batch->count = kept;
}

static void count_digits(void *shared, hr_key_batch *batch, int32_t worker) {
    const selection *run = shared;
    uint64_t *tally = run->tallies + (uint64_t)worker * hr_tally_stride(run->counter_count);
    const uint32_t bits = run->digit_bits;
    const uint32_t shift = run->open_bits - bits;
    drop_missing(&run->job->rules, batch);
    /* Adding to one counter again and again would be the slowest case of all. */
    uint64_t weight = 1;
    if (batch->least >> shift == batch->greatest >> shift && batch->count > 0) {
        weight = batch->count;
        batch->count = 1;
    }
    if (run->prefix_count == 0) {
        for (size_t i = 0, count = batch->count; i < count; i++) {
            tally[batch->keys[i] >> shift] += weight;
        }
        return;
    }
    uint64_t groups[HR_BATCH_KEYS];
    keep_candidates(run, batch, groups);
    for (size_t i = 0, count = batch->count; i < count; i++) {
        tally[groups[i] << bits | (batch->keys[i] >> shift & ((1U << bits) - 1))] += weight;
    }
}

static void collect(void *shared, hr_key_batch *batch, int32_t worker) {
    (void)worker;
    selection *run = shared;
    drop_missing(&run->job->rules, batch);
    if (run->prefix_count > 0) {
        uint64_t groups[HR_BATCH_KEYS];
        keep_candidates(run, batch, groups);
    }
    const uint64_t first =
        batch->count > 0 ? atomic_fetch_add(&run->collected_count, batch->count) : 0;
    /* There are more only if the caller changes the input meanwhile. */
    if (first + batch->count <= run->candidates) {
        memcpy(run->collected + first, batch->keys, batch->count * sizeof *batch->keys);
    }
}

static int compare_ranks(const void *a, const void *b) {
    const uint64_t left = ((const target *)a)->rank;
    const uint64_t right = ((const target *)b)->rank;
    return (left > right) - (left < right);
}

/* Needs the first pass, which tells how many keys are not missing. */
static void choose_targets(selection *run, uint64_t present) {
    const hr_quantile_job *job = run->job;
    target *targets = run->targets;
    run->present = present;
    if (!hr_has_quantiles(&job->rules, present, job->input.count)) {
        return;
    }
    for (uint64_t i = 0; i < job->count; i++) {
        const hr_ranks ranks = hr_ranks_of(job->rules.method, job->q[i], present);
        targets[2 * i] = (target){ranks.lower, ranks.lower, 0};
        targets[2 * i + 1] = (target){ranks.upper, ranks.upper, 0};
    }
    qsort(targets, 2 * job->count, sizeof *targets, compare_ranks);
    run->target_count = 1;
    for (uint64_t i = 1; i < 2 * job->count; i++) {
        if (targets[i].rank != targets[run->target_count - 1].rank) {
            targets[run->target_count++] = targets[i];
        }
    }
}

/* Gives each target's key its next digit, and keeps the candidates that share one. */
static void narrow(selection *run) {
    const uint64_t digit_mask = (1U << run->digit_bits) - 1;
    target *next = run->targets;
    const target *end = next + run->target_count;
    uint64_t passed = 0;
    memset(run->filter, 0, sizeof run->filter);
    run->candidates = run->prefix_count = 0;
    for (uint64_t counter = 0; counter < run->counter_count && next < end; counter++) {
        const uint64_t size = run->tallies[counter];
        if (next->place < passed + size) {
            const uint64_t prefix = next->key << run->digit_bits | (counter & digit_mask);
            for (; next < end && next->place < passed + size; next++) {
                *next = (target){next->rank, next->place - passed + run->candidates, prefix};
            }
            run->prefixes[run->prefix_count++] = prefix;
            run->filter[filter_place(prefix)] = 1;
            run->candidates += size;
        }
        passed += size;
    }
    run->open_bits -= run->digit_bits;
}

static hr_status count_pass(selection *run) {
    const hr_call *call = run->call;
    const hr_quantile_job *job = run->job;
    const uint64_t groups = hr_max_u64(run->prefix_count, 1);
    const uint64_t counters =
        hr_min_u64(hr_min_u64(1 << PASS_BITS, job->input.count / 2), call->host_limit / 16);
    run->digit_bits = (uint32_t)hr_min_u64(
        hr_max_u64(bit_length(counters / groups / 2), LEAST_PASS_BITS), run->open_bits);
    run->counter_count = groups << run->digit_bits;
    const int32_t width = hr_key_batch_width(call, job->input.count, run->counter_count);
    HR_TRY(hr_tallies_new(call, width, run->counter_count, &run->tallies));
    const hr_status status =
        hr_key_batch_run(call, &job->input, &job->rules.format, width, count_digits, run);
    hr_tallies_merge(run->tallies, width, run->counter_count);
    if (run->target_count == 0) {
        uint64_t present = 0;
        for (uint64_t counter = 0; counter < run->counter_count; counter++) {
            present += run->tallies[counter];
        }
        choose_targets(run, present);
    }
    narrow(run);
    free(run->tallies);
    return status;
}

static void sort_by_insertion(uint64_t *keys, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const uint64_t key = keys[i];
        uint32_t at = i;
        for (; at > 0 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
        }
        keys[at] = key;
    }
}

/* Finds the targets from `next` on that lie among keys[first] to keys[end - 1], and gives the one
 * after them. Each level takes at least 4 bits off the keys' range, so there are 16 at most. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static target *split(const selection *run, target *next, uint64_t *keys, uint64_t *spare,
                     uint32_t first, uint32_t end) {
    const target *last = run->targets + run->target_count;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (uint32_t i = first; i < end; i++) {
        least = hr_min_u64(least, keys[i]);
        greatest = hr_max_u64(greatest, keys[i]);
    }
    if (end - first <= INSERTION_KEYS || least == greatest) {
        sort_by_insertion(keys + first, end - first);
        for (; next < last && next->place < end; next++) {
            next->key = keys[next->place];
        }
        return next;
    }
    const uint64_t bits = hr_min_u64(bit_length(end - first), SPLIT_BITS);
    const uint64_t shift = hr_max_u64(bit_length(greatest - least), bits) - bits;
    const uint64_t parts = ((greatest - least) >> shift) + 1;
    uint32_t ends[(1 << SPLIT_BITS) + 1]; /* at first the sizes, one place later; then the starts */
    memset(ends, 0, (parts + 1) * sizeof *ends);
    for (uint32_t i = first; i < end; i++) {
        ends[((keys[i] - least) >> shift) + 1]++;
    }
    ends[0] = first;
    for (uint64_t part = 1; part < parts; part++) {
        ends[part] += ends[part - 1];
    }
    for (uint32_t i = first; i < end; i++) {
        spare[ends[(keys[i] - least) >> shift]++] = keys[i];
    }
    for (uint64_t part = 0; part < parts && next < last; first = ends[part++]) {
        if (next->place < ends[part]) {
            next = split(run, next, spare, keys, first, ends[part]);
        }
    }
    return next;
}

static hr_status collect_and_split(selection *run) {
    const hr_call *call = run->call;
    const hr_quantile_job *job = run->job;
    const uint64_t room = run->candidates + 1;
    HR_TRY(hr_check_working_memory(call, 2 * room * sizeof *run->collected));
    run->collected = malloc(2 * room * sizeof *run->collected);
    if (run->collected == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    const hr_status status =
        hr_key_batch_run(call, &job->input, &job->rules.format,
                         hr_key_batch_width(call, job->input.count, 0), collect, run);
    if (status == HR_OK) {
        const uint64_t count = hr_min_u64(run->collected_count, run->candidates);
        if (run->target_count == 0) {
            choose_targets(run, count);
        }
        split(run, run->targets, run->collected, run->collected + room, 0, (uint32_t)count);
    }
    free(run->collected);
    return status;
}

static hr_status find_targets(selection *run) {
    const hr_quantile_job *job = run->job;
    const uint64_t worthwhile = hr_max_u64(hr_max_u64(FEW_KEYS, job->input.count / COLLECTED_SHARE),
                                           hr_min_u64(job->count, UINT32_MAX) * KEYS_PER_QUANTILE);
    const uint64_t affordable = hr_min_u64(run->call->host_limit / 32, UINT32_MAX);
    while (run->candidates > hr_min_u64(worthwhile, affordable)) {
        HR_TRY(count_pass(run));
        if (run->target_count == 0 || run->open_bits == 0) {
            return HR_OK;
        }
    }
    return collect_and_split(run);
}

static uint64_t key_at(const selection *run, uint64_t rank) {
    const target wanted = {.rank = rank};
    const target *found =
        bsearch(&wanted, run->targets, run->target_count, sizeof wanted, compare_ranks);
    return found->key;
}

static hr_status select_by_radix(const hr_call *call, const hr_quantile_job *job) {
    const hr_quantile_rules *rules = &job->rules;
    selection run = {.call = call,
                     .job = job,
                     .candidates = job->input.count,
                     .open_bits = 8 * rules->format.bytes};
    const size_t each = sizeof *run.targets + sizeof *run.prefixes;
    HR_TRY(hr_check_working_memory(call, 2 * job->count * each));
    run.targets = calloc(2 * job->count, each);
    if (run.targets == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    run.prefixes = (uint64_t *)(run.targets + 2 * job->count);
    const hr_status status = find_targets(&run);
    for (uint64_t i = 0; status == HR_OK && i < job->count; i++) {
        job->quantiles[i] = hr_no_quantile(rules);
        if (run.target_count > 0) {
            const hr_ranks ranks = hr_ranks_of(rules->method, job->q[i], run.present);
            job->quantiles[i] = hr_quantile_of(rules, key_at(&run, ranks.lower),
                                               key_at(&run, ranks.upper), ranks.weight);
        }
    }
    free(run.targets);
    return status;
}

hr_status hr_quantile_cpu(const hr_call *call, const hr_quantile_job *job) {
    /* Each quantile has a pass of its own, and so many cost about what radix selection does. */
    const uint64_t most = job->rules.format.bytes == 1 ? 1 : MOST_SAMPLED_QUANTILES;
    hr_scalar found[MOST_SAMPLED_QUANTILES];
    bool is_found = job->count <= most && job->input.count > FEW_KEYS;
    for (uint64_t i = 0; is_found && i < job->count; i++) {
        HR_TRY(hr_quantile_by_sample(call, job, job->q[i], &found[i], &is_found));
    }
    if (!is_found) {
        return select_by_radix(call, job);
    }
    memcpy(job->quantiles, found, job->count * sizeof *found);
    return HR_OK;
}
