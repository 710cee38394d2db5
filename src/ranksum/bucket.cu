/* The kernels that read a matrix: to check it, and to put its values into segments. */
#include "ranksum/entries.cuh"

HR_DEVICE uint64_t add_bits(const hr_key_format &format, uint64_t a, uint64_t b) {
    if (!format.is_float) {
        return (a + b) & hr_greatest_key(&format);
    }
    return format.bytes == sizeof(float)
               ? __float_as_uint(__uint_as_float(uint32_t(a)) + __uint_as_float(uint32_t(b)))
               : __double_as_longlong(__longlong_as_double(int64_t(a)) +
                                      __longlong_as_double(int64_t(b)));
}

/* This thread takes every `step`th entry of the line, from the `first`th on. */
struct line_share {
    uint32_t line;
    uint32_t first;
    uint32_t step;
};

template <typename Visit>
HR_DEVICE void walk_lines(const hr_walk &walk, const Visit &visit) {
    const uint32_t team = 1U << walk.team_bits;
    const uint64_t shares = uint64_t{walk.lines} * walk.parts;
    for (uint64_t share = thread_number() >> walk.team_bits; share < shares;
         share += thread_count() >> walk.team_bits) {
        const uint32_t part = walk.parts > 1 ? share / walk.lines : 0;
        const uint32_t place = share - uint64_t{part} * walk.lines;
        visit(line_share{walk.order != nullptr ? walk.order[place] : walk.first_line + place,
                         part * team + threadIdx.x % team, walk.parts * team});
    }
}

HR_KERNEL(survey_indices, hr_survey_params, HR_RANK_THREADS, 8) {
    const hr_cells &matrix = params.walk.matrix;
    walk_lines(params.walk, [&](line_share share) {
        const uint64_t begin = matrix.offsets[share.line];
        const uint64_t end = matrix.offsets[share.line + 1];
        bool is_disordered = false;
        for (uint64_t entry = begin + share.first; entry < end; entry += share.step) {
            const uint64_t index = hr_index_at(&matrix, entry);
            is_disordered |= entry > begin && index <= hr_index_at(&matrix, entry - 1);
            if (index >= hr_line_extent(&matrix)) {
                atomicMax(reinterpret_cast<unsigned long long *>(&params.findings->fault), ~entry);
                break;
            }
            if (params.gene_entries != nullptr) {
                add_atomically(&params.gene_entries[index], uint64_t{1});
            }
        }
        if (is_disordered && __ldcg(&params.findings->is_disordered) == 0) {
            atomicOr(&params.findings->is_disordered, 1);
        }
    });
}

/* Steps of the golden ratio spread the sample evenly, and keep clear of any period of the rows. */
HR_KERNEL(sample_values, hr_survey_params, HR_RANK_THREADS, 1) {
    const hr_walk &walk = params.walk;
    const hr_cells &matrix = walk.matrix;
    const uint64_t stored = __umul64hi(thread_number() * 0x9e3779b97f4a7c15, params.stored_count);
    const int64_t element = matrix.format != HR_MATRIX_DENSE
                                ? int64_t(params.stored_begin + stored)
                                : int64_t(stored / matrix.genes) * matrix.cell_stride +
                                      int64_t(stored % matrix.genes) * matrix.gene_stride;
    const uint64_t key = hr_bits_to_key(&walk.format, load_bits(walk, element));
    const uint32_t bin = bin_of(value_of_key(walk.format, key), HR_COUNT_BINS);
    const uint32_t sampled = __syncthreads_count(bin != 0);
    const uint32_t small = __syncthreads_count(bin != 0 && bin != NO_BIN);
    if (threadIdx.x == 0) {
        atomicAdd(&params.findings->sampled, sampled);
        atomicAdd(&params.findings->sampled_small, small);
    }
}

/* `gene` counts from the piece's first. */
template <bool Places>
HR_DEVICE void bucket_value(const hr_bucket_params &params, uint32_t gene, uint32_t own_class,
                            uint64_t bits) {
    const hr_buckets &buckets = params.buckets;
    const hr_key_format &format = params.walk.format;
    const uint32_t segment = gene * params.design.classes + own_class;
    const uint64_t key = hr_bits_to_key(&format, bits);
    const double value = value_of_key(format, key);
    const uint32_t bin = bin_of(value, buckets.bins);
    if (bin != NO_BIN) {
        if (!Places && bin != 0) {
            atomicAdd(&buckets.bin_counts[uint64_t{segment} * HR_COUNT_BINS + bin], 1);
        }
    } else if (value != value) {
        buckets.has_nan[gene] = 1;
    } else if (!Places) {
        atomicAdd(&buckets.starts[segment + 1], 1);
    } else if (format.bytes == sizeof(uint64_t)) {
        static_cast<uint64_t *>(buckets.keys)[atomicAdd(&buckets.starts[segment + 1], 1)] = key;
    } else {
        static_cast<uint32_t *>(buckets.keys)[atomicAdd(&buckets.starts[segment + 1], 1)] = key;
    }
}

/* Calls visit(index, bits) for the share's values whose indices are from `low` up to `high`. */
template <typename Visit>
HR_DEVICE void walk_sparse(const hr_bucket_params &params, line_share share, uint32_t low,
                           uint32_t high, const Visit &visit) {
    const hr_walk &walk = params.walk;
    const hr_cells &matrix = walk.matrix;
    uint64_t begin = matrix.offsets[share.line] - walk.first_entry;
    uint64_t end = matrix.offsets[share.line + 1] - walk.first_entry;
    begin = low > 0 ? find_index(matrix, begin, end, low) : begin;
    end = high < hr_line_extent(&matrix) ? find_index(matrix, begin, end, high) : end;
    for (uint64_t entry = begin + share.first; entry < end; entry += share.step) {
        const uint32_t index = load_index(matrix, entry);
        uint64_t bits = load_bits(walk, int64_t(entry));
        if (params.may_repeat) {
            if (entry > begin && hr_index_at(&matrix, entry - 1) == index) {
                continue;
            }
            for (uint64_t next = entry + 1; next < end && hr_index_at(&matrix, next) == index;
                 next++) {
                bits = add_bits(walk.format, bits, load_bits(walk, int64_t(next)));
            }
        }
        visit(index, bits);
    }
}

template <typename Visit>
HR_DEVICE void walk_dense(const hr_walk &walk, line_share share, uint32_t low, uint32_t high,
                          const Visit &visit) {
    const hr_cells &matrix = walk.matrix;
    const int64_t across = walk.lines_are_genes ? matrix.gene_stride : matrix.cell_stride;
    const int64_t along = walk.lines_are_genes ? matrix.cell_stride : matrix.gene_stride;
    for (uint32_t index = low + share.first; index < high; index += share.step) {
        visit(index, load_bits(walk, share.line * across + index * along));
    }
}

template <bool Places>
HR_DEVICE void bucket_lines(const hr_bucket_params &params) {
    const hr_walk &walk = params.walk;
    const uint32_t first_gene = params.buckets.first_gene;
    const uint32_t low = walk.lines_are_genes ? 0 : first_gene;
    const uint32_t high = walk.lines_are_genes ? walk.matrix.cells : low + params.buckets.genes;
    walk_lines(walk, [&](line_share share) {
        const uint32_t *class_of_cell = params.design.class_of_cell;
        const uint32_t line_class = walk.lines_are_genes ? 0 : class_of_cell[share.line];
        const auto visit = [&](uint32_t index, uint64_t bits) {
            const uint32_t own_class = walk.lines_are_genes ? class_of_cell[index] : line_class;
            if (own_class != HR_NO_CLASS) {
                const uint32_t gene = walk.lines_are_genes ? share.line : index;
                bucket_value<Places>(params, gene - first_gene, own_class, bits);
            }
        };
        if (line_class == HR_NO_CLASS) {
            return;
        }
        if (walk.matrix.format == HR_MATRIX_DENSE) {
            walk_dense(walk, share, low, high, visit);
        } else {
            walk_sparse(params, share, low, high, visit);
        }
    });
}

HR_KERNEL(count_keys, hr_bucket_params, HR_RANK_THREADS, 6) {
    bucket_lines<false>(params);
}

HR_KERNEL(place_keys, hr_bucket_params, HR_RANK_THREADS, 6) {
    bucket_lines<true>(params);
}
