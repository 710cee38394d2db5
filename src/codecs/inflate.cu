/* DEFLATE tiles, a thread block each: inflated into scratch, checked, and restored from there.
 * All threads of a block hold the same state and take the same branches at this level. */
#include "codecs/decode.cuh"
#include "codecs/inflate_round.cuh"
#include "codecs/inflate_wrapper.cuh"
#include "codecs/restore.cuh"

/* As many as Hopper's shared memory holds. Blocks wait at barriers much of the time, and seven
 * small ones fill each other's gaps better than four of twice the size. */
#define BLOCKS_PER_MULTIPROCESSOR 7

/* What a decoder may touch past the start of its last symbol. */
#define LOOK_AHEAD_BITS (8U * 32U)

/* A DEFLATE block has a fixed cost however little it holds, and can be 10 bits long. These bound a
 * stream's time by a constant, plus a multiple of what its output normally takes. */
#define FREE_BLOCKS 16384U
#define BYTES_FOR_ANOTHER_BLOCK 2048U

enum block_type : uint32_t {
    BLOCK_STORED,
    BLOCK_FIXED,
    BLOCK_DYNAMIC
};

struct inflate_input {
    hr_encoded encoded;
    uint64_t staged_from;
    uint32_t position; /* from `staged_from` */
    uint32_t end;      /* likewise, or beyond reach if the tile goes on */
};

/* The input must not have overrun its end. */
HR_DEVICE void stage(hr_inflate_shared &shared, inflate_input &input) {
    const uint64_t position = input.staged_from + input.position;
    __syncthreads();
    input.staged_from =
        hr_stage_words<false>(input.encoded, position, shared.input, HR_INFLATE_INPUT_WORDS,
                              threadIdx.x, HR_INFLATE_THREADS);
    input.position = position - input.staged_from;
    input.end = hr_min_u64(input.encoded.end - input.staged_from, UINT32_MAX);
    __syncthreads();
}

HR_DEVICE void make_room(hr_inflate_shared &shared, inflate_input &input, uint32_t bits) {
    if (input.position + bits + LOOK_AHEAD_BITS > 32 * HR_INFLATE_INPUT_WORDS) {
        stage(shared, input);
    }
}

/* Moves on to a whole byte, and returns its address. */
HR_DEVICE const uint8_t *align_to_byte(inflate_input &input) {
    input.position = (input.position + 7) / 8 * 8;
    return reinterpret_cast<const uint8_t *>(input.encoded.words) +
           (input.staged_from + input.position) / 8;
}

HR_DEVICE hr_fault copy_stored_block(hr_inflate_shared &shared, inflate_input &input,
                                     inflate_output &output) {
    const uint8_t *bytes = align_to_byte(input) + 4;
    uint32_t count = bits_at(shared, input.position, 16);
    const uint32_t complement = bits_at(shared, input.position + 16, 16);
    input.position += 32;
    if (input.position <= input.end && (count ^ complement) != 0xffff) {
        return HR_FAULT_BLOCK_HEADER;
    }
    input.position += 8 * count;
    if (input.position > input.end) {
        return HR_FAULT_TRUNCATED;
    }
    if (count > output.capacity - output.length) {
        return HR_FAULT_TOO_LONG;
    }
    while (count > 0) {
        const uint32_t at = output.length - output.window_start;
        const uint32_t taken = min(count, HR_INFLATE_WINDOW - at);
#pragma unroll 8
        for (uint32_t index = threadIdx.x; index < taken; index += HR_INFLATE_THREADS) {
            shared.window[at + index] = WINDOW_LITERAL | __ldg(bytes + index);
        }
        bytes += taken;
        count -= taken;
        output.length += taken;
        __syncthreads();
        if (at + taken == HR_INFLATE_WINDOW) {
            advance_window(shared, output);
        }
    }
    return HR_FAULT_NONE;
}

HR_DEVICE hr_fault decode_huffman_block(hr_inflate_shared &shared, bool is_fixed,
                                        inflate_input &input, inflate_output &output) {
    hr_fault fault = prepare_tables(shared, is_fixed, input.position);
    if (input.position > input.end) {
        return HR_FAULT_TRUNCATED;
    }
    for (bool ended = false; !ended && fault == HR_FAULT_NONE;) {
        const uint32_t bits = min(input.end - input.position, LONGEST_ROUND_BITS);
        if (bits == 0) {
            return HR_FAULT_TRUNCATED;
        }
        make_room(shared, input, bits);
        fault =
            decode_round(shared, input.position, input.position + bits, input.end, output, ended);
    }
    return fault;
}

HR_DEVICE hr_fault inflate_blocks(hr_inflate_shared &shared, inflate_input &input,
                                  inflate_output &output) {
    clear_window(shared, output);
    stage(shared, input);
    bool is_last = false;
    for (uint32_t blocks = 0; !is_last; blocks++) {
        if (blocks > FREE_BLOCKS + output.length / BYTES_FOR_ANOTHER_BLOCK) {
            return HR_FAULT_TINY_BLOCKS;
        }
        make_room(shared, input, LONGEST_HEADER_BITS);
        is_last = bits_at(shared, input.position, 1) != 0;
        const uint32_t type = bits_at(shared, input.position + 1, 2);
        input.position += 3;
        if (input.position > input.end) {
            return HR_FAULT_TRUNCATED;
        }
        if (type > BLOCK_DYNAMIC) {
            return HR_FAULT_BLOCK_HEADER;
        }
        const hr_fault fault =
            type == BLOCK_STORED ? copy_stored_block(shared, input, output)
                                 : decode_huffman_block(shared, type == BLOCK_FIXED, input, output);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
    }
    flush_window(shared, output, output.length - output.window_start);
    return HR_FAULT_NONE;
}

HR_DEVICE hr_fault inflate_tile(hr_inflate_shared &shared, const hr_decode_params &params,
                                const hr_tile &tile, inflate_output &output) {
    const uint8_t *bytes = params.encoded + tile.offset;
    uint32_t header_length = 0;
    hr_fault fault = hr_read_wrapper(tile.codec, bytes, tile.size, &header_length);
    if (fault != HR_FAULT_NONE) {
        return fault;
    }
    const hr_encoded encoded = hr_encoded_of(params, tile);
    inflate_input input = {encoded, encoded.begin + 8ULL * header_length, 0, 0};
    fault = inflate_blocks(shared, input, output);
    if (fault != HR_FAULT_NONE) {
        return fault;
    }
    const uint8_t *trailer = align_to_byte(input);
    return check_trailer(shared, *params.crc_tables, tile.codec, trailer,
                         (input.end - input.position) / 8, output.bytes, output.length);
}

HR_KERNEL(hr_inflate_tiles, hr_decode_params, HR_INFLATE_THREADS, BLOCKS_PER_MULTIPROCESSOR) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const hr_tile &tile = params.tiles[blockIdx.x];
    if (!hr_codec_is_deflate(tile.codec)) {
        return;
    }
    const uint32_t capacity = tile.count * hr_tile_widest(&tile);
    inflate_output output = {params.scratch + tile.scratch, capacity, 0, 0};
    hr_fault fault = inflate_tile(shared, params, tile, output);
    const uint32_t width = hr_tile_width_for(&tile, output.length);
    if (fault == HR_FAULT_NONE && width == 0) {
        fault = HR_FAULT_LENGTH;
    }
    if (fault == HR_FAULT_NONE && params.pixels != nullptr) {
        hr_restore_tile(params, tile, output.bytes, width, {threadIdx.x, HR_INFLATE_THREADS});
    } else if (fault != HR_FAULT_NONE && threadIdx.x == 0) {
        hr_report_fault(params, tile, fault);
    }
}
