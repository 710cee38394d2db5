/* Decoding a Huffman block's symbols in parallel, a few KiB of input in each round.
 *
 * Each thread takes one piece of the input, without knowing where its first symbol starts. But a
 * Huffman decoder that starts anywhere soon falls into step (Weissenberger and Schmidt, 2018), so
 * each thread starts early, and decodes again only if it did not start where its neighbour ended.
 * Once all agree, a prefix sum gives each piece's place in the output, and a last pass writes it.
 */
#ifndef HR_CODECS_INFLATE_ROUND_CUH
#define HR_CODECS_INFLATE_ROUND_CUH

#include "codecs/inflate_huffman.cuh"
#include "codecs/inflate_window.cuh"

#define LONGEST_ROUND_BITS (32U * HR_INFLATE_THREADS * HR_INFLATE_PIECE_WORDS)

/* How early a thread starts. On sky images anything from 256 to 512 is as fast. */
#define RUN_UP_BITS 384U

/* Two of the longest symbols. A short stream has fewer pieces rather than shorter ones. */
#define SHORTEST_PIECE_WORDS 3U

/* A piece's end is a position, with a stop_reason from this bit up. */
#define STOP_SHIFT 30U
#define POSITION_MASK ((1U << STOP_SHIFT) - 1)

/* The symbols that start from `begin` up to `limit`. */
struct piece {
    uint32_t begin;
    uint32_t limit;
    uint32_t end;
    uint32_t bytes;
};

/* The three passes below take up to two symbols a step: a short literal, if one comes first, and
 * then any symbol. A warp pays for every branch that any lane takes, and this halves the branches.
 */
static_assert(HR_LITERAL_TABLE_BITS + HR_LONGEST_CODE + 5 <= 32, "both come from one peek");

/* Guesses at the first symbol that starts at or after `limit`. Wrong guesses meet invalid codes and
 * ends of blocks all the time, so it passes over them. */
HR_DEVICE uint32_t run_up(const hr_inflate_shared &shared, uint32_t position, uint32_t limit) {
    while (position < limit) {
        uint32_t bits = peek(shared, position);
        uint32_t entry = look_up_literal(shared, bits);
        if ((entry & ENTRY_FLAGS) == 0 && position + entry_bits(entry) < limit) {
            position += entry_bits(entry);
            bits >>= entry_bits(entry);
            entry = look_up_literal(shared, bits);
        }
        position += entry_bits(entry);
        if ((entry & (ENTRY_IS_MATCH | ENTRY_IS_LONG)) != 0) {
            if ((entry & ENTRY_IS_LONG) != 0) {
                entry = look_up_long_literal(shared, bits);
                position += entry_bits(entry);
            }
            if ((entry & ENTRY_IS_MATCH) != 0) {
                position += entry_bits(look_up_distance(shared, peek(shared, position)));
            }
        }
    }
    return position;
}

/* How many times the symbol from `start` to `position` comes again before `limit`, or a few less.
 * A long run of one byte is one match over and over, in which a wrong guess may never fall into
 * step. The pieces then settle one by one, so they had better be quick. */
HR_DEVICE uint32_t count_repeats(const hr_inflate_shared &shared, uint32_t start, uint32_t position,
                                 uint32_t limit) {
    uint32_t same = 0;
    while (position + same + 32 <= limit &&
           peek(shared, start + same) == peek(shared, position + same)) {
        same += 32;
    }
    return same > 0 ? same / (position - start) : 0;
}

template <bool SkipsRuns>
HR_DEVICE void measure_piece(const hr_inflate_shared &shared, piece &mine) {
    uint32_t position = mine.begin;
    uint32_t bytes = 0;
    while (position < mine.limit) {
        uint32_t bits = peek(shared, position);
        uint32_t entry = look_up_literal(shared, bits);
        if ((entry & ENTRY_FLAGS) == 0 && position + entry_bits(entry) < mine.limit) {
            position += entry_bits(entry);
            bits >>= entry_bits(entry);
            entry = look_up_literal(shared, bits);
            bytes++;
        }
        position += entry_bits(entry);
        bytes++;
        if ((entry & ENTRY_FLAGS) != 0) {
            if ((entry & ENTRY_IS_LONG) != 0) {
                entry = look_up_long_literal(shared, bits);
                position += entry_bits(entry);
            }
            if ((entry & ENTRY_IS_MATCH) != 0) {
                const uint32_t start = position - entry_bits(entry);
                const uint32_t length = entry_value(entry, bits);
                bytes += length - 1;
                entry = look_up_distance(shared, peek(shared, position));
                position += entry_bits(entry);
                if (SkipsRuns && length == HR_LONGEST_MATCH && (entry & ENTRY_IS_STOP) == 0) {
                    const uint32_t repeats = count_repeats(shared, start, position, mine.limit);
                    bytes += repeats * HR_LONGEST_MATCH;
                    position += repeats * (position - start);
                }
            }
            if ((entry & ENTRY_IS_STOP) != 0) {
                position |= entry_base(entry) << STOP_SHIFT; /* which also ends the loop */
                bytes--;
            }
        }
    }
    mine.end = position;
    mine.bytes = bytes;
}

/* Measures pieces until each starts where the one before it ends, as far as the first that stops.
 * Returns the last thread whose piece counts. Each pass settles at least one more piece. */
template <bool SkipsRuns>
HR_DEVICE uint32_t agree_on_pieces(hr_inflate_shared &shared, piece &mine, uint32_t piece_count) {
    const uint32_t thread = ranked_thread();
    const uint32_t no_event = UINT32_MAX;
    const bool has_piece = thread < piece_count;
    for (bool stale = has_piece;;) {
        if (stale) {
            measure_piece<SkipsRuns>(shared, mine);
            shared.piece_ends[thread] = mine.end;
        }
        __syncthreads();
        const uint32_t before =
            has_piece && thread > 0 ? shared.piece_ends[thread - 1] : mine.begin;
        stale = before != mine.begin && before <= POSITION_MASK;
        mine.begin = stale ? before : mine.begin;

        /* An event is twice a thread's number, plus one if its piece stops rather than is stale. */
        const uint32_t eventful = __ballot_sync(HR_ALL_LANES, stale || mine.end > POSITION_MASK);
        if (hr_lane_index() == (eventful != 0 ? hr_lowest_bit(eventful) : 0)) {
            shared.warp_events[thread / HR_WARP] =
                eventful != 0 ? 2 * thread + (stale ? 0 : 1) : no_event;
        }
        __syncthreads();
        uint32_t first_event = no_event;
        for (const uint32_t event : shared.warp_events) {
            first_event = min(first_event, event);
        }
        if (first_event % 2 != 0) {
            return min(first_event / 2, piece_count - 1);
        }
    }
}

/* Returns the sum of `value` over threads of lower rank, and sets `total`. It synchronises once. */
HR_DEVICE uint32_t block_exclusive_sum(hr_inflate_shared &shared, uint32_t value, uint32_t &total) {
    const uint32_t thread = ranked_thread();
    const uint32_t inclusive = hr_warp_inclusive_sum(value);
    if (hr_lane_index() == HR_WARP - 1) {
        shared.warp_totals[thread / HR_WARP] = inclusive;
    }
    __syncthreads();
    uint32_t before = inclusive - value;
    total = 0;
    for (uint32_t warp = 0; warp < HR_INFLATE_WARPS; warp++) {
        before += warp < thread / HR_WARP ? shared.warp_totals[warp] : 0;
        total += shared.warp_totals[warp];
    }
    return before;
}

/* A thread's progress in writing its piece. Places count from the start of the window. */
struct piece_writer {
    uint32_t position;
    uint32_t at;
    uint32_t end;
    uint32_t carried; /* the distance of a match that ran past the last window, or 0 */
};

/* Writes as much as the window takes. False if a match reaches back before the stream. */
HR_DEVICE bool write_piece(hr_inflate_shared &shared, piece_writer &writer, uint32_t window_start) {
    if (writer.carried != 0) {
        shared.window[0] = writer.carried;
        writer.carried = 0;
    }
    bool valid = true;
    const uint32_t end = min(writer.end, HR_INFLATE_WINDOW);
    while (writer.at < end) {
        uint32_t bits = peek(shared, writer.position);
        uint32_t entry = look_up_literal(shared, bits);
        if ((entry & ENTRY_FLAGS) == 0 && writer.at + 1 < end) {
            shared.window[writer.at++] = entry_base(entry);
            writer.position += entry_bits(entry);
            bits >>= entry_bits(entry);
            entry = look_up_literal(shared, bits);
        }
        if ((entry & ENTRY_IS_LONG) != 0) {
            entry = look_up_long_literal(shared, bits);
        }
        writer.position += entry_bits(entry);
        const uint32_t first = writer.at++;
        uint32_t written = entry_base(entry);
        if ((entry & ENTRY_IS_MATCH) != 0) {
            const uint32_t last = first + entry_value(entry, bits) - 1;
            bits = peek(shared, writer.position);
            entry = look_up_distance(shared, bits);
            writer.position += entry_bits(entry);
            writer.at = last + 1;
            written = entry_value(entry, bits);
            valid &= written <= window_start + first;
            const uint32_t last_segment = last - last % WINDOW_SEGMENT;
            if (last_segment == HR_INFLATE_WINDOW) {
                writer.carried = written;
            } else if (last_segment > first) {
                shared.window[last_segment] = written;
            }
        }
        shared.window[first] = written;
    }
    return valid;
}

template <typename Output>
HR_DEVICE hr_fault write_pieces(hr_inflate_shared &shared, const piece &mine, Output &output) {
    uint32_t total = 0;
    const uint32_t before = block_exclusive_sum(shared, mine.bytes, total);
    if (total > output.capacity - output.length) {
        return HR_FAULT_TOO_LONG;
    }
    const uint32_t at = output.length - output.window_start + before;
    piece_writer writer = {mine.begin, at, at + mine.bytes, 0};
    output.length += total;
    for (;;) {
        if (__syncthreads_or(!write_piece(shared, writer, output.window_start)) != 0) {
            return HR_FAULT_DISTANCE;
        }
        if (output.length - output.window_start < HR_INFLATE_WINDOW) {
            return HR_FAULT_NONE;
        }
        advance_window(shared, output);
        writer.at -= min(writer.at, HR_INFLATE_WINDOW);
        writer.end -= min(writer.end, HR_INFLATE_WINDOW);
    }
}

/* Shares out the staged symbols that start from `position` up to `limit`, which is beyond it by at
 * most LONGEST_ROUND_BITS. `input_end` is where the stream's bytes end. */
template <bool SkipsRuns>
HR_DEVICE hr_fault measure_round(hr_inflate_shared &shared, uint32_t &position, uint32_t limit,
                                 uint32_t input_end, piece &mine, bool &block_ended) {
    const uint32_t words =
        (limit - position + 32 * HR_INFLATE_THREADS - 1) / (32 * HR_INFLATE_THREADS);
    const uint32_t piece_bits = 32 * max(words | 1, SHORTEST_PIECE_WORDS);
    const uint32_t piece_count = (limit - position + piece_bits - 1) / piece_bits;
    const uint32_t thread = ranked_thread();
    mine = {position, position, position, 0};
    if (thread < piece_count) {
        const uint32_t start = position + thread * piece_bits;
        mine.begin = run_up(shared, start - min(start - position, RUN_UP_BITS), start);
        mine.limit = min(start + piece_bits, limit);
    }
    const uint32_t last = agree_on_pieces<SkipsRuns>(shared, mine, piece_count);
    const uint32_t end = shared.piece_ends[last];
    position = end & POSITION_MASK;
    block_ended = end >> STOP_SHIFT == STOP_END_OF_BLOCK;
    if (position > input_end) {
        return HR_FAULT_TRUNCATED;
    }
    if (end >> STOP_SHIFT == STOP_INVALID) {
        return HR_FAULT_SYMBOL;
    }
    mine.bytes = thread <= last ? mine.bytes : 0;
    return HR_FAULT_NONE;
}

#endif
