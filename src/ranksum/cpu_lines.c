#include "ranksum/cpu_lines.h"

#include "ranksum/design.h"

enum {
    FILTERED_ENTRIES = 256, /* at a time, so that a byte can number them */
    SAMPLE_VALUES = 2048    /* a hundred of them are not zero in a dense matrix of 5% */
};

/* A valid index fits its low half, which comes first. */
HR_INLINE uint32_t index_at(const hr_line *line, uint64_t entry) {
    uint32_t index = (uint32_t)entry;
    if (line->indices != NULL) {
        memcpy(&index, line->indices + entry * line->index_bytes, sizeof index);
    }
    return index;
}

HR_INLINE const void *value_at(const hr_line *line, uint64_t entry) {
    return line->values + (int64_t)entry * line->value_step;
}

HR_INLINE void list_value(hr_dtype dtype, const void *value, uint32_t slot, const hr_slots *slots) {
    const int64_t word = hr_word_of(dtype, value);
    const uint32_t end = slots->ends[slot];
    hr_set_word(slots->words, end, word, hr_word_bytes(dtype));
    slots->ends[slot] = end + (word != hr_zero_word(dtype));
}

HR_INLINE uint64_t deal_by_gene(hr_dtype dtype, hr_line line, uint32_t first, uint32_t count,
                                hr_slots slots) {
    uint16_t(*bins)[HR_BINS] = slots.bins;
    uint64_t entry = 0;
    for (uint32_t slot, bin; entry < line.count && (slot = index_at(&line, entry) - first) < count;
         entry++) {
        if (bins != NULL && __builtin_expect(hr_find_bin(dtype, value_at(&line, entry), &bin), 1)) {
            bins[slot][bin]++;
        } else {
            list_value(dtype, value_at(&line, entry), slot, &slots);
        }
    }
    return entry;
}

HR_INLINE void deal_by_class(hr_dtype dtype, hr_line line, const uint32_t *class_of_cell,
                             hr_slots slots) {
    uint32_t(*bins)[HR_BINS] = slots.bins;
    for (uint64_t entry = 0; entry < line.count; entry++) {
        const uint32_t slot = class_of_cell[index_at(&line, entry)];
        uint32_t bin = 0;
        if (slot == HR_NO_CLASS) {
            continue;
        }
        if (bins != NULL && __builtin_expect(hr_find_bin(dtype, value_at(&line, entry), &bin), 1)) {
            bins[slot][bin]++;
        } else {
            list_value(dtype, value_at(&line, entry), slot, &slots);
        }
    }
}

/* Integers wrap. */
HR_INLINE void add_value(hr_dtype dtype, void *sum, const void *value, size_t bytes) {
    if (dtype == HR_FLOAT32) {
        *(float *)sum += *(const float *)value;
    } else if (dtype == HR_FLOAT64) {
        *(double *)sum += *(const double *)value;
    } else {
        uint64_t terms[2] = {0};
        memcpy(&terms[0], sum, bytes);
        memcpy(&terms[1], value, bytes);
        terms[0] += terms[1];
        memcpy(sum, &terms[0], bytes);
    }
}

HR_INLINE hr_line merge(hr_dtype dtype, size_t bytes, hr_line line, uint32_t first, uint32_t count,
                        hr_merger merger) {
    char *sums = merger.values;
    uint32_t merged = 0;
    uint8_t within[FILTERED_ENTRIES] = {0};
    for (uint64_t start = 0; start < line.count; start += FILTERED_ENTRIES) {
        /* Which entries are wanted cannot be predicted, so they are picked without a branch. */
        uint32_t found = 0;
        for (uint64_t i = 0; i < hr_min_u64(line.count - start, FILTERED_ENTRIES); i++) {
            within[found] = (uint8_t)i;
            found += index_at(&line, start + i) - first < count;
        }
        for (uint32_t i = 0; i < found; i++) {
            const uint32_t index = index_at(&line, start + within[i]);
            const uint32_t place = merger.place_of_index[index - first];
            const void *value = value_at(&line, start + within[i]);
            if (merger.indices[hr_min_u64(place, count - 1)] == index && place < merged) {
                add_value(dtype, sums + place * bytes, value, bytes);
            } else {
                memcpy(sums + merged * bytes, value, bytes);
                merger.indices[merged] = index;
                merger.place_of_index[index - first] = merged++;
            }
        }
    }
    return (hr_line){(const char *)merger.indices, sizeof(uint32_t), sums, (int64_t)bytes, merged};
}

#define DEFINE_LOOPS(dtype, name, type)                                                            \
    static uint64_t deal_by_gene_##name(const hr_line *line, uint32_t first, uint32_t count,       \
                                        const hr_slots *slots) {                                   \
        return deal_by_gene(dtype, *line, first, count, *slots);                                   \
    }                                                                                              \
    static void deal_by_class_##name(const hr_line *line, const uint32_t *class_of_cell,           \
                                     const hr_slots *slots) {                                      \
        deal_by_class(dtype, *line, class_of_cell, *slots);                                        \
    }                                                                                              \
    static hr_line merge_##name(const hr_line *line, uint32_t first, uint32_t count,               \
                                const hr_merger *merger) {                                         \
        return merge(dtype, sizeof(type), *line, first, count, *merger);                           \
    }
HR_DTYPES(DEFINE_LOOPS)

const hr_line_loops *hr_line_loops_for(hr_dtype dtype) {
#define LOOPS(dtype, name, type)                                                                   \
    [dtype] = {deal_by_gene_##name, deal_by_class_##name, merge_##name},
    static const hr_line_loops loops[] = {HR_DTYPES(LOOPS)};
    return &loops[dtype];
}

double hr_share_with_bins(const hr_cells *matrix) {
    const bool is_dense = matrix->format == HR_MATRIX_DENSE;
    const uint64_t begin = is_dense ? 0 : matrix->offsets[0];
    const uint64_t count = hr_cells_entries(matrix);
    uint32_t expressed = 0;
    uint32_t binned = 0;
    for (uint64_t i = 0; i < hr_min_u64(count, SAMPLE_VALUES); i++) {
        /* Steps of 2^64 over the golden ratio fall in with no period of the matrix. */
        const uint64_t entry = begin + i * 0x9e3779b97f4a7c15 % count;
        const int64_t place = is_dense ? (int64_t)(entry / matrix->genes) * matrix->cell_stride +
                                             (int64_t)(entry % matrix->genes) * matrix->gene_stride
                                       : (int64_t)entry;
        const void *value =
            (const char *)matrix->values + place * (int64_t)hr_dtype_size(matrix->dtype);
        uint32_t bin = 0;
        if (hr_word_of(matrix->dtype, value) != hr_zero_word(matrix->dtype)) {
            expressed++;
            binned += hr_find_bin(matrix->dtype, value, &bin);
        }
    }
    return expressed != 0 ? (double)binned / expressed : 0;
}
