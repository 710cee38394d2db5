/* Going through a DEFLATE stream block by block. All threads of a thread block hold the same state
 * and take the same branches at this level.
 *
 * What becomes of the contents depends on the type of the output, which may overload take_bytes,
 * start_symbols, bits_wanted and take_pieces. */
#ifndef HR_CODECS_INFLATE_BLOCKS_CUH
#define HR_CODECS_INFLATE_BLOCKS_CUH

#include "codecs/decode.cuh"
#include "codecs/inflate_round.cuh"

/* What a decoder may touch past the start of its last symbol. */
#define LOOK_AHEAD_BITS (8U * 32U)

/* A DEFLATE block has a fixed cost however little it holds, and can be 10 bits long. These bound a
 * stream's time by a constant, plus a multiple of what its output normally takes. */
#define FREE_BLOCKS 16384U
#define BYTES_FOR_ANOTHER_BLOCK 2048U

HR_DEVICE bool are_too_many_blocks(uint32_t blocks, uint32_t length) {
    return blocks > FREE_BLOCKS + length / BYTES_FOR_ANOTHER_BLOCK;
}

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

HR_DEVICE uint64_t position_of(const inflate_input &input) {
    return input.staged_from + input.position;
}

/* Moves to `position`, which must not be past the end. */
HR_DEVICE void stage(hr_inflate_shared &shared, inflate_input &input, uint64_t position) {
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
        stage(shared, input, position_of(input));
    }
}

/* Moves on to a whole byte. */
HR_DEVICE void align_to_byte(inflate_input &input) {
    input.position = (input.position + 7) / 8 * 8;
}

/* A stored block's `count` bytes, which end where the input now is. */
HR_DEVICE void take_bytes(hr_inflate_shared &shared, const inflate_input &input, uint32_t count,
                          inflate_output &output) {
    write_bytes(shared, hr_byte_at(input.encoded, position_of(input)) - count, count, output);
}

/* The input is at a block's first symbol. */
HR_DEVICE void start_symbols(hr_inflate_shared &, inflate_input &, const inflate_output &) {
}

/* How much further the next round may go; 0 ends the block early. */
HR_DEVICE uint32_t bits_wanted(const inflate_input &, const inflate_output &) {
    return LONGEST_ROUND_BITS;
}

/* The pieces of a round, on which the threads agree. */
template <typename Output>
HR_DEVICE hr_fault take_pieces(hr_inflate_shared &shared, const inflate_input &, const piece &mine,
                               Output &output) {
    return write_pieces(shared, mine, output);
}

template <typename Output>
HR_DEVICE hr_fault decode_stored_block(hr_inflate_shared &shared, inflate_input &input,
                                       Output &output) {
    align_to_byte(input);
    const uint32_t count = bits_at(shared, input.position, 16);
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
    take_bytes(shared, input, count, output);
    return HR_FAULT_NONE;
}

template <typename Output>
HR_DEVICE hr_fault decode_huffman_block(hr_inflate_shared &shared, bool is_fixed,
                                        inflate_input &input, Output &output) {
    hr_fault fault = prepare_tables(shared, is_fixed, input.position);
    if (input.position > input.end) {
        return HR_FAULT_TRUNCATED;
    }
    start_symbols(shared, input, output);
    for (bool ended = false; !ended && fault == HR_FAULT_NONE && bits_wanted(input, output) > 0;) {
        const uint32_t bits = min(input.end - input.position, bits_wanted(input, output));
        if (bits == 0) {
            return HR_FAULT_TRUNCATED;
        }
        make_room(shared, input, bits);
        piece mine;
        fault = measure_round<Output::is_large>(shared, input.position, input.position + bits,
                                                input.end, mine, ended);
        if (fault == HR_FAULT_NONE) {
            fault = take_pieces(shared, input, mine, output);
        }
    }
    return fault;
}

template <typename Output>
HR_DEVICE hr_fault decode_block(hr_inflate_shared &shared, inflate_input &input, Output &output,
                                bool &is_last) {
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
    return type == BLOCK_STORED ? decode_stored_block(shared, input, output)
                                : decode_huffman_block(shared, type == BLOCK_FIXED, input, output);
}

#endif
