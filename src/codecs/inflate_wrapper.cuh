/* The checksums in the wrappers of a DEFLATE stream. */
#ifndef HR_CODECS_INFLATE_WRAPPER_CUH
#define HR_CODECS_INFLATE_WRAPPER_CUH

#include "codecs/crc_tables.h"
#include "codecs/inflate_shape.h"
#include "codecs/wrapper.h"
#include "cuda/warp.cuh"

#define ADLER_MODULUS 65521U

/* Combines one value from each thread, by exclusive or or else by addition. */
template <bool Xor>
HR_DEVICE uint32_t block_combine(hr_inflate_shared &shared, uint32_t value) {
    for (uint32_t distance = 1; distance < HR_WARP; distance *= 2) {
        const uint32_t other = __shfl_xor_sync(HR_ALL_LANES, value, distance);
        value = Xor ? value ^ other : value + other;
    }
    __syncthreads();
    if (hr_lane_index() == 0) {
        shared.warp_totals[hr_warp_index()] = value;
    }
    __syncthreads();
    value = 0;
    for (const uint32_t other : shared.warp_totals) {
        value = Xor ? value ^ other : value + other;
    }
    return value;
}

/* See crc_tables.h. The look-up table takes the place of the literals', which is no longer needed.
 */
HR_DEVICE uint32_t block_crc32(hr_inflate_shared &shared, const hr_crc_tables &tables,
                               const uint8_t *bytes, uint32_t length) {
    uint32_t *stride = shared.literal_table;
    for (uint32_t at = threadIdx.x; at < HR_COUNT_OF(tables.stride); at += HR_INFLATE_THREADS) {
        stride[at] = tables.stride[at];
    }
    const uint32_t to_end = tables.to_end[threadIdx.x];
    __syncthreads();

    /* The last thread takes the last word. The CRC's initial value joins the first. */
    const uint32_t *words = reinterpret_cast<const uint32_t *>(bytes);
    const uint32_t word_count = length / 4;
    uint32_t at = (word_count + threadIdx.x) % HR_INFLATE_THREADS;
    uint32_t sum = at < word_count ? words[at] ^ (at == 0 ? ~0U : 0) : 0;
#pragma unroll 5
    for (at += HR_INFLATE_THREADS; at < word_count; at += HR_INFLATE_THREADS) {
        uint32_t next = words[at];
#pragma unroll
        for (uint32_t digit = 0; digit < HR_CRC_DIGITS; digit++) {
            const uint32_t value = (sum >> digit * HR_CRC_DIGIT_BITS) % HR_CRC_DIGIT_VALUES;
            next ^= stride[digit * HR_CRC_DIGIT_VALUES + value];
        }
        sum = next;
    }
    uint32_t crc = block_combine<true>(shared, hr_crc_multiply(sum, to_end));
    crc = word_count > 0 ? crc : ~0U;
    for (at = 4 * word_count; at < length; at++) {
        crc ^= bytes[at];
        for (uint32_t bit = 0; bit < 8; bit++) {
            crc = hr_crc_times_x(crc);
        }
    }
    return ~crc;
}

/* The second sum counts each byte once for every place from it to the end. A thread has at most
 * 2^23 bytes with weights up to 2^30, so its sums fit. */
HR_DEVICE uint32_t block_adler32(hr_inflate_shared &shared, const uint8_t *bytes, uint32_t length) {
    uint64_t plain = 0;
    uint64_t weighted = 0;
#pragma unroll 4
    for (uint32_t at = 4 * threadIdx.x; at < length; at += 4 * HR_INFLATE_THREADS) {
        const uint32_t left = length - at;
        const uint32_t word =
            *reinterpret_cast<const uint32_t *>(bytes + at) & (left < 4 ? ~(~0U << 8 * left) : ~0U);
        const uint32_t sum = __dp4a(word, 0x01010101U, 0U);
        plain += sum;
        weighted += static_cast<uint64_t>(sum) * left - __dp4a(word, 0x03020100U, 0U);
    }
    const uint32_t low = 1 + block_combine<false>(shared, plain % ADLER_MODULUS);
    const uint32_t high = length + block_combine<false>(shared, weighted % ADLER_MODULUS);
    return high % ADLER_MODULUS << 16 | low % ADLER_MODULUS;
}

/* The checksum that the codec's wrapper has, or 0. */
HR_DEVICE uint32_t block_checksum(hr_inflate_shared &shared, const hr_crc_tables &tables,
                                  uint32_t codec, const uint8_t *bytes, uint32_t length) {
    return codec == HR_CODEC_GZIP   ? block_crc32(shared, tables, bytes, length)
           : codec == HR_CODEC_ZLIB ? block_adler32(shared, bytes, length)
                                    : 0;
}

/* `trailer` is the `size` bytes after the DEFLATE stream, and may have some to spare. */
HR_DEVICE hr_fault compare_trailer(uint32_t codec, const uint8_t *trailer, uint32_t size,
                                   uint32_t checksum, uint32_t length) {
    if (codec == HR_CODEC_DEFLATE) {
        return HR_FAULT_NONE;
    }
    if (size < hr_trailer_bytes(codec)) {
        return HR_FAULT_TRUNCATED;
    }
    const uint32_t stored = hr_little_endian_word(trailer);
    if (codec == HR_CODEC_ZLIB) {
        return checksum == __byte_perm(stored, 0, 0x0123) ? HR_FAULT_NONE : HR_FAULT_CHECKSUM;
    }
    const uint32_t stored_length = hr_little_endian_word(trailer + 4);
    if (checksum != stored) {
        return HR_FAULT_CHECKSUM;
    }
    return stored_length == length ? HR_FAULT_NONE : HR_FAULT_LENGTH;
}

HR_DEVICE hr_fault check_trailer(hr_inflate_shared &shared, const hr_crc_tables &tables,
                                 uint32_t codec, const uint8_t *trailer, uint32_t size,
                                 const uint8_t *bytes, uint32_t length) {
    const uint32_t checksum = block_checksum(shared, tables, codec, bytes, length);
    return compare_trailer(codec, trailer, size, checksum, length);
}

#endif
