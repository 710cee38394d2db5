/* Three ways, by how many elements there are to repay a table. */
#include "ops/histogram.h"

#include "core/error.h"
#include "ops/bins_index.h"
#include "ops/sieve.h"

#include <stdlib.h>

/* Dropping one key from a batch costs about this share of finding every key's bin. */
#define TIE_SHARE 16

typedef struct counting {
    const hr_histogram_job *job;
    hr_bin_index index;
    uint64_t *tallies;
    uint64_t length; /* of a worker's */
} counting;

static void add_to_counts(void *shared, hr_key_batch *batch, int32_t worker) {
    (void)worker;
    const hr_histogram_job *job = ((const counting *)shared)->job;
    const hr_bins bins = job->bins;
    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t key = batch->keys[i];
        if (key >= bins.low_key && key <= bins.high_key) {
            job->counts[hr_bin_search(&bins, key)]++;
        }
    }
}

/* Adding to one counter again and again would be the slowest case, so these two look out for it. */

static void tally_keys(void *shared, hr_key_batch *batch, int32_t worker) {
    const counting *run = shared;
    uint64_t *tally = run->tallies + (uint64_t)worker * hr_tally_stride(run->length);
    if (batch->least == batch->greatest) {
        tally[batch->least] += batch->count;
        return;
    }
    for (size_t i = 0, count = batch->count; i < count; i++) {
        tally[batch->keys[i]]++;
    }
}

static bool first_key_recurs(const hr_key_batch *batch) {
    bool recurs = false;
    for (size_t i = 1; i < hr_min_u64(batch->count, 4 * (size_t)TIE_SHARE); i++) {
        recurs |= batch->keys[i] == batch->keys[0];
    }
    return recurs;
}

/* Takes frequent keys out of the batch, and counts all that are equal at once. */
static void tally_ties(const hr_bin_index *index, hr_key_batch *batch, uint64_t *tally) {
    const hr_sieve_loops *loops = hr_sieve_loops_for(index->simd);
    uint64_t keys[TIE_SHARE];
    uint64_t weights[TIE_SHARE];
    size_t count = 0;
    for (bool repays = true; repays; count++) {
        const size_t before = batch->count;
        keys[count] = batch->keys[0];
        loops->drop_key(batch, keys[count]);
        weights[count] = before - batch->count;
        repays = weights[count] * TIE_SHARE >= before && batch->count > 0 && count + 1 < TIE_SHARE;
    }
    uint32_t found[TIE_SHARE];
    hr_bin_index_find(index, keys, count, found);
    for (size_t i = 0; i < count; i++) {
        tally[found[i]] += weights[i];
    }
}

static void tally_bins(void *shared, hr_key_batch *batch, int32_t worker) {
    const counting *run = shared;
    const hr_bins *bins = &run->job->bins;
    uint64_t *tally = run->tallies + (uint64_t)worker * hr_tally_stride(run->length);
    uint32_t found[HR_BATCH_KEYS];
    hr_bin_index_find(&run->index, (const uint64_t[]){batch->least, batch->greatest}, 2, found);
    const bool straddles = batch->least < bins->low_key && batch->greatest > bins->high_key;
    if (found[0] == found[1] && !straddles) {
        tally[found[0]] += batch->count;
        return;
    }
    if (first_key_recurs(batch)) {
        tally_ties(&run->index, batch, tally);
    }
    hr_bin_index_find(&run->index, batch->keys, batch->count, found);
#pragma GCC unroll 4
    for (size_t i = 0, count = batch->count; i < count; i++) {
        tally[found[i]]++;
    }
}

/* Leaves the sums in the first worker's tally. */
static hr_status tally_all(const hr_call *call, counting *run, uint64_t length,
                           hr_key_batch_fn visit) {
    const hr_histogram_job *job = run->job;
    const int32_t width = hr_key_batch_width(call, job->input.count, length);
    run->length = length;
    HR_TRY(hr_tallies_new(call, width, length, &run->tallies));
    HR_TRY(hr_key_batch_run(call, &job->input, &job->bins.format, width, visit, run));
    hr_tallies_merge(run->tallies, width, length);
    return HR_OK;
}

static hr_status count_by_key(const hr_call *call, counting *run, uint64_t key_count) {
    const hr_bins *bins = &run->job->bins;
    HR_TRY(tally_all(call, run, key_count, tally_keys));
    uint64_t key = bins->low_key;
    for (uint64_t bin = 0; bin < bins->used; bin++) {
        const uint64_t end =
            bin + 1 < bins->used ? hr_bin_start(bins, bin + 1) : bins->high_key + 1;
        uint64_t sum = 0;
        for (; key < end; key++) {
            sum += run->tallies[key];
        }
        run->job->counts[bin] = sum;
    }
    return HR_OK;
}

static hr_status count_used_bins(const hr_call *call, counting *run) {
    const hr_histogram_job *job = run->job;
    const hr_bins *bins = &job->bins;
    const size_t bytes = bins->used * sizeof *job->counts;
    if (job->input.count <= bins->used || bins->used > HR_MAX_INDEXED_BINS) {
        memset(job->counts, 0, bytes);
        return hr_key_batch_run(call, &job->input, &bins->format, 1, add_to_counts, run);
    }
    const uint64_t key_count = bins->format.bytes <= 2 ? 1U << 8 * bins->format.bytes : UINT64_MAX;
    if (key_count / 4 <= job->input.count && key_count <= call->host_limit / 16) {
        return count_by_key(call, run, key_count);
    }
    HR_TRY(hr_bin_index_make(call, bins, job->input.count, &run->index));
    HR_TRY(tally_all(call, run, bins->used + 1, tally_bins));
    memcpy(job->counts, run->tallies, bytes);
    return HR_OK;
}

hr_status hr_histogram_cpu(const hr_call *call, const hr_histogram_job *job) {
    const hr_bins *bins = &job->bins;
    counting run = {.job = job};
    const hr_status status = count_used_bins(call, &run);
    if (status == HR_OK) {
        memset(job->counts + bins->used, 0, (bins->count - bins->used) * sizeof *job->counts);
    }
    free(run.tallies);
    free(run.index.starts);
    return status;
}
