/* What chunks need besides inflating: their checksums, LZF, and storing the part that is wanted. */
#include "codecs/decode.cuh"
#include "codecs/fletcher.h"
#include "codecs/lzf.h"
#include "codecs/restore.cuh"

/* A block for each tile. */
HR_KERNEL(hr_check_chunks, hr_decode_params, HR_RESTORE_THREADS, 4) {
    __shared__ uint32_t words;
    __shared__ uint32_t running;
    const hr_tile &tile = params.tiles[blockIdx.x];
    if (!tile.has_fletcher) {
        return;
    }
    if (threadIdx.x == 0) {
        words = 0;
        running = 0;
    }
    __syncthreads();
    const uint8_t *bytes = params.encoded + tile.offset;
    const uint32_t size = hr_tile_payload(&tile);
    const uint32_t count = hr_divide_up(size, 2);
    hr_fletcher own = {0, 0}; /* at most 2^23 terms below 2^32 */
#pragma unroll 4
    for (uint32_t index = threadIdx.x; index < count; index += HR_RESTORE_THREADS) {
        const uint32_t at = 2 * index;
        const uint32_t low = at + 1 < size ? __ldg(bytes + at + 1) : 0;
        const uint32_t word = __ldg(bytes + at) << 8 | low;
        own.words += word;
        own.running += static_cast<uint64_t>(word) * ((count - index) % HR_FLETCHER_MODULUS);
    }
    atomicAdd(&words, static_cast<uint32_t>(own.words % HR_FLETCHER_MODULUS));
    atomicAdd(&running, static_cast<uint32_t>(own.running % HR_FLETCHER_MODULUS));
    __syncthreads();
    if (threadIdx.x == 0 && !hr_fletcher_matches({words, running}, bytes + size)) {
        hr_report_fault(params, tile, HR_FAULT_CHECKSUM);
    }
}

#define STAGED_BYTES 2048U
#define RING_BYTES (2 * HR_LZF_FARTHEST_MATCH) /* a token never overwrites what it may copy */

struct lzf_shared {
    alignas(HR_GPU_ALIGNMENT) uint32_t staged[STAGED_BYTES / 4];
    uint8_t ring[RING_BYTES]; /* the latest output */
};

/* A match that is longer than its distance repeats those bytes, so no lane needs another's. */
HR_DEVICE void emit_token(lzf_shared &shared, const uint8_t *token_bytes, const hr_lzf_token &token,
                          uint32_t made, uint8_t *output) {
#pragma unroll 1
    for (uint32_t index = threadIdx.x; index < token.length; index += HR_WARP) {
        uint32_t within = index;
        if (token.distance != 0 && index >= token.distance) {
            within %= token.distance;
        }
        const uint8_t byte = token.distance == 0
                                 ? token_bytes[1 + index]
                                 : shared.ring[(made - token.distance + within) % RING_BYTES];
        shared.ring[(made + index) % RING_BYTES] = byte;
        output[made + index] = byte;
    }
    __syncwarp();
}

/* Every lane reads every token, and they share its bytes. */
HR_DEVICE hr_fault decode_lzf(lzf_shared &shared, const hr_encoded &encoded, uint32_t size,
                              uint8_t *output, uint32_t capacity) {
    const uint8_t *staged = reinterpret_cast<const uint8_t *>(shared.staged);
    uint32_t made = 0;
    for (uint32_t taken = 0; taken < size;) {
        const uint64_t position = encoded.begin + 8ULL * taken;
        uint32_t at = (position - hr_stage_words<false>(encoded, position, shared.staged,
                                                        STAGED_BYTES / 4, threadIdx.x, HR_WARP)) /
                      8;
        __syncwarp();
        while (taken < size && at + 1 + HR_LZF_MOST_LITERALS <= STAGED_BYTES) {
            const hr_lzf_token token = hr_lzf_token_at(staged + at);
            const hr_fault fault = hr_lzf_check(token, size - taken, made, capacity - made);
            if (fault != HR_FAULT_NONE) {
                return fault;
            }
            emit_token(shared, staged + at, token, made, output);
            at += token.size;
            taken += token.size;
            made += token.length;
        }
    }
    return made == capacity ? HR_FAULT_NONE : HR_FAULT_LENGTH;
}

/* A block of one warp for each tile, which it decodes into scratch. */
HR_KERNEL(hr_lzf_chunks, hr_decode_params, HR_LZF_THREADS, 1) {
    __shared__ lzf_shared shared;
    const hr_tile &tile = params.tiles[blockIdx.x];
    if (tile.codec != HR_CODEC_LZF) {
        return;
    }
    const hr_fault fault = decode_lzf(shared, hr_encoded_of(params, tile), hr_tile_payload(&tile),
                                      params.scratch + tile.scratch, tile.count * tile.widths);
    if (fault != HR_FAULT_NONE && threadIdx.x == 0) {
        hr_report_fault(params, tile, fault);
    }
}

/* Stores values `first`, `first + step` and so on. */
template <typename Bits>
HR_DEVICE void place_values(const hr_place_params &params, const hr_tile &tile,
                            const uint64_t *corner, uint32_t first, uint32_t step) {
    const uint8_t *values = tile.codec == HR_CODEC_NONE ? params.decode.encoded + tile.offset
                                                        : params.decode.scratch + tile.scratch;
    const bool is_fill = tile.codec == HR_CODEC_FILL;
    const bool is_native = tile.byte_order == HR_BYTES_LITTLE_ENDIAN &&
                           reinterpret_cast<uintptr_t>(values) % sizeof(Bits) == 0;
    const Bits fill = tile.blank;
    const auto plane = static_cast<int64_t>(tile.count);
    const hr_value_bytes bytes =
        tile.byte_order == HR_BYTES_LOW_PLANES
            ? hr_value_bytes{values + (sizeof(Bits) - 1) * plane, 1, -plane}
            : hr_value_bytes_of(tile, values, sizeof(Bits));
    const hr_crop_axis across = params.crop.axis[0];
    const uint64_t count = tile.count;
    const uint32_t start = tile.first;
    for (uint64_t index = first; index < count; index += step) {
        const uint32_t position = start + index;
        const uint32_t row = position / across.chunk;
        const uint64_t column = corner[0] + (position - row * across.chunk);
        uint64_t line = 0;
        if (column < across.extent && hr_crop_line(&params.crop, corner, row, &line)) {
            static_cast<Bits *>(params.decode.pixels)[line + column] =
                is_fill     ? fill
                : is_native ? reinterpret_cast<const Bits *>(values)[index]
                            : hr_value_at<Bits>(bytes, index, sizeof(Bits));
        }
    }
}

/* Each tile is shared by the same number of blocks. */
HR_KERNEL(hr_place_chunks, hr_place_params, HR_RESTORE_THREADS, 4) {
    __shared__ uint64_t corner[HR_CROP_MAX_AXES];
    const uint32_t blocks_per_tile = gridDim.x / params.decode.tile_count;
    const hr_tile &tile = params.decode.tiles[blockIdx.x / blocks_per_tile];
    if (threadIdx.x == 0) {
        hr_crop_corner(&params.crop, tile.index, corner);
    }
    __syncthreads();
    if (__ldcg(params.decode.fault) != HR_NO_FAULT) {
        return; /* the read has failed, and a damaged chunk's scratch was never written */
    }
    const uint32_t first = blockIdx.x % blocks_per_tile * HR_RESTORE_THREADS + threadIdx.x;
    const uint32_t step = blocks_per_tile * HR_RESTORE_THREADS;
    if (tile.widths == 4) {
        place_values<uint32_t>(params, tile, corner, first, step);
    } else if (tile.widths == 8) {
        place_values<uint64_t>(params, tile, corner, first, step);
    } else if (tile.widths == 2) {
        place_values<uint16_t>(params, tile, corner, first, step);
    } else {
        place_values<uint8_t>(params, tile, corner, first, step);
    }
}
