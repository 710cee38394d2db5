/* EXPERIMENTAL: this header may change in any release.
 *
 * What warp.h does for a warp, for a whole block of one dimension, whose size is a multiple of 32.
 * Only the load to shared memory synchronises the block, or needs shared memory.
 *
 *     blocked   item i is  first + threadIdx.x * N + i
 *     striped   item i of vector v is  first + (v * blockDim.x + threadIdx.x) * N + i
 */
#ifndef HEADRACE_DEVICE_BLOCK_H
#define HEADRACE_DEVICE_BLOCK_H

#include <headrace/device/warp.h>

namespace hr_detail {

/* The first thread of this warp. */
__device__ __forceinline__ uint32_t warp_start() {
    return threadIdx.x / 32 * 32;
}

} // namespace hr_detail

template <typename T, size_t N, size_t V>
__device__ __forceinline__ void hr_block_load_striped(hr_vector<T, N> (&vectors)[V], const T *data,
                                                      uint64_t count, uint64_t first, T fill = T(),
                                                      hr_cache hint = HR_CACHE_DEFAULT) {
    hr_detail::load_rows(vectors, data, count, first + hr_detail::warp_start() * N, blockDim.x * N,
                         fill, hint);
}

template <typename T, size_t N>
__device__ __forceinline__ void hr_block_load_blocked(hr_vector<T, N> &vector, const T *data,
                                                      uint64_t count, uint64_t first, T fill = T(),
                                                      hr_cache hint = HR_CACHE_DEFAULT) {
    hr_warp_load_blocked(vector, data, count, first + hr_detail::warp_start() * N, fill, hint);
}

template <typename T, size_t N>
__device__ __forceinline__ void hr_block_store_blocked(const hr_vector<T, N> &vector, T *data,
                                                       uint64_t count, uint64_t first,
                                                       hr_cache hint = HR_CACHE_DEFAULT) {
    hr_warp_store_blocked(vector, data, count, first + hr_detail::warp_start() * N, hint);
}

template <typename T, size_t N, size_t V>
__device__ __forceinline__ void hr_block_store_striped(const hr_vector<T, N> (&vectors)[V], T *data,
                                                       uint64_t count, uint64_t first,
                                                       hr_cache hint = HR_CACHE_DEFAULT) {
    hr_detail::store_rows(vectors, data, count, first + hr_detail::warp_start() * N, blockDim.x * N,
                          hint);
}

/* As hr_warp_load_shared. It ends with __syncthreads(). */
template <typename T, size_t Items>
__device__ __forceinline__ T *hr_block_load_shared(hr_shared_tile<T, Items> &tile, const T *data,
                                                   uint64_t count, uint64_t first,
                                                   hr_cache hint = HR_CACHE_DEFAULT) {
    T *items = hr_detail::load_shared(tile, data, count, first, threadIdx.x, blockDim.x, hint);
    __syncthreads();
    return items;
}

#endif
