/* Copies through headrace/device/vector.h, for test_vector.c. */
#include <headrace/device/vector.h>

#include "marked_item.cuh"
#include "vector_params.h"

template <typename T, size_t Items>
HR_DEVICE void copy_case(const vector_params &params) {
    constexpr size_t N = Items > 0 ? Items : hr_vector<T>::items;
    static_assert(sizeof(hr_vector<T, N>) == N * sizeof(T));
    static_assert(alignof(hr_vector<T, N>) >= alignof(T));
    vector_case &job = params.cases[blockIdx.x];
    const T *from = reinterpret_cast<const T *>(params.from + job.offset);
    T *to = reinterpret_cast<T *>(params.to + job.offset);
    const hr_vector_range range = hr_vector_split<T, N>(from, job.count);
#pragma unroll 1
    for (uint64_t i = 0; i < range.head + range.tail; i++) {
        const uint64_t at = i < range.head ? i : i + range.vectors * N;
        to[at] = marked(from[at], at);
    }
#pragma unroll 1
    for (uint64_t at = range.head; at < range.head + range.vectors * N; at += N) {
        hr_vector<T, N> vector = hr_vector_load<T, N>(from + at);
#pragma unroll
        for (size_t i = 0; i < N; i++) {
            vector.item[i] = marked(vector.item[i], at + i);
        }
        hr_vector_store(to + at, vector);
    }
    job = {job.offset, job.count, range.head, range.vectors, range.tail, N, HR_VECTOR_BYTES};
}

#define VECTOR_KERNEL(name, bytes, alignment, items)                                               \
    HR_KERNEL(vector_##name, vector_params, 1, 1) {                                                \
        copy_case<item<bytes, alignment>, items>(params);                                          \
    }
VECTOR_KINDS(VECTOR_KERNEL)
