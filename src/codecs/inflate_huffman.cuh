/* DEFLATE's Huffman codes (RFC 1951): reading a block's header, building tables, looking up. */
#ifndef HR_CODECS_INFLATE_HUFFMAN_CUH
#define HR_CODECS_INFLATE_HUFFMAN_CUH

#include "codecs/inflate_shape.h"
#include "codecs/inflate_window.cuh"
#include "codecs/tile.h"
#include "cuda/warp.cuh"

/* Three fields, 19 precode lengths, and 316 lengths of up to 7 + 7 bits. */
#define LONGEST_HEADER_BITS (3U + 14U + 19U * 3U + 316U * 14U)

#define END_OF_BLOCK_SYMBOL 256U

/* Headers and short streams occupy only the first warp by this order. It differs from one thread
 * block to the next, so that such warps do not all share one of a multiprocessor's four schedulers.
 */
HR_DEVICE uint32_t ranked_thread() {
    const uint32_t turn = blockIdx.x * 0x9e3779b1U >> 30;
    return (threadIdx.x + turn * HR_WARP) % HR_INFLATE_THREADS;
}

/* The 32 staged bits from `position` on, the first in the lowest place. */
HR_DEVICE uint32_t peek(const hr_inflate_shared &shared, uint32_t position) {
    return __funnelshift_r(shared.input[position / 32], shared.input[position / 32 + 1], position);
}

HR_DEVICE uint32_t bits_at(const hr_inflate_shared &shared, uint32_t position, uint32_t count) {
    return peek(shared, position) & ((1U << count) - 1);
}

/* A table entry: bits 0-4 count the code's bits with its extra bits, 5-7 are flags, 8-11 count the
 * code's bits alone, and 16-31 hold a value, to which the extra bits are added. */
#define ENTRY_IS_MATCH 0x20U
#define ENTRY_IS_STOP 0x40U /* its value is a stop_reason */
#define ENTRY_IS_LONG 0x80U /* the code is longer than the table's index */
#define ENTRY_FLAGS (ENTRY_IS_MATCH | ENTRY_IS_STOP | ENTRY_IS_LONG)

enum stop_reason : uint32_t {
    STOP_NONE,
    STOP_END_OF_BLOCK,
    STOP_INVALID
};

HR_DEVICE uint32_t make_entry(uint32_t flags, uint32_t value, uint32_t length, uint32_t extra) {
    return value << 16 | length << 8 | flags | (length + extra);
}

/* It takes the bits that show it to be invalid: at least one, so a guessing decoder moves on. */
HR_DEVICE uint32_t invalid_entry(uint32_t length) {
    return make_entry(ENTRY_IS_STOP, STOP_INVALID, length, 0);
}

HR_DEVICE uint32_t entry_bits(uint32_t entry) {
    return entry & 31;
}

HR_DEVICE uint32_t entry_base(uint32_t entry) {
    return entry >> 16;
}

/* `bits` are those that the entry was looked up with. */
HR_DEVICE uint32_t entry_value(uint32_t entry, uint32_t bits) {
    return entry_base(entry) + ((bits & ~(~0U << entry_bits(entry))) >> (entry >> 8 & 31));
}

enum alphabet {
    PRECODE,
    LITERALS,
    DISTANCES
};

/* A precode entry's value is a code length, or with ENTRY_IS_MATCH a number of repeats. Repeats of
 * zero have ENTRY_IS_STOP too. A literal's value is its window entry. */
template <alphabet Alphabet>
HR_DEVICE uint32_t symbol_entry(uint32_t symbol, uint32_t length) {
    if (Alphabet == PRECODE) {
        const uint32_t zeros = ENTRY_IS_MATCH | ENTRY_IS_STOP;
        return symbol < 16    ? make_entry(0, symbol, length, 0)
               : symbol == 16 ? make_entry(ENTRY_IS_MATCH, 3, length, 2)
               : symbol == 17 ? make_entry(zeros, 3, length, 3)
                              : make_entry(zeros, 11, length, 7);
    }
    if (Alphabet == DISTANCES) {
        return symbol < 30
                   ? make_entry(0, hr_distance_base(symbol), length, hr_distance_extra(symbol))
                   : invalid_entry(length);
    }
    if (symbol < END_OF_BLOCK_SYMBOL) {
        return make_entry(0, WINDOW_LITERAL | symbol, length, 0);
    }
    if (symbol == END_OF_BLOCK_SYMBOL) {
        return make_entry(ENTRY_IS_STOP, STOP_END_OF_BLOCK, length, 0);
    }
    const uint32_t index = symbol - (END_OF_BLOCK_SYMBOL + 1);
    return index <= 28
               ? make_entry(ENTRY_IS_MATCH, hr_length_base(index), length, hr_length_extra(index))
               : invalid_entry(length);
}

/* One warp builds the code for `count` symbols, at most 32 x Rows. False if the lengths make none.
 */
template <alphabet Alphabet, uint32_t Rows>
HR_DEVICE bool build_code(const uint8_t *lengths, uint32_t count, hr_huffman_code &code,
                          uint32_t (&sorted)[Rows * HR_WARP]) {
    const uint32_t lane = hr_lane_index();
    uint16_t *tally = code.first_place;
    if (lane <= HR_LONGEST_CODE) {
        tally[lane] = 0;
    }
    __syncwarp();
    uint32_t length[Rows];
    uint32_t rank[Rows]; /* among the symbols of that length */
#pragma unroll
    for (uint32_t row = 0; row < Rows; row++) {
        const uint32_t symbol = row * HR_WARP + lane;
        length[row] = symbol < count ? lengths[symbol] : 0;
        const uint32_t peers = __match_any_sync(HR_ALL_LANES, length[row]);
        rank[row] = tally[length[row]] + __popc(peers & hr_lanes_below());
        __syncwarp();
        if (lane == hr_highest_bit(peers)) {
            tally[length[row]] = rank[row] + 1;
        }
        __syncwarp();
    }

    /* Now each lane stands for one code length. */
    const bool is_length = lane >= 1 && lane <= HR_LONGEST_CODE;
    const uint32_t codes = is_length ? tally[lane] : 0;
    const uint32_t padding = is_length ? HR_LONGEST_CODE - lane : 0;
    const uint32_t codes_so_far = hr_warp_inclusive_sum(codes);
    const uint32_t limit = hr_warp_inclusive_sum(codes << padding);
    if (is_length) {
        code.limit[lane] = limit;
        code.first_place[lane] = codes_so_far - codes;
        code.to_place[lane] = codes_so_far - (limit >> padding);
    }
    __syncwarp();
#pragma unroll
    for (uint32_t row = 0; row < Rows; row++) {
        if (length[row] != 0) {
            sorted[code.first_place[length[row]] + rank[row]] =
                symbol_entry<Alphabet>(row * HR_WARP + lane, length[row]);
        }
    }
    __syncwarp();

    /* As in zlib, only a code with no symbol or with one of one bit may leave patterns unused. */
    const uint32_t all_patterns = 1U << HR_LONGEST_CODE;
    const bool valid = limit == all_patterns || (Alphabet != PRECODE && codes_so_far <= 1 &&
                                                 limit == codes_so_far * all_patterns / 2);
    return __shfl_sync(HR_ALL_LANES, static_cast<int>(valid), HR_LONGEST_CODE) != 0;
}

/* Finds the entry of a code that has at least Shortest bits, or `otherwise` past Longest. */
template <uint32_t Shortest, uint32_t Longest>
HR_DEVICE uint32_t search_code(const hr_huffman_code &code, const uint32_t *sorted, uint32_t bits,
                               uint32_t otherwise) {
    const uint32_t padded = __brev(bits) >> (32 - HR_LONGEST_CODE);
    uint32_t length = Shortest;
#pragma unroll
    for (uint32_t shorter = Shortest; shorter <= Longest; shorter++) {
        length += padded >= code.limit[shorter];
    }
    if (length > Longest) {
        return otherwise;
    }
    const uint32_t place = (padded >> (HR_LONGEST_CODE - length)) + code.to_place[length];
    return sorted[static_cast<uint16_t>(place)];
}

template <uint32_t Bits>
HR_DEVICE void fill_table(const hr_huffman_code &code, const uint32_t *sorted, uint32_t *table,
                          uint32_t thread, uint32_t threads) {
#pragma unroll 4
    for (uint32_t bits = thread; bits < 1U << Bits; bits += threads) {
        table[bits] = search_code<1, Bits>(code, sorted, bits, ENTRY_IS_LONG);
    }
}

/* The entry may be ENTRY_IS_LONG, for look_up_long_literal to replace. */
HR_DEVICE uint32_t look_up_literal(const hr_inflate_shared &shared, uint32_t bits) {
    return shared.literal_table[bits % (1U << HR_LITERAL_TABLE_BITS)];
}

HR_DEVICE uint32_t look_up_long_literal(const hr_inflate_shared &shared, uint32_t bits) {
    return search_code<HR_LITERAL_TABLE_BITS + 1, HR_LONGEST_CODE>(
        shared.literal_code, shared.sorted_literals, bits, invalid_entry(1));
}

HR_DEVICE uint32_t look_up_distance(const hr_inflate_shared &shared, uint32_t bits) {
    const uint32_t entry = shared.distance_table[bits % (1U << HR_DISTANCE_TABLE_BITS)];
    if ((entry & ENTRY_IS_LONG) == 0) {
        return entry;
    }
    return search_code<HR_DISTANCE_TABLE_BITS + 1, HR_LONGEST_CODE>(
        shared.distance_code, shared.sorted_distances, bits, invalid_entry(1));
}

/* One warp builds the precode, which borrows the distance code's memory. */
HR_DEVICE bool read_precode(hr_inflate_shared &shared, uint32_t position, uint32_t count) {
    const uint32_t symbol = hr_lane_index();
    const uint32_t place = hr_precode_place(symbol);
    shared.code_lengths[symbol] = place < count ? bits_at(shared, position + 3 * place, 3) : 0;
    if (!build_code<PRECODE, 1>(shared.code_lengths, HR_PRECODE_SYMBOLS, shared.distance_code,
                                shared.sorted_distances)) {
        return false;
    }
    fill_table<HR_PRECODE_TABLE_BITS>(shared.distance_code, shared.sorted_distances,
                                      shared.distance_table, hr_lane_index(), HR_WARP);
    __syncwarp();
    return true;
}

/* One warp reads `count` code lengths, 32 bits of input at a time: each lane decodes the symbol
 * that would start at its own bit, and the lanes find out together which of them are real. */
HR_DEVICE bool read_code_lengths(hr_inflate_shared &shared, uint32_t &position, uint32_t count) {
    const uint32_t lane = hr_lane_index();
    const uint32_t no_length = 0xff;
    uint32_t previous = no_length;
    bool valid = true;
    for (uint32_t done = 0; done < count;) {
        const uint32_t bits = peek(shared, position + lane);
        const uint32_t entry = shared.distance_table[bits % (1U << HR_PRECODE_TABLE_BITS)];
        const uint32_t end = lane + entry_bits(entry);

        /* The lanes that follow from each lane. The last one found so far knows the next ones. */
        uint32_t chain = 1U << lane | (end < HR_WARP ? 1U << end : 0);
#pragma unroll
        for (uint32_t links = 1; links < HR_WARP; links *= 2) {
            chain |= __shfl_sync(HR_ALL_LANES, chain, hr_highest_bit(chain));
        }
        const bool on_chain = (__shfl_sync(HR_ALL_LANES, chain, 0) >> lane & 1) != 0;

        const bool is_repeat = (entry & ENTRY_IS_MATCH) != 0;
        const uint32_t repeats = !on_chain ? 0 : is_repeat ? entry_value(entry, bits) : 1;
        const uint32_t until = done + hr_warp_inclusive_sum(repeats);
        const bool is_real = on_chain && until - repeats < count;
        const bool has_own_length = !is_repeat || (entry & ENTRY_IS_STOP) != 0;
        const uint32_t givers = __ballot_sync(HR_ALL_LANES, is_real && has_own_length) &
                                (hr_lanes_below() | 1U << lane);
        const uint32_t given = __shfl_sync(HR_ALL_LANES, is_repeat ? 0 : entry_base(entry),
                                           hr_highest_bit(givers | 1));
        const uint32_t length = givers != 0 ? given : previous;
        if (is_real && (until > count || length == no_length)) {
            valid = false;
        } else if (is_real && length != 0) {
            for (uint32_t symbol = until - repeats; symbol < until; symbol++) {
                shared.code_lengths[symbol] = length;
            }
        }

        const uint32_t last = hr_highest_bit(__ballot_sync(HR_ALL_LANES, is_real));
        previous = __shfl_sync(HR_ALL_LANES, length, last);
        done = __shfl_sync(HR_ALL_LANES, until, last);
        position += __shfl_sync(HR_ALL_LANES, end, last);
    }
    return __all_sync(HR_ALL_LANES, valid) != 0;
}

/* One warp builds a block's two codes. `position` moves from after the block's type to its data. */
HR_DEVICE hr_fault read_codes(hr_inflate_shared &shared, bool is_fixed, uint32_t &position) {
    uint8_t *lengths = shared.code_lengths;
    uint32_t literals = HR_LITERAL_SYMBOLS;
    uint32_t distances = HR_DISTANCE_SYMBOLS;
    if (!is_fixed) {
        literals = 257 + bits_at(shared, position, 5);
        distances = 1 + bits_at(shared, position + 5, 5);
        const uint32_t precode_lengths = 4 + bits_at(shared, position + 10, 4);
        position += 14 + 3 * precode_lengths;
        if (literals > 286 || distances > 30 ||
            !read_precode(shared, position - 3 * precode_lengths, precode_lengths)) {
            return HR_FAULT_HUFFMAN_TABLE;
        }
    }
    for (uint32_t at = hr_lane_index(); at < sizeof shared.code_lengths; at += HR_WARP) {
        const uint32_t fixed = at < 144 ? 8 : at < 256 ? 9 : at < 280 ? 7 : at < literals ? 8 : 5;
        lengths[at] = is_fixed ? fixed : 0;
    }
    __syncwarp();
    if (!is_fixed && !read_code_lengths(shared, position, literals + distances)) {
        return HR_FAULT_HUFFMAN_TABLE;
    }
    __syncwarp();
    const bool valid = lengths[END_OF_BLOCK_SYMBOL] != 0 &&
                       build_code<LITERALS, HR_LITERAL_SYMBOLS / HR_WARP>(
                           lengths, literals, shared.literal_code, shared.sorted_literals) &&
                       build_code<DISTANCES, 1>(lengths + literals, distances, shared.distance_code,
                                                shared.sorted_distances);
    return valid ? HR_FAULT_NONE : HR_FAULT_HUFFMAN_TABLE;
}

/* The whole block makes the tables for a DEFLATE block, and learns where its data start. */
HR_DEVICE hr_fault prepare_tables(hr_inflate_shared &shared, bool is_fixed, uint32_t &position) {
    if (ranked_thread() < HR_WARP) {
        const hr_fault fault = read_codes(shared, is_fixed, position);
        if (hr_lane_index() == 0) {
            shared.header_fault = fault;
            shared.header_end = position;
        }
    }
    __syncthreads();
    const hr_fault fault = static_cast<hr_fault>(shared.header_fault);
    position = shared.header_end;
    if (fault == HR_FAULT_NONE) {
        fill_table<HR_LITERAL_TABLE_BITS>(shared.literal_code, shared.sorted_literals,
                                          shared.literal_table, threadIdx.x, HR_INFLATE_THREADS);
        fill_table<HR_DISTANCE_TABLE_BITS>(shared.distance_code, shared.sorted_distances,
                                           shared.distance_table, threadIdx.x, HR_INFLATE_THREADS);
    }
    __syncthreads();
    return fault;
}

#endif
