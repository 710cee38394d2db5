/* Sorting the shortest segments in registers, by a bitonic network over 1 to 32 lanes.
 *
 * A network is not stable, so it sorts entries that all differ: an ordinal with the place that it
 * came from. Keys and values are then fetched from those places. Where equal keys cannot be told
 * apart, the ordinals alone will do, in half the time for 32 bits. */
#ifndef HR_OPS_SORT_WARP_CUH
#define HR_OPS_SORT_WARP_CUH

#include "ops/sort_items.cuh"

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

/* Batcher's odd-even merge sort: 9 comparisons for 5 items, and 19 for 8. */
template <typename Entry, size_t N>
HR_DEVICE void sort_in_lane(Entry (&entries)[N]) {
#pragma unroll
    for (uint32_t run = 1; run < N; run *= 2) {
#pragma unroll
        for (uint32_t gap = run; gap > 0; gap /= 2) {
#pragma unroll
            for (uint32_t i = 0; i + gap < N; i++) {
                if ((i & gap) == gap % run && i / (2 * run) == (i + gap) / (2 * run)) {
                    order_pair(entries[i], entries[i + gap]);
                }
            }
        }
    }
}

/* For a bitonic sequence. Halving, with 12 comparisons for 8 items, needs a power of two. */
template <typename Entry, size_t N>
HR_DEVICE void merge_in_lane(Entry (&entries)[N]) {
    if constexpr ((N & (N - 1)) != 0) {
        sort_in_lane(entries);
    } else {
#pragma unroll
        for (uint32_t gap = N / 2; gap > 0; gap /= 2) {
#pragma unroll
            for (uint32_t i = 0; i + gap < N; i++) {
                if ((i & gap) == 0) {
                    order_pair(entries[i], entries[i + gap]);
                }
            }
        }
    }
}

/* Meets the entries of lane ^ lane_bits, in their order or mirrored. */
template <bool Mirrored, typename Entry, size_t N>
HR_DEVICE void order_lanes(Entry (&entries)[N], uint32_t lane_bits) {
    const bool keeps_less = hr_lane_index() < (hr_lane_index() ^ lane_bits);
    Entry others[N];
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        others[i] = entry_across(entries[Mirrored ? N - 1 - i : i], lane_bits);
    }
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        entries[i] = choose(others[i], entries[i], keeps_less);
    }
}

template <typename Entry, size_t N>
HR_DEVICE void sort_in_lanes(Entry (&entries)[N], uint32_t lanes) {
    sort_in_lane(entries);
#pragma unroll 1
    for (uint32_t merged = 2; merged <= lanes; merged *= 2) {
        order_lanes<true>(entries, merged - 1);
#pragma unroll 1
        for (uint32_t gap = merged / 4; gap > 0; gap /= 2) {
            order_lanes<false>(entries, gap);
        }
        merge_in_lane(entries);
    }
}

/* A warp's slots are numbered through, N to a lane, and each segment starts at a lane's first. The
 * results pass through shared memory, so that adjacent lanes can write adjacent items. */
struct __align__(16) slot_segment {
    int64_t shift; /* from the number of a slot to the index of its item */
    uint32_t end;  /* the slot after the last item */
};

struct warp_slots {
    slot_segment segments[HR_WARP];               /* of each lane */
    uint32_t words[HR_WARP * HR_SORT_LANE_ITEMS]; /* keys, or the slots that they came from */
};

template <size_t N>
HR_DEVICE void publish(warp_slots &slots, const hr_vector<uint32_t, N> &words) {
    hr_vector_store(&slots.words[hr_lane_index() * N], words);
    __syncwarp();
}

/* Writes this thread's ith slot. */
template <size_t N, typename T>
HR_DEVICE void write_slot(const warp_slots &slots, uint32_t i, T *sorted, T item) {
    const uint32_t slot = i * HR_WARP + hr_lane_index();
    const slot_segment segment = slots.segments[slot / uint32_t{N}];
    store_if(slot < segment.end, sorted + hr_lane_index() + size_t{i} * HR_WARP, segment.shift,
             item);
}

template <size_t N, typename T>
HR_DEVICE void move_items(const T *items, T *sorted, const warp_slots &slots) {
    T moved[N];
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        const uint32_t slot = i * HR_WARP + hr_lane_index();
        const slot_segment segment = slots.segments[slot / uint32_t{N}];
        const int64_t origin = segment.shift + slots.words[slot];
        moved[i] = slot < segment.end ? items[origin] : 0;
    }
    __syncwarp(); /* `sorted` may be `items` */
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        write_slot<N>(slots, i, sorted, moved[i]);
    }
}

template <typename Key, size_t N>
HR_DEVICE void sort_ordinals(const hr_sort_route &route, const Key (&ordinals)[N], uint32_t lanes,
                             warp_slots &slots) {
    hr_vector<uint32_t, N> words;
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        words.item[i] = ordinals[i];
    }
    sort_in_lanes(words.item, lanes);
#pragma unroll
    for (uint32_t &word : words.item) {
        word = key_of(Key(word), route.order);
    }
    publish(slots, words);
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        write_slot<N>(slots, i, static_cast<Key *>(route.sorted_keys),
                      Key(slots.words[i * HR_WARP + hr_lane_index()]));
    }
}

template <typename Key, size_t N>
HR_DEVICE void sort_entries(const hr_sort_route &route, const Key (&ordinals)[N], uint32_t lanes,
                            warp_slots &slots) {
    decltype(make_entry(Key{}, 0)) entries[N];
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        entries[i] = make_entry(ordinals[i], hr_lane_index() * N + i);
    }
    sort_in_lanes(entries, lanes);
    hr_vector<uint32_t, N> origins;
#pragma unroll
    for (uint32_t i = 0; i < N; i++) {
        origins.item[i] = origin_of(entries[i]);
    }
    publish(slots, origins);
    move_items<N>(static_cast<const Key *>(route.keys), static_cast<Key *>(route.sorted_keys),
                  slots);
    with_width(route.value_bytes, [&](auto zero) {
        using Value = decltype(zero);
        move_items<N>(static_cast<const Value *>(route.values),
                      static_cast<Value *>(route.sorted_values), slots);
    });
}

template <typename Key, uint32_t N>
HR_DEVICE void sort_in_slots(const hr_sort_route &route, uint64_t span, uint32_t lanes,
                             warp_slots &slots) {
    const uint32_t first_slot = (hr_lane_index() & (0 - lanes)) * N;
    const uint32_t own_slot = hr_lane_index() * N;
    const slot_segment segment = {int64_t(hr_sort_span_start(span) - first_slot),
                                  first_slot + hr_sort_span_length(span)};
    slots.segments[hr_lane_index()] = segment;

    Key ordinals[N];
    load_items<1>(ordinals, static_cast<const Key *>(route.keys) + (segment.shift + own_slot),
                  int32_t(segment.end - own_slot), Key(route.order.last_key));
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

/* A round is so short that a block takes several, and loads each span during the round before. */
template <typename Key, uint32_t N>
HR_DEVICE void sort_rounds(const hr_sort_class_params &params, warp_slots &slots) {
    const uint32_t lanes = params.capacity / N;
    const auto span_of = [&](uint32_t round) {
        const uint64_t thread =
            (uint64_t{blockIdx.x} * HR_SORT_WARP_ROUNDS + round) * HR_SORT_WARP_THREADS +
            threadIdx.x;
        const uint64_t index = thread >> hr_highest_bit(lanes);
        return index < params.count ? params.spans[index] : 0;
    };
    uint64_t next = span_of(0);
#pragma unroll 1
    for (uint32_t round = 0; round < HR_SORT_WARP_ROUNDS && __any_sync(HR_ALL_LANES, next != 0);
         round++) {
        const uint64_t span = next;
        next = span_of(round + 1);
        sort_in_slots<Key, N>(params.route, span, lanes, slots);
        __syncwarp();
    }
}

template <typename Key>
HR_DEVICE void sort_in_warp(const hr_sort_class_params &params) {
    __shared__ __align__(32) warp_slots slots[HR_SORT_WARP_THREADS / HR_WARP];
    if (params.capacity % HR_SORT_FEW_LANE_ITEMS == 0) {
        sort_rounds<Key, HR_SORT_FEW_LANE_ITEMS>(params, slots[hr_warp_index()]);
    } else {
        sort_rounds<Key, HR_SORT_LANE_ITEMS>(params, slots[hr_warp_index()]);
    }
}

#endif
