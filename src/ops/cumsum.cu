/* Prefix sums in one pass over memory. Each warp of a block copies its stretch of the tile to
 * shared memory and totals it. Once the sum of the tiles before is known, it goes through the
 * stretch again, a row of 32 vectors at a time, and stores the sums.
 *
 * A tile waits longer than it takes to load, so the memory is kept busy only by many bytes in
 * waiting. Shared memory holds twice what registers would. Which items are added in which order
 * follows from their indices alone.
 */
#include <headrace/device/warp.h>

#include "ops/cumsum_board.cuh"

template <typename Sum>
constexpr bool is_float = Sum(0.5) != 0;

template <typename Sum, typename In>
HR_DEVICE Sum term(In item, const hr_cumsum_rules &rules) {
    if constexpr (is_float<Sum>) {
        return rules.skips_nan && isnan(item) ? In(0) : item;
    } else if constexpr (sizeof(Sum) == sizeof(uint64_t) && sizeof(In) < sizeof(Sum)) {
        return Sum(item ^ rules.sign_bit) - rules.sign_bit;
    } else {
        return item;
    }
}

/* The sum of the lanes before this one, and in `total` that of all. */
template <typename Sum>
HR_DEVICE Sum sum_of_earlier_lanes(Sum value, Sum &total) {
#pragma unroll
    for (uint32_t distance = 1; distance < HR_WARP; distance *= 2) {
        const Sum earlier = __shfl_up_sync(HR_ALL_LANES, value, distance);
        if (hr_lane_index() >= distance) {
            value += earlier;
        }
    }
    total = __shfl_sync(HR_ALL_LANES, value, HR_WARP - 1);
    const Sum earlier = __shfl_up_sync(HR_ALL_LANES, value, 1);
    return hr_lane_index() > 0 ? earlier : nothing<Sum>();
}

/* One warp's items. */
template <typename In, typename Sum, typename Out>
struct stretch {
    static constexpr uint32_t lane_items = hr_vector_items<Out>;
    static constexpr uint32_t row_items = HR_WARP * lane_items;
    /* The shuffles of wide sums take twice as long, so two rows overlap theirs. */
    static constexpr int rows_at_once = sizeof(Sum) == 8 ? 2 : 1;
    using room = hr_shared_tile<In, HR_CUMSUM_LONGEST_STRETCH / sizeof(Out)>;

    const hr_cumsum_params &params;
    uint32_t first = 0;
    uint32_t count = 0;
    In *items = nullptr;

    /* The last row is filled up with items that change no sum. */
    __device__ __forceinline__ void load(uint32_t number, room &shared) {
        first = min(number * params.stretch_items, params.count);
        count = min(params.stretch_items, params.count - first);
        items = hr_warp_load_shared(shared, static_cast<const In *>(params.input), first + count,
                                    first, HR_CACHE_L2_ONLY);
        if (count % row_items != 0) {
            for (uint32_t i = count + hr_lane_index(); i < hr_round_up(count, row_items);
                 i += HR_WARP) {
                items[i] = nothing<In>();
            }
            __syncwarp();
        }
    }

    __device__ __forceinline__ hr_vector<In, lane_items> own_items(uint32_t row_start) const {
        const In *own = items + row_start + hr_lane_index() * lane_items;
        return uintptr_t(items) % hr_vector<In, lane_items>::width == 0
                   ? hr_vector_load<In, lane_items>(own)
                   : hr_vector_load_unaligned<In, lane_items>(own);
    }

    __device__ __forceinline__ Sum total() const {
        Sum sum = nothing<Sum>();
#pragma unroll 2
        for (uint32_t row_start = 0; row_start < count; row_start += row_items) {
            const hr_vector<In, lane_items> own = own_items(row_start);
#pragma unroll
            for (uint32_t i = 0; i < lane_items; i++) {
                sum += term<Sum>(own.item[i], params.rules);
            }
        }
        return warp_total(sum);
    }

    __device__ __forceinline__ void store_sums(Sum before) const {
#pragma unroll rows_at_once
        for (uint32_t row_start = 0; row_start < count; row_start += row_items) {
            const hr_vector<In, lane_items> own = own_items(row_start);
            Sum sums[lane_items + 1] = {nothing<Sum>()};
#pragma unroll
            for (uint32_t i = 0; i < lane_items; i++) {
                sums[i + 1] = sums[i] + term<Sum>(own.item[i], params.rules);
            }
            Sum row_total;
            const Sum before_lane = before + sum_of_earlier_lanes(sums[lane_items], row_total);
            before += row_total;
            hr_vector<Out> results;
#pragma unroll
            for (uint32_t i = 0; i < lane_items; i++) {
                results.item[i] =
                    Out(before_lane + (params.rules.is_exclusive ? sums[i] : sums[i + 1]));
            }
            hr_warp_store_blocked(results, static_cast<Out *>(params.output) + first, count,
                                  row_start);
        }
    }
};

/* Replaces the total of each stretch with the sum of everything before it. */
template <typename Sum>
HR_DEVICE void place_stretches(const hr_cumsum_params &params, uint32_t tile, Sum *stretch_sums) {
    const bool has_stretch = hr_lane_index() < HR_CUMSUM_WARPS;
    Sum total;
    const Sum within_tile =
        sum_of_earlier_lanes(has_stretch ? stretch_sums[hr_lane_index()] : nothing<Sum>(), total);
    Sum before = params.carry_in != nullptr  ? *static_cast<const Sum *>(params.carry_in)
                 : params.rules.is_exclusive ? Sum(0)
                                             : nothing<Sum>();
    if (gridDim.x > 1) {
        before = look_back(params.board, tile, total, before);
    }
    if (has_stretch) {
        stretch_sums[hr_lane_index()] = before + within_tile;
    }
    if (params.carry_out != nullptr && tile + 1 == gridDim.x && hr_lane_index() == 0) {
        *static_cast<Sum *>(params.carry_out) = before + total;
    }
}

/* Blocks start in about the order of their tickets. So fetching the tile of the block's own number
 * to the L2 cache hides the wait for the ticket, which saves 6% on an H200. */
template <typename In>
HR_DEVICE void prefetch_likely_tile([[maybe_unused]] const hr_cumsum_params &params) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    constexpr uint32_t alignment = 16;
    const uint32_t tile_bytes = HR_CUMSUM_WARPS * params.stretch_items * sizeof(In);
    const uintptr_t start = uintptr_t(params.input) + uint64_t{blockIdx.x} * tile_bytes;
    if (blockIdx.x + 2 < gridDim.x) {
        asm volatile(
            "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(hr_round_up(start, alignment)),
            "r"(tile_bytes)
            : "memory");
    }
#endif
}

template <typename In, typename Sum, typename Out>
HR_DEVICE void sum_tile(const hr_cumsum_params &params) {
    __shared__ typename stretch<In, Sum, Out>::room rooms[HR_CUMSUM_WARPS];
    __shared__ Sum stretch_sums[HR_CUMSUM_WARPS];
    __shared__ uint32_t tile;
    if (threadIdx.x == HR_WARP) {
        prefetch_likely_tile<In>(params);
    }
    if (threadIdx.x == 0) {
        tile = gridDim.x > 1 ? atomicAdd(&params.board->tickets, 1U) : 0;
    }
    __syncthreads();

    const uint32_t warp = hr_warp_index();
    const bool looks_back = warp == HR_CUMSUM_WARPS;
    stretch<In, Sum, Out> own = {params};
    if (!looks_back) {
        own.load(tile * HR_CUMSUM_WARPS + warp, rooms[warp]);
        const Sum total = own.total();
        if (hr_lane_index() == 0) {
            stretch_sums[warp] = total;
        }
    }
    __syncthreads();
    if (looks_back) {
        place_stretches(params, tile, stretch_sums);
    }
    __syncthreads();
    if (!looks_back) {
        own.store_sums(stretch_sums[warp]);
    } else if (gridDim.x > 1) {
        leave_board(params.board);
    }
}

/* An H200's shared memory holds five tiles. Wider vectors need more registers than that leaves, and
 * a T4 has too few threads. */
#if HR_VECTOR_BYTES > 16 || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800)
#define LEAST_BLOCKS 3
#else
#define LEAST_BLOCKS 5
#endif

#define CUMSUM_KERNEL(name, input, sum, output)                                                    \
    HR_KERNEL(cumsum_##name, hr_cumsum_params, HR_CUMSUM_THREADS, LEAST_BLOCKS) {                  \
        sum_tile<input, sum, output>(params);                                                      \
    }
HR_CUMSUM_KINDS(CUMSUM_KERNEL)
