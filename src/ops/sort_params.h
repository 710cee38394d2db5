/* What sort_cuda.c passes to the kernels of sort.cu.
 *
 * Segments are put into classes by length. Part of a warp sorts one of the first classes, and a
 * block one of the next. The last class has those too long for a block's shared memory: they are
 * cut into tiles, and swept once for each byte of the key.
 */
#ifndef HR_OPS_SORT_PARAMS_H
#define HR_OPS_SORT_PARAMS_H

#include "ops/segments.h"
#include "ops/sort_order.h"

enum {
    HR_SORT_DIGITS = 256,

    /* 1, 2, 4 ... 32 lanes, each with either count of items, so that fewer slots stay empty. */
    HR_SORT_FEW_LANE_ITEMS = 5,
    HR_SORT_LANE_ITEMS = 8,
    HR_SORT_WARP_CLASSES = 12,
    HR_SORT_WARP_THREADS = 128,
    HR_SORT_WARP_ROUNDS = 8,

    HR_SORT_BLOCK_ITEMS = 16, /* for each thread, at most */
    HR_SORT_BLOCK_THREADS = 1024,
    HR_SORT_LONG_CLASS = HR_SORT_WARP_CLASSES + 6, /* after blocks of 32 to 1024 threads */
    HR_SORT_CLASSES,

    /* A tile of 8-byte items and its counters fit the 64 KiB of the smallest GPU. With 384 or 512
     * threads for it, an H200 takes 2% or 18% longer for float32. */
    HR_SORT_SWEEP_THREADS = 256,
    HR_SORT_SWEEP_ITEMS = 24,
    HR_SORT_TILE_ITEMS = HR_SORT_SWEEP_THREADS * HR_SORT_SWEEP_ITEMS,
    HR_SORT_COUNT_THREADS = 512,

    HR_SORT_LIST_THREADS = 256,
    HR_SORT_LIST_ITEMS = 4
};

HR_INLINE uint32_t hr_sort_class_capacity(uint32_t size_class) {
    if (size_class >= HR_SORT_WARP_CLASSES) {
        return 32U * HR_SORT_BLOCK_ITEMS << (size_class - HR_SORT_WARP_CLASSES);
    }
    return (uint32_t)(size_class % 2 == 0 ? HR_SORT_FEW_LANE_ITEMS : HR_SORT_LANE_ITEMS)
           << size_class / 2;
}

/* Shared memory for the counters of a block's digits: see sort_rank.cuh. */
HR_INLINE uint32_t hr_sort_counter_bytes(uint32_t threads) {
    return (threads / 32 * (HR_SORT_DIGITS + HR_SORT_DIGITS / 32) + 32) * 4;
}

/* A segment that is not long, in one word. No GPU holds 2^48 items. */
HR_INLINE uint64_t hr_sort_span(uint64_t start, uint64_t length) {
    return start << 16 | length;
}

HR_INLINE uint64_t hr_sort_span_start(uint64_t span) {
    return span >> 16;
}

HR_INLINE uint32_t hr_sort_span_length(uint64_t span) {
    return (uint32_t)span & 0xffff;
}

typedef struct hr_sort_tile {
    uint64_t span;
    uint32_t segment;  /* among the long ones */
    uint32_t is_first; /* of its segment, whose tiles are adjacent and in order */
} hr_sort_tile;

/* What the kernels add up starts from zero. */
typedef struct hr_sort_census {
    uint64_t segments[HR_SORT_CLASSES]; /* empty ones are in no class */
    uint64_t tiles;
    uint64_t fault; /* the complement of the first bad offset's index */
} hr_sort_census;

typedef struct hr_sort_list_params {
    hr_segments segments;
    uint64_t items;
    uint32_t block_capacity; /* a longer segment is long */
    hr_sort_census *census;
    uint64_t *spans[HR_SORT_LONG_CLASS];
    hr_sort_tile *tiles;
} hr_sort_list_params;

/* What one kernel reads and writes. */
typedef struct hr_sort_route {
    const void *keys;
    void *sorted_keys;
    const void *values;
    void *sorted_values;
    uint32_t value_bytes;
    hr_sort_order order;
} hr_sort_route;

typedef struct hr_sort_class_params {
    hr_sort_route route;
    const uint64_t *spans; /* NULL for one segment of `count` items */
    uint64_t count;
    uint32_t capacity;
} hr_sort_class_params;

typedef struct hr_sort_sweep_params {
    hr_sort_route route;
    const hr_sort_tile *tiles; /* NULL for one segment of `items` */
    uint64_t items;
    uint32_t tile_count;
    uint32_t pass;
    /* These start from zero. */
    uint32_t *tickets; /* one for each pass */
    uint64_t *starts;  /* [segment][pass][digit]: how many of the segment's digits are less */
    uint64_t *notices; /* [tile][digit]: see sort_sweep.cuh */
} hr_sort_sweep_params;

/* A sweep's shared memory starts with this. Counters and a tile's items follow. */
typedef struct hr_sort_sweep_header {
    int64_t shifts[HR_SORT_DIGITS]; /* from an item's place in the tile to that in the output */
    uint64_t ticket;
} hr_sort_sweep_header;

#endif
