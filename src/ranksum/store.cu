/* Turns what the segments have added up into the tables of results. */
#include "ranksum/compare.cuh"

HR_DEVICE hr_u128 ties_of(const hr_tie_sum &sum) {
    return (hr_u128{sum.high} << 32) + sum.low;
}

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
