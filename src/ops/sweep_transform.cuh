/* A transform. Whole tiles have aligned stores, and their loads make do.
 *
 * An `Operation` has the types `input` and `output`, and
 *     bool reads()
 *     hr_words<output, N> apply(const hr_vector<input, N> &)
 * which sees each element exactly once, since the caller's own code may have effects.
 */
#ifndef HR_OPS_SWEEP_TRANSFORM_CUH
#define HR_OPS_SWEEP_TRANSFORM_CUH

#include "ops/sweep.cuh"

template <typename Widest, typename Operation>
HR_DEVICE void hr_transform_block(const Operation &operation, const hr_transform_params &params) {
    using T = typename Operation::input;
    using R = typename Operation::output;
    using tile = hr_sweep_tile<T, Widest>;
    const T *input = static_cast<const T *>(params.input);
    R *output = static_cast<R *>(params.output);
    if (blockIdx.x >= params.tiles) {
        const uint32_t rank = (blockIdx.x - params.tiles) * HR_SWEEP_THREADS + threadIdx.x;
        const uint64_t index =
            rank + (rank < params.head ? 0 : uint64_t{params.tiles} * tile::length);
        if (index < params.count) {
            const hr_vector<T, 1> element = {{operation.reads() ? input[index] : T()}};
            output[index] = hr_bits_as<R>(operation.apply(element));
        }
        return;
    }

    const uint64_t first = params.head + uint64_t{blockIdx.x} * tile::length;
    tile elements = {};
    if (operation.reads()) {
        elements.template load<HR_CACHE_DEFAULT>(input, {first, params.count}, T());
    }
#pragma unroll
    for (uint32_t v = 0; v < tile::vectors; v++) {
        hr_vector_store(output + first + tile::place(v),
                        hr_bits_as<hr_vector<R, tile::items>>(operation.apply(elements.at(v))));
    }
}

#endif
