/* The output of inflate, put together a window at a time in shared memory.
 *
 * Threads decode far apart, so a match cannot be copied when it is met: its source may not exist
 * yet. Each byte has a 16-bit entry instead. A literal is written as it is, and a match as its
 * distance at its first byte and zeros after. When the window is full, every byte of a match
 * becomes a pointer to its source, and the pointers are followed to literals. Chains of them run
 * thousands deep, so that is done in two steps, each of which has a short bound. */
#ifndef HR_CODECS_INFLATE_WINDOW_CUH
#define HR_CODECS_INFLATE_WINDOW_CUH

#include "codecs/inflate_resolve.cuh"

#define NOT_CONSTANT 1U

/* The output of a whole stream. Other kinds extend this, and overload the two functions below. */
struct inflate_output {
    static constexpr bool is_large = false; /* so that looking for long runs repays its 3% */
    uint8_t *bytes; /* aligned, with room for `capacity` rounded up to a whole vector */
    uint32_t capacity;
    uint32_t length;       /* so far, the window's part included */
    uint32_t window_start; /* a multiple of HR_INFLATE_WINDOW */
    uint32_t start;        /* of the first window; pointers to before that are left as they are */
    uint32_t leading = 0;  /* the entry of every byte before the window, or else NOT_CONSTANT */
};

/* The finished entry of a byte before the window. */
HR_DEVICE uint32_t stored_entry(const inflate_output &output, uint32_t at) {
    return WINDOW_LITERAL | output.bytes[at];
}

/* Stores byte `Half` of each entry. */
template <uint32_t Half>
HR_DEVICE void store_halves(uint8_t *to, const entry_pairs &entries) {
    const uint32_t *pairs = entries.item;
    const uint32_t words[] = {__byte_perm(pairs[0], pairs[1], 0x6420 + Half * 0x1111),
                              __byte_perm(pairs[2], pairs[3], 0x6420 + Half * 0x1111)};
    hr_vector<uint8_t, ENTRIES_PER_THREAD> bytes;
    memcpy(bytes.item, words, sizeof bytes);
    hr_vector_store(to, bytes);
}

HR_DEVICE void store_finished(inflate_output &output, uint32_t at, const entry_pairs &entries) {
    store_halves<0>(output.bytes + output.window_start + at, entries);
}

/* The block must synchronise before it writes to the window. */
HR_DEVICE void clear_window(hr_inflate_shared &shared, const inflate_output &output) {
    const uint32_t count = min(HR_INFLATE_WINDOW, output.capacity - output.window_start);
    constexpr uint32_t step = hr_vector<uint16_t>::items;
    for (uint32_t at = threadIdx.x * step; at < count; at += HR_INFLATE_THREADS * step) {
        hr_vector_store(&shared.window[at], hr_vector<uint16_t>{});
    }
}

/* The entries' pointers lead to finished entries, in the window or before it. */
template <typename Output>
HR_DEVICE entry_pairs follow_pointers(const uint16_t *window, const Output &output,
                                      const entry_pairs &given) {
    uint32_t entries[ENTRIES_PER_THREAD];
#pragma unroll
    for (uint32_t item = 0; item < ENTRIES_PER_THREAD; item++) {
        const uint32_t entry = entry_of(given, item);
        entries[item] =
            entry - POINTER_BIAS < HR_INFLATE_WINDOW ? window[entry - POINTER_BIAS] : entry;
    }
    /* Loads under no condition are all in flight together. */
    if (output.window_start > output.start && !all_have_bits(given, POINTER_BIAS)) {
#pragma unroll
        for (uint32_t item = 0; item < ENTRIES_PER_THREAD; item++) {
            const uint32_t entry = entry_of(given, item);
            const uint32_t stored = stored_entry(output, output.window_start - POINTER_BIAS +
                                                             min(entry, POINTER_BIAS - 1));
            entries[item] = entry < POINTER_BIAS ? stored : entries[item];
        }
    }
    return pair_up(entries);
}

HR_DEVICE bool has_no_literal_but(const entry_pairs &pairs, uint32_t literal) {
    const uint32_t two_matches = (WINDOW_LITERAL - 1) * 0x10001;
    uint32_t others = 0;
    for (const uint32_t pair : pairs.item) {
        const uint32_t clamped = __vmaxu2(pair, two_matches);
        others |= __vminu2(clamped ^ two_matches, clamped ^ literal * 0x10001);
    }
    return others == 0;
}

/* While all of a stream's literals have been one byte, its matches can copy nothing else. That is
 * how the planes of small integers begin. Finishes the segments for which it holds, and returns
 * their length. */
template <typename Output>
HR_DEVICE uint32_t finish_leading_run(hr_inflate_shared &shared, Output &output, uint32_t count) {
    if (output.leading == NOT_CONSTANT || output.start > 0 || count < WINDOW_SEGMENT) {
        return 0;
    }
    const uint32_t literal = output.window_start == 0 ? shared.window[0] : output.leading;
    const uint32_t two = literal * 0x10001;
    const entry_pairs run = {{two, two, two, two}};
    uint32_t done = 0;
#pragma unroll 1
    for (; done + WINDOW_SEGMENT <= count; done += WINDOW_SEGMENT) {
        const uint32_t at = done + threadIdx.x * ENTRIES_PER_THREAD;
        if (__syncthreads_and(has_no_literal_but(load_entries(&shared.window[at]), literal)) == 0) {
            break;
        }
        store_entries(&shared.window[at], run);
        store_finished(output, at, run);
    }
    output.leading = done == HR_INFLATE_WINDOW ? literal : NOT_CONSTANT;
    return done;
}

/* Resolves the first `count` entries and stores them as bytes, with padding. The block must have
 * synchronised since it wrote them, and can read the bytes when this returns. */
template <typename Output>
HR_DEVICE void flush_window(hr_inflate_shared &shared, Output &output, uint32_t count) {
    const uint32_t first = finish_leading_run(shared, output, count);
    for (uint32_t begin = first + hr_warp_index() * WINDOW_SEGMENT; begin < count;
         begin += HR_INFLATE_WARPS * WINDOW_SEGMENT) {
        resolve_segment(shared.window, begin, min(begin + WINDOW_SEGMENT, count));
    }
    __syncthreads();

    /* Taking segments in order leaves only finished entries where their pointers lead. */
    for (uint32_t segment = first; segment < count; segment += WINDOW_SEGMENT) {
        const uint32_t at = segment + threadIdx.x * ENTRIES_PER_THREAD;
        if (at - at % HR_INFLATE_STORED_BYTES < count) {
            entry_pairs entries = load_entries(&shared.window[at]);
            if (!are_literals(entries)) {
                entries = follow_pointers(shared.window, output, entries);
                store_entries(&shared.window[at], entries);
            }
            store_finished(output, at, entries);
        }
        __syncthreads();
    }
}

/* Flushes a full window, and starts the next. */
template <typename Output>
HR_DEVICE void advance_window(hr_inflate_shared &shared, Output &output) {
    flush_window(shared, output, HR_INFLATE_WINDOW);
    output.window_start += HR_INFLATE_WINDOW;
    clear_window(shared, output);
    __syncthreads();
}

template <typename Output>
HR_DEVICE void write_bytes(hr_inflate_shared &shared, const uint8_t *bytes, uint32_t count,
                           Output &output) {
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
}

#endif
