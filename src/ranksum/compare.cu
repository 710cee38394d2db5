/* The kernels that go from sorted segments to results. All that threads share is added as
 * integers, so nothing depends on the order in which they run. */
#include "cuda/warp.cuh"
#include "ranksum/values.cuh"

HR_DEVICE void add_ties(hr_tie_sum &sum, hr_u128 term) {
    sum.high += uint64_t(term >> 32);
    sum.low += uint32_t(term);
}

HR_DEVICE hr_u128 ties_of(const hr_tie_sum &sum) {
    return (hr_u128{sum.high} << 32) + sum.low;
}

template <typename Integer>
HR_DEVICE void add_for_warp(Integer *total, Integer term) {
#pragma unroll
    for (uint32_t distance = HR_WARP / 2; distance > 0; distance /= 2) {
        term += __shfl_down_sync(HR_ALL_LANES, term, distance);
    }
    if (hr_lane_index() == 0) {
        add_atomically(total, term);
    }
}

/* How many of the sorted keys before `index` equal that one. Most runs are short. */
template <typename Key>
HR_DEVICE uint32_t equal_before(const Key *keys, uint32_t index) {
    const Key key = keys[index];
    uint32_t equal = 0;
    uint32_t step = 1;
    for (; step <= index - equal && keys[index - equal - step] == key; step *= 2) {
        equal += step;
    }
    for (step /= 2; step > 0; step /= 2) {
        equal += step <= index - equal && keys[index - equal - step] == key ? step : 0;
    }
    return equal;
}

template <typename Key>
HR_DEVICE uint32_t distinct_at_least(const Key *keys, uint32_t count) {
    return count == 0 ? 0 : 1 + (keys[0] != keys[count - 1]);
}

HR_DEVICE bool has_reference(const hr_compare_params &params) {
    return params.design.reference != HR_NO_CLASS;
}

/* Baselines */

template <typename Key>
HR_DEVICE uint32_t keys_below(const hr_key_format &format, const Key *keys, uint32_t count,
                              double value) {
    uint32_t low = 0;
    while (low < count) {
        const uint32_t middle = low + (count - low) / 2;
        if (value_of_key(format, keys[middle]) < value) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

/* By one warp, a lane for each bin. `binned` is 0 for the zeros, which are what is left over. */
template <typename Key>
HR_DEVICE void describe_bins(const hr_compare_params &params, const Key *keys, uint32_t key_count,
                             uint32_t binned, hr_baseline &baseline, hr_tie_sum &ties) {
    const hr_design &design = params.design;
    const uint32_t bin = hr_lane_index();
    const uint32_t cells =
        has_reference(params) ? hr_class_size(&design, design.reference) : design.members;
    const uint32_t counted = __shfl_sync(HR_ALL_LANES, hr_warp_inclusive_sum(binned), HR_WARP - 1);
    const uint32_t equal = bin == 0 ? cells - key_count - counted : binned;
    const uint32_t below = hr_warp_inclusive_sum(equal) - equal;
    const uint32_t used_bins = __popc(__ballot_sync(HR_ALL_LANES, equal != 0));
    if (bin <= HR_COUNT_BINS) {
        baseline.binned_below[bin] = below;
    }
    if (bin < params.buckets.bins) {
        baseline.twice_rank[bin] =
            2 * (below + keys_below(params.format, keys, key_count, bin)) + equal;
        add_ties(ties, hr_ties_of_run(equal));
    }
    if (bin == 0) {
        baseline.is_uniform = used_bins + distinct_at_least(keys, key_count) <= 1;
    }
}

/* A block for each gene. The baselines start from zero. */
template <typename Key>
HR_DEVICE void describe_baseline(const hr_compare_params &params) {
    __shared__ uint32_t binned[HR_WARP];
    const hr_buckets &buckets = params.buckets;
    const uint32_t classes = has_reference(params) ? 1 : params.design.classes;
    const uint32_t segment =
        blockIdx.x * params.design.classes + (has_reference(params) ? params.design.reference : 0);
    const uint32_t first_key = buckets.starts[segment];
    const uint32_t key_count = buckets.starts[segment + classes] - first_key;
    const Key *keys = static_cast<const Key *>(params.baseline_keys) + first_key;
    if (threadIdx.x < HR_WARP) {
        binned[threadIdx.x] = 0;
    }
    __syncthreads();
    if (buckets.bins > 1) {
        const uint32_t *counts = buckets.bin_counts + uint64_t{segment} * HR_COUNT_BINS;
        uint32_t count = 0;
        for (uint64_t i = threadIdx.x; i < uint64_t{classes} * HR_COUNT_BINS; i += blockDim.x) {
            count += counts[i];
        }
        atomicAdd(&binned[threadIdx.x % HR_COUNT_BINS], count);
    }
    __syncthreads();
    hr_baseline &baseline = params.baselines[blockIdx.x];
    hr_tie_sum ties = {};
    if (threadIdx.x < HR_WARP) {
        describe_bins(params, keys, key_count, binned[threadIdx.x], baseline, ties);
    }
    if (threadIdx.x == 0) {
        baseline.first_key = first_key;
        baseline.key_count = key_count;
    }
    if (params.rules.corrects_ties) {
        for (uint32_t i = threadIdx.x; i < key_count; i += blockDim.x) {
            if (i + 1 == key_count || keys[i + 1] != keys[i]) {
                add_ties(ties, hr_ties_of_run(equal_before(keys, i) + 1));
            }
        }
        add_for_warp(&baseline.ties.high, ties.high);
        add_for_warp(&baseline.ties.low, ties.low);
    }
}

/* Segments */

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

struct equal_range {
    uint32_t below;
    uint32_t not_above;
};

/* Without a branch, so that the two searches overlap and a warp stays together. */
template <typename Key>
HR_DEVICE equal_range search(const Key *keys, uint32_t count, Key key) {
    equal_range range = {0, 0};
    while (count > 0) {
        const uint32_t step = (count + 1) / 2;
        range.below += keys[range.below + step - 1] < key ? step : 0;
        range.not_above += keys[range.not_above + step - 1] <= key ? step : 0;
        count -= step;
    }
    return range;
}

template <typename Key>
HR_DEVICE void tally_key(const hr_compare_params &params, const segment_view<Key> &segment,
                         uint32_t index, tally &total) {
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
    const equal_range range =
        search(static_cast<const Key *>(params.baseline_keys) + baseline.first_key,
               baseline.key_count, key);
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
            tally_key(params, segment, index, total);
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

template <typename Key>
HR_DEVICE void tally_tiles(const hr_compare_params &params) {
    const uint32_t tile_count = *params.tile_count;
    for (uint64_t i = thread_number() / HR_WARP; i < tile_count; i += thread_count() / HR_WARP) {
        const hr_key_tile tile = params.tiles[i];
        segment_view<Key> segment = view_segment<Key>(params, tile.segment);
        hr_segment_sum *sum = params.sums != nullptr ? params.sums + tile.segment : nullptr;
        segment.scale = sum != nullptr ? hr_sum_scale(sum->least, sum->greatest) : 0;
        tally total = {};
        const uint32_t end = min(tile.first + HR_TILE_KEYS, segment.key_count);
        for (uint32_t index = tile.first + hr_lane_index(); index < end; index += HR_WARP) {
            tally_key(params, segment, index, total);
        }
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

#define KEY_KERNELS(bits)                                                                          \
    HR_KERNEL(describe_baseline_##bits, hr_compare_params, HR_BASELINE_THREADS, 2) {               \
        describe_baseline<uint##bits##_t>(params);                                                 \
    }                                                                                              \
    HR_KERNEL(tally_segments_##bits, hr_compare_params, HR_RANK_THREADS, 4) {                      \
        tally_segment<uint##bits##_t>(params);                                                     \
    }                                                                                              \
    HR_KERNEL(tally_tiles_##bits, hr_compare_params, HR_RANK_THREADS, 4) {                         \
        tally_tiles<uint##bits##_t>(params);                                                       \
    }

KEY_KERNELS(32)
KEY_KERNELS(64)

/* Results */

HR_DEVICE double sum_of(const hr_compare_params &params, uint32_t segment) {
    if (params.sums == nullptr) {
        return 0;
    }
    const hr_segment_sum sum = params.sums[segment];
    return hr_sum_value(sum.sum, sum.least, sum.greatest);
}

/* A thread for each gene, in the order that hr_side_of asks for. */
HR_KERNEL(sum_rests, hr_compare_params, HR_REST_THREADS, 1) {
    if (thread_number() >= params.buckets.genes) {
        return;
    }
    const uint32_t first = thread_number() * params.design.classes;
    const uint32_t end = first + params.design.classes;
    double sum = 0;
    for (uint32_t segment = first; segment < end; segment++) {
        params.rest_sums[segment] = sum;
        sum += sum_of(params, segment);
    }
    sum = 0;
    for (uint32_t segment = end; segment-- > first;) {
        params.rest_sums[segment] += sum;
        sum += sum_of(params, segment);
    }
}

HR_DEVICE hr_comparison compare(const hr_compare_params &params, uint32_t gene,
                                uint32_t own_class) {
    const hr_design &design = params.design;
    const hr_baseline &baseline = params.baselines[gene];
    const uint32_t segment = gene * design.classes + own_class;
    const hr_segment_ranks ranks = params.ranks[segment];
    const uint32_t size = hr_class_size(&design, own_class);
    hr_comparison tally = {};
    tally.own = hr_side_of(&params.rules, size, ranks.expressed, sum_of(params, segment));
    tally.twice_u = ranks.twice_ranks;
    tally.ties = ties_of(baseline.ties) + (params.ties ? ties_of(params.ties[segment]) : 0);
    const uint32_t baseline_zeros = baseline.binned_below[1];
    if (has_reference(params)) {
        const uint32_t other_size = hr_class_size(&design, design.reference);
        tally.other = hr_side_of(&params.rules, other_size, other_size - baseline_zeros,
                                 sum_of(params, gene * design.classes + design.reference));
    } else {
        tally.other = hr_side_of(&params.rules, design.members - size,
                                 design.members - baseline_zeros - ranks.expressed,
                                 params.rest_sums != nullptr ? params.rest_sums[segment] : 0);
        tally.twice_u -= uint64_t{size} * size; /* the group's ranks among itself */
    }
    tally.is_constant = baseline.is_uniform && ranks.is_uniform &&
                        tally.twice_u == uint64_t{size} * tally.other.size;
    return tally;
}

/* A thread for each segment, with neighbours in a row of the tables. */
HR_KERNEL(store_results, hr_compare_params, HR_RANK_THREADS, 2) {
    const hr_buckets &buckets = params.buckets;
    if (thread_number() >= uint64_t{buckets.genes} * params.design.classes) {
        return;
    }
    const uint32_t own_class = uint32_t(thread_number()) / buckets.genes;
    const uint32_t gene = uint32_t(thread_number()) % buckets.genes;
    const uint32_t row = params.design.row_of_class[own_class];
    if (!hr_tables_have_row(&params.tables, row)) {
        return;
    }
    const uint64_t place = (row - params.tables.first_row) * params.tables.stride + gene;
    if (buckets.has_nan[gene]) {
        hr_store_nan(&params.tables, place);
    } else {
        const hr_comparison tally = compare(params, gene, own_class);
        hr_store_results(&params.rules, &tally, &params.tables, place);
    }
}
