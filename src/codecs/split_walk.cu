/* Walking through a split tile's stream without writing anything, to learn where its parts begin.
 */
#include "codecs/inflate_blocks.cuh"
#include "codecs/split.cuh"

/* A survey gives up once it has passed this many starts without coming to one. Otherwise false
 * starts could have every span's survey go through the whole stream. */
#define MOST_STARTS_PASSED 8U

/* An output that is only counted. A survey counts from its own start, and has no `parts`. */
struct counted_output : inflate_output {
    static constexpr bool is_large = true;
    hr_part *parts;
    uint32_t part_bytes;
    uint64_t header; /* of the current DEFLATE block */
};

HR_DEVICE uint32_t next_boundary(const counted_output &output, uint32_t at) {
    return (at + output.part_bytes - 1) & (0 - output.part_bytes);
}

HR_DEVICE void take_bytes(hr_inflate_shared &, const inflate_input &input, uint32_t count,
                          counted_output &output) {
    const uint32_t end = output.length + count;
    for (uint32_t boundary = next_boundary(output, output.length);
         output.parts != nullptr && threadIdx.x == 0 && boundary < end;
         boundary += output.part_bytes) {
        output.parts[boundary / output.part_bytes] = {
            output.header, position_of(input) - 8ULL * (end - boundary), 0, 0, 0};
    }
    output.length = end;
}

/* Moves past a literal or a match, and returns its length. */
HR_DEVICE uint32_t skip_symbol(const hr_inflate_shared &shared, uint32_t &position,
                               uint32_t &distance) {
    uint32_t bits = peek(shared, position);
    uint32_t entry = look_up_literal(shared, bits);
    if ((entry & ENTRY_IS_LONG) != 0) {
        entry = look_up_long_literal(shared, bits);
    }
    position += entry_bits(entry);
    if ((entry & ENTRY_IS_MATCH) == 0) {
        return 1;
    }
    const uint32_t length = entry_value(entry, bits);
    bits = peek(shared, position);
    entry = look_up_distance(shared, bits);
    position += entry_bits(entry);
    distance = entry_value(entry, bits);
    return length;
}

HR_DEVICE hr_fault take_pieces(hr_inflate_shared &shared, const inflate_input &input,
                               const piece &mine, counted_output &output) {
    uint32_t total = 0;
    uint32_t at = output.length + block_exclusive_sum(shared, mine.bytes, total);
    if (total > output.capacity - output.length) {
        return HR_FAULT_TOO_LONG;
    }
    output.length += total;
    const uint32_t end = at + mine.bytes;
    uint32_t position = mine.begin;
    for (uint32_t boundary = next_boundary(output, at); output.parts != nullptr && boundary < end;
         boundary += output.part_bytes) {
        uint32_t distance = 0;
        while (at < boundary) {
            at += skip_symbol(shared, position, distance);
        }
        output.parts[boundary / output.part_bytes] = {output.header, input.staged_from + position,
                                                      at - boundary, distance, 0};
    }
    __syncthreads(); /* the next block's header overwrites the tables */
    return HR_FAULT_NONE;
}

/* Where the block at the input would have been found: a stored one, after its padding. */
HR_DEVICE uint64_t start_as_found(hr_inflate_shared &shared, inflate_input &input) {
    make_room(shared, input, LONGEST_HEADER_BITS);
    const uint32_t padding = (0 - (input.position + 3)) % 8;
    const bool is_stored =
        input.position + 3 <= input.end && bits_at(shared, input.position, 3 + padding) == 0;
    return position_of(input) + (is_stored ? padding : 0);
}

struct walk {
    inflate_input input;
    counted_output output;
    uint32_t blocks;
    uint32_t reached; /* the span whose start ended the walk, or 0 */
};

/* Goes from a span's start to a later one's or to the end of the stream, unless it gives up. */
template <bool Confirmed>
HR_DEVICE hr_fault walk_from(hr_inflate_shared &shared, const split_tile &split, uint32_t span,
                             walk &self) {
    stage(shared, self.input, split.spans[span].start);
    uint32_t unseen = span + 1; /* the first span whose start may still lie ahead */
    uint32_t passed = 0;
    for (bool is_last = false; !is_last && (Confirmed || passed < MOST_STARTS_PASSED);
         self.blocks++) {
        const uint64_t start = start_as_found(shared, self.input);
        for (; unseen < split.span_count && unseen <= start / SPAN_BITS; unseen++) {
            const hr_span &other = split.spans[unseen];
            if (other.start == start && (!Confirmed || other.bytes_before != HR_UNCONFIRMED)) {
                self.reached = unseen;
                return HR_FAULT_NONE;
            }
            if (other.start != HR_NO_POSITION && other.start > start) {
                break;
            }
            passed += other.start != HR_NO_POSITION;
        }
        self.output.header = position_of(self.input);
        const hr_fault fault = are_too_many_blocks(self.blocks, self.output.length)
                                   ? HR_FAULT_TINY_BLOCKS
                                   : decode_block(shared, self.input, self.output, is_last);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
    }
    return HR_FAULT_NONE;
}

/* A fault here may only mean a false start. If not, hr_split_locate meets it again. */
HR_KERNEL(hr_split_survey, hr_decode_params, HR_INFLATE_THREADS, HR_INFLATE_RESIDENT_BLOCKS) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const split_tile split = split_tile_of(params);
    for (uint32_t index = split.first; split.tile.is_split && index + 1 < split.span_count;
         index += split.step) {
        hr_span &span = split.spans[index];
        if (span.start == HR_NO_POSITION) {
            continue;
        }
        walk self = {{split.encoded, 0, 0, 0},
                     {{nullptr, split.capacity, 0, 0, 0}, nullptr, split.part_bytes, 0},
                     0,
                     0};
        (void)walk_from<false>(shared, split, index, self);
        if (threadIdx.x == 0) {
            span.next = self.reached;
            span.bytes = self.output.length;
            span.blocks = self.blocks;
        }
    }
}

/* One warp for each tile follows the surveys, holding 32 of them at a time. The last start that it
 * confirms is left with all the rest of the stream. */
HR_KERNEL(hr_split_link, hr_decode_params, HR_LINK_THREADS, 1) {
    const split_tile split = split_tile_of(params);
    if (!has_parts(split)) {
        return;
    }
    uint32_t bytes = 0;
    uint32_t blocks = 0;
    uint32_t current = 0;
    for (bool ended = false; !ended;) {
        const uint32_t first = current;
        const uint32_t own = first + threadIdx.x;
        const hr_span held = own < split.span_count ? split.spans[own] : hr_span{};
        while (!ended && current - first < HR_WARP) {
            if (own == current) {
                split.spans[own].bytes_before = bytes;
                split.spans[own].blocks_before = blocks;
            }
            bytes += __shfl_sync(HR_ALL_LANES, held.bytes, current - first);
            blocks += __shfl_sync(HR_ALL_LANES, held.blocks, current - first);
            current = __shfl_sync(HR_ALL_LANES, held.next, current - first);
            ended = current == 0 || bytes > split.capacity;
        }
    }
}

/* These walks together cover the stream once, and know their places in the output. */
HR_KERNEL(hr_split_locate, hr_decode_params, HR_INFLATE_THREADS, HR_INFLATE_RESIDENT_BLOCKS) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const split_tile split = split_tile_of(params);
    for (uint32_t index = split.first; split.tile.is_split && index < split.span_count;
         index += split.step) {
        const hr_span &span = split.spans[index];
        if (span.bytes_before == HR_UNCONFIRMED) {
            continue;
        }
        walk self = {
            {split.encoded, 0, 0, 0},
            {{nullptr, split.capacity, span.bytes_before, 0, 0}, split.parts, split.part_bytes, 0},
            span.blocks_before,
            0};
        const hr_fault fault = walk_from<true>(shared, split, index, self);
        if (fault != HR_FAULT_NONE) {
            fail_split(params, split, fault);
        } else if (self.reached == 0 && threadIdx.x == 0) {
            split.state->trailer = hr_round_up(position_of(self.input), 8);
            split.state->length = self.output.length;
        }
    }
}
