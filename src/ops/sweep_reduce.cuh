/* A reduction in one kernel and a fixed order. Each block takes every gridDim.x-th tile, and the
 * last to finish merges the blocks' totals.
 *
 * A `Reduction` has the types `element` and `total`, a `fill` for places past the end, and
 *     total none()
 *     void add(total &, const hr_sweep_tile<element> &, uint32_t index_of_tile)
 *     total merge(total, total)
 */
#ifndef HR_OPS_SWEEP_REDUCE_CUH
#define HR_OPS_SWEEP_REDUCE_CUH

#include "ops/sweep.cuh"

/* A pad's scratch holds what the pieces so far came to, and from here on the blocks' totals. */
constexpr size_t HR_CARRY_BYTES = 32;

/* Leaves the whole block's total in every thread. */
template <typename Reduction, typename Total>
HR_DEVICE Total hr_block_reduce(const Reduction &reduction, Total total) {
    constexpr uint32_t warps = HR_SWEEP_THREADS / HR_WARP;
    __shared__ Total warp_totals[warps];
#pragma unroll
    for (uint32_t half = HR_WARP / 2; half > 0; half /= 2) {
        const Total above = hr_from_lane_above(total, half);
        total = hr_lane_index() < half ? reduction.merge(total, above) : total;
    }
    if (hr_lane_index() == 0) {
        warp_totals[hr_warp_index()] = total;
    }
    __syncthreads();
    total = warp_totals[0];
#pragma unroll
    for (uint32_t warp = 1; warp < warps; warp++) {
        total = reduction.merge(total, warp_totals[warp]);
    }
    return total;
}

/* True in one block only, whose threads then have the piece's total. */
template <typename Reduction, typename Total>
HR_DEVICE bool hr_grid_reduce(const Reduction &reduction, const hr_sweep &sweep, Total &total) {
    using T = typename Reduction::element;
    total = reduction.none();
    for (uint32_t index = blockIdx.x;; index += gridDim.x) {
        hr_sweep_tile<T> tile;
        const hr_tile_range part = tile.range(sweep, index);
        if (part.first >= part.end) {
            break;
        }
        tile.load(sweep.data, part, reduction.fill);
        reduction.add(total, tile, index);
    }
    total = hr_block_reduce(reduction, total);
    if (gridDim.x == 1) {
        return true;
    }
    Total *totals = reinterpret_cast<Total *>(static_cast<char *>(sweep.scratch) + HR_CARRY_BYTES);
    if (threadIdx.x == 0) {
        totals[blockIdx.x] = total;
    }
    if (!hr_is_last_block(&sweep.counters->finished_blocks)) {
        return false;
    }
    total = reduction.none();
#pragma unroll 4
    for (uint32_t block = threadIdx.x; block < gridDim.x; block += HR_SWEEP_THREADS) {
        total = reduction.merge(total, hr_item_load(totals + block, HR_CACHE_L2_ONLY));
    }
    total = hr_block_reduce(reduction, total);
    return true;
}

/* For one thread. Merges the earlier pieces in, and is true if there is no later one. */
template <typename Reduction, typename Total>
HR_DEVICE bool hr_carry_over(const Reduction &reduction, const hr_sweep &sweep, Total &total) {
    static_assert(sizeof total <= HR_CARRY_BYTES);
    Total *carry = static_cast<Total *>(sweep.scratch);
    if (sweep.first > 0) {
        total = reduction.merge(*carry, total);
    }
    if (sweep.result == nullptr) {
        *carry = total;
    }
    return sweep.result != nullptr;
}

#endif
