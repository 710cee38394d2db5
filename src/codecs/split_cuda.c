#include "codecs/split_cuda.h"

#include "codecs/split_layout.h"
#include "core/error.h"
#include "cuda/kernels.h"

/* Splitting about doubles the work, and takes a millisecond however small the tile. It pays where
 * whole streams would leave most of the GPU idle: they are few, or so large that few fit in the
 * default memory limit. */
uint64_t hr_split_threshold(const hr_gpu *gpu, uint64_t tile_count) {
    return tile_count <= 2 * (uint64_t)gpu->multiprocessors ? HR_MIB / 2 : 3 * HR_MIB / 2;
}

uint64_t hr_split_scratch(const hr_tile *tile) {
    return hr_round_up(hr_split_layout_of(tile).end, HR_GPU_ALIGNMENT);
}

hr_status hr_split_inflate(const hr_gpu *gpu, const hr_decode_params *params, void *stream,
                           hr_error *error) {
    /* Each tile gets the same number of blocks, which take its spans or parts in turn. */
    const uint32_t tiles = params->tile_count;
    const uint64_t resident = (uint64_t)gpu->multiprocessors * HR_INFLATE_RESIDENT_BLOCKS;
    const uint32_t blocks = tiles * (uint32_t)hr_divide_up(2 * resident, tiles);
    const uint32_t few_blocks = tiles * (uint32_t)hr_divide_up(gpu->multiprocessors, tiles);
    const uint32_t shared = sizeof(hr_inflate_shared);
    const hr_launch launches[] = {
        {"split_find", "hr_split_find", blocks, HR_FIND_THREADS, 0, stream},
        {"split_walk", "hr_split_survey", blocks, HR_INFLATE_THREADS, shared, stream},
        {"split_walk", "hr_split_link", tiles, HR_LINK_THREADS, 0, stream},
        {"split_walk", "hr_split_locate", blocks, HR_INFLATE_THREADS, shared, stream},
        {"split_write", "hr_split_write", blocks, HR_INFLATE_THREADS, shared, stream},
        {"split_finish", "hr_split_relay", few_blocks, HR_RELAY_THREADS, 0, stream},
        {"split_finish", "hr_split_finish", blocks, HR_INFLATE_THREADS, shared, stream},
        {"split_finish", "hr_split_restore", blocks, HR_RESTORE_THREADS, 0, stream},
    };
    for (size_t step = 0; step < HR_COUNT_OF(launches); step++) {
        HR_TRY(hr_gpu_launch(gpu, &launches[step], params, error));
    }
    return HR_OK;
}
