#include "codecs/deflate_header.h"

#define END_OF_BLOCK 256U
#define PRECODE_PATTERNS (1U << HR_PRECODE_TABLE_BITS)
#define ALL_PATTERNS (1U << HR_LONGEST_CODE)

static uint32_t precode_count(uint64_t header) {
    return 4 + (header >> 13 & 15);
}

static uint64_t precode_lengths(const uint8_t *bytes, uint64_t position) {
    const uint32_t count = precode_count(hr_deflate_peek(bytes, position));
    return hr_deflate_peek(bytes, position + 17) & ~(UINT64_MAX << 3 * count);
}

/* The patterns of 7 bits that two of a precode's lengths take. */
#define AFTER(other)                                                                               \
    (other), (other) + 64, (other) + 32, (other) + 16, (other) + 8, (other) + 4, (other) + 2,      \
        (other) + 1
static const uint8_t patterns_of_two[] = {AFTER(0), AFTER(64), AFTER(32), AFTER(16),
                                          AFTER(8), AFTER(4),  AFTER(2),  AFTER(1)};

static bool is_complete_precode(uint64_t lengths) {
    uint32_t patterns = 0;
    for (uint32_t place = 0; place < HR_PRECODE_SYMBOLS; place += 2) {
        patterns += patterns_of_two[lengths >> 3 * place & 63];
    }
    return patterns == PRECODE_PATTERNS;
}

/* Each entry is 8 x a symbol, plus the length of its code. */
static void build_precode(uint64_t lengths, uint8_t table[PRECODE_PATTERNS]) {
    uint32_t code = 0;
    for (uint32_t length = 1; length <= HR_PRECODE_TABLE_BITS; length++) {
        for (uint32_t symbol = 0; symbol < HR_PRECODE_SYMBOLS; symbol++) {
            if ((lengths >> 3 * hr_precode_place(symbol) & 7) != length) {
                continue;
            }
            for (uint32_t bits = code; bits < PRECODE_PATTERNS; bits += 1U << length) {
                table[bits] = (uint8_t)(8 * symbol + length);
            }
            code = hr_deflate_next_code(code, length);
        }
    }
}

/* Only a code with no symbol or with one of one bit may leave patterns unused. */
static bool is_valid_code(const uint8_t *lengths, uint32_t count) {
    uint32_t patterns = 0;
    uint32_t total = 0;
    for (uint32_t symbol = 0; symbol < count; symbol++) {
        patterns += lengths[symbol] != 0 ? ALL_PATTERNS >> lengths[symbol] : 0;
        total += lengths[symbol];
    }
    return patterns == ALL_PATTERNS || total <= 1;
}

static bool read_dynamic(const uint8_t *bytes, uint64_t position, hr_deflate_header *header) {
    const uint64_t start = hr_deflate_peek(bytes, position);
    const uint32_t literals = 257 + (start >> 3 & 31);
    const uint32_t distances = 1 + (start >> 8 & 31);
    const uint64_t precode = precode_lengths(bytes, position);
    if (literals > 286 || distances > 30 || !is_complete_precode(precode)) {
        return false;
    }
    uint8_t table[PRECODE_PATTERNS] = {0};
    build_precode(precode, table);
    position += 17 + 3 * precode_count(start);
    uint8_t lengths[HR_LITERAL_SYMBOLS + HR_DISTANCE_SYMBOLS] = {0};
    for (uint32_t done = 0; done < literals + distances;) {
        const uint64_t bits = hr_deflate_peek(bytes, position);
        const uint32_t symbol = table[bits % PRECODE_PATTERNS] / 8;
        const uint32_t used = table[bits % PRECODE_PATTERNS] % 8;
        position += used;
        if (symbol < 16) {
            lengths[done++] = (uint8_t)symbol;
            continue;
        }
        const uint32_t extra = symbol == 18 ? 7 : symbol - 14;
        const uint32_t repeats = (symbol == 18 ? 11 : 3) + (uint32_t)(bits >> used) % (1U << extra);
        if (repeats > literals + distances - done || (symbol == 16 && done == 0)) {
            return false;
        }
        memset(lengths + done, symbol == 16 ? lengths[done - 1] : 0, repeats);
        done += repeats;
        position += extra;
    }
    header->contents = position;
    memcpy(header->literal_lengths, lengths, literals);
    memcpy(header->distance_lengths, lengths + literals, distances);
    return lengths[END_OF_BLOCK] != 0 && is_valid_code(lengths, literals) &&
           is_valid_code(lengths + literals, distances);
}

static bool is_length_and_complement(uint64_t bits) {
    return ((bits ^ bits >> 16) & 0xffff) == 0xffff;
}

bool hr_deflate_read_header(const hr_deflate_stream *stream, uint64_t position,
                            hr_deflate_header *header) {
    const uint64_t bits = hr_deflate_peek(stream->bytes, position);
    const uint32_t type = bits >> 1 & 3;
    *header = (hr_deflate_header){
        .contents = position + 3, .is_last = (bits & 1) != 0, .is_stored = type == 0};
    bool valid = type == 1;
    if (type == 0) {
        header->contents = hr_round_up(position + 3, 8) + 32;
        const uint64_t lengths = hr_deflate_peek(stream->bytes, header->contents - 32);
        header->stored_bytes = lengths & 0xffff;
        valid = is_length_and_complement(lengths);
    } else if (type == 1) {
        memset(header->literal_lengths, 8, HR_LITERAL_SYMBOLS);
        memset(header->literal_lengths + 144, 9, 256 - 144);
        memset(header->literal_lengths + 256, 7, 280 - 256);
        memset(header->distance_lengths, 5, HR_DISTANCE_SYMBOLS);
    } else if (type == 2) {
        valid = read_dynamic(stream->bytes, position, header);
    }
    return valid && header->contents + 8ULL * header->stored_bytes <= stream->end;
}

uint64_t hr_deflate_skip_padding(const hr_deflate_stream *stream, uint64_t position) {
    const uint64_t padding = (0 - (position + 3)) % 8;
    const bool is_stored = hr_deflate_peek(stream->bytes, position) % (8U << padding) == 0;
    return is_stored && position + padding < stream->end ? position + padding : position;
}

/* Noise has a length and its complement every 64 KiB, and anything passes for a fixed block. So
 * what follows a stored block must be of another type, and valid too. */
static bool seems_to_start(const hr_deflate_stream *stream, uint64_t position) {
    hr_deflate_header header;
    if (position >= stream->end || !hr_deflate_read_header(stream, position, &header)) {
        return false;
    }
    const uint64_t next = header.contents + 8ULL * header.stored_bytes;
    return !header.is_stored || ((hr_deflate_peek(stream->bytes, next) & 2) == 0 &&
                                 hr_deflate_read_header(stream, next, &header));
}

uint64_t hr_deflate_find_block(const hr_deflate_stream *stream, uint64_t from, uint64_t until) {
    enum {
        STEP = 4 /* bytes, so that one word also has the bits that follow each of theirs */
    };
    /* Noise has one complete precode in over 100 bytes. Input with many more is not worth the time.
     */
    int64_t patience = (int64_t)(until - from) / 16;
    const uint64_t end = hr_min_u64(8 * until, stream->end);
    for (uint64_t first = 8 * from; first < end && patience > 0; first += 8ULL * STEP) {
        const uint64_t bits = hr_deflate_peek(stream->bytes, first);
        /* Bit k: from bit k on there is the dynamic type, and two counts of symbols below 30. */
        uint32_t suspects =
            (uint32_t)(~(bits >> 1) & bits >> 2 & ~(bits >> 4 & bits >> 5 & bits >> 6 & bits >> 7) &
                       ~(bits >> 9 & bits >> 10 & bits >> 11 & bits >> 12));
        for (; suspects != 0; suspects &= suspects - 1) {
            const uint64_t position = first + (uint64_t)__builtin_ctz(suspects);
            if (!is_complete_precode(precode_lengths(stream->bytes, position))) {
                continue;
            }
            if (seems_to_start(stream, position)) {
                return position;
            }
            patience--;
        }
        for (uint32_t bit = 5; bit < 8 * STEP; bit += 8) {
            if (is_length_and_complement(bits >> (bit + 3)) && (bits >> bit & 7) == 0 &&
                seems_to_start(stream, first + bit)) {
                return first + bit;
            }
        }
    }
    return stream->end;
}
