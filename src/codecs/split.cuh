/* A thread block's view of the split tile that it works on: see split_layout.h. */
#ifndef HR_CODECS_SPLIT_CUH
#define HR_CODECS_SPLIT_CUH

#include "codecs/decode.cuh"
#include "codecs/split_layout.h"

#define SPAN_BITS (8ULL * HR_SPAN_BYTES)

struct split_tile {
    const hr_tile &tile;
    hr_encoded encoded;
    uint8_t *bytes;
    uint8_t *tags;
    hr_split_state *state;
    hr_span *spans;
    hr_part *parts;
    uint32_t capacity;
    uint32_t span_count;
    uint32_t part_bytes;
    /* This block takes spans or parts `first`, `first + step` and so on. */
    uint32_t first;
    uint32_t step;
};

/* It means nothing unless tile.is_split. */
HR_DEVICE split_tile split_tile_of(const hr_decode_params &params) {
    /* Tiles take turns, so that the blocks with most to do are the first to start. */
    const hr_tile &tile = params.tiles[blockIdx.x % params.tile_count];
    const hr_split_layout layout = hr_split_layout_of(&tile);
    uint8_t *scratch = params.scratch + tile.scratch;
    return {tile,
            hr_encoded_of(params, tile),
            scratch,
            scratch + layout.tags,
            reinterpret_cast<hr_split_state *>(scratch + layout.state),
            reinterpret_cast<hr_span *>(scratch + layout.spans),
            reinterpret_cast<hr_part *>(scratch + layout.parts),
            layout.capacity,
            layout.span_count,
            layout.part_bytes,
            blockIdx.x / params.tile_count,
            gridDim.x / params.tile_count};
}

/* Whether there is work on the tile's parts. Another block may fail at this moment, so the threads
 * agree on the answer. */
HR_DEVICE bool has_parts(const split_tile &split) {
    return split.tile.is_split && __syncthreads_or(split.state->failed != 0) == 0;
}

HR_DEVICE uint32_t count_parts(const split_tile &split) {
    return (split.state->length + split.part_bytes - 1) / split.part_bytes;
}

HR_DEVICE void fail_split(const hr_decode_params &params, const split_tile &split, hr_fault fault) {
    if (threadIdx.x == 0) {
        split.state->failed = 1;
        hr_report_fault(params, split.tile, fault);
    }
}

#endif
