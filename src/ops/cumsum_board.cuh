/* How one warp of a block learns the sum of all the tiles before its own.
 *
 * Tiles come in groups of 32. Each posts its total, and adds those before it in its group by a
 * fixed tree. A group's last tile posts the group's total, and later replaces it with the sum up to
 * the group's end. Those sums are defined as one chain, each the one before plus a total, so it
 * does not matter at which link a reader picks the chain up: timing changes no bit. A tile waits
 * only for tiles with earlier tickets, which are running.
 */
#ifndef HR_OPS_CUMSUM_BOARD_CUH
#define HR_OPS_CUMSUM_BOARD_CUH

#include "cuda/warp.cuh"
#include "ops/cumsum_params.h"

#include <math.h>
#include <string.h>

enum post_state : uint32_t {
    POST_EMPTY,
    POST_TOTAL,
    POST_RUNNING_SUM
};

/* What changes no sum. For floats that is -0.0, since -0.0 + 0.0 is +0.0. */
template <typename Sum>
HR_DEVICE Sum nothing() {
    return -Sum(0);
}

/* Which NaN an addition passes on may differ between the places where the chain is added. */
template <typename Sum>
HR_DEVICE Sum settled(Sum sum) {
    return sum;
}

HR_DEVICE double settled(double sum) {
    return isnan(sum) ? double(NAN) : sum;
}

template <typename Sum>
HR_DEVICE Sum warp_total(Sum value) {
#pragma unroll
    for (uint32_t distance = 1; distance < HR_WARP; distance *= 2) {
        value += __shfl_xor_sync(HR_ALL_LANES, value, distance);
    }
    return value;
}

HR_DEVICE void write_post(hr_cumsum_post *post, uint64_t low, uint64_t high) {
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(post), "l"(low), "l"(high)
                 : "memory");
#else
    *post = {{low, high}};
#endif
}

template <typename Sum>
HR_DEVICE void post_sum(hr_cumsum_post *post, post_state state, Sum sum) {
    uint32_t halves[2] = {};
    memcpy(halves, &sum, sizeof sum);
    if (hr_lane_index() == 0) {
        write_post(post, uint64_t{state} << 32 | halves[0], uint64_t{state} << 32 | halves[1]);
    }
}

/* A post that is half written counts as empty. */
template <typename Sum>
HR_DEVICE post_state read_post(const hr_cumsum_post *post, Sum &sum) {
    uint64_t low = 0;
    uint64_t high = 0;
#ifdef __CUDA_ARCH__
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(low), "=l"(high)
                 : "l"(post)
                 : "memory");
#else
    low = post->words[0];
    high = post->words[1];
#endif
    const uint32_t halves[2] = {uint32_t(low), uint32_t(high)};
    memcpy(&sum, halves, sizeof sum);
    return low >> 32 == high >> 32 ? post_state(low >> 32) : POST_EMPTY;
}

/* Leaves the L2 cache to those who are about to post. */
HR_DEVICE void back_off() {
#ifdef __CUDA_ARCH__
    __nanosleep(100);
#endif
}

/* Lane i watches tile i of the group, and the group i + 1 places back. */
template <typename Sum>
struct watch {
    Sum tile_total = nothing<Sum>();
    Sum group_sum;
    post_state tile_state;
    post_state group_state;

    /* `start` stands in for the sum up to the end of group -1. */
    __device__ __forceinline__ watch(uint32_t tile, Sum start)
        : group_sum(start),
          tile_state(hr_lane_index() < tile % HR_CUMSUM_GROUP_TILES ? POST_EMPTY : POST_TOTAL),
          group_state(hr_lane_index() < tile / HR_CUMSUM_GROUP_TILES ? POST_EMPTY
                                                                     : POST_RUNNING_SUM) {
    }

    __device__ __forceinline__ void look(const hr_cumsum_board *board, uint32_t tile) {
        const uint32_t group = tile / HR_CUMSUM_GROUP_TILES;
        if (tile_state == POST_EMPTY) {
            tile_state = read_post(&board->tiles[group * HR_CUMSUM_GROUP_TILES + hr_lane_index()],
                                   tile_total);
        }
        if (group_state != POST_RUNNING_SUM) {
            group_state = read_post(&board->groups[group - 1 - hr_lane_index()], group_sum);
        }
    }

    __device__ __forceinline__ bool has_tiles() const {
        return __all_sync(HR_ALL_LANES, tile_state != POST_EMPTY);
    }

    /* The nearest lane with a running sum and only totals before it, or UINT32_MAX. */
    __device__ __forceinline__ uint32_t link() const {
        const uint32_t nearest =
            hr_lowest_bit(__ballot_sync(HR_ALL_LANES, group_state == POST_RUNNING_SUM));
        const uint32_t gap = hr_lowest_bit(__ballot_sync(HR_ALL_LANES, group_state == POST_EMPTY));
        return nearest < gap ? nearest : UINT32_MAX;
    }
};

/* Posts the tile's `total`, and returns `start` plus the tiles before it. */
template <typename Sum>
HR_DEVICE Sum look_back(hr_cumsum_board *board, uint32_t tile, Sum total, Sum start) {
    post_sum(&board->tiles[tile], POST_TOTAL, total);
    watch<Sum> seen(tile, start);
    for (seen.look(board, tile); !seen.has_tiles(); seen.look(board, tile)) {
        back_off();
    }
    const Sum within_group = warp_total(seen.tile_total);
    const Sum group_total = within_group + total;
    const bool ends_group = (tile + 1) % HR_CUMSUM_GROUP_TILES == 0;
    hr_cumsum_post *group_post = &board->groups[tile / HR_CUMSUM_GROUP_TILES];
    if (ends_group) {
        post_sum(group_post, POST_TOTAL, group_total);
    }

    uint32_t lane = seen.link();
    for (; lane == UINT32_MAX; lane = seen.link()) {
        back_off();
        seen.look(board, tile);
    }
    Sum before_group = __shfl_sync(HR_ALL_LANES, seen.group_sum, lane);
    while (lane-- > 0) {
        before_group += __shfl_sync(HR_ALL_LANES, seen.group_sum, lane);
    }
    if (ends_group) {
        post_sum(group_post, POST_RUNNING_SUM, before_group + group_total);
    }
    return settled(before_group + within_group);
}

/* The last block to be done with the board clears it. */
HR_DEVICE void leave_board(hr_cumsum_board *board) {
    uint32_t earlier = 0;
    __syncwarp();
    if (hr_lane_index() == 0) {
        __threadfence();
        earlier = atomicAdd(&board->finished, 1U);
    }
    if (__shfl_sync(HR_ALL_LANES, earlier, 0) + 1 < gridDim.x) {
        return;
    }
    __threadfence();
    for (uint32_t i = hr_lane_index(); i < gridDim.x; i += HR_WARP) {
        write_post(&board->tiles[i], 0, 0);
    }
    for (uint32_t i = hr_lane_index(); i < gridDim.x / HR_CUMSUM_GROUP_TILES; i += HR_WARP) {
        write_post(&board->groups[i], 0, 0);
    }
    if (hr_lane_index() == 0) {
        board->tickets = 0;
        board->finished = 0;
    }
}

#endif
