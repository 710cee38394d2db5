/* Inflating large tiles with many thread blocks for each: see split_layout.h. */
#ifndef HR_CODECS_SPLIT_CUDA_H
#define HR_CODECS_SPLIT_CUDA_H

#include "codecs/decode_params.h"
#include "cuda/gpu.h"

/* The decoded size from which a DEFLATE tile is worth splitting, in an image of so many tiles. */
uint64_t hr_split_threshold(const hr_gpu *gpu, uint64_t tile_count);

/* A multiple of HR_GPU_ALIGNMENT, a little over twice the decoded size. */
uint64_t hr_split_scratch(const hr_tile *tile);

/* Queues the work for those of params->tiles that are split. */
HR_NODISCARD hr_status hr_split_inflate(const hr_gpu *gpu, const hr_decode_params *params,
                                        void *stream, hr_error *error);

#endif
