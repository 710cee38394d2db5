/* One warp's part in resolving a window (see inflate_window.cuh): it goes through a segment in
 * order, and leaves each entry a literal or a pointer to before the segment.
 *
 * It looks at a strip of 256 entries at a time, and chooses among three methods. Throughout,
 * `distance` in the last lane is that of the match in which the latest entry lies. */
#ifndef HR_CODECS_INFLATE_RESOLVE_CUH
#define HR_CODECS_INFLATE_RESOLVE_CUH

#include "codecs/inflate_shape.h"
#include "cuda/warp.cuh"

#include <headrace/device/vector.h>

#define WINDOW_LITERAL 0xff00U /* with the byte in the low half */

/* A pointer is a place in the window plus this. */
#define POINTER_BIAS HR_INFLATE_HISTORY
static_assert(POINTER_BIAS + HR_INFLATE_WINDOW <= WINDOW_LITERAL, "pointers look like literals");

#define ENTRIES_PER_THREAD 8U
#define WINDOW_STRIP (HR_WARP * ENTRIES_PER_THREAD)

/* What one warp resolves, and then what the whole block stores in one step. A match that runs into
 * the next segment repeats its distance there; none is long enough to reach a third. */
#define WINDOW_SEGMENT (HR_INFLATE_THREADS * ENTRIES_PER_THREAD)

/* With matches in this many lanes' entries, a strip is resolved whole rather than row by row.
 * Anything up to 20 is about as fast. */
#define DENSE_LANES 6

/* A thread's entries, two to a word as they lie in the window. */
using entry_pairs = hr_vector<uint32_t, ENTRIES_PER_THREAD / 2>;

HR_DEVICE entry_pairs load_entries(const uint16_t *from) {
    const auto entries = hr_vector_load<uint16_t, ENTRIES_PER_THREAD>(from);
    entry_pairs pairs;
    memcpy(pairs.item, entries.item, sizeof pairs);
    return pairs;
}

HR_DEVICE void store_entries(uint16_t *to, const entry_pairs &pairs) {
    hr_vector<uint16_t, ENTRIES_PER_THREAD> entries;
    memcpy(entries.item, pairs.item, sizeof entries);
    hr_vector_store(to, entries);
}

HR_DEVICE uint32_t entry_of(const entry_pairs &pairs, uint32_t index) {
    return __byte_perm(pairs.item[index / 2], 0, index % 2 == 0 ? 0x4410 : 0x4432);
}

HR_DEVICE entry_pairs pair_up(const uint32_t (&entries)[ENTRIES_PER_THREAD]) {
    entry_pairs pairs;
#pragma unroll
    for (size_t pair = 0; pair < entry_pairs::items; pair++) {
        pairs.item[pair] = __byte_perm(entries[2 * pair], entries[2 * pair + 1], 0x5410);
    }
    return pairs;
}

HR_DEVICE bool all_have_bits(const entry_pairs &pairs, uint32_t bits) {
    uint32_t common = bits << 16 | bits;
    for (const uint32_t pair : pairs.item) {
        common &= pair;
    }
    return common == (bits << 16 | bits);
}

HR_DEVICE bool are_literals(const entry_pairs &pairs) {
    return all_have_bits(pairs, WINDOW_LITERAL);
}

HR_DEVICE bool are_zero_or(const entry_pairs &pairs, uint32_t value) {
    uint32_t others = 0;
    for (const uint32_t pair : pairs.item) {
        others |= __vminu2(pair, pair ^ (value << 16 | value));
    }
    return others == 0;
}

/* For sparse matches: the 32 entries from `row` on, one for each lane. */
HR_DEVICE void resolve_row(uint16_t *window, uint32_t segment, uint32_t row, uint32_t &distance) {
    const uint32_t at = row + hr_lane_index();
    uint32_t entry = window[at];
    const uint32_t heads = __ballot_sync(HR_ALL_LANES, entry != 0) & (2 * hr_lanes_below() + 1);
    const uint32_t carried = __shfl_sync(HR_ALL_LANES, distance, HR_WARP - 1);
    const uint32_t head = __shfl_sync(HR_ALL_LANES, entry, hr_highest_bit(heads | 1));
    distance = heads != 0 ? head : carried;
    if (entry < WINDOW_LITERAL) {
        const uint32_t source = at - distance;
        entry = source - segment < row - segment ? window[source] : source + POINTER_BIAS;
    }
    /* Pointers within the row double their reach each time round. */
    while (__any_sync(HR_ALL_LANES, entry - POINTER_BIAS - row < HR_WARP) != 0) {
        const uint32_t further = __shfl_sync(HR_ALL_LANES, entry, entry % HR_WARP);
        entry = entry - POINTER_BIAS - row < HR_WARP ? further : entry;
    }
    window[at] = entry;
    __syncwarp();
}

/* For long runs: if all matches have one distance, the strip repeats that many entries before it.
 * False if they do not. */
HR_DEVICE bool resolve_repeats(uint16_t *window, uint32_t segment, uint32_t strip,
                               const entry_pairs &given, uint32_t &distance) {
    const uint32_t head = __shfl_sync(HR_ALL_LANES, entry_of(given, 0), 0);
    const uint32_t carried = __shfl_sync(HR_ALL_LANES, distance, HR_WARP - 1);
    const uint32_t period = head != 0 ? head : carried;
    if (period >= WINDOW_LITERAL || __all_sync(HR_ALL_LANES, are_zero_or(given, period)) == 0) {
        return false;
    }
    const uint32_t offset = hr_lane_index() * ENTRIES_PER_THREAD;
    uint32_t source = strip - period + (period < WINDOW_STRIP ? offset % period : offset);
    uint32_t entries[ENTRIES_PER_THREAD];
#pragma unroll
    for (uint32_t &entry : entries) {
        entry = source - segment < WINDOW_SEGMENT ? window[source] : source + POINTER_BIAS;
        source = source + 1 == strip ? strip - period : source + 1;
    }
    store_entries(&window[strip + offset], pair_up(entries));
    __syncwarp();
    distance = period;
    return true;
}

/* For dense matches: all entries become pointers, which double their reach each time round. */
HR_DEVICE void resolve_strip(uint16_t *window, uint32_t segment, uint32_t strip,
                             const entry_pairs &given, uint32_t &distance) {
    uint32_t latest = 0;
#pragma unroll
    for (uint32_t item = 0; item < ENTRIES_PER_THREAD; item++) {
        latest = entry_of(given, item) != 0 ? entry_of(given, item) : latest;
    }
    const uint32_t heads = __ballot_sync(HR_ALL_LANES, latest != 0) & hr_lanes_below();
    const uint32_t carried = __shfl_sync(HR_ALL_LANES, distance, HR_WARP - 1);
    const uint32_t head = __shfl_sync(HR_ALL_LANES, latest, hr_highest_bit(heads | 1));
    distance = heads != 0 ? head : carried;

    const uint32_t at = strip + hr_lane_index() * ENTRIES_PER_THREAD;
    uint32_t entries[ENTRIES_PER_THREAD];
#pragma unroll
    for (uint32_t item = 0; item < ENTRIES_PER_THREAD; item++) {
        distance = entry_of(given, item) != 0 ? entry_of(given, item) : distance;
        entries[item] = distance >= WINDOW_LITERAL ? distance : at + item + POINTER_BIAS - distance;
    }
    store_entries(&window[at], pair_up(entries));
    __syncwarp();
    for (bool unsettled = true; unsettled;) {
        uint32_t nearest = UINT32_MAX;
#pragma unroll
        for (uint32_t &entry : entries) {
            if (entry - POINTER_BIAS - segment < WINDOW_SEGMENT) {
                entry = window[entry - POINTER_BIAS];
            }
            nearest = min(nearest, entry - POINTER_BIAS - segment);
        }
        __syncwarp();
        store_entries(&window[at], pair_up(entries));
        __syncwarp();
        unsettled = __any_sync(HR_ALL_LANES, nearest < WINDOW_SEGMENT) != 0;
    }
}

/* Entries from `end` to the end of its strip become literals. */
HR_DEVICE void resolve_segment(uint16_t *window, uint32_t segment, uint32_t end) {
    const uint32_t lane = hr_lane_index();
#pragma unroll 1
    for (uint32_t spare = lane; spare < (0 - end) % WINDOW_STRIP; spare += HR_WARP) {
        window[end + spare] = WINDOW_LITERAL;
    }
    __syncwarp();
    constexpr uint32_t lanes_per_row = HR_WARP / ENTRIES_PER_THREAD;
    uint32_t distance = 0;
#pragma unroll 1
    for (uint32_t strip = segment; strip < end; strip += WINDOW_STRIP) {
        const entry_pairs given = load_entries(&window[strip + lane * ENTRIES_PER_THREAD]);
        uint32_t with_matches = __ballot_sync(HR_ALL_LANES, !are_literals(given));
        __syncwarp();
        if (with_matches == HR_ALL_LANES &&
            resolve_repeats(window, segment, strip, given, distance)) {
            continue;
        }
        if (__popc(with_matches) >= DENSE_LANES) {
            resolve_strip(window, segment, strip, given, distance);
            continue;
        }
        for (uint32_t row = strip; with_matches != 0;
             row += HR_WARP, with_matches >>= lanes_per_row) {
            if (with_matches % (1U << lanes_per_row) != 0) {
                resolve_row(window, segment, row, distance);
            }
        }
    }
}

#endif
