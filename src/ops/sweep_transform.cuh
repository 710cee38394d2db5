/* A transform, with one tile for each block. Stores are aligned, and loads make do.
 *
 * An `Operation` has the types `input` and `output`, and
 *     bool reads()
 *     hr_words<output, N> apply(const hr_vector<input, N> &, uint32_t present)
 * where only the first `present` items are elements, if that is below N.
 */
#ifndef HR_OPS_SWEEP_TRANSFORM_CUH
#define HR_OPS_SWEEP_TRANSFORM_CUH

#include "ops/sweep.cuh"

template <typename T, size_t N>
static __device__ __noinline__ void hr_store_at_end(T *data, uint32_t count, uint32_t first,
                                                    hr_words<T, N> words) {
    hr_vector_store_guarded(data, count, first, hr_bits_as<hr_vector<T, N>>(words));
}

template <typename Widest, typename Operation>
HR_DEVICE void hr_transform_tile(const Operation &operation, const hr_transform_params &params) {
    using T = typename Operation::input;
    using R = typename Operation::output;
    using tile = hr_sweep_tile<T, Widest>;
    const T *input = static_cast<const T *>(params.input);
    R *output = static_cast<R *>(params.output);
    /* The head is a tile of its own, for the last block. */
    const bool takes_head = params.head > 0 && blockIdx.x == gridDim.x - 1;
    const uint64_t first = takes_head ? 0 : params.head + uint64_t{blockIdx.x} * tile::length;
    const uint64_t end = takes_head ? params.head : params.count;

    tile elements = {};
    if (operation.reads()) {
        elements.template load<HR_CACHE_DEFAULT>(input, end, first, T());
    }
    const uint32_t length = uint32_t(hr_min_u64(end - first, tile::length));
#pragma unroll
    for (uint32_t v = 0; v < tile::vectors; v++) {
        const uint32_t place = tile::place(v);
        const auto results = operation.apply(elements.at(v), place < length ? length - place : 0);
        if (place + tile::items <= length && !takes_head) {
            hr_vector_store(output + first + place, hr_bits_as<hr_vector<R, tile::items>>(results));
        } else if (place < length) {
            hr_store_at_end<R, tile::items>(output + first, length, place, results);
        }
    }
}

#endif
