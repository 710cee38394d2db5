/* For kernels that count: they visit every item of a dense run once, in no fixed order, and the
 * last block to finish gives the result. */
#ifndef HR_OPS_VISIT_CUH
#define HR_OPS_VISIT_CUH

#include "cuda/grid.cuh"
#include "cuda/kernel.cuh"

#include <headrace/device/vector.h>

#include <type_traits>

/* The register that holds an item or its key. */
template <typename Bits>
using hr_word = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;

template <typename Bits, typename Visit>
HR_DEVICE void hr_visit_vector(const hr_vector<hr_word<Bits>> &vector, const Visit &visit) {
#pragma unroll
    for (const hr_word<Bits> word : vector.item) {
#pragma unroll
        for (uint32_t shift = 0; shift < 8 * sizeof word; shift += 8 * sizeof(Bits)) {
            visit(hr_word<Bits>{Bits(word >> shift)});
        }
    }
}

/* Calls visit(bits) for the share of block `block` out of `blocks`. Each thread works on
 * `AheadBytes` while the next as many are on their way; with 0 the code is much shorter. */
template <typename Bits, uint32_t AheadBytes, typename Visit>
HR_DEVICE void hr_visit_items(const void *data, uint64_t count, uint32_t block, uint32_t blocks,
                              const Visit &visit) {
    using word = hr_word<Bits>;
    using vector = hr_vector<word>;
    const Bits *items = static_cast<const Bits *>(data);
    /* The head runs to the end of a cache line. A warp's load that straddles lines takes one more
     * turn of the unit that also serves shared memory. */
    constexpr uint32_t line_bytes = 128;
    constexpr uint32_t vector_items = sizeof(vector) / sizeof(Bits);
    const uint64_t head =
        hr_min_u64((0 - reinterpret_cast<uintptr_t>(data)) % line_bytes / sizeof(Bits), count);
    const hr_vector_range range = {head, (count - head) / vector_items,
                                   (count - head) % vector_items};
    const word *words = reinterpret_cast<const word *>(items + range.head);
    /* Counting 16-bit items is bound by that unit, and on an H200 this spares it 2%. */
    constexpr hr_cache hint = sizeof(Bits) == 2 ? HR_CACHE_L2_ONLY : HR_CACHE_DEFAULT;
    const auto load = [&](uint64_t index) {
        return hr_vector_load(words + index * vector::items, hint);
    };
    uint64_t done = 0;
    if constexpr (AheadBytes > 0) {
        constexpr uint32_t depth = AheadBytes / sizeof(vector);
        const uint32_t tile = depth * blockDim.x;
        const uint64_t round = uint64_t{tile} * blocks;
        const uint64_t mine = uint64_t{tile} * block + threadIdx.x;
        vector ahead[depth] = {};
        const auto load_round = [&](uint64_t first) {
#pragma unroll
            for (uint32_t i = 0; i < depth; i++) {
                ahead[i] = load(first + mine + uint64_t{i} * blockDim.x);
            }
        };
        if (round <= range.vectors) {
            load_round(0);
        }
        for (; done + round <= range.vectors; done += round) {
            vector current[depth];
            memcpy(current, ahead, sizeof current);
            if (done + 2 * round <= range.vectors) {
                load_round(done + round);
            }
#pragma unroll
            for (const vector &each : current) {
                hr_visit_vector<Bits>(each, visit);
            }
        }
    }
    const uint64_t threads = uint64_t{blockDim.x} * blocks;
    uint64_t at = done + uint64_t{blockDim.x} * block + threadIdx.x;
    vector next = at < range.vectors ? load(at) : vector{};
#pragma unroll 1
    for (; at < range.vectors; at += threads) {
        const vector current = next;
        if (at + threads < range.vectors) {
            next = load(at + threads);
        }
        hr_visit_vector<Bits>(current, visit);
    }
    const uint32_t ends = block == 0 ? range.head + range.tail : 0;
#pragma unroll 1
    for (uint32_t end = threadIdx.x; end < ends; end += blockDim.x) {
        visit(word{items[end < range.head ? end : count - ends + end]});
    }
}

HR_DEVICE void hr_add_to_total(uint64_t *total, uint32_t count) {
    if (count != 0) {
        atomicAdd(reinterpret_cast<unsigned long long *>(total), count);
    }
}

#endif
