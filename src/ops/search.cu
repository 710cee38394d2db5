/* The kernels of the built-in searches. Signed and unsigned integers share theirs. */
#include "ops/kinds.h"
#include "ops/ranks.cuh"
#include "ops/sweep_search.cuh"

template <typename T>
struct within_interval {
    using element = T;
    static constexpr bool is_paired = false;
    static constexpr T fill = 0;
    const hr_interval &interval;

    __device__ bool is_hit(T x, T) const {
        constexpr hr_rank<T> mask = ~hr_rank<T>{0} >> 8 * (sizeof(hr_rank<T>) - sizeof(T));
        return ((hr_ordered_bits(x) - hr_rank<T>(interval.start)) & mask) <=
               hr_rank<T>(interval.span);
    }

    __device__ bool precedes(T, T) const {
        return false;
    }

    __device__ bool any(const hr_vector<T> &x, const hr_vector<T> &) const {
        if constexpr (sizeof(T) < 4) {
            return hr_least_integer<T>{0, 0 - interval.start}.lower(x).result() <=
                   uint32_t(interval.span);
        } else {
            return hr_any_hit(*this, x, x);
        }
    }
};

template <typename T>
struct differing {
    using element = T;
    static constexpr bool is_paired = true;
    static constexpr T fill = 0;
    const hr_search_rule &rule;

    __device__ bool is_hit(T a, T b) const {
        if constexpr (std::is_floating_point_v<T>) {
            return (a < b || a > b) | (rule.nan_hits >> (int(isnan(a)) + int(isnan(b))) & 1);
        } else {
            return a != b;
        }
    }

    __device__ bool precedes(T a, T b) const {
        if constexpr (std::is_floating_point_v<T>) {
            return (a < b) != rule.descending;
        } else {
            return (T(a ^ rule.sign_bit) < T(b ^ rule.sign_bit)) != rule.descending;
        }
    }

    __device__ bool any(const hr_vector<T> &a, const hr_vector<T> &b) const {
        if constexpr (sizeof(T) < 4) {
            return hr_any_hit(differing<uint32_t>{rule}, hr_words_of(a), hr_words_of(b));
        } else {
            return hr_any_hit(*this, a, b);
        }
    }
};

#define SEARCH_KERNELS(name, type)                                                                 \
    HR_SWEEP_KERNEL(find_##name, hr_search_params) {                                               \
        hr_search(within_interval<type>{params.rule.interval}, params);                            \
    }                                                                                              \
    HR_SWEEP_KERNEL(mismatch_##name, hr_search_params) {                                           \
        hr_search(differing<type>{params.rule}, params);                                           \
    }

HR_KINDS(SEARCH_KERNELS)
