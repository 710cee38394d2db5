/* The ranks of each gene's bins in its baseline, and the baseline's ties. */
#include "ranksum/compare.cuh"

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

HR_KERNEL(describe_baseline_32, hr_compare_params, HR_BASELINE_THREADS, 2) {
    describe_baseline<uint32_t>(params);
}

HR_KERNEL(describe_baseline_64, hr_compare_params, HR_BASELINE_THREADS, 2) {
    describe_baseline<uint64_t>(params);
}
