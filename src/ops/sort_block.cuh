/* Sorting a segment within one block's shared memory, from the lowest byte up. Values stay where
 * they are until the end: each key carries the place that it came from. */
#ifndef HR_OPS_SORT_BLOCK_CUH
#define HR_OPS_SORT_BLOCK_CUH

#include "ops/sort_rank.cuh"

template <typename T>
HR_DEVICE void load_segment(T *staged, const T *items, uint32_t length) {
    constexpr uint32_t rows = 8; /* loads in flight */
    for (uint32_t first = hr_warp_index() * rows * HR_WARP; first < length;
         first += blockDim.x * rows) {
        const uint32_t at = first + hr_lane_index();
        T loaded[rows];
        load_items<HR_WARP>(loaded, items + at, int32_t(length - at));
#pragma unroll
        for (uint32_t row = 0; row < rows; row++) {
            staged[at + row * HR_WARP] = loaded[row];
        }
    }
}

/* Shared memory has the counters, then two rooms for keys, which together also hold the values, and
 * then, for pairs, two rooms for origins. */
template <typename Key>
HR_DEVICE void sort_in_block(const hr_sort_class_params &params) {
    HR_DYNAMIC_SHARED(uint32_t, shared);
    const hr_sort_route &route = params.route;
    const digit_counters counters = {&shared, blockDim.x / HR_WARP};
    char *rooms = reinterpret_cast<char *>(&shared) + hr_sort_counter_bytes(blockDim.x);
    const uint32_t capacity = params.capacity;
    Key *keys = reinterpret_cast<Key *>(rooms);
    uint16_t *origins = reinterpret_cast<uint16_t *>(
        rooms + size_t{capacity} * max(2 * uint32_t{sizeof(Key)}, route.value_bytes));

    const uint64_t span = params.spans != nullptr ? params.spans[blockIdx.x] : params.count;
    const uint64_t start = hr_sort_span_start(span);
    const uint32_t length = hr_sort_span_length(span);
    const uint32_t stretch = (length + blockDim.x - 1) / blockDim.x * HR_WARP;
    const uint32_t first = hr_warp_index() * stretch;
    const uint32_t end = min(first + stretch, length);
    load_segment(keys, static_cast<const Key *>(route.keys) + start, length);

    uint32_t from = 0;
#pragma unroll 1
    for (uint32_t pass = 0; pass < sizeof(Key); pass++) {
        clear_counters(counters);
        __syncthreads();
#pragma unroll 2
        for (uint32_t at = first + hr_lane_index(); at < end; at += HR_WARP) {
            count_digit(counters, digit_of(keys[from + at], route.order, pass));
        }
        counts_to_places(counters);
        const uint32_t to = capacity - from;
#pragma unroll 2
        for (uint32_t row = first; row < end; row += HR_WARP) {
            /* Lanes past the end come last, so whatever their digits, they displace nothing. */
            const uint32_t at = row + hr_lane_index();
            const Key key = keys[from + at];
            const uint32_t place = take_place(counters, digit_of(key, route.order, pass));
            if (at < end) {
                keys[to + place] = key;
                if (route.value_bytes != 0) {
                    origins[to + place] = pass == 0 ? at : origins[from + at];
                }
            }
        }
        from = to;
        __syncthreads();
    }

    for (uint32_t at = threadIdx.x; at < length; at += blockDim.x) {
        static_cast<Key *>(route.sorted_keys)[start + at] = keys[from + at];
    }
    with_width(route.value_bytes, [&](auto zero) {
        using Value = decltype(zero);
        Value *values = reinterpret_cast<Value *>(rooms);
        __syncthreads();
        load_segment(values, static_cast<const Value *>(route.values) + start, length);
        __syncthreads();
        for (uint32_t at = threadIdx.x; at < length; at += blockDim.x) {
            static_cast<Value *>(route.sorted_values)[start + at] = values[origins[from + at]];
        }
    });
}

#endif
