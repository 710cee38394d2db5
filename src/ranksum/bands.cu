/* The two passes of bucket.cu, for a CSR matrix with sorted indices and no duplicates. A block
 * gathers a band's entries in shared memory, a window of genes at a time. So each gene costs the
 * band one atomic in global memory, and its keys are written together. */
#include "ranksum/entries.cuh"

constexpr uint32_t COUNTING_THREADS = HR_COUNTING_BAND_ROWS * HR_BAND_ROW_THREADS;
constexpr uint32_t PLACING_THREADS = HR_PLACING_BAND_ROWS * HR_BAND_ROW_THREADS;
constexpr uint32_t WINDOW_COUNTERS = 8192; /* twice as many gain under 10% */
constexpr uint32_t GENE_WRITERS = 8;       /* of one gene's keys: a sector of 32 bytes at a time */
constexpr uint32_t NO_GENE = UINT32_MAX;

/* Genes are numbered as in the matrix. */
struct band_walk {
    bool has_rows;
    uint32_t own_class;
    uint32_t first_gene; /* of this block's part */
    uint32_t end_gene;
    /* This thread's next entry, which is loaded ahead of its window, and the end of its row. */
    uint64_t entry;
    uint64_t end;
    uint32_t gene;
    uint64_t bits;
};

HR_DEVICE void load_entry(const hr_walk &walk, band_walk &band) {
    band.gene = NO_GENE;
    if (band.entry < band.end) {
        band.gene = load_index(walk.matrix, band.entry);
        band.bits = load_bits(walk, int64_t(band.entry));
    }
}

HR_DEVICE uint32_t class_of_band(const hr_design &design, uint32_t number, uint32_t rows) {
    uint32_t found = 0;
    for (uint32_t count = design.classes - 1; count > 0;) {
        const uint32_t step = (count + 1) / 2;
        const uint32_t tried = found + step;
        found = hr_first_band(design.class_starts[tried], tried, rows) <= number ? tried : found;
        count -= step;
    }
    return found;
}

HR_DEVICE band_walk open_band(const hr_bucket_params &params, uint32_t rows) {
    const hr_design &design = params.design;
    const hr_cells &matrix = params.walk.matrix;
    const uint32_t number = blockIdx.x / params.walk.parts;
    const uint32_t own_class = class_of_band(design, number, rows);
    const uint32_t class_start = design.class_starts[own_class];
    const uint32_t class_end = design.class_starts[own_class + 1];
    const uint32_t first_place =
        class_start + (number - hr_first_band(class_start, own_class, rows)) * rows;
    const auto part_start = [&](uint64_t part) {
        return params.buckets.first_gene +
               uint32_t(part * params.buckets.genes / params.walk.parts);
    };
    const uint32_t part = blockIdx.x % params.walk.parts;
    band_walk band = {first_place < class_end,
                      own_class,
                      part_start(part),
                      part_start(part + 1),
                      0,
                      0,
                      NO_GENE,
                      0};
    const uint32_t place = first_place + threadIdx.x / HR_BAND_ROW_THREADS;
    if (place < class_end) {
        const uint32_t row = design.order[place];
        const uint64_t begin = matrix.offsets[row];
        band.end = matrix.offsets[row + 1];
        band.entry =
            band.first_gene > 0 ? find_index(matrix, begin, band.end, band.first_gene) : begin;
        band.entry += threadIdx.x % HR_BAND_ROW_THREADS;
    }
    load_entry(params.walk, band);
    return band;
}

/* Calls visit(gene, key, bin) for this thread's values before the gene `stop`, but not for zeros
 * and NaNs. */
template <typename Visit>
HR_DEVICE void walk_until(const hr_bucket_params &params, band_walk &band, uint32_t stop,
                          const Visit &visit) {
    while (band.gene < stop) {
        const uint32_t gene = band.gene;
        const uint64_t key = hr_bits_to_key(&params.walk.format, band.bits);
        band.entry += HR_BAND_ROW_THREADS;
        load_entry(params.walk, band);
        const double value = value_of_key(params.walk.format, key);
        const uint32_t bin = bin_of(value, params.buckets.bins);
        if (value != value) {
            params.buckets.has_nan[gene - params.buckets.first_gene] = 1;
        } else if (bin != 0) {
            visit(gene, key, bin);
        }
    }
}

HR_DEVICE uint32_t segment_of(const hr_bucket_params &params, const band_walk &band,
                              uint32_t gene) {
    return (gene - params.buckets.first_gene) * params.design.classes + band.own_class;
}

/* A gene has a counter for each bin. That of the zeros, which need none, counts its keys. */
HR_DEVICE void count_band(const hr_bucket_params &params, uint32_t *counts) {
    const hr_buckets &buckets = params.buckets;
    band_walk band = open_band(params, HR_COUNTING_BAND_ROWS);
    if (!band.has_rows) {
        return;
    }
    for (uint32_t i = threadIdx.x; i < WINDOW_COUNTERS; i += COUNTING_THREADS) {
        counts[i] = 0;
    }
    static_assert((HR_COUNT_BINS & (HR_COUNT_BINS - 1)) == 0);
    const uint32_t bin_bits = __ffs(buckets.bins) - 1;
    const uint32_t window_genes = WINDOW_COUNTERS >> bin_bits;
    for (uint32_t first = band.first_gene; first < band.end_gene; first += window_genes) {
        const uint32_t stop = min(first + window_genes, band.end_gene);
        __syncthreads();
        walk_until(params, band, stop, [&](uint32_t gene, uint64_t, uint32_t bin) {
            atomicAdd(&counts[((gene - first) << bin_bits) + (bin == NO_BIN ? 0 : bin)], 1);
        });
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < (stop - first) << bin_bits; i += COUNTING_THREADS) {
            if (counts[i] != 0) {
                const uint64_t segment = segment_of(params, band, first + (i >> bin_bits));
                const uint32_t bin = i & (buckets.bins - 1);
                atomicAdd(bin == 0 ? &buckets.starts[segment + 1]
                                   : &buckets.bin_counts[segment * HR_COUNT_BINS + bin],
                          counts[i]);
                counts[i] = 0;
            }
        }
    }
}

template <typename Key>
struct key_window {
    static constexpr uint32_t GENES = HR_BAND_WINDOW_GENES * sizeof(uint32_t) / sizeof(Key);
    /* One more than the rows, so that genes start in different banks. */
    Key keys[GENES][HR_PLACING_BAND_ROWS + 1];
    uint32_t arriving[GENES];
    uint32_t counts[GENES]; /* what `arriving` came to */
    uint32_t places[GENES]; /* among all keys */
};

template <typename Key>
HR_DEVICE void place_band(const hr_bucket_params &params, key_window<Key> &window) {
    constexpr uint32_t GENES = key_window<Key>::GENES;
    static_assert(GENES <= PLACING_THREADS);
    band_walk band = open_band(params, HR_PLACING_BAND_ROWS);
    if (!band.has_rows) {
        return;
    }
    const uint32_t own = threadIdx.x; /* the gene whose counters this thread keeps, if any */
    if (own < GENES) {
        window.arriving[own] = 0;
    }
    for (uint32_t first = band.first_gene; first < band.end_gene; first += GENES) {
        const uint32_t stop = min(first + GENES, band.end_gene);
        __syncthreads();
        walk_until(params, band, stop, [&](uint32_t gene, uint64_t key, uint32_t bin) {
            if (bin == NO_BIN) {
                window.keys[gene - first][atomicAdd(&window.arriving[gene - first], 1)] = Key(key);
            }
        });
        __syncthreads();
        if (own < GENES) {
            const uint32_t count = window.counts[own] = window.arriving[own];
            if (count != 0) {
                const uint32_t segment = segment_of(params, band, first + own);
                window.places[own] = atomicAdd(&params.buckets.starts[segment + 1], count);
                window.arriving[own] = 0;
            }
        }
        __syncthreads();
        Key *keys = static_cast<Key *>(params.buckets.keys);
        for (uint32_t gene = threadIdx.x / GENE_WRITERS; gene < GENES;
             gene += PLACING_THREADS / GENE_WRITERS) {
            const uint32_t count = window.counts[gene];
#pragma unroll 1
            for (uint32_t i = threadIdx.x % GENE_WRITERS; i < count; i += GENE_WRITERS) {
                keys[window.places[gene] + i] = window.keys[gene][i];
            }
        }
    }
}

/* Compiles `pass` a second time for float32 with 32-bit indices, which is the usual matrix. */
template <typename Pass>
HR_DEVICE void run_specialised(const hr_bucket_params &params, const Pass &pass) {
    if (is_float32(params.walk.format) && hr_index_bytes(&params.walk.matrix) == sizeof(int32_t)) {
        hr_bucket_params usual = params;
        usual.walk.format = float32_format();
        usual.walk.matrix.index_dtype = HR_INT32;
        pass(usual);
    } else {
        pass(params);
    }
}

HR_KERNEL(count_bands, hr_bucket_params, COUNTING_THREADS, 2) {
    __shared__ uint32_t counts[WINDOW_COUNTERS];
    run_specialised(params, [&](const hr_bucket_params &known) { count_band(known, counts); });
}

HR_KERNEL(place_bands_32, hr_bucket_params, PLACING_THREADS, 4) {
    __shared__ key_window<uint32_t> window;
    run_specialised(params, [&](const hr_bucket_params &known) { place_band(known, window); });
}

HR_KERNEL(place_bands_64, hr_bucket_params, PLACING_THREADS, 4) {
    __shared__ key_window<uint64_t> window;
    place_band(params, window);
}
