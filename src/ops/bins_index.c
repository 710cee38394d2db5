#include "ops/bins_index.h"

#include "core/cpu.h"
#include "core/error.h"
#include "ops/checks.h"
#include "ops/key_batch.h"

#include <stdlib.h>

enum {
    /* Two cells for each even bin leave no two starts in one. More spare most keys the search, and
     * are worth having while the second-level cache holds them. */
    LEAST_CELLS_PER_BIN = 2,
    CELLS_PER_BIN = 64,
    CACHED_CELLS = 32768,
    KEYS_PER_CELL = 4,
    MARGIN_CELLS = 2 /* at each end, for the keys that are not counted */
};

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

HR_INLINE void place_keys(const hr_bin_index *index, const uint64_t *restrict keys, size_t count,
                          int32_t *restrict cells) {
    const hr_bins *bins = index->bins;
    const double origin = bins->ruler.origin;
    const double scale = index->scale;
    const double bias = index->bias;
    const double last_cell = index->last_cell;
    const double low_top = from_32_bits(bins->low_key >> 32);
    const double low_bottom = from_32_bits(bins->low_key & UINT32_MAX);
    const bool is_wide = bins->format.bytes == sizeof(uint64_t);
    if (!bins->ruler.by_value && !is_wide) {
        for (size_t i = 0; i < count; i++) {
            cells[i] = cell_at((from_32_bits(keys[i]) - low_bottom) * scale + bias, last_cell);
        }
    } else if (!bins->ruler.by_value) {
        for (size_t i = 0; i < count; i++) {
            const double measure = (from_32_bits(keys[i] >> 32) - low_top) * 0x1p32 +
                                   (from_32_bits(keys[i] & UINT32_MAX) - low_bottom);
            cells[i] = cell_at(measure * scale + bias, last_cell);
        }
    } else if (!is_wide) {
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

static void cells_portable(const hr_bin_index *index, const uint64_t *keys, size_t count,
                           int32_t *cells) {
    place_keys(index, keys, count, cells);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static void cells_avx2(const hr_bin_index *index, const uint64_t *keys, size_t count,
                                      int32_t *cells) {
    place_keys(index, keys, count, cells);
}

HR_TARGET_AVX512 static void cells_avx512(const hr_bin_index *index, const uint64_t *keys,
                                          size_t count, int32_t *cells) {
    place_keys(index, keys, count, cells);
}
#endif

static void find_cells(const hr_bin_index *index, const uint64_t *keys, size_t count,
                       int32_t *cells) {
    static void (*const levels[])(const hr_bin_index *, const uint64_t *, size_t, int32_t *) = {
        [HR_SIMD_PORTABLE] = cells_portable,
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = cells_avx2,
        [HR_SIMD_AVX512] = cells_avx512,
#endif
    };
    levels[index->simd](index, keys, count, cells);
}

/* Counts in each entry the bins that end in its cell, and marks it if the next starts there. */
static void count_bin_ends(hr_bin_index *index) {
    const uint64_t used = index->bins->used;
    uint64_t last_keys[HR_BATCH_KEYS];
    int32_t end_cells[HR_BATCH_KEYS];
    int32_t start_cells[HR_BATCH_KEYS];
    for (uint64_t first = 1; first < used; first += HR_BATCH_KEYS) {
        const size_t count = hr_min_u64(used - first, HR_BATCH_KEYS);
        for (size_t i = 0; i < count; i++) {
            last_keys[i] = hr_max_u64(index->starts[first + i], 1) - 1;
        }
        find_cells(index, last_keys, count, end_cells);
        find_cells(index, index->starts + first, count, start_cells);
        for (size_t i = 0; i < count; i++) {
            uint32_t *entry = &index->entries[end_cells[i]];
            *entry = (*entry + 2) | (end_cells[i] == start_cells[i]);
        }
    }
}

/* Gives the most bins that end in one cell. */
static uint32_t fill_entries(hr_bin_index *index, int32_t cell_count) {
    const hr_bins *bins = index->bins;
    uint32_t *entries = index->entries;
    int32_t ends[2];
    find_cells(index, (const uint64_t[]){bins->low_key, bins->high_key}, 2, ends);
    memset(entries, 0, (size_t)cell_count * sizeof *entries);
    count_bin_ends(index);
    entries[ends[0]] |= 1;
    entries[ends[1]] |= 1;
    const uint32_t outside = 2 * (uint32_t)bins->used;
    uint32_t earlier = 0;
    uint32_t most = 0;
    for (int32_t cell = 0; cell < cell_count; cell++) {
        const uint32_t entry = entries[cell];
        entries[cell] = cell < ends[0] || cell > ends[1] ? outside : 2 * earlier + entry % 2;
        earlier += entry / 2;
        most = entry / 2 > most ? entry / 2 : most;
    }
    return most;
}

hr_status hr_bin_index_make(const hr_call *call, const hr_bins *bins, uint64_t key_count,
                            hr_bin_index *index) {
    const uint64_t used = bins->used;
    const uint64_t fine =
        hr_min_u64(hr_min_u64(CELLS_PER_BIN * used, CACHED_CELLS), key_count / KEYS_PER_CELL);
    const uint64_t inner_cells = hr_max_u64(LEAST_CELLS_PER_BIN * used, fine);
    const uint64_t cell_count = inner_cells + 2 * (uint64_t)MARGIN_CELLS;
    const uint64_t bytes = 3 * used * sizeof *index->starts + cell_count * sizeof *index->entries;
    HR_TRY(hr_check_working_memory(call, bytes));
    const double cells_per_bin = (double)inner_cells / (double)used;
    *index = (hr_bin_index){.bins = bins,
                            .simd = call->context->simd,
                            .scale = fmin(bins->ruler.scale * cells_per_bin, 0x1p1023),
                            .bias = bins->ruler.bias * cells_per_bin + MARGIN_CELLS,
                            .last_cell = (double)(cell_count - 1),
                            .starts = malloc(bytes)};
    if (index->starts == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    index->entries = (uint32_t *)(index->starts + 3 * used);
    const hr_bins unaliased = *bins;
    for (uint64_t bin = 0; bin < used; bin++) {
        index->starts[bin] = hr_bin_start(&unaliased, bin);
    }
    const uint32_t most = fill_entries(index, (int32_t)cell_count);
    index->first_step = most > 0 ? 1U << (31 - __builtin_clz(most)) : 0;
    for (uint32_t past = 0; past < 2 * index->first_step; past++) {
        index->starts[used + past] = index->starts[used - 1];
    }
    return HR_OK;
}

void hr_bin_index_find(const hr_bin_index *index, const uint64_t *restrict keys, size_t count,
                       uint32_t *restrict found) {
    int32_t cells[HR_BATCH_KEYS];
    uint16_t doubtful[HR_BATCH_KEYS];
    size_t doubts = 0;
    find_cells(index, keys, count, cells);
    const uint32_t *entries = index->entries;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint32_t entry = entries[cells[i]];
        found[i] = entry / 2;
        doubtful[doubts] = (uint16_t)i;
        doubts += entry % 2;
    }
    const uint64_t *starts = index->starts;
    for (uint32_t step = index->first_step; step > 0; step /= 2) {
        for (const uint16_t *at = doubtful; at < doubtful + doubts; at++) {
            found[*at] += step & (0 - (uint32_t)(starts[found[*at] + step] <= keys[*at]));
        }
    }
    const uint32_t used = (uint32_t)index->bins->used;
    const uint64_t low_key = index->bins->low_key;
    const uint64_t span = index->bins->high_key - low_key;
    for (const uint16_t *at = doubtful; at < doubtful + doubts; at++) {
        const uint32_t bin = found[*at] < used ? found[*at] : used - 1;
        found[*at] = keys[*at] - low_key <= span ? bin : used;
    }
}
