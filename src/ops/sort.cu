/* The kernels of hr_sort: two that check the offsets and list the segments by class, and for each
 * width of key those that sort the classes. */
#include "ops/sort_block.cuh"
#include "ops/sort_sweep.cuh"
#include "ops/sort_warp.cuh"

constexpr uint32_t NO_CLASS = HR_SORT_CLASSES;
constexpr uint32_t LIST_BLOCK_ITEMS = HR_SORT_LIST_THREADS * HR_SORT_LIST_ITEMS;

HR_DEVICE uint32_t class_of(uint64_t length, uint32_t block_capacity) {
    if (length == 0 || length > block_capacity) {
        return length == 0 ? NO_CLASS : uint32_t{HR_SORT_LONG_CLASS};
    }
    const uint32_t doublings = hr_highest_bit((uint32_t(length) - 1) / HR_SORT_LANE_ITEMS) + 1;
    return doublings < HR_SORT_WARP_CLASSES / 2
               ? 2 * doublings + (length > hr_sort_class_capacity(2 * doublings))
               : doublings + HR_SORT_WARP_CLASSES / 2;
}

/* One of this thread's segments, which is empty past the last. */
HR_DEVICE hr_offset_step load_step(const hr_segments &segments, uint32_t item) {
    const uint64_t index =
        uint64_t{blockIdx.x} * LIST_BLOCK_ITEMS + (item * HR_SORT_LIST_THREADS + threadIdx.x);
    return index <= segments.count ? hr_offset_step_to(&segments, index)
                                   : hr_offset_step{index, 0, 0};
}

HR_KERNEL(sort_census, hr_sort_list_params, HR_SORT_LIST_THREADS, 1) {
    __shared__ uint32_t counts[NO_CLASS + 1];
    if (threadIdx.x <= NO_CLASS) {
        counts[threadIdx.x] = 0;
    }
    hr_offset_step steps[HR_SORT_LIST_ITEMS];
    for (uint32_t i = 0; i < HR_SORT_LIST_ITEMS; i++) {
        steps[i] = load_step(params.segments, i);
    }
    __syncthreads();
    for (const hr_offset_step &step : steps) {
        if (step.index <= params.segments.count &&
            !hr_offset_step_is_valid(&params.segments, step, params.items)) {
            atomicMax(reinterpret_cast<unsigned long long *>(&params.census->fault), ~step.index);
        }
        const uint64_t length = step.offset - step.before;
        atomicAdd(&counts[class_of(length, params.block_capacity)], 1U);
        if (length > params.block_capacity) {
            add_atomically(&params.census->tiles, hr_divide_up(length, HR_SORT_TILE_ITEMS));
        }
    }
    __syncthreads();
    if (threadIdx.x < NO_CLASS && counts[threadIdx.x] != 0) {
        add_atomically(&params.census->segments[threadIdx.x], counts[threadIdx.x]);
    }
}

/* The warp lists the tiles of each lane that has a long segment. */
HR_DEVICE void list_tiles(const hr_sort_list_params &params, const hr_offset_step &step,
                          bool is_long, uint32_t segment) {
    const uint64_t tile_count = hr_divide_up(step.offset - step.before, HR_SORT_TILE_ITEMS);
    const uint64_t first_tile = is_long ? add_atomically(&params.census->tiles, tile_count) : 0;
    for (uint32_t lanes = __ballot_sync(HR_ALL_LANES, is_long); lanes != 0; lanes &= lanes - 1) {
        const uint32_t lane = hr_lowest_bit(lanes);
        const uint64_t begin = __shfl_sync(HR_ALL_LANES, step.before, lane);
        const uint64_t end = __shfl_sync(HR_ALL_LANES, step.offset, lane);
        const uint32_t number = __shfl_sync(HR_ALL_LANES, segment, lane);
        hr_sort_tile *tiles = params.tiles + __shfl_sync(HR_ALL_LANES, first_tile, lane);
        for (uint64_t i = hr_lane_index(); begin + i * HR_SORT_TILE_ITEMS < end; i += HR_WARP) {
            const uint64_t start = begin + i * HR_SORT_TILE_ITEMS;
            tiles[i] = {hr_sort_span(start, hr_min_u64(end - start, HR_SORT_TILE_ITEMS)), number,
                        i == 0};
        }
    }
}

/* Takes the census again, and this time each count is a place in a list. A warp's segments stay in
 * order there, so that neighbours in memory are sorted together. */
HR_KERNEL(sort_list, hr_sort_list_params, HR_SORT_LIST_THREADS, 1) {
    __shared__ uint32_t counts[NO_CLASS + 1];
    __shared__ uint64_t firsts[NO_CLASS + 1];
    if (threadIdx.x <= NO_CLASS) {
        counts[threadIdx.x] = 0;
    }
    hr_offset_step steps[HR_SORT_LIST_ITEMS];
    uint32_t classes[HR_SORT_LIST_ITEMS];
    uint32_t ranks[HR_SORT_LIST_ITEMS];
    for (uint32_t i = 0; i < HR_SORT_LIST_ITEMS; i++) {
        steps[i] = load_step(params.segments, i);
    }
    __syncthreads();
    for (uint32_t i = 0; i < HR_SORT_LIST_ITEMS; i++) {
        classes[i] = class_of(steps[i].offset - steps[i].before, params.block_capacity);
        const uint32_t peers = __match_any_sync(HR_ALL_LANES, classes[i]);
        const uint32_t rank = __popc(peers & hr_lanes_below());
        const uint32_t first = rank == 0 ? atomicAdd(&counts[classes[i]], __popc(peers)) : 0;
        ranks[i] = __shfl_sync(HR_ALL_LANES, first, hr_lowest_bit(peers)) + rank;
    }
    __syncthreads();
    if (const uint32_t each = threadIdx.x; each <= NO_CLASS) {
        const bool is_listed = each != NO_CLASS && counts[each] != 0;
        firsts[each] = is_listed ? add_atomically(&params.census->segments[each], counts[each]) : 0;
    }
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < HR_SORT_LIST_ITEMS; i++) {
        const uint64_t place = firsts[classes[i]] + ranks[i];
        if (classes[i] < HR_SORT_LONG_CLASS) {
            params.spans[classes[i]][place] =
                hr_sort_span(steps[i].before, steps[i].offset - steps[i].before);
        }
        list_tiles(params, steps[i], classes[i] == HR_SORT_LONG_CLASS, uint32_t(place));
    }
}

#define SORT_KERNELS(bits, sweep_blocks)                                                           \
    HR_KERNEL(sort_warp_##bits, hr_sort_class_params, HR_SORT_WARP_THREADS, 8) {                   \
        sort_in_warp<uint##bits##_t>(params);                                                      \
    }                                                                                              \
    HR_KERNEL(sort_block_##bits, hr_sort_class_params, HR_SORT_BLOCK_THREADS, 1) {                 \
        sort_in_block<uint##bits##_t>(params);                                                     \
    }                                                                                              \
    HR_KERNEL(sort_count_##bits, hr_sort_sweep_params, HR_SORT_COUNT_THREADS, 2) {                 \
        count_digits<uint##bits##_t>(params);                                                      \
    }                                                                                              \
    HR_KERNEL(sort_sweep_keys_##bits, hr_sort_sweep_params, HR_SORT_SWEEP_THREADS, sweep_blocks) { \
        sweep_tile<uint##bits##_t, false>(params);                                                 \
    }                                                                                              \
    HR_KERNEL(sort_sweep_pairs_##bits, hr_sort_sweep_params, HR_SORT_SWEEP_THREADS, 2) {           \
        sweep_tile<uint##bits##_t, true>(params);                                                  \
    }

SORT_KERNELS(8, 4)
SORT_KERNELS(16, 4)
SORT_KERNELS(32, 4)
SORT_KERNELS(64, 3)
