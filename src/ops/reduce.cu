/* The kernels of the built-in reductions. Signed and unsigned integers share theirs. */
#include "ops/kinds.h"
#include "ops/ranks.cuh"
#include "ops/reduce_params.h"
#include "ops/sweep_reduce.cuh"

#include <headrace/reduce.h>

/* Integers are added as keys, which have no sign, and the difference is taken off at the end. */
template <typename T>
struct summation {
    using element = T;
    using total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    T fill; /* whose key is 0 */
    bool skip_nan;

    __device__ total none() const {
        return 0;
    }

    __device__ total merge(total a, total b) const {
        return a + b;
    }

    __device__ auto sum_of(const hr_vector<T> &vector) const {
        std::conditional_t<sizeof(T) < 4, uint32_t, total> sum = 0;
        if constexpr (sizeof(T) < 4) {
            const hr_vector<uint32_t> words = hr_words_of(vector);
#pragma unroll
            for (const uint32_t word : words.item) {
                const uint32_t keys = word ^ hr_repeated<T>(fill);
                sum =
                    sizeof(T) == 1 ? __dp4a(keys, 0x01010101U, sum) : __dp2a_lo(keys, 0x0101U, sum);
            }
        } else {
#pragma unroll
            for (const T item : vector.item) {
                if constexpr (std::is_floating_point_v<T>) {
                    sum += skip_nan && isnan(item) ? 0 : item;
                } else {
                    sum += item ^ fill;
                }
            }
        }
        return sum;
    }

    __device__ void add(total &sum, const hr_sweep_tile<T> &tile, uint32_t) const {
        auto tile_sum = sum_of(tile.at(0));
#pragma unroll
        for (uint32_t v = 1; v < tile.vectors; v++) {
            tile_sum += sum_of(tile.at(v));
        }
        sum += tile_sum;
    }
};

template <typename T>
HR_DEVICE void sum(const hr_reduce_params &params) {
    const hr_sweep &sweep = params.sweep;
    constexpr bool is_float = std::is_floating_point_v<T>;
    const summation<T> sums = {is_float ? T(0) : T(params.rule.sign_bit), params.rule.skip_nan};
    typename summation<T>::total total;
    if (hr_grid_reduce(sums, sweep, total) && threadIdx.x == 0 &&
        hr_carry_over(sums, sweep, total)) {
        total -= is_float ? 0 : (sweep.first + sweep.count) * params.rule.sign_bit;
        *static_cast<decltype(total) *>(sweep.result) = total;
    }
}

/* The least rank, and the first tile that has it. Only that tile is searched for the index. */
template <typename T>
struct least_rank {
    using element = T;
    struct total {
        hr_rank<T> rank;
        uint32_t tile; /* 2^32 tiles are 64 TiB */
    };
    const hr_reduce_rule &rule;
    T fill; /* of the greatest rank that a number can have */

    __device__ explicit least_rank(const hr_reduce_rule &chosen) : rule(chosen) {
        if constexpr (std::is_floating_point_v<T>) {
            fill = rule.skip_nan ? NAN : rule.flip != 0 ? -INFINITY : INFINITY;
        } else {
            fill = T(~(rule.sign_bit ^ rule.flip));
        }
    }

    __device__ hr_rank<T> rank_of(T x) const {
        if constexpr (std::is_floating_point_v<T>) {
            const T canonical = x + (rule.wants_index ? T(0.0) : T(-0.0));
            return isnan(x) ? hr_rank<T>(rule.nan_rank)
                            : hr_ordered_bits(canonical) ^ hr_rank<T>(rule.flip);
        } else {
            return T(x ^ rule.sign_bit ^ rule.flip);
        }
    }

    /* Of the tile's vectors from `first` up to `end`. */
    __device__ __forceinline__ hr_rank<T> least_in(const hr_sweep_tile<T> &tile, uint32_t first = 0,
                                                   uint32_t end = hr_sweep_tile<T>::vectors) const {
        hr_least_integer<T> integers = {rule.sign_bit ^ rule.flip, 0};
        hr_rank<T> least = ~hr_rank<T>{0};
#pragma unroll
        for (uint32_t v = first; v < end; v++) {
            const hr_vector<T> vector = tile.at(v);
            if constexpr (std::is_floating_point_v<T>) {
#pragma unroll
                for (const T item : vector.item) {
                    least = min(least, rank_of(item));
                }
            } else {
                least = integers.lower(vector).result();
            }
        }
        return least;
    }

    /* A bit for each of the tile's vectors that has the rank, where none has a lower one. */
    __device__ __forceinline__ uint32_t vectors_with(hr_rank<T> rank,
                                                     const hr_sweep_tile<T> &tile) const {
        uint32_t found = 0;
#pragma unroll
        for (uint32_t v = 0; v < tile.vectors; v++) {
            found |= uint32_t{least_in(tile, v, v + 1) == rank} << v;
        }
        return found;
    }

    __device__ total none() const {
        return {~hr_rank<T>{0}, UINT32_MAX};
    }

    __device__ total merge(total a, total b) const {
        return b.rank < a.rank || (b.rank == a.rank && b.tile < a.tile) ? b : a;
    }

    __device__ void add(total &least, const hr_sweep_tile<T> &tile, uint32_t index) const {
        least = merge(least, {least_in(tile), index});
    }
};

template <typename T>
HR_DEVICE hr_key_format format_of(const hr_reduce_rule &rule) {
    return {sizeof(T), std::is_floating_point_v<T>, false, rule.sign_bit, 0};
}

/* An element of the least rank. The sign of a zero is in `marked_index`, below the index. */
struct candidate {
    uint64_t rank;
    uint64_t marked_index;
};

struct first_candidate {
    __device__ candidate none() const {
        return {UINT64_MAX, UINT64_MAX};
    }

    __device__ candidate merge(candidate a, candidate b) const {
        return b.rank < a.rank || (b.rank == a.rank && b.marked_index < a.marked_index) ? b : a;
    }
};

template <typename T>
HR_DEVICE bool is_negative_zero(T x) {
    return std::is_floating_point_v<T> && x == 0 && signbit(double(x));
}

template <typename T>
HR_DEVICE void write_extreme(const hr_reduce_params &params, candidate best) {
    const hr_key_format format = format_of<T>(params.rule);
    hr_scalar value = hr_rank_to_scalar(&format, &params.rule, best.rank);
    if (!params.rule.wants_index) {
        *static_cast<hr_scalar *>(params.sweep.result) = value;
        return;
    }
    const bool is_none = hr_rank_is_none(&format, &params.rule, best.rank);
    if (!is_none && best.marked_index % 2 != 0) {
        value.as_float = -0.0;
    }
    *static_cast<hr_extreme *>(params.sweep.result) = {value, is_none ? HR_NO_INDEX
                                                                      : best.marked_index / 2};
}

/* The marked index of the first element of that rank in a tile that has one, for every thread. */
template <typename T>
HR_DEVICE uint64_t locate_in_tile(const least_rank<T> &ranks, const hr_sweep &sweep,
                                  typename least_rank<T>::total least) {
    __shared__ uint32_t block_first;
    if (threadIdx.x == 0) {
        block_first = UINT32_MAX;
    }
    const hr_tile_range part = hr_sweep_tile<T>::range(sweep, least.tile);
    hr_sweep_tile<T> tile;
    tile.load(sweep.data, part, ranks.fill);
    __syncthreads();
    if (const uint32_t found = ranks.vectors_with(least.rank, tile)) {
        const hr_vector<T> vector = tile.select(hr_lowest_bit(found));
        uint32_t own_first = UINT32_MAX;
#pragma unroll
        for (uint32_t i = tile.items; i-- > 0;) {
            if (ranks.rank_of(vector.item[i]) == least.rank) {
                own_first =
                    2 * (tile.place(hr_lowest_bit(found)) + i) + is_negative_zero(vector.item[i]);
            }
        }
        atomicMin(&block_first, own_first);
    }
    __syncthreads();
    return 2 * (sweep.first + part.first) + block_first;
}

template <typename T>
HR_DEVICE void extreme(const hr_reduce_params &params) {
    const least_rank<T> ranks(params.rule);
    typename least_rank<T>::total least;
    if (!hr_grid_reduce(ranks, params.sweep, least)) {
        return;
    }
    candidate best = {least.rank,
                      params.rule.wants_index ? locate_in_tile(ranks, params.sweep, least) : 0};
    if (threadIdx.x == 0 && hr_carry_over(first_candidate{}, params.sweep, best)) {
        write_extreme<T>(params, best);
    }
}

/* For a view whose order in memory is not C order: a second pass maps the place of each element
 * that has the rank which the first pass left as its carry. */
template <typename T>
struct first_in_c_order : first_candidate {
    using element = T;
    const hr_locate_params &params;
    least_rank<T> ranks;
    T fill;
    uint64_t rank;

    __device__ void add(candidate &best, const hr_sweep_tile<T> &tile, uint32_t index) const {
        const hr_sweep &sweep = params.reduce.sweep;
        const hr_tile_range part = tile.range(sweep, index);
        for (uint32_t found = ranks.vectors_with(rank, tile); found != 0; found &= found - 1) {
            const uint64_t start = part.first + tile.place(hr_lowest_bit(found));
#pragma unroll 1
            for (uint64_t place = start; place < hr_min_u64(start + tile.items, part.end);
                 place++) {
                const T x = static_cast<const T *>(sweep.data)[place];
                if (ranks.rank_of(x) == rank) {
                    best = merge(best,
                                 {rank, 2 * hr_index_at(&params.map, place) + is_negative_zero(x)});
                }
            }
        }
    }
};

template <typename T>
HR_DEVICE void locate(const hr_locate_params &params) {
    const hr_sweep &sweep = params.reduce.sweep;
    const least_rank<T> ranks(params.reduce.rule);
    const uint64_t rank = static_cast<const candidate *>(sweep.scratch)->rank;
    candidate best;
    if (hr_grid_reduce(first_in_c_order<T>{{}, params, ranks, ranks.fill, rank}, sweep, best) &&
        threadIdx.x == 0) {
        write_extreme<T>(params.reduce, best);
    }
}

#define REDUCE_KERNELS(name, type)                                                                 \
    HR_SWEEP_KERNEL(sum_##name, hr_reduce_params) {                                                \
        sum<type>(params);                                                                         \
    }                                                                                              \
    HR_SWEEP_KERNEL(extreme_##name, hr_reduce_params) {                                            \
        extreme<type>(params);                                                                     \
    }                                                                                              \
    HR_SWEEP_KERNEL(locate_##name, hr_locate_params) {                                             \
        locate<type>(params);                                                                      \
    }

HR_KINDS(REDUCE_KERNELS)
