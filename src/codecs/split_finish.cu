/* Turning the parts of a split tile into checked pixels. */
#include "codecs/inflate_wrapper.cuh"
#include "codecs/restore.cuh"
#include "codecs/split.cuh"

#define MARKERS_PER_THREAD HR_INFLATE_STORED_BYTES

using marker_words = hr_vector<uint32_t, MARKERS_PER_THREAD / 4>;

HR_DEVICE marker_words load_words(const uint8_t *bytes) {
    return hr_vector_load<uint32_t, marker_words::items>(reinterpret_cast<const uint32_t *>(bytes));
}

/* Takes the bytes that are not final from the history. No load waits for a condition. */
HR_DEVICE uint32_t replace_word(uint32_t bytes, uint32_t tags, const uint8_t *history) {
    uint32_t copied = 0;
#pragma unroll
    for (uint32_t byte = 0; byte < 4; byte++) {
        const uint32_t marker = __byte_perm(bytes, tags, 0x40 + 0x11 * byte) % HR_INFLATE_HISTORY;
        copied |= static_cast<uint32_t>(history[marker]) << 8 * byte;
    }
    const uint32_t kept = (tags >> 7 & 0x01010101) * 0xff;
    return (bytes & kept) | (copied & ~kept);
}

/* Replaces the markers from `begin` to `end` of a part, given that the bytes before it are final.
 */
template <uint32_t Threads>
HR_DEVICE void replace_markers(const split_tile &split, uint32_t index, uint32_t begin,
                               uint32_t end) {
    const uint32_t start = index * split.part_bytes;
    uint8_t *bytes = split.bytes + start;
    const uint8_t *tags = split.tags + start;
    constexpr uint32_t step = Threads * MARKERS_PER_THREAD;
    uint32_t at = begin + threadIdx.x * MARKERS_PER_THREAD;
    if (at >= end) {
        return;
    }
    marker_words next_high = load_words(tags + at);
    marker_words next_low = load_words(bytes + at);
#pragma unroll 1
    for (; at < end; at += step) {
        const marker_words high = next_high;
        marker_words low = next_low;
        if (at + step < end) {
            next_high = load_words(tags + at + step);
            next_low = load_words(bytes + at + step);
        }
#pragma unroll
        for (uint32_t word = 0; word < marker_words::items; word++) {
            low.item[word] =
                replace_word(low.item[word], high.item[word], bytes - HR_INFLATE_HISTORY);
        }
        hr_vector_store(reinterpret_cast<uint32_t *>(bytes + at), low);
    }
}

/* Whether there are markers among the bytes that the next part may copy. */
HR_DEVICE bool needs_relay(const split_tile &split, uint32_t index, uint32_t count) {
    return index + 1 < count && split.parts[index].marked > split.part_bytes - HR_INFLATE_HISTORY;
}

/* One block takes each run of such parts. The first part has no markers. */
HR_KERNEL(hr_split_relay, hr_decode_params, HR_RELAY_THREADS, 2) {
    const split_tile split = split_tile_of(params);
    const uint32_t count = has_parts(split) ? count_parts(split) : 0;
    for (uint32_t first = 1 + split.first; first < count; first += split.step) {
        bool goes_on = needs_relay(split, first, count) && !needs_relay(split, first - 1, count);
        for (uint32_t index = first; goes_on; index++) {
            goes_on = needs_relay(split, index + 1, count);
            replace_markers<HR_RELAY_THREADS>(split, index, split.part_bytes - HR_INFLATE_HISTORY,
                                              split.part_bytes);
            __syncthreads();
        }
    }
}

/* One warp adds a part's checksum to the stream's, in which `after` bytes follow it. */
HR_DEVICE void add_checksum(const hr_crc_tables &tables, const split_tile &split, uint32_t checksum,
                            uint32_t after) {
    const uint32_t lane = hr_lane_index();
    uint32_t *sums = split.state->sums;
    if (split.tile.codec == HR_CODEC_GZIP) {
        uint32_t power = (after >> lane & 1) != 0 ? tables.past_bytes[lane] : HR_CRC_ONE;
#pragma unroll 1
        for (uint32_t distance = 1; distance < HR_WARP; distance *= 2) {
            power = hr_crc_multiply(power, __shfl_xor_sync(HR_ALL_LANES, power, distance));
        }
        if (lane == 0) {
            atomicXor(sums, hr_crc_multiply(checksum, power));
        }
    } else if (lane == 0) {
        /* There are far fewer than 2^16 parts, so these do not overflow. */
        const uint32_t plain = ((checksum & 0xffff) + ADLER_MODULUS - 1) % ADLER_MODULUS;
        atomicAdd(&sums[0], plain);
        atomicAdd(&sums[1], ((checksum >> 16) + plain * (after % ADLER_MODULUS)) % ADLER_MODULUS);
    }
}

HR_KERNEL(hr_split_finish, hr_decode_params, HR_INFLATE_THREADS, HR_INFLATE_RESIDENT_BLOCKS) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const split_tile split = split_tile_of(params);
    const uint32_t count = has_parts(split) ? count_parts(split) : 0;
    for (uint32_t index = split.first; index < count; index += split.step) {
        const uint32_t start = index * split.part_bytes;
        const uint32_t left = split.state->length - start;
        const uint32_t length = min(left, split.part_bytes);
        const uint32_t not_relayed = index + 1 < count ? length - HR_INFLATE_HISTORY : length;
        replace_markers<HR_INFLATE_THREADS>(split, index, 0,
                                            min(split.parts[index].marked, not_relayed));
        __syncthreads();
        const uint32_t checksum = block_checksum(shared, *params.crc_tables, split.tile.codec,
                                                 split.bytes + start, length);
        if (hr_warp_index() == 0) {
            add_checksum(*params.crc_tables, split, checksum, left - length);
        }
    }
}

HR_DEVICE hr_fault check_stream(const split_tile &split) {
    const hr_split_state &state = *split.state;
    const uint32_t checksum =
        split.tile.codec == HR_CODEC_GZIP
            ? state.sums[0]
            : state.sums[1] % ADLER_MODULUS << 16 | (1 + state.sums[0]) % ADLER_MODULUS;
    const hr_fault fault =
        compare_trailer(split.tile.codec, hr_byte_at(split.encoded, state.trailer),
                        (split.encoded.end - state.trailer) / 8, checksum, state.length);
    return fault == HR_FAULT_NONE && hr_tile_width_for(&split.tile, state.length) == 0
               ? HR_FAULT_LENGTH
               : fault;
}

/* Each block takes one stretch of the pixels. */
HR_KERNEL(hr_split_restore, hr_decode_params, HR_RESTORE_THREADS, 3) {
    const split_tile split = split_tile_of(params);
    if (!has_parts(split)) {
        return;
    }
    const hr_tile &tile = split.tile;
    const hr_fault fault = check_stream(split);
    if (fault != HR_FAULT_NONE && split.first == 0 && threadIdx.x == 0) {
        hr_report_fault(params, tile, fault);
    }
    const uint32_t total = tile.count;
    const uint32_t share = hr_round_up(total / split.step + 1, 4ULL * HR_RESTORE_THREADS);
    const uint32_t first = split.first * share;
    if (fault != HR_FAULT_NONE || params.pixels == nullptr || first >= total) {
        return;
    }
    const uint32_t width = hr_tile_width_for(&tile, split.state->length);
    hr_value_bytes values = hr_value_bytes_of(tile, split.bytes, width);
    values.top += static_cast<uint64_t>(first) * values.value_step;
    hr_pixel_cursor next = {tile.first + first, tile.dither};
    next.dither.used += first;
    hr_restore_values(params, tile, next, values, min(share, total - first), width,
                      {threadIdx.x, HR_RESTORE_THREADS});
}
