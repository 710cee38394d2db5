#include "codecs/inflate_part.h"

/* A part of 256 KiB fits unless it has shrunk to under a quarter, and then it is mostly long
 * matches, which are quick. */
#define CAPACITY ((size_t)1 << 20)
#define LONGEST_STORED_BLOCK 65535U /* which also covers a match and what its copy overshoots */

#define TABLE_BITS 11U
#define TABLE_SIZE (1U << TABLE_BITS)
#define FIRST_MARKER 256U

/* A table entry: bits 0-5 count the code's bits with its extra bits, 8-11 count the code's bits
 * alone, 12-14 are flags, and 16-31 hold a value, to which the extra bits are added. An entry of
 * zero is for no code at all, or for one longer than the table's index. */
#define IS_LITERAL 0x1000U
#define IS_MATCH 0x2000U /* a length or a distance */
#define IS_END 0x4000U

typedef struct code {
    uint32_t table[TABLE_SIZE];
    uint32_t sorted[HR_LITERAL_SYMBOLS]; /* entries, in the order of their codes */
    uint32_t counts[HR_LONGEST_CODE + 1];
} code;

struct hr_part_inflater {
    hr_deflate_stream stream;
    uint64_t position;
    bool is_in_block;
    bool is_last;
    code literals;
    code distances;
    uint8_t meanings[FIRST_MARKER + HR_INFLATE_HISTORY];
    uint16_t entries[HR_INFLATE_HISTORY + CAPACITY + LONGEST_STORED_BLOCK];
};

static uint32_t make_entry(uint32_t flags, uint32_t value, uint32_t length, uint32_t extra) {
    return value << 16 | flags | length << 8 | (length + extra);
}

static uint32_t literal_entry(uint32_t symbol, uint32_t length) {
    if (symbol <= 256) {
        return make_entry(symbol < 256 ? IS_LITERAL : IS_END, symbol, length, 0);
    }
    const uint32_t index = symbol - 257;
    return index > 28 ? 0
                      : make_entry(IS_MATCH, hr_length_base(index), length, hr_length_extra(index));
}

static uint32_t distance_entry(uint32_t symbol, uint32_t length) {
    return symbol >= 30
               ? 0
               : make_entry(IS_MATCH, hr_distance_base(symbol), length, hr_distance_extra(symbol));
}

static void build_code(code *built, const uint8_t *lengths, uint32_t count,
                       uint32_t (*entry_of)(uint32_t, uint32_t)) {
    memset(built->counts, 0, sizeof built->counts);
    for (uint32_t symbol = 0; symbol < count; symbol++) {
        built->counts[lengths[symbol]]++;
    }
    uint32_t places[HR_LONGEST_CODE + 1] = {0};
    for (uint32_t length = 2; length <= HR_LONGEST_CODE; length++) {
        places[length] = places[length - 1] + built->counts[length - 1];
    }
    for (uint32_t symbol = 0; symbol < count; symbol++) {
        if (lengths[symbol] != 0) {
            built->sorted[places[lengths[symbol]]++] = entry_of(symbol, lengths[symbol]);
        }
    }
    /* The table for each length is two of that for the length before, and its own codes. */
    const uint32_t *next = built->sorted;
    uint32_t bits = 0;
    built->table[0] = 0;
    for (uint32_t length = 1; length <= TABLE_BITS; length++) {
        const size_t half = (size_t)1 << (length - 1);
        memcpy(built->table + half, built->table, half * sizeof *built->table);
        for (uint32_t left = built->counts[length]; left > 0; left--) {
            built->table[bits] = *next++;
            bits = hr_deflate_next_code(bits, length);
        }
    }
}

static uint32_t search_code(const code *searched, uint64_t bits) {
    uint32_t rank = 0; /* among the patterns of this length that no shorter code has taken */
    uint32_t place = 0;
    for (uint32_t length = 1; length <= HR_LONGEST_CODE; length++, bits >>= 1) {
        rank = rank << 1 | (bits & 1);
        if (rank < searched->counts[length]) {
            return searched->sorted[place + rank];
        }
        rank -= searched->counts[length];
        place += searched->counts[length];
    }
    return 0;
}

HR_INLINE uint32_t look_up(const code *searched, uint64_t bits) {
    const uint32_t entry = searched->table[bits % TABLE_SIZE];
    return __builtin_expect(entry != 0, 1) ? entry : search_code(searched, bits);
}

HR_INLINE size_t value_of(uint32_t entry, uint64_t bits) {
    return (entry >> 16) + ((bits & ~(UINT64_MAX << entry % 64)) >> (entry >> 8 & 15));
}

/* It may write up to 15 entries more. */
HR_INLINE void copy_match(uint16_t *to, size_t length, size_t distance) {
    enum {
        VECTOR = 8
    };
    const uint16_t *end = to + length;
    if (distance < VECTOR) {
        /* Once a vector's worth is there, a multiple of the distance serves as well. */
        static const uint8_t multiples[VECTOR] = {0, 8, 8, 9, 8, 10, 12, 14};
        for (size_t item = 0; item < VECTOR; item++, to++) {
            *to = *(to - distance);
        }
        distance = multiples[distance];
    } else {
        memcpy(to, to - distance, VECTOR * sizeof *to);
        to += VECTOR;
    }
    do {
        memcpy(to, to - distance, VECTOR * sizeof *to);
        to += VECTOR;
    } while (to < end);
}

/* Decodes until the block ends or the entries are full. False if the stream is invalid. */
static bool decode_symbols(hr_part_inflater *self, const uint16_t *oldest, uint16_t **next) {
    const uint8_t *bytes = self->stream.bytes;
    const uint64_t end = self->stream.end;
    const uint16_t *full = self->entries + HR_INFLATE_HISTORY + CAPACITY;
    uint64_t position = self->position;
    uint16_t *out = *next;
    while (out < full && position <= end) {
        uint64_t bits = hr_deflate_peek(bytes, position);
        uint32_t entry = look_up(&self->literals, bits);
        if ((entry & IS_LITERAL) != 0) {
            /* One word has the bits for the longest code and three of the table's. */
            for (uint32_t turn = 0; turn < 4 && (entry & IS_LITERAL) != 0; turn++) {
                *out++ = (uint16_t)(entry >> 16);
                position += entry % 64;
                bits >>= entry % 64;
                entry = self->literals.table[bits % TABLE_SIZE];
            }
            continue;
        }
        position += entry % 64;
        if ((entry & IS_MATCH) == 0) {
            self->is_in_block = (entry & IS_END) == 0;
            position = self->is_in_block ? UINT64_MAX : position;
            break;
        }
        const size_t length = value_of(entry, bits);
        bits >>= entry % 64;
        entry = look_up(&self->distances, bits);
        position += entry % 64;
        const size_t distance = value_of(entry, bits);
        if (distance - 1 >= (size_t)(out - oldest)) {
            return false;
        }
        copy_match(out, length, distance);
        out += length;
    }
    self->position = position;
    *next = out;
    return position <= end;
}

static void widen(uint16_t *restrict to, const uint8_t *restrict from, size_t count) {
    for (size_t index = 0; index < count; index++) {
        to[index] = from[index];
    }
}

/* Reads a header, and the bytes too of a stored block. */
static bool start_block(hr_part_inflater *self, uint16_t **next) {
    hr_deflate_header header;
    if (!hr_deflate_read_header(&self->stream, self->position, &header)) {
        return false;
    }
    self->is_last = header.is_last;
    self->is_in_block = !header.is_stored;
    self->position = header.contents + 8ULL * header.stored_bytes;
    if (header.is_stored) {
        widen(*next, self->stream.bytes + header.contents / 8, header.stored_bytes);
        *next += header.stored_bytes;
    } else {
        build_code(&self->literals, header.literal_lengths, HR_LITERAL_SYMBOLS, literal_entry);
        build_code(&self->distances, header.distance_lengths, HR_DISTANCE_SYMBOLS, distance_entry);
    }
    return true;
}

/* The last `history` entries before the first new one have been set. */
static hr_part_progress inflate_to(hr_part_inflater *self, uint64_t goal, size_t history) {
    uint16_t *first = self->entries + HR_INFLATE_HISTORY;
    uint16_t *next = first;
    hr_part_state state = HR_PART_FULL;
    while (state == HR_PART_FULL && next < first + CAPACITY) {
        if (self->is_in_block) {
            state = decode_symbols(self, first - history, &next) ? state : HR_PART_INVALID;
        } else if (self->is_last) {
            state = HR_PART_ENDED;
        } else {
            self->position = hr_deflate_skip_padding(&self->stream, self->position);
            state = self->position >= goal     ? HR_PART_ARRIVED
                    : start_block(self, &next) ? state
                                               : HR_PART_INVALID;
        }
    }
    return (hr_part_progress){state, self->position, (size_t)(next - first)};
}

size_t hr_part_inflater_bytes(void) {
    return sizeof(hr_part_inflater);
}

void hr_part_seek(hr_part_inflater *self, const hr_deflate_stream *stream, uint64_t position) {
    self->stream = *stream;
    self->position = position;
    self->is_in_block = false;
    self->is_last = false;
    for (uint32_t byte = 0; byte < FIRST_MARKER; byte++) {
        self->meanings[byte] = (uint8_t)byte;
    }
}

hr_part_progress hr_part_guess(hr_part_inflater *self, uint64_t goal) {
    for (uint32_t place = 0; place < HR_INFLATE_HISTORY; place++) {
        self->entries[place] = (uint16_t)(FIRST_MARKER + place);
    }
    return inflate_to(self, goal, HR_INFLATE_HISTORY);
}

hr_part_progress hr_part_inflate(hr_part_inflater *self, uint64_t goal, const uint8_t *output,
                                 size_t length) {
    const size_t history = hr_min_u64(length, HR_INFLATE_HISTORY);
    widen(self->entries + HR_INFLATE_HISTORY - history, output + length - history, history);
    return inflate_to(self, goal, history);
}

void hr_part_learn_history(hr_part_inflater *self, const uint8_t *end) {
    memcpy(self->meanings + FIRST_MARKER, end - HR_INFLATE_HISTORY, HR_INFLATE_HISTORY);
}

/* False if any of the entries is a marker. */
static bool narrow(uint8_t *restrict to, const uint16_t *restrict from, size_t count) {
    uint16_t all_bits = 0;
    for (size_t index = 0; index < count; index++) {
        to[index] = (uint8_t)from[index];
        all_bits |= from[index];
    }
    return all_bits < FIRST_MARKER;
}

void hr_part_store(const hr_part_inflater *self, size_t from, size_t until, uint8_t *bytes) {
    const uint16_t *entries = self->entries + HR_INFLATE_HISTORY;
    for (size_t end = 0; from < until; from = end) {
        end = hr_min_u64(from + 256, until);
        if (!narrow(bytes + from, entries + from, end - from)) {
            for (size_t index = from; index < end; index++) {
                bytes[index] = self->meanings[entries[index]];
            }
        }
    }
}
