/* The least of a vector's integers, and floats as keys. A multiprocessor has time for about fifty
 * integer instructions for each vector that memory brings, so narrow items go two at a time. */
#ifndef HR_OPS_RANKS_CUH
#define HR_OPS_RANKS_CUH

#include "ops/sweep.cuh"

#include <type_traits>

/* The unsigned type, of 32 bits at least, that holds the key of a T. */
template <typename T>
using hr_rank = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/* The low bits of `bits`, as many as T has, repeated to fill a word. */
template <typename T>
HR_DEVICE uint32_t hr_repeated(uint64_t bits) {
    return T(bits) * (UINT32_MAX / T(~0U));
}

/* An integer itself, and a float's key of keys.h. */
template <typename T>
HR_DEVICE hr_rank<T> hr_ordered_bits(T element) {
    if constexpr (std::is_floating_point_v<T>) {
        using signed_rank = std::make_signed_t<hr_rank<T>>;
        const signed_rank bits = hr_bits_as<signed_rank>(element);
        return bits ^ (bits >> (8 * sizeof bits - 1) | hr_rank<T>{1} << (8 * sizeof bits - 1));
    } else {
        return element;
    }
}

/* The least of (item ^ flip) + offset, wrapped to the width of T, over the vectors that it is
 * shown. */
template <typename T>
struct hr_least_integer {
    uint64_t flip;
    uint64_t offset;
    hr_rank<T> least = ~hr_rank<T>{0}; /* or two of them, for narrow items */

    __device__ __forceinline__ hr_least_integer &lower(const hr_vector<T> &vector) {
        if constexpr (sizeof(T) >= 4) {
#pragma unroll
            for (const T item : vector.item) {
                least = min(least, T((item ^ flip) + offset));
            }
        } else {
            /* A byte decides from the top of a half, whatever lies below it. */
            const uint32_t offsets = hr_repeated<uint16_t>(offset << (16 - 8 * sizeof(T)));
            const hr_vector<uint32_t> words = hr_words_of(vector);
#pragma unroll
            for (const uint32_t word : words.item) {
                const uint32_t flipped = word ^ hr_repeated<T>(flip);
                least = __viaddmin_u16x2(flipped, offsets, least);
                least = sizeof(T) == 1 ? __viaddmin_u16x2(flipped << 8, offsets, least) : least;
            }
        }
        return *this;
    }

    __device__ __forceinline__ hr_rank<T> result() const {
        if constexpr (sizeof(T) < 4) {
            return min(least >> 16, least & 0xffff) >> (16 - 8 * sizeof(T));
        } else {
            return least;
        }
    }
};

#endif
