/* The ruler puts each key in a cell, a directory gives the first bin that the cell touches, and a
 * binary search of fixed depth finds the bin from there: one step for even bins. Each stage is a
 * loop over a whole batch, without a branch. */
#include "ops/histogram.h"

#include "core/cpu.h"
#include "core/error.h"
#include "ops/checks.h"
#include "ops/key_batch.h"

#include <stdlib.h>

/* Two cells for each even bin leave no two starts in one. More serve uneven bins, while they are
 * few enough to stay in the first-level cache. */
#define CELLS_PER_BIN 2
#define CHEAP_CELLS 2048

typedef struct directory directory;
typedef void (*cells_fn)(const directory *index, const uint64_t *keys, size_t count,
                         int32_t *cells);

struct directory {
    const hr_bins *bins;
    cells_fn find_cells;
    double scale; /* of the ruler, in cells */
    double bias;
    double last_cell;
    uint64_t first_step; /* of the search: a power of two, or 0 if there is none */
    uint64_t *first_bins;
    uint64_t *starts; /* followed by enough copies of the last for any step */
};

typedef struct counting {
    const directory *index; /* NULL if each key has a counter of its own */
    uint64_t *tallies;
    uint64_t length;
} counting;

HR_INLINE int32_t cell_at(double position, double last_cell) {
    position = position > 0 ? position : 0; /* also NaN */
    return (int32_t)(position < last_cell ? position : last_cell);
}

/* Exact, and unlike a cast it has vector instructions at every level. */
HR_INLINE double from_32_bits(uint64_t value) {
    const uint64_t bits = value | 0x4330000000000000;
    double shifted = 0;
    memcpy(&shifted, &bits, sizeof shifted);
    return shifted - 0x1p52;
}

HR_INLINE void find_cells(const directory *index, const uint64_t *restrict keys, size_t count,
                          int32_t *restrict cells) {
    const hr_bins *bins = index->bins;
    const uint64_t low_key = bins->low_key;
    const double origin = bins->ruler.origin;
    const double scale = index->scale;
    const double bias = index->bias;
    const double last_cell = index->last_cell;
    if (!bins->ruler.by_value) {
        for (size_t i = 0; i < count; i++) {
            const uint64_t offset = keys[i] - low_key;
            const double measure =
                from_32_bits(offset >> 32) * 0x1p32 + from_32_bits(offset & UINT32_MAX);
            cells[i] = cell_at(measure * scale + bias, last_cell);
        }
    } else if (bins->format.bytes == sizeof(float)) {
        for (size_t i = 0; i < count; i++) {
            const uint32_t key = (uint32_t)keys[i];
            const uint32_t bits = key ^ (((key >> 31) - 1) | 1U << 31);
            float value = 0;
            memcpy(&value, &bits, sizeof value);
            cells[i] = cell_at(((double)value - origin) * scale + bias, last_cell);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            const uint64_t bits = keys[i] ^ (((keys[i] >> 63) - 1) | (uint64_t)1 << 63);
            double value = 0;
            memcpy(&value, &bits, sizeof value);
            cells[i] = cell_at((value - origin) * scale + bias, last_cell);
        }
    }
}

static void cells_portable(const directory *index, const uint64_t *keys, size_t count,
                           int32_t *cells) {
    find_cells(index, keys, count, cells);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static void cells_avx2(const directory *index, const uint64_t *keys, size_t count,
                                      int32_t *cells) {
    find_cells(index, keys, count, cells);
}

HR_TARGET_AVX512 static void cells_avx512(const directory *index, const uint64_t *keys,
                                          size_t count, int32_t *cells) {
    find_cells(index, keys, count, cells);
}
#endif

static const cells_fn cells_by_level[] = {
    [HR_SIMD_PORTABLE] = cells_portable,
#if HR_HAVE_X86_LEVELS
    [HR_SIMD_AVX2] = cells_avx2,
    [HR_SIMD_AVX512] = cells_avx512,
#endif
};

/* A cell's first bin is the last one to start in an earlier cell. Gives the most starts in one. */
static uint64_t fill_directory(directory *index, uint64_t cell_count) {
    const uint64_t used = index->bins->used;
    int32_t cells[HR_BATCH_KEYS];
    memset(index->first_bins, 0, cell_count * sizeof *index->first_bins);
    for (uint64_t first = 1; first < used; first += HR_BATCH_KEYS) {
        const size_t count = hr_min_u64(used - first, HR_BATCH_KEYS);
        index->find_cells(index, index->starts + first, count, cells);
        for (size_t i = 0; i < count; i++) {
            index->first_bins[cells[i]]++;
        }
    }
    uint64_t earlier = 0;
    uint64_t most = 0;
    for (uint64_t cell = 0; cell < cell_count; cell++) {
        const uint64_t starts = index->first_bins[cell];
        index->first_bins[cell] = earlier;
        earlier += starts;
        most = hr_max_u64(most, starts);
    }
    return most;
}

/* Free `starts` afterwards. */
static hr_status make_directory(const hr_call *call, const hr_bins *bins, uint64_t elements,
                                directory *index) {
    const uint64_t used = bins->used;
    const uint64_t wanted = hr_max_u64(CELLS_PER_BIN * used, hr_min_u64(CHEAP_CELLS, 16 * used));
    const uint64_t cell_count = hr_min_u64(hr_min_u64(wanted, elements), INT32_MAX);
    const uint64_t words = 3 * used + cell_count;
    HR_TRY(hr_check_working_memory(call, words * sizeof(uint64_t)));
    const double cells_per_bin = (double)cell_count / (double)used;
    *index = (directory){.bins = bins,
                         .find_cells = cells_by_level[call->context->simd],
                         .scale = fmin(bins->ruler.scale * cells_per_bin, 0x1p1023),
                         .bias = bins->ruler.bias * cells_per_bin,
                         .last_cell = (double)(cell_count - 1),
                         .starts = malloc(words * sizeof(uint64_t))};
    if (index->starts == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    index->first_bins = index->starts + 3 * used;
    for (uint64_t bin = 0; bin < used; bin++) {
        index->starts[bin] = hr_bin_start(bins, bin);
    }
    const uint64_t most = fill_directory(index, cell_count);
    index->first_step = most > 0 ? (uint64_t)1 << (63 - __builtin_clzll(most)) : 0;
    for (uint64_t past = 0; past < 2 * index->first_step; past++) {
        index->starts[used + past] = index->starts[used - 1];
    }
    return HR_OK;
}

/* Keys that are not counted go to bin `used`. */
static void find_bins(const directory *index, const uint64_t *restrict keys, size_t count,
                      uint64_t *restrict found) {
    const uint64_t *starts = index->starts;
    const uint64_t used = index->bins->used;
    const uint64_t low_key = index->bins->low_key;
    const uint64_t span = index->bins->high_key - low_key;
    int32_t cells[HR_BATCH_KEYS];
    index->find_cells(index, keys, count, cells);
    for (size_t i = 0; i < count; i++) {
        found[i] = index->first_bins[cells[i]];
    }
    for (uint64_t step = index->first_step; step > 1; step /= 2) {
        for (size_t i = 0; i < count; i++) {
            found[i] += step & (0 - (uint64_t)(starts[found[i] + step] <= keys[i]));
        }
    }
    const uint64_t step = index->first_step > 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t bin = found[i] + (step & (starts[found[i] + step] <= keys[i]));
        const uint64_t outside = 0 - (uint64_t)(keys[i] - low_key > span);
        found[i] = (hr_min_u64(bin, used - 1) & ~outside) | (used & outside);
    }
}

static void count_batch(void *shared, hr_key_batch *batch, int32_t worker) {
    const counting *run = shared;
    uint64_t *tally = run->tallies + (uint64_t)worker * hr_tally_stride(run->length);
    uint64_t found[HR_BATCH_KEYS];
    const uint64_t *counters = batch->keys;
    size_t count = batch->count;
    /* Adding to one counter again and again would be the slowest case of all. */
    uint64_t ends[] = {batch->least, batch->greatest};
    if (run->index != NULL) {
        const bool straddles =
            ends[0] < run->index->bins->low_key && ends[1] > run->index->bins->high_key;
        find_bins(run->index, (const uint64_t[]){ends[0], ends[1]}, 2, ends);
        ends[1] += straddles;
    }
    if (ends[0] == ends[1]) {
        tally[ends[0]] += count;
        return;
    }
    if (run->index != NULL) {
        find_bins(run->index, batch->keys, count, found);
        counters = found;
    }
    for (size_t i = 0; i < count; i++) {
        tally[counters[i]]++;
    }
}

/* Free run->tallies afterwards, in any case. */
static hr_status count_all(const hr_call *call, const hr_histogram_job *job, counting *run) {
    const int32_t width = hr_key_batch_width(call, job->input.count, run->length);
    HR_TRY(hr_tallies_new(call, width, run->length, &run->tallies));
    HR_TRY(hr_key_batch_run(call, &job->input, &job->bins.format, width, count_batch, run));
    hr_tallies_merge(run->tallies, width, run->length);
    return HR_OK;
}

static void add_up_keys(const hr_bins *bins, const uint64_t *key_counts, uint64_t *counts) {
    uint64_t key = bins->low_key;
    for (uint64_t bin = 0; bin < bins->used; bin++) {
        const uint64_t end =
            bin + 1 < bins->used ? hr_bin_start(bins, bin + 1) : bins->high_key + 1;
        uint64_t sum = 0;
        for (; key < end; key++) {
            sum += key_counts[key];
        }
        counts[bin] = sum;
    }
}

hr_status hr_histogram_cpu(const hr_call *call, const hr_histogram_job *job) {
    const hr_bins *bins = &job->bins;
    const uint64_t key_count = bins->format.bytes <= 2 ? 1U << 8 * bins->format.bytes : UINT64_MAX;
    /* Narrow keys are counted as they are, unless clearing their counters would take longer. */
    const bool by_key = key_count <= job->input.count && key_count <= call->host_limit / 16;
    directory index = {0};
    if (!by_key) {
        HR_TRY(make_directory(call, bins, job->input.count, &index));
    }
    counting run = {by_key ? NULL : &index, NULL, by_key ? key_count : bins->used + 1};
    const hr_status status = count_all(call, job, &run);
    if (status == HR_OK) {
        if (by_key) {
            add_up_keys(bins, run.tallies, job->counts);
        } else {
            memcpy(job->counts, run.tallies, bins->used * sizeof *job->counts);
        }
        memset(job->counts + bins->used, 0, (bins->count - bins->used) * sizeof *job->counts);
    }
    free(run.tallies);
    free(index.starts);
    return status;
}
