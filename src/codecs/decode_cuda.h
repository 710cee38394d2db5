/* Decoding tiles and restoring their pixels on the GPU. */
#ifndef HR_CODECS_DECODE_CUDA_H
#define HR_CODECS_DECODE_CUDA_H

#include "codecs/decode_params.h"
#include "cuda/gpu.h"

/* The inflate kernel counts a tile's bytes, compressed and not, in 32 bits with room to spare. */
#define HR_GPU_MAX_TILE_BYTES (1024 * HR_MIB)

/* One lane reads all of a Rice tile's codes, and a running kernel cannot be stopped. */
#define HR_GPU_MAX_RICE_PIXELS ((uint64_t)1 << 24)

/* The same holds for a warp and an LZF chunk, of which this much takes about a tenth of a second.
 */
#define HR_GPU_MAX_LZF_BYTES (4 * HR_MIB)

/* The scratch that the tile needs, a multiple of HR_GPU_ALIGNMENT. */
uint64_t hr_decode_cuda_scratch(const hr_tile *tile);

/* Sets the tables in `params`. */
HR_NODISCARD hr_status hr_decode_cuda_prepare(const hr_gpu *gpu, hr_decode_params *params,
                                              hr_error *error);

/* Queues the work for all of params->tiles. `needs` is the union of their hr_tile_needs. */
HR_NODISCARD hr_status hr_decode_cuda(const hr_gpu *gpu, const hr_decode_params *params,
                                      uint32_t needs, void *stream, hr_error *error);

/* The same for chunks, which are placed by `crop`. */
HR_NODISCARD hr_status hr_decode_chunks_cuda(const hr_gpu *gpu, const hr_decode_params *params,
                                             const hr_crop *crop, uint32_t needs, void *stream,
                                             hr_error *error);

#endif
