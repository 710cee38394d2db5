/* Inflating each part of a split tile without knowing the bytes before it. */
#include "codecs/inflate_blocks.cuh"
#include "codecs/split.cuh"

/* A finished entry is a literal or a marker, and its high half is the byte's tag. */
struct part_output : inflate_output {
    static constexpr bool is_large = true;
    uint8_t *tags;
    uint32_t marked; /* as in hr_part, for this thread's bytes */
    /* The part has the symbols and stored bytes that start between these two positions. */
    uint64_t from;
    uint64_t until;
};

HR_DEVICE uint32_t stored_entry(const part_output &output, uint32_t at) {
    const uint32_t own = max(at, output.start);
    const uint32_t entry = output.tags[own] << 8 | output.bytes[own];
    return at < output.start ? at + HR_INFLATE_HISTORY - output.start : entry;
}

HR_DEVICE void store_finished(part_output &output, uint32_t at, const entry_pairs &entries) {
    at += output.window_start;
    store_halves<0>(output.bytes + at, entries);
    store_halves<1>(output.tags + at, entries);
    output.marked = are_literals(entries) ? output.marked : at + ENTRIES_PER_THREAD - output.start;
}

HR_DEVICE void take_bytes(hr_inflate_shared &shared, const inflate_input &input, uint32_t count,
                          part_output &output) {
    const uint64_t from = hr_max_u64(position_of(input) - 8ULL * count, output.from);
    const uint64_t until = hr_min_u64(position_of(input), output.until);
    write_bytes(shared, hr_byte_at(input.encoded, from), (until - from) / 8, output);
}

HR_DEVICE void start_symbols(hr_inflate_shared &shared, inflate_input &input,
                             const part_output &output) {
    if (position_of(input) < output.from) {
        stage(shared, input, output.from);
    }
}

HR_DEVICE uint32_t bits_wanted(const inflate_input &input, const part_output &output) {
    const uint64_t left = output.until - hr_min_u64(position_of(input), output.until);
    return min(static_cast<uint32_t>(hr_min_u64(left, UINT32_MAX)), LONGEST_ROUND_BITS);
}

/* A match that runs on into the next part starts a window that is never flushed. */
HR_DEVICE hr_fault write_part(hr_inflate_shared &shared, const split_tile &split, uint32_t index,
                              bool is_last_part) {
    hr_part &part = split.parts[index];
    const uint32_t start = index * split.part_bytes;
    part_output output = {{split.bytes, UINT32_MAX, start + part.carried_length, start, start},
                          split.tags,
                          0,
                          part.position,
                          is_last_part ? HR_NO_POSITION : split.parts[index + 1].position};
    inflate_input input = {split.encoded, 0, 0, 0};
    __syncthreads();
    clear_window(shared, output);
    stage(shared, input, part.header);
    if (threadIdx.x == 0 && part.carried_length > 0) {
        shared.window[0] = part.carried_distance;
    }
    __syncthreads();
    for (bool is_last = false; !is_last && position_of(input) < output.until;) {
        const hr_fault fault = decode_block(shared, input, output, is_last);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
    }
    if (is_last_part) {
        flush_window(shared, output, output.length - output.window_start);
    }
    if (output.marked > 0) {
        atomicMax(&part.marked, output.marked);
    }
    return HR_FAULT_NONE;
}

/* The walks have measured every symbol, so the output needs no bound here, and the only fault left
 * is a match from before the stream. */
HR_KERNEL(hr_split_write, hr_decode_params, HR_INFLATE_THREADS, HR_INFLATE_RESIDENT_BLOCKS) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const split_tile split = split_tile_of(params);
    const uint32_t count = has_parts(split) ? count_parts(split) : 0;
    for (uint32_t index = split.first; index < count; index += split.step) {
        const hr_fault fault = write_part(shared, split, index, index + 1 == count);
        if (fault != HR_FAULT_NONE) {
            fail_split(params, split, fault);
        }
    }
}
