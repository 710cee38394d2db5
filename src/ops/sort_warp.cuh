/* Sorting the shortest segments in registers, by a bitonic network over 1 to 32 lanes.
 *
 * A network is not stable, so it sorts entries that all differ: an ordinal with the place that it
 * came from. Keys and values are then fetched from those places. */
#ifndef HR_OPS_SORT_WARP_CUH
#define HR_OPS_SORT_WARP_CUH

#include "ops/sort_rank.cuh"

constexpr uint32_t LANE_ITEMS = HR_SORT_LANE_ITEMS;

/* The entry of a 64-bit key. Narrower keys share one integer with their place. */
struct wide_entry {
    uint64_t ordinal;
    uint32_t origin;
};

HR_DEVICE bool operator<(wide_entry a, wide_entry b) {
    return a.ordinal < b.ordinal || (a.ordinal == b.ordinal && a.origin < b.origin);
}

template <typename Key>
HR_DEVICE auto make_entry(Key ordinal, uint32_t origin) {
    if constexpr (sizeof(Key) == 8) {
        return wide_entry{ordinal, origin};
    } else if constexpr (sizeof(Key) == 4) {
        return uint64_t{ordinal} << 32 | origin;
    } else {
        return uint32_t{ordinal} << 8 | origin;
    }
}

HR_DEVICE uint8_t origin_of(uint64_t entry) {
    return uint8_t(entry);
}

HR_DEVICE uint8_t origin_of(wide_entry entry) {
    return uint8_t(entry.origin);
}

template <typename Entry>
HR_DEVICE Entry entry_across(Entry entry, uint32_t lane_bits) {
    return __shfl_xor_sync(HR_ALL_LANES, entry, lane_bits);
}

HR_DEVICE wide_entry entry_across(wide_entry entry, uint32_t lane_bits) {
    return {entry_across(entry.ordinal, lane_bits), entry_across(entry.origin, lane_bits)};
}

template <typename Entry>
HR_DEVICE void order_pair(Entry &low, Entry &high) {
    const bool is_reversed = high < low;
    const Entry least = is_reversed ? high : low;
    high = is_reversed ? low : high;
    low = least;
}

/* Batcher's odd-even merge sort: 19 comparisons for 8 items. */
template <typename Entry>
HR_DEVICE void sort_in_lane(Entry (&entries)[LANE_ITEMS]) {
#pragma unroll
    for (uint32_t run = 1; run < LANE_ITEMS; run *= 2) {
#pragma unroll
        for (uint32_t gap = run; gap > 0; gap /= 2) {
#pragma unroll
            for (uint32_t i = 0; i + gap < LANE_ITEMS; i++) {
                if ((i & gap) == gap % run && i / (2 * run) == (i + gap) / (2 * run)) {
                    order_pair(entries[i], entries[i + gap]);
                }
            }
        }
    }
}

/* Meets the entries of lane ^ lane_bits, in their order or mirrored. */
template <bool Mirrored, typename Entry>
HR_DEVICE void order_lanes(Entry (&entries)[LANE_ITEMS], uint32_t lane_bits) {
    const bool keeps_less = hr_lane_index() < (hr_lane_index() ^ lane_bits);
    Entry others[LANE_ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        others[i] = entry_across(entries[Mirrored ? LANE_ITEMS - 1 - i : i], lane_bits);
    }
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        entries[i] = (others[i] < entries[i]) == keeps_less ? others[i] : entries[i];
    }
}

template <typename Entry>
HR_DEVICE void sort_in_lanes(Entry (&entries)[LANE_ITEMS], uint32_t lanes) {
    sort_in_lane(entries);
#pragma unroll 1
    for (uint32_t merged = 2; merged <= lanes; merged *= 2) {
        order_lanes<true>(entries, merged - 1);
#pragma unroll 1
        for (uint32_t gap = merged / 4; gap > 0; gap /= 2) {
            order_lanes<false>(entries, gap);
        }
#pragma unroll
        for (uint32_t gap = LANE_ITEMS / 2; gap > 0; gap /= 2) {
#pragma unroll
            for (uint32_t i = 0; i < LANE_ITEMS; i++) {
                if ((i & gap) == 0) {
                    order_pair(entries[i], entries[i + gap]);
                }
            }
        }
    }
}

/* A warp's segments side by side, each in `capacity` slots. Passing through here lets adjacent
 * lanes write adjacent items. */
struct warp_slots {
    uint64_t spans[HR_WARP]; /* of the segment that each lane sorted */
    uint8_t origins[HR_WARP * LANE_ITEMS];
};

template <typename T>
HR_DEVICE void move_items(const T *items, T *sorted, const warp_slots &slots, uint32_t capacity) {
    T moved[LANE_ITEMS] = {};
    uint64_t spans[LANE_ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        const uint32_t slot = i * HR_WARP + hr_lane_index();
        spans[i] = slots.spans[slot / LANE_ITEMS];
        if ((slot & (capacity - 1)) < hr_sort_span_length(spans[i])) {
            moved[i] = items[hr_sort_span_start(spans[i]) + slots.origins[slot]];
        }
    }
    __syncwarp(); /* `sorted` may be `items` */
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        const uint32_t place = (i * HR_WARP + hr_lane_index()) & (capacity - 1);
        if (place < hr_sort_span_length(spans[i])) {
            sorted[hr_sort_span_start(spans[i]) + place] = moved[i];
        }
    }
}

template <typename Key>
HR_DEVICE void sort_in_warp(const hr_sort_class_params &params) {
    __shared__ warp_slots all_slots[HR_SORT_WARP_THREADS / HR_WARP];
    const hr_sort_route &route = params.route;
    const uint32_t lanes = params.capacity / LANE_ITEMS;
    const uint64_t segment =
        (uint64_t{blockIdx.x} * HR_SORT_WARP_THREADS + threadIdx.x) >> hr_highest_bit(lanes);
    const uint64_t span = segment < params.count ? params.spans[segment] : 0;
    const Key *keys = static_cast<const Key *>(route.keys);
    const Key *own_keys = keys + hr_sort_span_start(span);

    decltype(make_entry(Key{}, 0)) entries[LANE_ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        const uint32_t at = i * lanes + (threadIdx.x & (lanes - 1));
        const bool is_present = at < hr_sort_span_length(span);
        const Key ordinal = ordinal_of(is_present ? own_keys[at] : Key{0}, route.order);
        entries[i] = make_entry(is_present ? ordinal : Key(~Key{0}), at);
    }
    sort_in_lanes(entries, lanes);

    warp_slots &slots = all_slots[hr_warp_index()];
    slots.spans[hr_lane_index()] = span;
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        slots.origins[hr_lane_index() * LANE_ITEMS + i] = origin_of(entries[i]);
    }
    __syncwarp();
    move_items(keys, static_cast<Key *>(route.sorted_keys), slots, params.capacity);
    with_width(route.value_bytes, [&](auto zero) {
        using Value = decltype(zero);
        move_items(static_cast<const Value *>(route.values),
                   static_cast<Value *>(route.sorted_values), slots, params.capacity);
    });
}

#endif
