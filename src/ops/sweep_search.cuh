/* A search in one kernel. All blocks are resident and move through the tiles together, so each
 * stops within a tile of hearing that an earlier one has a hit.
 *
 * A `Test` has the type `element`, a `fill` for places past the end, `is_paired`, and
 *     bool any(const hr_vector<element> &, const hr_vector<element> &)
 *     bool is_hit(element, element)
 *     bool precedes(element, element)
 * where the second argument is the first again unless it is paired.
 */
#ifndef HR_OPS_SWEEP_SEARCH_CUH
#define HR_OPS_SWEEP_SEARCH_CUH

#include "ops/sweep.cuh"

/* A hit is written as twice its index, plus one if the first sequence precedes there. */
constexpr uint32_t HR_NO_HIT = UINT32_MAX;

/* A Test's `any`, for those that know no shorter way. */
template <typename Test, typename T>
HR_DEVICE bool hr_any_hit(const Test &test, const hr_vector<T> &a, const hr_vector<T> &b) {
    bool any = false;
#pragma unroll
    for (uint32_t i = 0; i < hr_vector<T>::items; i++) {
        any |= test.is_hit(a.item[i], b.item[i]);
    }
    return any;
}

/* This thread's first hit, counted from the tile's start. */
template <typename Test>
HR_DEVICE uint32_t hr_search_tile(const Test &test, const hr_sweep &sweep, hr_tile_range part) {
    using tile = hr_sweep_tile<typename Test::element>;
    tile a;
    tile other;
    a.load(sweep.data, part, test.fill);
    if constexpr (Test::is_paired) {
        other.load(sweep.other, part, test.fill);
    }
    const tile &b = Test::is_paired ? other : a;
    uint32_t vectors_with_hits = 0;
#pragma unroll
    for (uint32_t v = 0; v < tile::vectors; v++) {
        vectors_with_hits |= uint32_t{test.any(a.at(v), b.at(v))} << v;
    }
    if (vectors_with_hits == 0) {
        return HR_NO_HIT;
    }
    const uint32_t vector = hr_lowest_bit(vectors_with_hits);
    const auto from_a = a.select(vector);
    const auto from_b = b.select(vector);
    uint32_t hit = HR_NO_HIT;
#pragma unroll
    for (uint32_t i = tile::items; i-- > 0;) {
        if (test.is_hit(from_a.item[i], from_b.item[i])) {
            hit = 2 * (tile::place(vector) + i) + test.precedes(from_a.item[i], from_b.item[i]);
        }
    }
    return part.first + hit / 2 < part.end ? hit : HR_NO_HIT;
}

/* The block's first hit in the whole sequence, or UINT64_MAX; for thread 0. */
template <typename Test>
HR_DEVICE uint64_t hr_search_block(const Test &test, const hr_sweep &sweep, bool is_alone) {
    using T = typename Test::element;
    __shared__ uint32_t tile_hit;
    if (threadIdx.x == 0) {
        tile_hit = HR_NO_HIT;
    }
    for (uint32_t index = blockIdx.x;; index += gridDim.x) {
        const hr_tile_range part = hr_sweep_tile<T>::range(sweep, index);
        if (part.first >= part.end) {
            return UINT64_MAX;
        }
        /* One thread asks, since one address of L2 cannot answer every warp. */
        const uint64_t known = threadIdx.x == 0 && !is_alone
                                   ? ~hr_item_load(&sweep.counters->first_hit, HR_CACHE_L2_ONLY)
                                   : UINT64_MAX;
        const uint32_t hit = hr_search_tile(test, sweep, part);
        const uint64_t first = sweep.first + part.first;
        const uint64_t next = sweep.first + hr_sweep_tile<T>::range(sweep, index + gridDim.x).first;
        if (__syncthreads_or(hit != HR_NO_HIT || known / 2 < next)) {
            if (hit != HR_NO_HIT) {
                atomicMin(&tile_hit, hit);
            }
            __syncthreads();
            return tile_hit != HR_NO_HIT ? 2 * first + tile_hit : UINT64_MAX;
        }
    }
}

template <typename Test>
HR_DEVICE void hr_search(const Test &test, const hr_search_params &params) {
    const hr_sweep &sweep = params.sweep;
    const bool is_alone = gridDim.x == 1 && sweep.first == 0 && sweep.result != nullptr;
    uint64_t hit = hr_search_block(test, sweep, is_alone);
    if (!is_alone) {
        if (threadIdx.x == 0 && hit != UINT64_MAX) {
            atomicMax(&sweep.counters->first_hit, ~hit);
        }
        if (sweep.result == nullptr || !hr_is_last_block(&sweep.counters->finished_blocks)) {
            return;
        }
        hit = threadIdx.x == 0 ? ~atomicExch(&sweep.counters->first_hit, 0) : hit;
    }
    if (threadIdx.x == 0) {
        *static_cast<uint64_t *>(sweep.result) = hit == UINT64_MAX         ? params.rule.without_hit
                                                 : params.rule.gives_order ? hit % 2
                                                                           : hit / 2;
    }
}

#endif
