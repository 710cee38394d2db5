/* How kernels read a matrix's entries. */
#ifndef HR_RANKSUM_ENTRIES_CUH
#define HR_RANKSUM_ENTRIES_CUH

#include "ranksum/values.cuh"

#include <headrace/device/vector.h>

constexpr uint32_t NO_BIN = UINT32_MAX;

/* Each element is read once, and should not push the segments' counters out of the cache. */
template <typename T>
HR_DEVICE T load_once(const void *items, int64_t index) {
    return hr_item_load(static_cast<const T *>(items) + index, HR_CACHE_STREAMING);
}

HR_DEVICE uint64_t load_bits(const hr_walk &walk, int64_t element) {
    const void *values = walk.matrix.values;
    return walk.format.bytes == 4   ? load_once<uint32_t>(values, element)
           : walk.format.bytes == 8 ? load_once<uint64_t>(values, element)
           : walk.format.bytes == 2 ? load_once<uint16_t>(values, element)
                                    : load_once<uint8_t>(values, element);
}

HR_DEVICE uint32_t bin_of(double value, uint32_t bins) {
    return value >= 0 && value < bins && value == uint32_t(value) ? uint32_t(value) : NO_BIN;
}

HR_DEVICE uint32_t load_index(const hr_cells &matrix, uint64_t entry) {
    return hr_index_bytes(&matrix) == sizeof(uint32_t)
               ? load_once<uint32_t>(matrix.indices, int64_t(entry))
               : load_once<uint64_t>(matrix.indices, int64_t(entry));
}

/* The first of the sorted entries whose index is `wanted` or more. */
HR_DEVICE uint64_t find_index(const hr_cells &matrix, uint64_t begin, uint64_t end,
                              uint32_t wanted) {
    while (begin < end) {
        const uint64_t middle = begin + (end - begin) / 2;
        if (hr_index_at(&matrix, middle) < wanted) {
            begin = middle + 1;
        } else {
            end = middle;
        }
    }
    return begin;
}

#endif
