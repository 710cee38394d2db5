#include "codecs/decode_cuda.h"

#include "codecs/crc_tables.h"
#include "codecs/dither.h"
#include "codecs/inflate_shape.h"
#include "codecs/split_cuda.h"
#include "core/error.h"
#include "cuda/kernels.h"

#include <string.h>

/* With a vector for each thread, this many blocks cover a stretch of 256 KiB. */
#define MOST_BLOCKS_PER_STRETCH 64

static void fill_dither_table(void *table) {
    memcpy(table, hr_dither_table(), HR_DITHER_TABLE_SIZE * sizeof(float));
}

static void fill_crc_tables(void *table) {
    hr_crc_tables *tables = table;
    const uint32_t x_to_the_32 = HR_CRC_POLYNOMIAL;
    uint32_t power = HR_CRC_ONE;
    for (uint32_t words = 1; words <= HR_INFLATE_THREADS; words++) {
        power = hr_crc_multiply(power, x_to_the_32);
        tables->to_end[HR_INFLATE_THREADS - words] = power;
    }
    for (uint32_t entry = 0; entry < HR_COUNT_OF(tables->stride); entry++) {
        const uint32_t shift = entry / HR_CRC_DIGIT_VALUES * HR_CRC_DIGIT_BITS;
        tables->stride[entry] = hr_crc_multiply((entry % HR_CRC_DIGIT_VALUES) << shift, power);
    }
    power = HR_CRC_ONE >> 8;
    for (uint32_t index = 0; index < HR_COUNT_OF(tables->past_bytes); index++) {
        tables->past_bytes[index] = power;
        power = hr_crc_multiply(power, power);
    }
}

uint64_t hr_decode_cuda_scratch(const hr_tile *tile) {
    return tile->is_split ? hr_split_scratch(tile)
                          : hr_round_up(hr_tile_decoded_bytes(tile), HR_GPU_ALIGNMENT);
}

hr_status hr_decode_cuda_prepare(const hr_gpu *gpu, hr_decode_params *params, hr_error *error) {
    static const hr_gpu_table dither = {HR_DITHER_TABLE_SIZE * sizeof(float), fill_dither_table};
    static const hr_gpu_table crc = {sizeof(hr_crc_tables), fill_crc_tables};
    const void *address = NULL;
    HR_TRY(hr_gpu_table_address(gpu, &dither, &address, error));
    params->dither_table = address;
    HR_TRY(hr_gpu_table_address(gpu, &crc, &address, error));
    params->crc_tables = address;
    return HR_OK;
}

/* The same number of blocks for each tile, and enough to fill the GPU. */
static uint32_t sharing_blocks(const hr_gpu *gpu, uint32_t tiles) {
    const uint64_t resident =
        (uint64_t)gpu->multiprocessors * gpu->threads_per_multiprocessor / HR_RESTORE_THREADS;
    return tiles * (uint32_t)hr_min_u64(hr_divide_up(resident, tiles), MOST_BLOCKS_PER_STRETCH);
}

hr_status hr_decode_cuda(const hr_gpu *gpu, const hr_decode_params *params, uint32_t needs,
                         void *stream, hr_error *error) {
    const uint32_t tiles = params->tile_count;
    if ((needs & HR_NEEDS_DEFLATE) != 0) {
        const hr_launch launch = {"inflate",          "hr_inflate_tiles",        tiles,
                                  HR_INFLATE_THREADS, sizeof(hr_inflate_shared), stream};
        HR_TRY(hr_gpu_launch(gpu, &launch, params, error));
    }
    if ((needs & HR_NEEDS_SPLIT) != 0) {
        HR_TRY(hr_split_inflate(gpu, params, stream, error));
    }
    if ((needs & 1U << HR_CODEC_RICE) != 0) {
        const uint32_t blocks = (uint32_t)hr_divide_up(tiles, HR_RICE_TILES_PER_BLOCK);
        const hr_launch launch = {"rice", "hr_rice_tiles", blocks, HR_RICE_THREADS, 0, stream};
        HR_TRY(hr_gpu_launch(gpu, &launch, params, error));
    }
    if ((needs & 1U << HR_CODEC_NONE) != 0) {
        const hr_launch launch = {
            "restore", "hr_restore_tiles", sharing_blocks(gpu, tiles), HR_RESTORE_THREADS, 0,
            stream};
        HR_TRY(hr_gpu_launch(gpu, &launch, params, error));
    }
    return HR_OK;
}

hr_status hr_decode_chunks_cuda(const hr_gpu *gpu, const hr_decode_params *params,
                                const hr_crop *crop, uint32_t needs, void *stream,
                                hr_error *error) {
    const uint32_t tiles = params->tile_count;
    if ((needs & HR_NEEDS_FLETCHER) != 0) {
        const hr_launch launch = {"chunks", "hr_check_chunks", tiles, HR_RESTORE_THREADS, 0,
                                  stream};
        HR_TRY(hr_gpu_launch(gpu, &launch, params, error));
    }
    if ((needs & 1U << HR_CODEC_LZF) != 0) {
        const hr_launch launch = {"chunks", "hr_lzf_chunks", tiles, HR_LZF_THREADS, 0, stream};
        HR_TRY(hr_gpu_launch(gpu, &launch, params, error));
    }
    hr_decode_params to_scratch = *params;
    to_scratch.pixels = NULL;
    HR_TRY(hr_decode_cuda(gpu, &to_scratch, needs & (HR_NEEDS_DEFLATE | HR_NEEDS_SPLIT), stream,
                          error));
    const hr_launch launch = {
        "chunks", "hr_place_chunks", sharing_blocks(gpu, tiles), HR_RESTORE_THREADS, 0, stream};
    return hr_gpu_launch(gpu, &launch, &(hr_place_params){*params, *crop}, error);
}
