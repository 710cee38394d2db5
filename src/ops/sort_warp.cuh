/* Sorting the shortest segments in registers, by a bitonic network over 1 to 32 lanes.
 *
 * A network is not stable, so it sorts entries that all differ: an ordinal with the place that it
 * came from. Keys and values are then fetched from those places. Where equal keys cannot be told
 * apart, the ordinals alone will do, at a third of the instructions for 32 bits. */
#ifndef HR_OPS_SORT_WARP_CUH
#define HR_OPS_SORT_WARP_CUH

#include "ops/sort_items.cuh"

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

HR_DEVICE void order_pair(uint32_t &low, uint32_t &high) {
    const uint32_t least = min(low, high);
    high = max(low, high);
    low = least;
}

template <typename Entry>
HR_DEVICE Entry choose(Entry a, Entry b, bool the_less) {
    return (a < b) == the_less ? a : b;
}

HR_DEVICE uint32_t choose(uint32_t a, uint32_t b, bool the_less) {
    return the_less ? min(a, b) : max(a, b);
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
        entries[i] = choose(others[i], entries[i], keeps_less);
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

/* Each lane sorts LANE_ITEMS slots. They pass through shared memory, so that adjacent lanes can
 * then write adjacent items. */
struct __align__(16) lane_slots {
    uint64_t first; /* the index of the first in the output */
    int32_t left;   /* the segment's items from there on */
};

struct warp_slots {
    lane_slots lanes[HR_WARP];
    hr_vector<uint32_t, LANE_ITEMS> words[HR_WARP]; /* keys, or origins counted from `first` */
};

HR_DEVICE void publish(warp_slots &slots, const hr_vector<uint32_t, LANE_ITEMS> &words) {
    slots.words[hr_lane_index()] = words;
    __syncwarp();
}

/* The lane that sorted the ith of the slots that this thread writes. */
HR_DEVICE uint32_t owner_of(uint32_t i) {
    return i * (HR_WARP / LANE_ITEMS) + hr_lane_index() / LANE_ITEMS;
}

template <typename T>
HR_DEVICE void write_slot(const warp_slots &slots, uint32_t i, T *sorted, T item) {
    const lane_slots lane = slots.lanes[owner_of(i)];
    const int32_t place = int32_t(threadIdx.x % LANE_ITEMS);
    store_if(place < lane.left, sorted + place, lane.first, item);
}

template <typename T>
HR_DEVICE void move_items(const T *items, T *sorted, const warp_slots &slots) {
    const int32_t place = int32_t(threadIdx.x % LANE_ITEMS);
    T moved[LANE_ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        const lane_slots lane = slots.lanes[owner_of(i)];
        const T *origin = items + lane.first + int32_t(slots.words[owner_of(i)].item[place]);
        moved[i] = place < lane.left ? *origin : 0;
    }
    __syncwarp(); /* `sorted` may be `items` */
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        write_slot(slots, i, sorted, moved[i]);
    }
}

template <typename Key>
HR_DEVICE void sort_ordinals(const hr_sort_route &route, const Key (&ordinals)[LANE_ITEMS],
                             uint32_t lanes, warp_slots &slots) {
    hr_vector<uint32_t, LANE_ITEMS> words;
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        words.item[i] = ordinals[i];
    }
    sort_in_lanes(words.item, lanes);
#pragma unroll
    for (uint32_t &word : words.item) {
        word = key_of(Key(word), route.order);
    }
    publish(slots, words);
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        write_slot(slots, i, static_cast<Key *>(route.sorted_keys),
                   Key(slots.words[owner_of(i)].item[threadIdx.x % LANE_ITEMS]));
    }
}

template <typename Key>
HR_DEVICE void sort_entries(const hr_sort_route &route, const Key (&ordinals)[LANE_ITEMS],
                            uint32_t lanes, warp_slots &slots) {
    const uint32_t before = (threadIdx.x & (lanes - 1)) * LANE_ITEMS;
    decltype(make_entry(Key{}, 0)) entries[LANE_ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        entries[i] = make_entry(ordinals[i], before + i);
    }
    sort_in_lanes(entries, lanes);
    hr_vector<uint32_t, LANE_ITEMS> origins;
#pragma unroll
    for (uint32_t i = 0; i < LANE_ITEMS; i++) {
        origins.item[i] = origin_of(entries[i]) - before;
    }
    publish(slots, origins);
    move_items(static_cast<const Key *>(route.keys), static_cast<Key *>(route.sorted_keys), slots);
    with_width(route.value_bytes, [&](auto zero) {
        using Value = decltype(zero);
        move_items(static_cast<const Value *>(route.values),
                   static_cast<Value *>(route.sorted_values), slots);
    });
}

template <typename Key>
HR_DEVICE void sort_in_warp(const hr_sort_class_params &params) {
    __shared__ warp_slots all_slots[HR_SORT_WARP_THREADS / HR_WARP];
    warp_slots &slots = all_slots[hr_warp_index()];
    const hr_sort_route &route = params.route;
    const uint32_t lanes = params.capacity / LANE_ITEMS;
    const uint64_t segment =
        (uint64_t{blockIdx.x} * HR_SORT_WARP_THREADS + threadIdx.x) >> hr_highest_bit(lanes);
    const uint64_t span = segment < params.count ? params.spans[segment] : 0;
    const uint32_t before = (threadIdx.x & (lanes - 1)) * LANE_ITEMS;
    const lane_slots own = {hr_sort_span_start(span) + before,
                            int32_t(hr_sort_span_length(span) - before)};
    slots.lanes[hr_lane_index()] = own;

    Key ordinals[LANE_ITEMS];
    load_items<1>(ordinals, static_cast<const Key *>(route.keys) + own.first, own.left,
                  Key(route.order.last_key));
    Key lost = 0;
#pragma unroll
    for (Key &each : ordinals) {
        const Key key = each;
        each = ordinal_of(key, route.order);
        lost |= key ^ key_of(each, route.order);
    }
    if (sizeof(Key) <= sizeof(uint32_t) && route.value_bytes == 0 &&
        __all_sync(HR_ALL_LANES, lost == 0)) {
        sort_ordinals(route, ordinals, lanes, slots);
    } else {
        sort_entries(route, ordinals, lanes, slots);
    }
}

#endif
