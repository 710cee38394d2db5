/* The kernel around a caller's source, for NVRTC. operator.c puts the types T and R and one of the
 * HR_CUSTOM_ macros before this file, and after it the source and HR_CALL(f). */
#ifndef HR_OPS_CUSTOM_CUH
#define HR_OPS_CUSTOM_CUH

#include "ops/sweep_reduce.cuh"
#include "ops/sweep_search.cuh"
#include "ops/sweep_transform.cuh"

namespace hr_custom {

#if defined(HR_CUSTOM_PREDICATE) || defined(HR_CUSTOM_COMPARATOR)
using answer = bool;
#else
using answer = R;
#endif

HR_DEVICE answer call(T a, T b, void *user_data);

#define HR_CALL(function)                                                                          \
    __device__ hr_custom::answer hr_custom::call(T hr_a, T hr_b, void *hr_data) {                  \
        return hr_custom::invoke(function, hr_a, hr_b, hr_data);                                   \
    }

template <typename Function>
HR_DEVICE answer invoke(Function, ...) {
#if defined(HR_CUSTOM_COMPARATOR) || defined(HR_CUSTOM_REDUCTION)
    static_assert(sizeof(Function) == 0, "f must take two elements, and then perhaps a pointer");
#else
    static_assert(sizeof(Function) == 0, "f must take one element, and then perhaps a pointer");
#endif
    return {};
}

#if defined(HR_CUSTOM_COMPARATOR) || defined(HR_CUSTOM_REDUCTION)
template <typename Y, typename A>
HR_DEVICE answer invoke(Y (*function)(A, A), T a, T b, void *) {
    return function(a, b);
}

template <typename Y, typename A, typename Data>
HR_DEVICE answer invoke(Y (*function)(A, A, Data *), T a, T b, void *user_data) {
    return function(a, b, static_cast<Data *>(user_data));
}
#else
template <typename Y, typename A>
HR_DEVICE answer invoke(Y (*function)(A), T a, T, void *) {
    return function(a);
}

template <typename Y, typename A, typename Data>
HR_DEVICE answer invoke(Y (*function)(A, Data *), T a, T, void *user_data) {
    return function(a, static_cast<Data *>(user_data));
}

#ifdef HR_CUSTOM_TRANSFORM
template <typename A, typename Data>
HR_DEVICE answer invoke(void (*function)(A, Data *), T a, T, void *user_data) {
    function(a, static_cast<Data *>(user_data));
    return a;
}
#endif

template <typename A>
HR_DEVICE answer invoke(void (*)(A), T, T, void *) {
    static_assert(sizeof(A) == 0, "f must return its result");
    return {};
}
#endif

#if defined(HR_CUSTOM_PREDICATE) || defined(HR_CUSTOM_COMPARATOR)

struct test {
    using element = T;
#ifdef HR_CUSTOM_COMPARATOR
    static constexpr bool is_paired = true;
#else
    static constexpr bool is_paired = false;
#endif
    T fill; /* a real element, since the caller's code may not be safe for any other value */
    void *user_data;

    __device__ bool precedes(T a, T b) const {
        return is_paired && call(a, b, user_data);
    }

    __device__ bool is_hit(T a, T b) const {
        return call(a, b, user_data) || precedes(b, a);
    }

    __device__ bool any(const hr_vector<T> &a, const hr_vector<T> &b) const {
        return hr_any_hit(*this, a, b);
    }
};

HR_SWEEP_KERNEL(hr_program, hr_search_params) {
    const hr_sweep &sweep = params.sweep;
    hr_search(test{sweep.count > 0 ? *static_cast<const T *>(sweep.data) : T(), sweep.user_data},
              params);
}

#elif defined(HR_CUSTOM_REDUCTION)

struct reduction {
    using element = T;
    /* No value is known to change nothing. */
    struct total {
        T value;
        bool is_present;
    };
    static constexpr T fill = 0;
    const hr_sweep &sweep;

    __device__ total none() const {
        return {0, false};
    }

    __device__ total merge(total a, total b) const {
        return !a.is_present   ? b
               : !b.is_present ? a
                               : total{call(a.value, b.value, sweep.user_data), true};
    }

    __device__ void add(total &sum, const hr_sweep_tile<T> &tile, uint32_t index) const {
        const hr_tile_range part = tile.range(sweep, index);
        const uint32_t present = uint32_t(hr_min_u64(part.end - part.first, tile.length));
#pragma unroll
        for (uint32_t v = 0; v < tile.vectors; v++) {
#pragma unroll
            for (uint32_t i = 0; i < tile.items; i++) {
                sum = merge(sum, {tile.at(v).item[i], tile.place(v) + i < present});
            }
        }
    }
};

HR_SWEEP_KERNEL(hr_program, hr_reduce_params) {
    const hr_sweep &sweep = params.sweep;
    const reduction own = {sweep};
    reduction::total total;
    if (!hr_grid_reduce(own, sweep, total)) {
        return;
    }
    __syncthreads(); /* once the result is out, the caller may free what f reads */
    if (threadIdx.x == 0 && hr_carry_over(own, sweep, total)) {
        const T value = own.merge({hr_bits_as<T>(params.rule.initial), true}, total).value;
        constexpr bool is_float = T(0.5) > 0;
        *static_cast<uint64_t *>(sweep.result) =
            is_float ? hr_bits_as<uint64_t>(double(value)) : uint64_t(value);
    }
}

#else

struct operation {
    using input = T;
    using output = R;
    void *user_data;

    __device__ bool reads() const {
        return true;
    }

    template <size_t N>
    __device__ hr_words<R, N> apply(const hr_vector<T, N> &elements) const {
        hr_vector<R, N> results;
#pragma unroll
        for (uint32_t i = 0; i < N; i++) {
            results.item[i] = call(elements.item[i], T(), user_data);
        }
        return hr_words_of(results);
    }
};

HR_SWEEP_KERNEL(hr_program, hr_transform_params) {
    if constexpr (sizeof(T) > sizeof(R)) {
        hr_transform_block<T>(operation{params.user_data}, params);
    } else {
        hr_transform_block<R>(operation{params.user_data}, params);
    }
}

#endif

} // namespace hr_custom

#include "ops/custom_math.cuh"

#endif
