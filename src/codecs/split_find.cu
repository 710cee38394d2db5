/* Looking for the start of a DEFLATE block in each span of a split tile.
 *
 * Stored blocks are cheap to find, so they come first. Failing that, every bit is tried as the
 * start of a dynamic header. Fixed blocks have nothing to know them by. */
#include "codecs/split.cuh"
#include "codecs/wrapper.h"

#define NOT_FOUND UINT32_MAX

/* About one bit in a thousand passes the quick test, so this many give each thread half a suspect.
 */
#define STRETCH_WORDS (16U * HR_FIND_THREADS)
#define MOST_SUSPECTS (2U * HR_FIND_THREADS)
#define SPAN_WORDS (HR_SPAN_BYTES / 4)
static_assert(SPAN_WORDS % STRETCH_WORDS == 0, "a span is whole stretches");

#define PRECODE_START 17U /* bits into a dynamic header */
#define PRECODE_PATTERNS (1U << HR_PRECODE_TABLE_BITS)
#define ALL_PATTERNS (1U << HR_LONGEST_CODE)
#define EVERY_BYTE 0x0101010101010101ULL

/* The input from the start of a span on, where positions count from. Zeros follow its end. */
struct span_bits {
    const uint32_t *words;
    uint32_t word_count;
};

HR_DEVICE uint32_t word_at(const span_bits &bits, uint32_t index) {
    return index < bits.word_count ? __ldg(bits.words + index) : 0;
}

HR_DEVICE uint32_t bits_from(const span_bits &bits, uint32_t position) {
    return __funnelshift_r(word_at(bits, position / 32), word_at(bits, position / 32 + 1),
                           position);
}

/* The patterns of 7 bits that eight precode lengths take, given in the low 24 bits. */
HR_DEVICE uint32_t patterns_of_eight(uint32_t lengths) {
    lengths = (lengths & 0xfff) | (lengths << 4 & 0x0fff0000);
    lengths = (lengths & 0x003f003f) | (lengths << 2 & 0x3f003f00);
    lengths = (lengths & 0x07070707) | (lengths << 1 & 0x70707070);
    const uint32_t low = __byte_perm(0x10204000, 0x01020408, lengths);
    const uint32_t high = __byte_perm(0x10204000, 0x01020408, lengths >> 16);
    return __dp4a(low, 0x01010101U, __dp4a(high, 0x01010101U, 0U));
}

HR_DEVICE uint32_t precode_count(uint32_t header) {
    return 4 + (header >> 13 & 15);
}

/* From the first 96 bits of a dynamic header. */
HR_DEVICE uint64_t precode_lengths(uint32_t header, uint32_t second, uint32_t third) {
    const uint64_t lengths = static_cast<uint64_t>(__funnelshift_r(second, third, PRECODE_START))
                                 << 32 |
                             __funnelshift_r(header, second, PRECODE_START);
    return lengths & ~(~0ULL << 3 * precode_count(header));
}

HR_DEVICE uint64_t precode_lengths_at(const span_bits &bits, uint32_t position) {
    return precode_lengths(bits_from(bits, position), bits_from(bits, position + 32),
                           bits_from(bits, position + 64));
}

HR_DEVICE bool is_complete_precode(uint64_t lengths) {
    return patterns_of_eight(lengths) + patterns_of_eight(lengths >> 24) +
               patterns_of_eight(lengths >> 48) ==
           PRECODE_PATTERNS;
}

/* Bit k says that from bit k on there is the dynamic type, and two counts of symbols below 30. */
HR_DEVICE uint32_t dynamic_beginnings(uint32_t word, uint32_t next) {
    const auto from = [=](uint32_t bit) { return __funnelshift_r(word, next, bit); };
    return ~from(1) & from(2) & ~(from(4) & from(5) & from(6) & from(7)) &
           ~(from(9) & from(10) & from(11) & from(12));
}

/* A complete precode, for one thread. Byte k of each word is for the codes of k bits. */
struct precode {
    uint64_t first_patterns;
    uint64_t first_places;
    uint8_t sorted[HR_PRECODE_SYMBOLS];
};

HR_DEVICE uint32_t byte_of(uint64_t bytes, uint32_t index) {
    return bytes >> 8 * index & 0xff;
}

HR_DEVICE void build_precode(uint64_t lengths, precode &code) {
    uint64_t patterns = 0;
    uint64_t counts = 0;
    for (uint64_t left = lengths; left != 0; left >>= 3) {
        const uint32_t length = left & 7;
        const uint64_t one = static_cast<uint64_t>(length != 0) << 8 * length;
        patterns += one * (PRECODE_PATTERNS >> length);
        counts += one;
    }
    code.first_patterns = patterns * EVERY_BYTE << 8;
    code.first_places = counts * EVERY_BYTE << 8;
    uint64_t places = code.first_places;
#pragma unroll 1
    for (uint32_t symbol = 0; symbol < HR_PRECODE_SYMBOLS; symbol++) {
        const uint32_t length = lengths >> 3 * hr_precode_place(symbol) & 7;
        if (length != 0) {
            code.sorted[byte_of(places, length)] = symbol;
            places += 1ULL << 8 * length;
        }
    }
}

/* Reads one code length, which keeps its value if it is repeated, and returns how often it comes.
 */
HR_DEVICE uint32_t read_length(const span_bits &bits, const precode &code, uint32_t &position,
                               uint32_t &length) {
    const uint32_t next = bits_from(bits, position);
    const uint32_t pattern = __brev(next) >> (32 - HR_PRECODE_TABLE_BITS);
    const uint64_t reached =
        ((pattern | 0x80) * EVERY_BYTE - code.first_patterns) >> 7 & EVERY_BYTE;
    const uint32_t used = __popcll(reached) - 1;
    const uint32_t rank =
        (pattern - byte_of(code.first_patterns, used)) >> (HR_PRECODE_TABLE_BITS - used);
    const uint32_t symbol = code.sorted[byte_of(code.first_places, used) + rank];
    const uint32_t extra = symbol < 16 ? 0 : symbol == 18 ? 7 : symbol - 14;
    position += used + extra;
    length = symbol < 16 ? symbol : symbol == 16 ? length : 0;
    return (symbol < 16 ? 1 : symbol == 18 ? 11 : 3) + (next >> used & ~(~0U << extra));
}

/* Whether a header with a complete precode goes on to give two valid codes. Noise soon takes more
 * patterns than there are. */
HR_DEVICE bool has_valid_codes(const span_bits &bits, uint32_t position) {
    const uint32_t header = bits_from(bits, position);
    const uint32_t literals = 257 + (header >> 3 & 31);
    const uint32_t symbols = literals + 1 + (header >> 8 & 31);
    precode code;
    build_precode(precode_lengths_at(bits, position), code);
    position += PRECODE_START + 3 * precode_count(header);
    uint32_t literal_patterns = 0;
    uint32_t distance_patterns = 0;
    uint32_t length = 0;
    uint32_t done = 0;
    while (done < symbols && max(literal_patterns, distance_patterns) <= ALL_PATTERNS) {
        const uint32_t repeats = read_length(bits, code, position, length);
        if (length == 0 && 256 - done < repeats) {
            return false; /* no code for the end of the block */
        }
        const uint32_t each = length != 0 ? ALL_PATTERNS >> length : 0;
        const uint32_t of_literals = min(repeats, literals - min(done, literals));
        literal_patterns += each * of_literals;
        distance_patterns += each * (repeats - of_literals);
        done += repeats;
    }
    return done == symbols && literal_patterns == ALL_PATTERNS &&
           distance_patterns <= ALL_PATTERNS && distance_patterns % (ALL_PATTERNS / 2) == 0;
}

HR_DEVICE bool is_length_and_complement(uint32_t word) {
    return ((word ^ word >> 16) & 0xffff) == 0xffff;
}

/* Noise has a length and its complement every 64 KiB, so the next block must look right too. */
HR_DEVICE bool is_stored_block(const span_bits &bits, uint32_t start) {
    const uint32_t next = start + 3 + 32 + 8 * (bits_from(bits, start + 3) & 0xffff);
    const uint32_t header = bits_from(bits, next);
    return bits_from(bits, start) % 8 == 0 &&
           ((header & 6) == 0 ? is_length_and_complement(bits_from(bits, next + 8))
                              : dynamic_beginnings(header, 0) % 2 != 0 &&
                                    is_complete_precode(precode_lengths_at(bits, next)));
}

struct find_shared {
    uint32_t found;
    uint32_t suspect_count;
    uint32_t suspects[MOST_SUSPECTS];
};

/* Zeros pad a stored block's header, so it is taken to start three bits before its length. */
HR_DEVICE void find_stored(find_shared &shared, const span_bits &bits) {
    constexpr uint32_t items = 4;
    const uint32_t end = min(SPAN_WORDS, bits.word_count);
#pragma unroll 1
    for (uint32_t index = items * threadIdx.x; index < end; index += items * HR_FIND_THREADS) {
        const auto words = hr_vector_load<uint32_t, items>(bits.words + index);
        const uint32_t after = word_at(bits, index + items);
        uint32_t lengths = 0; /* bit k: a length and its complement follow byte k */
#pragma unroll
        for (uint32_t byte = 0; byte < 4 * items; byte++) {
            const uint32_t next = byte / 4 + 1 < items ? words.item[(byte / 4 + 1) % items] : after;
            const uint32_t word = __funnelshift_rc(words.item[byte / 4], next, byte % 4 * 8 + 8);
            lengths |= is_length_and_complement(word) ? 1U << byte : 0;
        }
        for (; lengths != 0; lengths &= lengths - 1) {
            const uint32_t start = 32 * index + 8 * hr_lowest_bit(lengths) + 5;
            if (is_stored_block(bits, start)) {
                atomicMin(&shared.found, start);
            }
        }
    }
}

HR_DEVICE void list_suspects(find_shared &shared, const span_bits &bits, uint32_t index) {
    const uint32_t words[] = {word_at(bits, index), word_at(bits, index + 1),
                              word_at(bits, index + 2), word_at(bits, index + 3)};
    for (uint32_t left = dynamic_beginnings(words[0], words[1]); left != 0;) {
        const uint32_t bit = hr_highest_bit(left);
        left ^= 1U << bit;
        if (is_complete_precode(precode_lengths(__funnelshift_r(words[0], words[1], bit),
                                                __funnelshift_r(words[1], words[2], bit),
                                                __funnelshift_r(words[2], words[3], bit)))) {
            const uint32_t place = atomicAdd(&shared.suspect_count, 1U);
            if (place < MOST_SUSPECTS) {
                shared.suspects[place] = 32 * index + bit;
            }
        }
    }
}

HR_DEVICE void find_dynamic(find_shared &shared, const span_bits &bits, uint32_t first_word) {
    if (threadIdx.x == 0) {
        shared.suspect_count = 0;
    }
    __syncthreads();
    const uint32_t end = min(first_word + STRETCH_WORDS, bits.word_count);
#pragma unroll 1
    for (uint32_t index = first_word + threadIdx.x; index < end; index += HR_FIND_THREADS) {
        list_suspects(shared, bits, index);
    }
    __syncthreads();
    const uint32_t count = min(shared.suspect_count, MOST_SUSPECTS);
#pragma unroll 1
    for (uint32_t place = threadIdx.x; place < count; place += HR_FIND_THREADS) {
        if (has_valid_codes(bits, shared.suspects[place])) {
            atomicMin(&shared.found, shared.suspects[place]);
        }
    }
}

HR_DEVICE uint64_t find_start(find_shared &shared, const hr_encoded &encoded, uint32_t span) {
    const uint64_t first = span * SPAN_BITS;
    const span_bits bits = {encoded.words + first / 32,
                            static_cast<uint32_t>(hr_divide_up(encoded.end - first, 32))};
    __syncthreads();
    if (threadIdx.x == 0) {
        shared.found = NOT_FOUND;
    }
    __syncthreads();
    find_stored(shared, bits);
    __syncthreads();
    for (uint32_t word = 0; word < SPAN_WORDS && shared.found == NOT_FOUND; word += STRETCH_WORDS) {
        find_dynamic(shared, bits, word);
        __syncthreads();
    }
    const bool is_found = shared.found != NOT_FOUND && first + shared.found < encoded.end;
    return is_found ? first + shared.found : HR_NO_POSITION;
}

/* The first span starts where the stream does. */
HR_DEVICE uint64_t open_stream(const hr_decode_params &params, const split_tile &split) {
    const hr_tile &tile = split.tile;
    if (threadIdx.x == 0) {
        *split.state = {};
    }
    uint32_t length = 0;
    const hr_fault fault =
        hr_read_wrapper(tile.codec, params.encoded + tile.offset, tile.size, &length);
    if (fault != HR_FAULT_NONE) {
        fail_split(params, split, fault);
        return HR_NO_POSITION;
    }
    return split.encoded.begin + 8ULL * length;
}

HR_KERNEL(hr_split_find, hr_decode_params, HR_FIND_THREADS, 5) {
    __shared__ find_shared shared;
    const split_tile split = split_tile_of(params);
    for (uint32_t span = split.first; split.tile.is_split && span < split.span_count;
         span += split.step) {
        const uint64_t start =
            span == 0 ? open_stream(params, split) : find_start(shared, split.encoded, span);
        if (threadIdx.x == 0) {
            split.spans[span] = {start, 0, 0, 0, HR_UNCONFIRMED, 0};
        }
    }
}
