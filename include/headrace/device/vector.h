/* EXPERIMENTAL: this header may change in any release.
 *
 * The widest loads and stores that the target has, for N items of any trivially copyable type, in
 * global or shared memory. A kernel that streams a range splits it first:
 *
 *     const hr_vector_range range = hr_vector_split(data, count);
 *     items 0 .. range.head - 1, one at a time
 *     for i < range.vectors: hr_vector_load(data + range.head + i * hr_vector<T>::items)
 *     the last range.tail items, one at a time
 *
 * A second range that is aligned differently is read with hr_vector_load_unaligned. Every load and
 * store takes an hr_cache hint (access.h) as its last argument, and keeps it on every path.
 *
 * It needs C++17, and also compiles for the host, without CUDA.
 */
#ifndef HEADRACE_DEVICE_VECTOR_H
#define HEADRACE_DEVICE_VECTOR_H

#include <headrace/device/access.h>

/* The widest access that divides `Bytes`. */
template <size_t Bytes>
constexpr size_t hr_vector_width = Bytes % HR_VECTOR_BYTES == 0 ? HR_VECTOR_BYTES
                                                                : Bytes &(~Bytes + 1);

/* The fewest items that fill whole accesses of HR_VECTOR_BYTES. */
template <typename T>
constexpr size_t hr_vector_items = HR_VECTOR_BYTES / hr_vector_width<sizeof(T)>;

template <typename T, size_t N = hr_vector_items<T>>
struct hr_vector {
    static constexpr size_t items = N;
    /* The bytes in each access, and so the alignment that a load or store needs. */
    static constexpr size_t width = hr_vector_width<N * sizeof(T)>;

    alignas(width > alignof(T) ? width : alignof(T)) T item[N];
};

/* `aligned` is a multiple of hr_vector<T, N>::width. */
template <typename T, size_t N = hr_vector_items<T>>
HR_VECTOR_FUNCTION hr_vector<T, N> hr_vector_load(const T *aligned,
                                                  hr_cache hint = HR_CACHE_DEFAULT) {
    hr_vector<T, N> vector;
    hr_detail::load<hr_vector<T, N>::width, sizeof vector>(vector.item, aligned, hint);
    return vector;
}

template <typename T, size_t N>
HR_VECTOR_FUNCTION void hr_vector_store(T *aligned, const hr_vector<T, N> &vector,
                                        hr_cache hint = HR_CACHE_DEFAULT) {
    hr_detail::store<hr_vector<T, N>::width, sizeof vector>(aligned, vector.item, hint);
}

/* One item with a hint, for heads and tails. */
template <typename T>
HR_VECTOR_FUNCTION T hr_item_load(const T *address, hr_cache hint = HR_CACHE_DEFAULT) {
    T item;
    hr_detail::load<hr_vector_width<alignof(T)>, sizeof item>(&item, address, hint);
    return item;
}

template <typename T>
HR_VECTOR_FUNCTION void hr_item_store(T *address, const T &item, hr_cache hint = HR_CACHE_DEFAULT) {
    hr_detail::store<hr_vector_width<alignof(T)>, sizeof item>(address, &item, hint);
}

/* N items from any item's address, at full width and without a branch. It loads the aligned
 * accesses that hold them, so it reads up to width - 1 bytes more on each side. */
template <typename T, size_t N = hr_vector_items<T>>
HR_VECTOR_FUNCTION hr_vector<T, N> hr_vector_load_unaligned(const T *address,
                                                            hr_cache hint = HR_CACHE_DEFAULT) {
    constexpr size_t width = hr_vector<T, N>::width;
    hr_vector<T, N> vector;
    if constexpr (width < 4 || width <= alignof(T)) {
        hr_detail::load<hr_vector_width<alignof(T)>, sizeof vector>(vector.item, address, hint);
    } else {
        const uint32_t skew = reinterpret_cast<uintptr_t>(address) % width;
        const char *aligned = reinterpret_cast<const char *>(address) - skew;
        uint32_t words[(sizeof vector + width) / 4];
        hr_detail::load<width, sizeof vector>(words, aligned, hint);
        hr_detail::load<width, width>(words + sizeof vector / 4,
                                      aligned + sizeof vector - (skew == 0 ? width : 0), hint);
        hr_detail::drop_bytes<width, alignof(T)>(words, skew);
        memcpy(vector.item, words, sizeof vector);
    }
    return vector;
}

/* Whether hr_vector_load_unaligned stays within `count` items at `data`, for any vector that lies
 * within the items from `first` up to `end`. */
template <typename T, size_t N = hr_vector_items<T>>
HR_VECTOR_FUNCTION bool hr_vector_is_inside(const T *data, uint64_t count, uint64_t first,
                                            uint64_t end) {
    constexpr size_t width = hr_vector<T, N>::width;
    const uintptr_t start = reinterpret_cast<uintptr_t>(data);
    return ((start + first * sizeof(T)) & ~(width - 1)) >= start &&
           start + end * sizeof(T) <= ((start + count * sizeof(T)) & ~(width - 1));
}

namespace hr_detail {

/* How many of `most` items from `first` on lie within a range of `count`. */
HR_VECTOR_FUNCTION uint32_t items_present(uint64_t count, uint64_t first, uint32_t most) {
    return first >= count ? 0 : count - first < most ? uint32_t(count - first) : most;
}

/* A vector as words, for the paths that go item by item. If any path took narrow items apart,
 * the compiler would give each a register of its own on the full-width paths as well. */
template <typename T, size_t N>
struct packed {
    uint32_t word[(N * sizeof(T) + 3) / 4];

    HR_VECTOR_FUNCTION T get(uint32_t i) const {
        const size_t at = i * sizeof(T);
        const uint32_t bits = word[at / 4] >> at % 4 * 8;
        T item;
        memcpy(&item,
               sizeof(T) <= 2 ? reinterpret_cast<const char *>(&bits)
                              : reinterpret_cast<const char *>(word) + at,
               sizeof item);
        return item;
    }

    HR_VECTOR_FUNCTION void set(uint32_t i, const T &item) {
        const size_t at = i * sizeof(T);
        if constexpr (sizeof(T) <= 2) {
            uint32_t bits = 0;
            memcpy(&bits, &item, sizeof item);
            word[at / 4] |= bits << at % 4 * 8;
        } else {
            memcpy(reinterpret_cast<char *>(word) + at, &item, sizeof item);
        }
    }
};

template <typename T, size_t N>
HR_VECTOR_FUNCTION hr_vector<T, N> load_items(const T *data, uint64_t count, uint64_t first, T fill,
                                              hr_cache hint) {
    const uint32_t present = items_present(count, first, N);
    packed<T, N> items = {};
    HR_UNROLL
    for (uint32_t i = 0; i < N; i++) {
        items.set(i, i < present ? hr_item_load(data + first + i, hint) : fill);
    }
    hr_vector<T, N> vector;
    memcpy(vector.item, &items, sizeof vector);
    return vector;
}

template <typename T, size_t N>
HR_VECTOR_FUNCTION void store_items(T *address, uint32_t present, const hr_vector<T, N> &vector,
                                    hr_cache hint) {
    packed<T, N> items = {};
    memcpy(&items, vector.item, sizeof vector);
    HR_UNROLL
    for (uint32_t i = 0; i < N; i++) {
        if (i < present) {
            hr_item_store(address + i, items.get(i), hint);
        }
    }
}

} // namespace hr_detail

/* Items `first` to first + N - 1 of the `count` at `data`, with `fill` for those past the end. Any
 * alignment gets full-width loads, except at the range's two ends: nothing outside it is read. */
template <typename T, size_t N = hr_vector_items<T>>
HR_VECTOR_FUNCTION hr_vector<T, N> hr_vector_load_guarded(const T *data, uint64_t count,
                                                          uint64_t first, T fill = T(),
                                                          hr_cache hint = HR_CACHE_DEFAULT) {
    if (hr_vector_is_inside<T, N>(data, count, first, first + N)) {
        return hr_vector_load_unaligned<T, N>(data + first, hint);
    }
    return hr_detail::load_items<T, N>(data, count, first, fill, hint);
}

/* Stores those of the items that fall within the range; one by one unless they all do, and are
 * aligned. A full-width store to any address takes the neighbours' items: see warp.h. */
template <typename T, size_t N>
HR_VECTOR_FUNCTION void hr_vector_store_guarded(T *data, uint64_t count, uint64_t first,
                                                const hr_vector<T, N> &vector,
                                                hr_cache hint = HR_CACHE_DEFAULT) {
    const uint32_t present = hr_detail::items_present(count, first, N);
    if (present == N && reinterpret_cast<uintptr_t>(data + first) % vector.width == 0) {
        hr_vector_store(data + first, vector, hint);
    } else if (present > 0) {
        hr_detail::store_items(data + first, present, vector, hint);
    }
}

struct hr_vector_range {
    uint64_t head;    /* items before the first aligned vector */
    uint64_t vectors; /* whole vectors after them */
    uint64_t tail;    /* items after those, fewer than one vector's */
};

/* The head is shorter than one vector if `address` is a multiple of hr_vector_width<sizeof(T)>, as
 * that of any scalar is. Otherwise no item is ever aligned (think of 24-byte structs of floats that
 * start at address 4), and the whole range is head. */
template <typename T, size_t N = hr_vector_items<T>>
HR_VECTOR_FUNCTION hr_vector_range hr_vector_split(const T *address, uint64_t count) {
    constexpr size_t width = hr_vector<T, N>::width;
    constexpr size_t step = hr_vector_width<sizeof(T)>;
    /* Solves head * sizeof(T) = gap (mod width). Divided by `step`, the size is odd unless the gap
     * must be 0, and modulo 32 an odd number's inverse is its seventh power. */
    constexpr size_t odd = sizeof(T) / step % 32;
    constexpr size_t inverse = odd * odd * odd % 32 * odd * odd * odd % 32 * odd;
    const size_t gap = (0 - reinterpret_cast<uintptr_t>(address)) % width;
    const uint64_t head = gap / step * inverse % (width / step);
    if (gap % step != 0 || head > count) {
        return {count, 0, 0};
    }
    return {head, (count - head) / N, (count - head) % N};
}

#endif
