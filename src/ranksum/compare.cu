/* Ranks each segment's values in their baseline, and adds them up. */
#include "ranksum/compare.cuh"

struct tally {
    uint64_t twice_ranks;
    hr_tie_sum ties;
    hr_exact_sum sum;
};

template <typename Key>
struct segment_view {
    const Key *keys;
    uint32_t key_count;
    uint32_t own_class;
    const hr_baseline *baseline;
    bool is_tested;
    double scale; /* of its sum; 0 if there is nothing to add */
};

template <typename Key>
HR_DEVICE segment_view<Key> view_segment(const hr_compare_params &params, uint32_t segment) {
    const uint32_t *starts = params.buckets.starts + segment;
    const uint32_t own_class = segment % params.design.classes;
    return {static_cast<const Key *>(params.buckets.keys) + starts[0],
            starts[1] - starts[0],
            own_class,
            params.baselines + segment / params.design.classes,
            hr_tables_have_row(&params.tables, params.design.row_of_class[own_class]),
            0};
}

struct key_range {
    uint32_t below;
    uint32_t not_above;
};

/* Where the baseline's keys from `least` to `greatest` lie, which is known to be `within`. Without
 * a branch, so that the two searches overlap and a warp stays together. */
template <typename Key>
HR_DEVICE key_range search(const hr_compare_params &params, const hr_baseline &baseline,
                           key_range within, Key least, Key greatest) {
    const Key *keys = static_cast<const Key *>(params.baseline_keys) + baseline.first_key;
    key_range range = {within.below, within.below};
    for (uint32_t count = within.not_above - within.below; count > 0;) {
        const uint32_t step = (count + 1) / 2;
        range.below += keys[range.below + step - 1] < least ? step : 0;
        range.not_above += keys[range.not_above + step - 1] <= greatest ? step : 0;
        count -= step;
    }
    return range;
}

template <typename Key>
HR_DEVICE void tally_key(const hr_compare_params &params, const segment_view<Key> &segment,
                         uint32_t index, key_range within, tally &total) {
    const Key key = segment.keys[index];
    const double value = value_of_key(params.format, key);
    if (segment.scale != 0) {
        hr_sum_add(&total.sum, hr_term_of(&params.rules, value), segment.scale, 1);
    }
    if (!segment.is_tested) {
        return;
    }
    const hr_baseline &baseline = *segment.baseline;
    const uint32_t bins = params.buckets.bins;
    const uint32_t bins_below = value < 0 ? 0 : value < bins ? uint32_t(value) + 1 : bins;
    const key_range range = search(params, baseline, within, key, key);
    total.twice_ranks += 2 * baseline.binned_below[bins_below] + range.below + range.not_above;
    if (params.ties != nullptr) {
        const uint64_t joined = range.not_above - range.below + equal_before(segment.keys, index);
        const uint64_t added = 3 * joined * (joined + 1); /* by joining a run so long */
        add_ties(total.ties, added);
    }
}

/* Calls visit(bin, count) for each bin above 0 that holds any of the segment's values. */
template <typename Visit>
HR_DEVICE void visit_bins(const hr_buckets &buckets, uint32_t segment, const Visit &visit) {
    for (uint32_t bin = 1; bin < buckets.bins; bin++) {
        const uint32_t count = buckets.bin_counts[uint64_t{segment} * HR_COUNT_BINS + bin];
        if (count != 0) {
            visit(bin, count);
        }
    }
}

HR_DEVICE void tally_bin(const hr_compare_params &params, const hr_baseline &baseline, uint32_t bin,
                         uint32_t count, tally &total) {
    total.twice_ranks += uint64_t{baseline.twice_rank[bin]} * count;
    if (params.ties != nullptr) {
        const uint32_t equal = baseline.binned_below[bin + 1] - baseline.binned_below[bin];
        add_ties(total.ties, hr_ties_of_run(uint64_t{equal} + count) - hr_ties_of_run(equal));
    }
}

/* Terms rise with the values, and 0 gives 0. */
template <typename Key>
HR_DEVICE hr_segment_sum bound_terms(const hr_compare_params &params,
                                     const segment_view<Key> &segment, uint32_t top_bin) {
    double least = 0;
    double greatest = top_bin;
    if (segment.key_count != 0) {
        least = fmin(least, value_of_key(params.format, segment.keys[0]));
        greatest = fmax(greatest, value_of_key(params.format, segment.keys[segment.key_count - 1]));
    }
    return {{}, hr_term_of(&params.rules, least), hr_term_of(&params.rules, greatest)};
}

HR_DEVICE void list_tiles(const hr_compare_params &params, uint32_t segment, uint32_t key_count) {
    const uint32_t count = hr_divide_up(key_count, HR_TILE_KEYS);
    hr_key_tile *tiles = params.tiles + atomicAdd(params.tile_count, count);
    for (uint32_t tile = 0; tile < count; tile++) {
        tiles[tile] = {segment, tile * HR_TILE_KEYS};
    }
}

/* A thread for each segment does all but the keys of a long one, which it lists as tiles. */
template <typename Key>
HR_DEVICE void tally_segment(const hr_compare_params &params) {
    if (thread_number() >= uint64_t{params.buckets.genes} * params.design.classes) {
        return;
    }
    const uint32_t number = thread_number();
    segment_view<Key> segment = view_segment<Key>(params, number);
    tally total = {};
    uint32_t expressed = segment.key_count;
    uint32_t distinct = distinct_at_least(segment.keys, segment.key_count);
    uint32_t top_bin = 0;
    visit_bins(params.buckets, number, [&](uint32_t bin, uint32_t count) {
        tally_bin(params, *segment.baseline, bin, count, total);
        expressed += count;
        distinct++;
        top_bin = bin;
    });
    const uint32_t zeros = hr_class_size(&params.design, segment.own_class) - expressed;
    tally_bin(params, *segment.baseline, 0, zeros, total);
    hr_segment_sum sum = {};
    if (params.sums != nullptr) {
        sum = bound_terms(params, segment, top_bin);
        segment.scale = hr_sum_scale(sum.least, sum.greatest);
    }
    if (segment.scale != 0) {
        visit_bins(params.buckets, number, [&](uint32_t bin, uint32_t count) {
            hr_sum_add(&total.sum, hr_term_of(&params.rules, bin), segment.scale, count);
        });
    }
    if (segment.key_count > HR_THREAD_KEYS) {
        list_tiles(params, number, segment.key_count);
    } else {
        for (uint32_t index = 0; index < segment.key_count; index++) {
            tally_key(params, segment, index, {0, segment.baseline->key_count}, total);
        }
    }
    params.ranks[number] = {total.twice_ranks, expressed, distinct + (zeros != 0) <= 1};
    if (params.ties != nullptr) {
        params.ties[number] = total.ties;
    }
    if (params.sums != nullptr) {
        params.sums[number] = {total.sum, sum.least, sum.greatest};
    }
}

/* A warp takes the keys in rounds of one for each lane. Where there are enough rounds to repay it,
 * each lane first finds the part of the baseline that one round has to search. */
template <typename Key>
HR_DEVICE tally tally_rounds(const hr_compare_params &params, const segment_view<Key> &segment,
                             uint32_t first, uint32_t end) {
    static_assert(HR_TILE_KEYS <= HR_WARP * HR_WARP);
    constexpr uint32_t FEW_ROUNDS = 4;
    key_range found = {0, segment.baseline->key_count};
    if (segment.is_tested && end - first > FEW_ROUNDS * HR_WARP) {
        const uint32_t start = first + hr_lane_index() * HR_WARP;
        found = search(params, *segment.baseline, found, segment.keys[min(start, end - 1)],
                       segment.keys[min(start + HR_WARP, end) - 1]);
    }
    tally total = {};
    for (uint32_t round = 0; first < end; round++, first += HR_WARP) {
        const key_range within = {__shfl_sync(HR_ALL_LANES, found.below, round),
                                  __shfl_sync(HR_ALL_LANES, found.not_above, round)};
        if (first + hr_lane_index() < end) {
            tally_key(params, segment, first + hr_lane_index(), within, total);
        }
    }
    return total;
}

template <typename Key>
HR_DEVICE void tally_tiles(const hr_compare_params &params) {
    const uint32_t tile_count = *params.tile_count;
    for (uint64_t i = thread_number() / HR_WARP; i < tile_count; i += thread_count() / HR_WARP) {
        const hr_key_tile tile = params.tiles[i];
        segment_view<Key> segment = view_segment<Key>(params, tile.segment);
        hr_segment_sum *sum = params.sums != nullptr ? params.sums + tile.segment : nullptr;
        segment.scale = sum != nullptr ? hr_sum_scale(sum->least, sum->greatest) : 0;
        const tally total = tally_rounds(params, segment, tile.first,
                                         min(tile.first + HR_TILE_KEYS, segment.key_count));
        add_for_warp(&params.ranks[tile.segment].twice_ranks, total.twice_ranks);
        if (params.ties != nullptr) {
            add_for_warp(&params.ties[tile.segment].high, total.ties.high);
            add_for_warp(&params.ties[tile.segment].low, total.ties.low);
        }
        if (sum != nullptr) {
            add_for_warp(&sum->sum.high, total.sum.high);
            add_for_warp(&sum->sum.low, total.sum.low);
        }
    }
}

template <typename Key>
HR_DEVICE void tally_tiles_of_any(const hr_compare_params &params) {
    if (sizeof(Key) == sizeof(float) && is_float32(params.format)) {
        hr_compare_params usual = params;
        usual.format = float32_format();
        tally_tiles<Key>(usual);
    } else {
        tally_tiles<Key>(params);
    }
}

#define KEY_KERNELS(bits)                                                                          \
    HR_KERNEL(tally_segments_##bits, hr_compare_params, HR_RANK_THREADS, 4) {                      \
        tally_segment<uint##bits##_t>(params);                                                     \
    }                                                                                              \
    HR_KERNEL(tally_tiles_##bits, hr_compare_params, HR_RANK_THREADS, 4) {                         \
        tally_tiles_of_any<uint##bits##_t>(params);                                                \
    }

KEY_KERNELS(32)
KEY_KERNELS(64)
