/* Sorting long segments, from the lowest byte up. One kernel counts the digits of all passes. Each
 * pass then reads and writes the items once: a block sorts a tile by the digit, and learns from the
 * notices of the tiles before it where each digit's items go. */
#ifndef HR_OPS_SORT_SWEEP_CUH
#define HR_OPS_SORT_SWEEP_CUH

#include "ops/sort_rank.cuh"

HR_DEVICE hr_sort_tile tile_at(const hr_sort_sweep_params &params, uint32_t index) {
    if (params.tiles != nullptr) {
        return params.tiles[index];
    }
    const uint64_t start = uint64_t{index} * HR_SORT_TILE_ITEMS;
    return {hr_sort_span(start, hr_min_u64(params.items - start, HR_SORT_TILE_ITEMS)), 0,
            index == 0};
}

HR_DEVICE uint64_t add_atomically(uint64_t *sum, uint64_t term) {
    return atomicAdd(reinterpret_cast<unsigned long long *>(sum), term);
}

/* Counting */

template <typename Key>
HR_DEVICE void count_run(const Key *keys, uint64_t length, const hr_sort_order &order,
                         uint32_t (*counts)[HR_SORT_DIGITS]) {
    const auto count = [&](Key key) {
#pragma unroll
        for (uint32_t pass = 0; pass < sizeof(Key); pass++) {
            atomicAdd(&counts[pass][digit_of(key, order, pass)], 1U);
        }
    };
    constexpr uint32_t vector_items = hr_vector<Key>::items;
    const hr_vector_range range = hr_vector_split(keys, length);
    if (threadIdx.x < range.head) {
        count(keys[threadIdx.x]);
    }
    if (threadIdx.x < range.tail) {
        count(keys[length - 1 - threadIdx.x]);
    }
#pragma unroll 2
    for (uint64_t at = threadIdx.x; at < range.vectors; at += HR_SORT_COUNT_THREADS) {
        const hr_vector<Key> vector = hr_vector_load(keys + range.head + at * vector_items);
#pragma unroll
        for (uint32_t i = 0; i < vector_items; i++) {
            count(vector.item[i]);
        }
    }
}

/* A warp adds the prefix sums of one pass's counts to `starts`, and clears the counts. The sum of
 * the blocks' prefix sums is the prefix sum of their sums, so no kernel has to form that. */
HR_DEVICE void flush_counts(uint32_t *counts, uint64_t *starts) {
    uint32_t before = 0;
    for (uint32_t digit = hr_lane_index(); digit < HR_SORT_DIGITS; digit += HR_WARP) {
        const uint32_t end = before + hr_warp_inclusive_sum(counts[digit]);
        add_atomically(&starts[digit], end - counts[digit]);
        counts[digit] = 0;
        before = __shfl_sync(HR_ALL_LANES, end, HR_WARP - 1);
    }
}

/* Each block has an equal share of the tiles, with fewer than 2^32 items. */
template <typename Key>
HR_DEVICE void count_digits(const hr_sort_sweep_params &params) {
    __shared__ uint32_t counts[sizeof(Key)][HR_SORT_DIGITS];
    for (uint32_t i = threadIdx.x; i < sizeof(Key) * HR_SORT_DIGITS; i += HR_SORT_COUNT_THREADS) {
        counts[i / HR_SORT_DIGITS][i % HR_SORT_DIGITS] = 0;
    }
    const uint32_t end = uint64_t{params.tile_count} * (blockIdx.x + 1) / gridDim.x;
    for (uint32_t next = uint64_t{params.tile_count} * blockIdx.x / gridDim.x; next < end;) {
        const hr_sort_tile first = tile_at(params, next);
        uint64_t length = hr_sort_span_length(first.span);
        while (++next < end && !tile_at(params, next).is_first) {
            length += hr_sort_span_length(tile_at(params, next).span);
        }
        __syncthreads();
        count_run(static_cast<const Key *>(params.route.keys) + hr_sort_span_start(first.span),
                  length, params.route.order, counts);
        __syncthreads();
        if (const uint32_t pass = hr_warp_index(); pass < sizeof(Key)) {
            flush_counts(counts[pass],
                         params.starts + (first.segment * sizeof(Key) + pass) * HR_SORT_DIGITS);
        }
    }
}

/* Notices. A tile posts two for each digit, in one word: first how many items it has, and later
 * where in the output they end. The top byte tells which, and rises from pass to pass, so that
 * notices are cleared only once. */

constexpr uint32_t STAGE_SHIFT = 56;
/* Read together, since many tiles start during one read. Eight are 2% slower on an H200. */
constexpr uint32_t LOOK_BACK_TILES = 4;

HR_DEVICE uint32_t counted_stage(uint32_t pass) {
    return 2 * pass + 1;
}

HR_DEVICE uint32_t placed_stage(uint32_t pass) {
    return 2 * pass + 2;
}

HR_DEVICE void post(uint64_t *notice, uint32_t stage, uint64_t value) {
    value |= uint64_t{stage} << STAGE_SHIFT;
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(notice), "l"(value));
#else
    *notice = value;
#endif
}

HR_DEVICE uint64_t read_notice(const uint64_t *notice) {
#ifdef __CUDA_ARCH__
    uint64_t value = 0;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(notice));
    return value;
#else
    return *notice;
#endif
}

/* Where the earlier tiles' items of one digit end. Those tiles took earlier tickets, so they are
 * running, and a segment's first tile is placed without waiting. */
HR_DEVICE uint64_t look_back(const uint64_t *digit_notices, uint32_t tile, uint32_t pass) {
    for (uint64_t sum = 0;;) {
        uint64_t seen[LOOK_BACK_TILES];
#pragma unroll
        for (uint32_t i = 0; i < LOOK_BACK_TILES; i++) {
            const uint64_t earlier = max(tile, i + 1) - (i + 1);
            seen[i] = read_notice(digit_notices + earlier * HR_SORT_DIGITS);
        }
#pragma unroll
        for (uint32_t i = 0; i < LOOK_BACK_TILES; i++) {
            const uint32_t stage = seen[i] >> STAGE_SHIFT;
            if (stage < counted_stage(pass)) {
                break;
            }
            sum += seen[i];
            if (stage == placed_stage(pass)) {
                return sum % (uint64_t{1} << STAGE_SHIFT);
            }
            tile--;
        }
    }
}

/* Sweeping */

struct tile_sweep {
    hr_sort_sweep_header *header;
    digit_counters counters;
    void *items;
    uint32_t index;
    hr_sort_tile tile;
    uint64_t start;
    uint32_t length;
    uint64_t own_first; /* this thread's first item */
    int32_t own_left;   /* the tile's items from there on */
    bool warp_has_items;
};

HR_DEVICE tile_sweep take_tile(const hr_sort_sweep_params &params) {
    HR_DYNAMIC_SHARED(hr_sort_sweep_header, header);
    tile_sweep sweep;
    sweep.header = &header;
    sweep.counters = {reinterpret_cast<uint32_t *>(&header + 1), HR_SORT_SWEEP_THREADS / HR_WARP};
    sweep.items = sweep.counters.words + hr_sort_counter_bytes(HR_SORT_SWEEP_THREADS) / 4;
    if (threadIdx.x == 0) {
        header.ticket = atomicAdd(&params.tickets[params.pass], 1U);
    }
    clear_counters(sweep.counters);
    __syncthreads();
    sweep.index = header.ticket;
    sweep.tile = tile_at(params, sweep.index);
    sweep.start = hr_sort_span_start(sweep.tile.span);
    sweep.length = hr_sort_span_length(sweep.tile.span);
    const uint32_t first = hr_warp_index() * HR_WARP * HR_SORT_SWEEP_ITEMS + hr_lane_index();
    sweep.own_first = sweep.start + first;
    sweep.own_left = int32_t(sweep.length - first);
    sweep.warp_has_items = __any_sync(HR_ALL_LANES, sweep.own_left > 0);
    return sweep;
}

/* One byte for each of a thread's items. */
struct packed_digits {
    uint32_t words[(HR_SORT_SWEEP_ITEMS + 3) / 4];
};

HR_DEVICE void set_digit(packed_digits &digits, uint32_t item, uint32_t digit) {
    uint32_t &word = digits.words[item / 4];
    word =
        item % 4 == 0 ? digit : __byte_perm(word, digit, 0x3210 ^ (item % 4 ^ 4) << item % 4 * 4);
}

HR_DEVICE uint32_t get_digit(const packed_digits &digits, uint32_t item) {
    return __byte_perm(digits.words[item / 4], 0, 0x4440 + item % 4);
}

/* Writes the sorted tile out. Places past its end are read too, which spares a branch for each. */
template <typename T, typename DigitOf>
HR_DEVICE void write_tile(const tile_sweep &sweep, T *output, DigitOf digit_of_item) {
    const T *staged = static_cast<const T *>(sweep.items) + threadIdx.x;
    const int32_t left = int32_t(sweep.length - threadIdx.x);
    output += threadIdx.x;
#pragma unroll
    for (uint32_t i = 0; i < HR_SORT_SWEEP_ITEMS; i++) {
        const T item = staged[size_t{i} * HR_SORT_SWEEP_THREADS];
        const int64_t shift = sweep.header->shifts[digit_of_item(i, item)];
        store_if(int32_t(i * HR_SORT_SWEEP_THREADS) < left,
                 output + size_t{i} * HR_SORT_SWEEP_THREADS, shift, item);
    }
}

template <typename Value>
HR_DEVICE void move_values(const hr_sort_route &route, const tile_sweep &sweep,
                           const uint32_t (&places)[HR_SORT_SWEEP_ITEMS],
                           const packed_digits &sorted_digits) {
    Value *staged = static_cast<Value *>(sweep.items);
    Value values[HR_SORT_SWEEP_ITEMS];
    load_items<HR_WARP>(values, static_cast<const Value *>(route.values) + sweep.own_first,
                        sweep.own_left);
    __syncthreads();
    if (sweep.warp_has_items) {
#pragma unroll
        for (uint32_t i = 0; i < HR_SORT_SWEEP_ITEMS; i++) {
            staged[places[i]] = values[i];
        }
    }
    __syncthreads();
    write_tile(sweep, static_cast<Value *>(route.sorted_values),
               [&](uint32_t i, Value) { return get_digit(sorted_digits, i); });
}

/* Items past a tile's end get the greatest digit, and so stay there. */
template <typename Key, bool HasValues>
HR_DEVICE void sweep_tile(const hr_sort_sweep_params &params) {
    const hr_sort_route &route = params.route;
    const tile_sweep sweep = take_tile(params);
    Key keys[HR_SORT_SWEEP_ITEMS];
    packed_digits digits = {};
    load_items<HR_WARP>(keys, static_cast<const Key *>(route.keys) + sweep.own_first,
                        sweep.own_left);
    if (sweep.warp_has_items) {
#pragma unroll
        for (uint32_t i = 0; i < HR_SORT_SWEEP_ITEMS; i++) {
            const uint32_t digit = digit_of(keys[i], route.order, params.pass) |
                                   (int32_t(i * HR_WARP) < sweep.own_left ? 0 : HR_SORT_DIGITS - 1);
            count_digit(sweep.counters, digit);
            set_digit(digits, i, digit);
        }
    }
    counts_to_places(sweep.counters);

    const uint32_t own_digit = threadIdx.x;
    uint32_t first_place = 0;
    uint32_t count = 0;
    if (own_digit < HR_SORT_DIGITS) {
        first_place = *counter_of(sweep.counters, own_digit, 0);
        count = (own_digit + 1 < HR_SORT_DIGITS ? *counter_of(sweep.counters, own_digit + 1, 0)
                                                : sweep.length) -
                first_place;
        if (!sweep.tile.is_first) {
            post(params.notices + uint64_t{sweep.index} * HR_SORT_DIGITS + own_digit,
                 counted_stage(params.pass), count);
        }
    }
    __syncthreads();

    Key *staged = static_cast<Key *>(sweep.items);
    uint32_t places[HR_SORT_SWEEP_ITEMS] = {};
    if (sweep.warp_has_items) {
#pragma unroll
        for (uint32_t i = 0; i < HR_SORT_SWEEP_ITEMS; i++) {
            places[i] = take_place(sweep.counters, get_digit(digits, i));
            staged[places[i]] = keys[i];
        }
    }
    if (own_digit < HR_SORT_DIGITS) {
        const uint64_t row = sweep.tile.segment * sizeof(Key) + params.pass;
        const uint64_t begin =
            sweep.tile.is_first ? sweep.start + params.starts[row * HR_SORT_DIGITS + own_digit]
                                : look_back(params.notices + own_digit, sweep.index, params.pass);
        post(params.notices + uint64_t{sweep.index} * HR_SORT_DIGITS + own_digit,
             placed_stage(params.pass), begin + count);
        sweep.header->shifts[own_digit] = int64_t(begin - first_place);
    }
    __syncthreads();

    write_tile(sweep, static_cast<Key *>(route.sorted_keys), [&](uint32_t i, Key key) {
        const uint32_t digit = digit_of(key, route.order, params.pass);
        set_digit(digits, i, digit);
        return digit;
    });
    if constexpr (HasValues) {
        with_width(route.value_bytes,
                   [&](auto zero) { move_values<decltype(zero)>(route, sweep, places, digits); });
    }
}

#endif
