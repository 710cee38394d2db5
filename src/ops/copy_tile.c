#include "ops/copy_tile.h"

enum {
    BANK_BYTES = 4,
    LEAST_PADDED_BYTES = 32 /* so that padding adds at most a quarter */
};

/* Shared memory has the source's order. Lanes that store neighbours read it along the first axis,
 * and meet in no bank if its stride is an odd number of them. */
static void lay_out_shared(const hr_copy_plan *plan, hr_copy_tile *tile) {
    const uint32_t bank = (uint32_t)hr_max_u64(BANK_BYTES, plan->item_bytes);
    uint32_t stride = plan->item_bytes;
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        const uint32_t axis = tile->source_order[i];
        if (axis == 0 && stride >= LEAST_PADDED_BYTES) {
            stride = ((stride + bank - 1) / bank | 1) * bank;
        }
        tile->shared_strides[axis] = stride;
        stride *= (uint32_t)tile->extents[axis];
    }
    tile->shared_bytes = stride;
}

/* Repeats the rounds so far along an axis, of which the threads cover `covered` items. As with
 * tiles, the last step moves back to end with the axis. False if that makes too many rounds. */
static bool add_rounds(hr_copy_sweep *sweep, uint32_t extent, uint32_t covered, int64_t stride,
                       uint32_t shared_stride, uint32_t most_rounds) {
    const uint32_t so_far = sweep->rounds;
    for (uint32_t next = covered; next < extent; next += covered) {
        const uint32_t start = (uint32_t)hr_min_u64(next, extent - covered);
        if (sweep->rounds + so_far > most_rounds) {
            return false;
        }
        for (uint32_t i = 0; i < so_far; i++, sweep->rounds++) {
            sweep->places[sweep->rounds] =
                (hr_copy_place){(int32_t)(sweep->places[i].global + start * stride),
                                sweep->places[i].shared + start * shared_stride};
        }
    }
    return true;
}

static bool plan_sweep(const hr_copy_plan *plan, const hr_copy_tile *tile, bool loads,
                       hr_copy_sweep *sweep) {
    *sweep = (hr_copy_sweep){.threads = 1, .rounds = 1};
    for (uint32_t i = 0; i < plan->axis_count; i++) {
        const uint32_t axis = loads ? tile->source_order[i] : i;
        const int64_t stride = loads ? plan->axes[axis].from_stride : plan->axes[axis].to_stride;
        const uint32_t extent = (uint32_t)tile->extents[axis];
        const uint32_t shared_stride = tile->shared_strides[axis];
        const uint32_t covered =
            (uint32_t)hr_min_u64(extent, HR_COPY_TILE_THREADS / (uint32_t)sweep->threads);
        if (covered > 1) {
            sweep->axes[sweep->axis_count++] =
                (hr_copy_thread_axis){(uint16_t)covered, (uint16_t)shared_stride, (int32_t)stride,
                                      UINT32_MAX / covered + 1};
            sweep->threads = (uint16_t)(sweep->threads * covered);
        }
        if (!add_rounds(sweep, extent, covered, stride, shared_stride,
                        HR_COPY_ROUNDS(plan->item_bytes))) {
            return false;
        }
    }
    for (uint32_t i = sweep->rounds; i % HR_COPY_ROUND_GROUP != 0; i++) {
        sweep->places[i] = sweep->places[i - 1];
    }
    return true;
}

/* Awkward extents leave threads idle, and then a full tile takes too many rounds. */
void hr_copy_tile_choose(const hr_copy_plan *plan, uint64_t items, hr_copy_tile *tile,
                         hr_copy_tiles_params *params) {
    const uint64_t rounds = hr_max_u64(items / HR_COPY_TILE_THREADS, HR_COPY_ROUND_GROUP);
    uint64_t most_items =
        hr_min_u64(rounds, HR_COPY_ROUNDS(plan->item_bytes)) * HR_COPY_TILE_THREADS;
    hr_copy_plan_source_order(plan, tile->source_order);
    do {
        hr_copy_plan_tile(plan, tile->source_order, most_items, INT32_MAX, tile->extents);
        lay_out_shared(plan, tile);
        most_items -= most_items / 4;
    } while (!plan_sweep(plan, tile, true, &params->load) ||
             !plan_sweep(plan, tile, false, &params->store));
}
