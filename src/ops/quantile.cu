/* The kernel of hr_quantile: radix selection. A pass counts the next digit of the keys that begin
 * as a target's key does, and the last block to finish finds each target's digit from the totals.
 * Thread i of a block looks after target i. The number of passes does not depend on the values. */
#include "cuda/warp.cuh"
#include "ops/quantile_params.h"
#include "ops/visit.cuh"

/* With 1,024 threads, more than twice what a multiprocessor needs in flight. */
constexpr uint32_t AHEAD_BYTES = 64;

/* One quantile's prefixes are compared in registers. More go through a hash table. */
constexpr uint32_t MOST_COMPARED_TARGETS = 2;

struct pass {
    uint32_t open_bits;
    uint32_t digit_bits;
    uint32_t shift;       /* of the digit within a key */
    uint32_t leader_bits; /* a leader's counters start at its index, shifted by this */
    bool is_first;

    __device__ uint32_t digit_mask() const {
        return (1U << digit_bits % 32) - 1;
    }
};

template <typename Word>
HR_DEVICE uint32_t chain_of(Word prefix) {
    const uint32_t folded = uint32_t(prefix) ^ uint32_t(uint64_t{prefix} >> 32);
    return folded * 0x9e3779b9U >> (32 - HR_QUANTILE_CHAIN_BITS);
}

template <typename Bits>
HR_DEVICE void count_digits(const hr_quantile_params &params, const pass &now,
                            const hr_quantile_shared &shared, uint32_t *counters) {
    using word = hr_word<Bits>;
    const word sign_bit = params.rules.format.sign_bit;
    const word fold = params.rules.format.is_float ? ~word{0} : 0;
    const word first_missing = params.rules.first_missing;
    const word missing_keys = params.rules.missing_keys;
    const auto key_of = [&](word bits) {
        const word negative = std::make_signed_t<word>(bits) >> (8 * sizeof bits - 1);
        return bits ^ (sizeof(Bits) < 4 ? sign_bit : sign_bit | (fold & negative));
    };
    const auto is_present = [&](word key) { return key - first_missing >= missing_keys; };
    const uint32_t digit_mask = now.digit_mask();
    const auto count = [&](word key, uint32_t leader) {
        if (is_present(key)) {
            atomicAdd(counters + (leader << now.leader_bits) + (key >> now.shift & digit_mask), 1U);
        }
    };
    const auto visit = [&](const auto &each) {
        hr_visit_items<Bits, AHEAD_BYTES>(params.data, params.length, blockIdx.x, gridDim.x, each);
    };
    if (sizeof(Bits) == 1 || now.is_first) {
        const uint32_t rest = 1U << params.counter_bits;
        visit([&](word bits) {
            const word key = key_of(bits);
            atomicAdd(counters + (is_present(key) ? uint32_t(key >> now.shift) : rest), 1U);
        });
    } else if (params.target_count <= MOST_COMPARED_TARGETS) {
        const word lower = shared.prefixes[0];
        const word upper = shared.prefixes[params.target_count - 1];
        visit([&](word bits) {
            const word key = key_of(bits);
            const word prefix = key >> now.open_bits;
            if (prefix == lower || prefix == upper) {
                count(key, prefix != lower);
            }
        });
    } else {
        visit([&](word bits) {
            const word key = key_of(bits);
            const word prefix = key >> now.open_bits;
            uint32_t link = shared.chains[chain_of(prefix)];
            while (link != 0 && word(shared.prefixes[link - 1]) != prefix) {
                link = shared.links[link - 1];
            }
            if (link != 0) {
                count(key, link - 1);
            }
        });
    }
}

HR_DEVICE void prepare(const hr_quantile_params &params, const pass &now, const hr_target &mine,
                       hr_quantile_shared &shared, uint32_t *counters) {
    const bool has_target = threadIdx.x < params.target_count;
    if (!now.is_first && params.target_count > MOST_COMPARED_TARGETS) {
        for (uint32_t at = threadIdx.x; at < HR_COUNT_OF(shared.chains); at += blockDim.x) {
            shared.chains[at] = 0;
        }
        __syncthreads();
        if (has_target && mine.leader == threadIdx.x) {
            shared.links[threadIdx.x] =
                atomicExch(shared.chains + chain_of(mine.prefix), threadIdx.x + 1);
        }
    }
    for (uint32_t at = threadIdx.x; at < 1U << params.counter_bits; at += blockDim.x) {
        counters[at] = 0;
    }
    if (has_target && params.totals != nullptr) {
        shared.prefixes[threadIdx.x] = mine.prefix; /* a lone block still has them */
    }
    __syncthreads();
}

/* The counters of a finished pass, cut into a run for each thread. */
struct tally {
    const uint64_t *totals; /* NULL if `counters` can hold them */
    const uint32_t *counters;
    uint32_t run_bits;
    uint32_t runs;

    __device__ uint64_t at(uint32_t run, uint32_t place) const {
        const uint32_t index = (run << run_bits) + place;
        return totals != nullptr ? __ldcg(totals + index) : counters[index];
    }
};

/* Sets shared.run_ends to the running sums. */
HR_DEVICE void add_up_runs(const tally &counted, hr_quantile_shared &shared) {
    const auto sum_over_lanes = [](uint64_t sum) {
        for (uint32_t distance = 1; distance < HR_WARP; distance *= 2) {
            const uint64_t earlier = __shfl_up_sync(HR_ALL_LANES, sum, distance);
            sum += hr_lane_index() >= distance ? earlier : 0;
        }
        return sum;
    };
    const uint32_t last = (1U << counted.run_bits) - 1;
    uint64_t sum = 0;
    if (threadIdx.x < counted.runs) {
#pragma unroll 8
        for (uint32_t i = 0; i <= last; i++) {
            sum += counted.at(threadIdx.x, (i + threadIdx.x) & last); /* in different banks */
        }
    }
    sum = sum_over_lanes(sum);
    if (hr_lane_index() == HR_WARP - 1) {
        shared.warp_sums[hr_warp_index()] = sum;
    }
    __syncthreads();
    const uint64_t earlier_warps =
        sum_over_lanes(hr_lane_index() < hr_warp_index() ? shared.warp_sums[hr_lane_index()] : 0);
    shared.run_ends[threadIdx.x] = sum + __shfl_sync(HR_ALL_LANES, earlier_warps, HR_WARP - 1);
    __syncthreads();
}

/* Finds the counter that the target's place falls in, and appends its digit. */
HR_DEVICE void narrow(const pass &now, const tally &counted, const hr_quantile_shared &shared,
                      hr_target &mine) {
    const auto before = [&](uint32_t run) { return run > 0 ? shared.run_ends[run - 1] : 0; };
    uint64_t place = before(mine.leader << now.leader_bits >> counted.run_bits) + mine.place;
    uint32_t run = 0;
    for (uint32_t step = counted.runs / 2; step > 0; step /= 2) {
        run += before(run + step) <= place ? step : 0;
    }
    place -= before(run);
    uint32_t counter = run << counted.run_bits;
    uint64_t passed = 0;
    mine.place = place;
#pragma unroll 8
    for (uint32_t i = 0; i < 1U << counted.run_bits; i++) {
        passed += counted.at(run, i);
        if (passed <= place) {
            counter++;
            mine.place = place - passed;
        }
    }
    mine.prefix = mine.prefix << now.digit_bits | (counter & now.digit_mask());
}

/* Ends a pass. `present` comes out as 0 if there are no quantiles. */
HR_DEVICE void conclude(const hr_quantile_params &params, const pass &now,
                        hr_quantile_shared &shared, uint32_t *counters, hr_target &mine,
                        uint64_t &present) {
    const hr_quantile_rules &rules = params.rules;
    const uint32_t runs = min(1U << params.counter_bits, blockDim.x);
    const bool is_huge = params.whole_length > UINT32_MAX;
    if (params.totals != nullptr && !is_huge) {
#pragma unroll 8
        for (uint32_t at = threadIdx.x; at < 1U << params.counter_bits; at += blockDim.x) {
            counters[at] = __ldcg(params.totals + at);
        }
        __syncthreads();
    }
    const tally counted = {is_huge ? params.totals : nullptr, counters,
                           params.counter_bits - hr_highest_bit(runs), runs};
    add_up_runs(counted, shared);
    if (now.is_first) {
        present = shared.run_ends[runs - 1];
        present = hr_has_quantiles(&rules, present, params.whole_length) ? present : 0;
    }
    const uint32_t pairs = hr_method_interpolates(rules.method);
    const bool is_upper = (threadIdx.x & pairs) != 0;
    const bool has_target = threadIdx.x < params.target_count;
    hr_ranks ranks = {};
    if (has_target && present > 0) {
        ranks = hr_ranks_of(rules.method, params.q[threadIdx.x >> pairs], present);
        if (now.is_first) {
            mine.place = is_upper ? ranks.upper : ranks.lower;
        }
        narrow(now, counted, shared, mine);
        shared.prefixes[threadIdx.x] = mine.prefix;
    }
    __syncthreads();
    if (has_target && present > 0 && now.shift > 0) {
        for (mine.leader = 0; shared.prefixes[mine.leader] != mine.prefix; mine.leader++) {
        }
    } else if (has_target && !is_upper) {
        params.quantiles[threadIdx.x >> pairs] =
            present > 0 ? hr_quantile_of(&rules, mine.prefix, shared.prefixes[threadIdx.x + pairs],
                                         ranks.weight)
                        : hr_no_quantile(&rules);
    }
}

template <typename Bits>
HR_DEVICE void make_passes(const hr_quantile_params &params) {
    HR_DYNAMIC_SHARED(hr_quantile_shared, shared);
    uint32_t *counters = reinterpret_cast<uint32_t *>(&shared + 1);
    const uint32_t counter_count = 1U << params.counter_bits;
    const bool has_target = threadIdx.x < params.target_count;
    hr_target mine = {};
    uint64_t present = params.whole_length + 1; /* not known yet, but not 0 */
    if (params.open_bits < 8 * sizeof(Bits)) {
        present = params.selection->present;
        mine = has_target ? params.selection->targets[threadIdx.x] : mine;
    }
    for (uint32_t open_bits = params.open_bits; open_bits > 0 && present > 0;) {
        const bool is_first = open_bits == 8 * sizeof(Bits);
        const uint32_t bits = is_first ? params.counter_bits : params.digit_bits;
        const uint32_t digit_bits = min(bits, open_bits);
        const pass now = {open_bits, digit_bits, open_bits - digit_bits, bits, is_first};
        prepare(params, now, mine, shared, counters);
        count_digits<Bits>(params, now, shared, counters);
        __syncthreads();
        if (params.totals != nullptr) {
            for (uint32_t at = threadIdx.x; at < counter_count; at += blockDim.x) {
                hr_add_to_total(params.totals + at, counters[at]);
            }
            if (params.arrivals == nullptr || !hr_is_last_block(params.arrivals)) {
                return;
            }
        }
        conclude(params, now, shared, counters, mine, present);
        if (params.totals != nullptr) {
            for (uint32_t at = threadIdx.x; at < counter_count; at += blockDim.x) {
                params.totals[at] = 0;
            }
            if (has_target) {
                params.selection->present = present;
                params.selection->targets[threadIdx.x] = mine;
            }
            return;
        }
        open_bits = now.shift;
    }
}

HR_KERNEL(quantile_8, hr_quantile_params, HR_QUANTILE_THREADS, 1) {
    make_passes<uint8_t>(params);
}

HR_KERNEL(quantile_16, hr_quantile_params, HR_QUANTILE_THREADS, 1) {
    make_passes<uint16_t>(params);
}

HR_KERNEL(quantile_32, hr_quantile_params, HR_QUANTILE_THREADS, 1) {
    make_passes<uint32_t>(params);
}

HR_KERNEL(quantile_64, hr_quantile_params, HR_QUANTILE_THREADS, 1) {
    make_passes<uint64_t>(params);
}
