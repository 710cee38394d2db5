/* The kernels of hr_histogram. A block counts in shared memory, whose banks are what limits it: a
 * warp's 32 scattered accesses take about 3.5 cycles, and memory delivers 32 items in as little as
 * one cycle for each of their bytes. So the narrower the type, the fewer look-ups it can afford:
 *
 *   bytes   8-bit keys are counted as they are, and put in their bins afterwards
 *   comb    16-bit keys are counted in cells that arithmetic alone finds (see hr_comb)
 *   guess   the ruler gives the nearest edge, and one look at it tells the side
 *   search  for uneven bins: a directory narrows them down for a binary search
 *
 * No rounding error is estimated. Each block checks the comb or the guess at both ends of every
 * bin, which proves it for the keys between since neither ever falls, or else takes the next way.
 */
#include "cuda/warp.cuh"
#include "ops/histogram_params.h"
#include "ops/visit.cuh"

/* With 1,024 threads, more than twice what a multiprocessor needs in flight. */
constexpr uint32_t AHEAD_BYTES = 64;

/* The bins, in the arithmetic of one type of element. */
template <typename Bits, bool IsFloat>
struct scale_of {
    using word = hr_word<Bits>;
    using real = std::conditional_t<IsFloat && sizeof(Bits) == 8, double, float>;

    word sign_bit;
    word low_key;
    word span;
    real origin;
    real scale;
    float bias;

    __device__ explicit scale_of(const hr_bins &bins)
        : sign_bit(bins.format.sign_bit), low_key(bins.low_key), span(bins.high_key - bins.low_key),
          origin(bins.ruler.origin), scale(bins.ruler.scale), bias(float(bins.ruler.bias)) {
    }

    /* Flips all but the sign of a negative float, and so undoes itself. */
    __device__ static word fold(word bits) {
        return IsFloat ? bits ^ (word(std::make_signed_t<word>(bits) >> (8 * sizeof bits - 1)) >> 1)
                       : bits;
    }

    /* From the lowest key that is counted. Those below it wrap round to beyond `span`. */
    __device__ word offset_of(word bits) const {
        return Bits(fold(bits) + (sign_bit - low_key));
    }

    __device__ word bits_at(word offset) const {
        return fold(Bits(offset - (sign_bit - low_key)));
    }

    __device__ float position(word bits, bool by_value) const {
        if constexpr (IsFloat) {
            if (by_value) {
                real value;
                memcpy(&value, &bits, sizeof value);
                return sizeof value == 8 ? float((value - origin) * scale) + bias
                                         : fmaf(value - origin, scale, bias);
            }
        }
        return fmaf(float(offset_of(bits)), float(scale), bias);
    }
};

/* Floats from here on have the integers from 0 in their low bits. An addition thus rounds, or
 * converts, sooner than the instructions made for that. */
constexpr float WHOLE = 0x1p23F;
constexpr uint32_t WHOLE_BITS = 0x4b000000;

/* The integer nearest to share * last, from 0 to `last` even for NaN. */
HR_DEVICE uint32_t nearest(float share, float last) {
#ifdef __CUDA_ARCH__
    share = __saturatef(share); /* which the instruction before does for nothing */
#else
    share = fminf(fmaxf(share, 0.0F), 1.0F);
#endif
    return __float_as_uint(fmaf(share, last, WHOLE)) - WHOLE_BITS;
}

template <typename Word>
struct tables {
    uint32_t used;
    Word *starts; /* as offsets */
    uint32_t *counts;
    uint32_t *spare;
};

/* The last of the bins from `first` to `last` that does not start above `offset`. */
template <typename Word>
HR_DEVICE uint32_t search(const Word *starts, uint32_t first, uint32_t last, Word offset) {
    while (first < last) {
        const uint32_t middle = (first + last + 1) / 2;
        if (starts[middle] <= offset) {
            first = middle;
        } else {
            last = middle - 1;
        }
    }
    return first;
}

template <typename Bits, uint32_t AheadBytes, typename Visit>
HR_DEVICE void visit_share(const hr_histogram_params &params, const Visit &visit) {
    hr_visit_items<Bits, AheadBytes>(params.data, params.length, blockIdx.x, gridDim.x, visit);
}

HR_DEVICE void count_bytes(const hr_histogram_params &params, const scale_of<uint8_t, false> &keys,
                           const tables<uint32_t> &table) {
    uint32_t *column = table.spare + hr_lane_index();
    visit_share<uint8_t, AHEAD_BYTES>(
        params, [&](uint32_t bits) { atomicAdd(column + bits * size_t{HR_WARP}, 1U); });
    __syncthreads();
    for (uint32_t offset = threadIdx.x; offset <= keys.span; offset += blockDim.x) {
        const uint32_t *row = table.spare + keys.bits_at(offset) * size_t{HR_WARP};
        uint32_t sum = 0;
        for (uint32_t lane = 0; lane < HR_WARP; lane++) {
            sum += row[lane ^ hr_lane_index()];
        }
        atomicAdd(table.counts + search(table.starts, 0, table.used - 1, offset), sum);
    }
}

HR_DEVICE bool count_by_comb(const hr_histogram_params &params,
                             const scale_of<uint16_t, false> &keys, const tables<uint32_t> &table) {
    const hr_comb comb = params.comb;
    const float teeth = float(comb.teeth);
    const uint32_t to_whole_key = keys.sign_bit | WHOLE_BITS;
    /* The busy cells are three apart, and so spread over all banks. */
    const auto cell_of = [&](uint32_t bits) {
        const float key = __uint_as_float(bits ^ to_whole_key) - WHOLE;
        return nearest(fmaf(key, comb.scale, comb.bias_before), teeth) +
               2 * nearest(fmaf(key, comb.scale, comb.bias_after), teeth);
    };
    const auto start_of = [&](uint32_t bin) {
        return keys.low_key + (bin < table.used ? table.starts[bin] : keys.span + 1);
    };
    bool holds = comb.teeth > 0;
    for (uint32_t bin = threadIdx.x; bin <= table.used; bin += blockDim.x) {
        const uint32_t key = start_of(bin);
        holds &=
            uint16_t(key) == 0 || cell_of((key - 1) ^ keys.sign_bit) < cell_of(key ^ keys.sign_bit);
    }
    if (!__syncthreads_and(holds)) {
        return false;
    }
    visit_share<uint16_t, AHEAD_BYTES>(
        params, [&](uint32_t bits) { atomicAdd(table.spare + cell_of(bits), 1U); });
    __syncthreads();
    for (uint32_t bin = threadIdx.x; bin < table.used; bin += blockDim.x) {
        const uint32_t first = start_of(bin);
        const uint32_t end = start_of(bin + 1);
        if (first < end) {
            const uint32_t last_cell = cell_of((end - 1) ^ keys.sign_bit);
            for (uint32_t cell = cell_of(first ^ keys.sign_bit); cell <= last_cell; cell++) {
                table.counts[bin] += table.spare[cell];
            }
        }
    }
    return true;
}

template <typename Bits, bool IsFloat, typename Word>
HR_DEVICE bool count_by_guess(const hr_histogram_params &params,
                              const scale_of<Bits, IsFloat> &keys, const tables<Word> &table) {
    const float last = float(table.used - 1);
    const float per_bin = 1 / fmaxf(last, 1);
    const auto guess = [&](Word bits) {
        return nearest(keys.position(bits, IsFloat) * per_bin, last);
    };
    bool holds = params.bins.ruler.by_value == IsFloat;
    for (uint32_t bin = threadIdx.x; bin < table.used; bin += blockDim.x) {
        const Word start = table.starts[bin];
        const bool is_last = bin + 1 == table.used;
        if (is_last || start < table.starts[bin + 1]) {
            holds &= guess(keys.bits_at(start)) >= bin &&
                     (is_last || guess(keys.bits_at(table.starts[bin + 1] - 1)) <= bin + 1);
        }
    }
    if (!__syncthreads_and(holds)) {
        return false;
    }
    visit_share<Bits, AHEAD_BYTES>(params, [&](Word bits) {
        const Word offset = keys.offset_of(bits);
        const uint32_t edge = guess(bits);
        const uint32_t bin = edge - (offset < table.starts[edge]);
        atomicAdd(table.counts + (offset <= keys.span ? bin : table.used), 1U);
    });
    return true;
}

/* An entry of the directory has the first bin that a cell touches in its low half, and the last in
 * its high half. That last bin is also the next cell's first. */
template <typename Bits, bool IsFloat, typename Word>
HR_DEVICE void count_by_search(const hr_histogram_params &params,
                               const scale_of<Bits, IsFloat> &keys, const tables<Word> &table) {
    const uint32_t cells = params.directory_cells;
    const bool by_value = params.bins.ruler.by_value;
    const float per_bin = 1 / float(table.used);
    const auto cell_of = [&](Word bits) {
        return nearest(keys.position(bits, by_value) * per_bin, float(cells - 1));
    };
    for (uint32_t cell = threadIdx.x; cell < cells; cell += blockDim.x) {
        uint32_t last = 0;
        for (uint32_t step = 1U << hr_highest_bit(table.used) % 32; step > 0; step /= 2) {
            const uint32_t probe = min(last + step, table.used - 1);
            last = cell_of(keys.bits_at(table.starts[probe])) <= cell ? probe : last;
        }
        atomicOr(table.spare + cell, last << 16);
        if (cell + 1 < cells) {
            atomicOr(table.spare + cell + 1, last);
        }
    }
    __syncthreads();
    visit_share<Bits, 0>(params, [&](Word bits) {
        const Word offset = keys.offset_of(bits);
        const uint32_t entry = table.spare[cell_of(bits)];
        const uint32_t bin = search(table.starts, entry & 0xffff, entry >> 16, offset);
        atomicAdd(table.counts + (offset <= keys.span ? bin : table.used), 1U);
    });
}

HR_DEVICE void give_counts(const hr_histogram_params &params, const uint32_t *counts) {
    const uint32_t used = params.bins.used;
    if (params.totals != nullptr) {
        for (uint32_t bin = threadIdx.x; bin < used; bin += blockDim.x) {
            hr_add_to_total(params.totals + bin, counts[bin]);
        }
        if (params.arrivals == nullptr || !hr_is_last_block(params.arrivals)) {
            return;
        }
    }
    constexpr uint32_t depth = 4; /* loads in flight, since the whole GPU waits for this block */
    for (uint32_t first = threadIdx.x; first < params.bins.count; first += depth * blockDim.x) {
        uint64_t sums[depth] = {};
#pragma unroll
        for (uint32_t i = 0, bin = first; i < depth; i++, bin += blockDim.x) {
            if (bin < used) {
                sums[i] = params.totals != nullptr ? __ldcg(params.totals + bin) : counts[bin];
            }
        }
#pragma unroll
        for (uint32_t i = 0, bin = first; i < depth; i++, bin += blockDim.x) {
            if (bin < params.bins.count) {
                params.counts[bin] = sums[i];
            }
            if (bin < used && params.totals != nullptr) {
                params.totals[bin] = 0;
            }
        }
    }
}

/* With the format's constants known, only this type's part of hr_bin_start is compiled. */
template <typename Bits, bool IsFloat>
HR_DEVICE hr_bins typed_bins(const hr_histogram_params &params) {
    hr_bins bins = params.bins;
    bins.format.bytes = sizeof(Bits);
    bins.format.is_float = IsFloat;
    return bins;
}

template <typename Bits, bool IsFloat>
HR_DEVICE void count_in_shared(const hr_histogram_params &params) {
    using word = hr_word<Bits>;
    HR_DYNAMIC_SHARED(word, first_start);
    const hr_bins bins = typed_bins<Bits, IsFloat>(params);
    const scale_of<Bits, IsFloat> keys(bins);
    tables<word> table = {uint32_t(bins.used), &first_start, nullptr, nullptr};
    table.counts = reinterpret_cast<uint32_t *>(table.starts + table.used);
    table.spare = table.counts + table.used + 1;
    const uint64_t first_bin = bins.edges == nullptr ? params.first_bin : 0;
    for (uint32_t bin = threadIdx.x; bin < table.used; bin += blockDim.x) {
        const uint64_t start = params.has_inline_edges
                                   ? hr_start_at_edge(&bins, params.inline_edges[bin])
                                   : hr_bin_start(&bins, first_bin + bin);
        table.starts[bin] = start - bins.low_key;
    }
    for (uint32_t at = threadIdx.x; at <= table.used + params.spare_words; at += blockDim.x) {
        table.counts[at] = 0;
    }
    __syncthreads();
    if constexpr (sizeof(Bits) == 1) {
        count_bytes(params, keys, table);
    } else {
        bool is_counted = false;
        if constexpr (sizeof(Bits) == 2) {
            is_counted = count_by_comb(params, keys, table);
        }
        if (!is_counted && !count_by_guess(params, keys, table)) {
            count_by_search(params, keys, table);
        }
    }
    __syncthreads();
    give_counts(params, table.counts);
}

/* For far more bins than shared memory holds: adds to `counts`, which start as zeros. The first bin
 * to claim a place in the cache keeps it, which takes in the peaks that would be slow in memory. */
template <typename Bits, bool IsFloat>
HR_DEVICE void count_in_memory(const hr_histogram_params &params) {
    constexpr uint32_t places = HR_HISTOGRAM_CACHED_BINS;
    __shared__ uint32_t owners[places]; /* bin / places + 1 */
    __shared__ uint32_t cached[places];
    for (uint32_t place = threadIdx.x; place < places; place += blockDim.x) {
        owners[place] = cached[place] = 0;
    }
    __syncthreads();
    const hr_bins bins = typed_bins<Bits, IsFloat>(params);
    const scale_of<Bits, IsFloat> keys(bins);
    /* Atomics in memory are the limit here, so wider loads would only lengthen the code. */
    const uint64_t threads = uint64_t{gridDim.x} * blockDim.x;
    for (uint64_t at = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < params.length;
         at += threads) {
        const uint64_t offset =
            keys.offset_of(hr_item_load(static_cast<const Bits *>(params.data) + at));
        if (offset <= keys.span) {
            const uint64_t bin = hr_bin_search(&bins, offset + bins.low_key);
            const uint32_t claim = bin / places + 1;
            const uint32_t owner = atomicCAS(owners + bin % places, 0U, claim);
            if (owner == 0 || owner == claim) {
                atomicAdd(cached + bin % places, 1U);
            } else {
                hr_add_to_total(params.counts + bin, 1);
            }
        }
    }
    __syncthreads();
    for (uint32_t place = threadIdx.x; place < places; place += blockDim.x) {
        if (owners[place] != 0) {
            hr_add_to_total(params.counts + uint64_t{owners[place] - 1} * places + place,
                            cached[place]);
        }
    }
}

#define HISTOGRAM_KERNELS(kind, bits, is_float)                                                    \
    HR_KERNEL(histogram_##kind, hr_histogram_params, HR_HISTOGRAM_THREADS, 1) {                    \
        count_in_shared<bits, is_float>(params);                                                   \
    }                                                                                              \
    HR_KERNEL(histogram_many_##kind, hr_histogram_params, HR_HISTOGRAM_THREADS, 1) {               \
        count_in_memory<bits, is_float>(params);                                                   \
    }

HISTOGRAM_KERNELS(int8, uint8_t, false)
HISTOGRAM_KERNELS(int16, uint16_t, false)
HISTOGRAM_KERNELS(int32, uint32_t, false)
HISTOGRAM_KERNELS(int64, uint64_t, false)
HISTOGRAM_KERNELS(float32, uint32_t, true)
HISTOGRAM_KERNELS(float64, uint64_t, true)
