/* What the decoding kernels share: taking a tile's bytes into shared memory, and reporting faults.
 */
#ifndef HR_CODECS_DECODE_CUH
#define HR_CODECS_DECODE_CUH

#include "codecs/decode_params.h"
#include "cuda/warp.cuh"

#include <headrace/device/vector.h>

#define HR_ALIGNMENT_BITS (8ULL * HR_GPU_ALIGNMENT)

/* A tile's bytes. Positions count bits from the aligned address at or before the first byte. */
struct hr_encoded {
    const uint32_t *words;
    uint64_t begin;
    uint64_t end;
};

HR_DEVICE hr_encoded hr_encoded_of(const hr_decode_params &params, const hr_tile &tile) {
    const uint64_t skew = tile.offset % HR_GPU_ALIGNMENT;
    return {reinterpret_cast<const uint32_t *>(params.encoded + (tile.offset - skew)), 8 * skew,
            8 * (skew + tile.size)};
}

HR_DEVICE const uint8_t *hr_byte_at(const hr_encoded &encoded, uint64_t position) {
    return reinterpret_cast<const uint8_t *>(encoded.words) + position / 8;
}

/* Copies up to `capacity` words to `staged`, from the aligned position at or before `position`,
 * which it returns. Words past the tile's end keep whatever they held: a decoder may look at them,
 * but must call the stream truncated once it has consumed any. */
template <bool BigEndian>
HR_DEVICE uint64_t hr_stage_words(const hr_encoded &encoded, uint64_t position, uint32_t *staged,
                                  uint32_t capacity, uint32_t thread, uint32_t threads) {
    const uint64_t start = position - position % HR_ALIGNMENT_BITS;
    const uint32_t *words = encoded.words + start / 32;
    const uint32_t count = hr_min_u64(capacity, hr_divide_up(encoded.end - start, 32));
    constexpr uint32_t step = hr_vector<uint32_t>::items;
#pragma unroll 4
    for (uint32_t at = thread * step; at < count; at += threads * step) {
        hr_vector<uint32_t> vector = hr_vector_load(words + at);
        for (uint32_t item = 0; BigEndian && item < step; item++) {
            vector.item[item] = __byte_perm(vector.item[item], 0, 0x0123);
        }
        hr_vector_store(staged + at, vector);
    }
    return start;
}

HR_DEVICE void hr_report_fault(const hr_decode_params &params, const hr_tile &tile,
                               hr_fault fault) {
    atomicMin(params.fault, static_cast<unsigned long long>(tile.index) << HR_FAULT_BITS | fault);
}

#endif
