/* What every sorting kernel does with single keys and values. */
#ifndef HR_OPS_SORT_ITEMS_CUH
#define HR_OPS_SORT_ITEMS_CUH

#include "cuda/warp.cuh"
#include "ops/sort_params.h"

#include <headrace/device/vector.h>

template <typename Key>
HR_DEVICE Key ordinal_of(Key key, const hr_sort_order &order) {
    if constexpr (sizeof(Key) >= sizeof(float)) {
        const Key magnitude = key & Key(order.magnitude_bits);
        key = magnitude != key ? 0 - magnitude : magnitude;
        key = magnitude > Key(order.infinity) ? Key(order.magnitude_bits) : key;
    }
    return key ^ Key(order.flip);
}

/* Gives back every key but -0.0 and most NaNs. */
template <typename Key>
HR_DEVICE Key key_of(Key ordinal, const hr_sort_order &order) {
    const Key key = ordinal ^ Key(order.flip);
    return sizeof(Key) >= sizeof(float) && key > Key(order.magnitude_bits)
               ? Key(~order.magnitude_bits) - key
               : key;
}

template <typename Key>
HR_DEVICE uint32_t digit_of(Key key, const hr_sort_order &order, uint32_t pass) {
    const uint64_t ordinal = ordinal_of(key, order);
    const uint32_t word = sizeof(Key) == 8 && pass >= 4 ? ordinal >> 32 : ordinal;
    return __byte_perm(word, 0, 0x4440 + pass % 4);
}

/* Calls `move` with a zero of the unsigned type that has `bytes`, unless that is 0. */
template <typename Move>
HR_DEVICE void with_width(uint32_t bytes, Move move) {
    if (bytes == 8) {
        move(uint64_t{});
    } else if (bytes == 4) {
        move(uint32_t{});
    } else if (bytes == 2) {
        move(uint16_t{});
    } else if (bytes == 1) {
        move(uint8_t{});
    }
}

/* Loads every `Step`th item from `first` on, with `filler` for those that are not among the `left`.
 */
template <int32_t Step, typename T, size_t N>
HR_DEVICE void load_items(T (&items)[N], const T *first, int32_t left, T filler = 0) {
#pragma unroll
    for (int32_t i = 0; i < int32_t{N}; i++) {
        items[i] = i * Step < left ? hr_vector_load<T, 1>(first + i * Step).item[0] : filler;
    }
}

/* To global memory. With an `if` the compiler moves all that leads up to the store behind a branch,
 * and one item's latencies no longer overlap the next one's. */
template <typename T>
HR_DEVICE void store_if(bool wanted, T *base, int64_t index, T item) {
#ifdef __CUDA_ARCH__
    asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted st.global.u%3 [%1], %2; }"
                 :
                 : "r"(uint32_t{wanted}), "l"(base + index), "l"(uint64_t{item}),
                   "n"(8 * sizeof item));
#else
    if (wanted) {
        base[index] = item;
    }
#endif
}

#endif
