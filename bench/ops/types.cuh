/* Running a benchmark over every type and the usual sizes. */
#ifndef BENCH_OPS_TYPES_CUH
#define BENCH_OPS_TYPES_CUH

#include "harness.cuh"

namespace bench {

constexpr int64_t SIZES[] = {1 << 10, 1 << 13, 1 << 16, 1 << 20, 1 << 24, ITEMS};

template <typename Body>
void for_each_type(Body body) {
    body(int8_t{});
    body(uint8_t{});
    body(int16_t{});
    body(uint16_t{});
    body(int32_t{});
    body(uint32_t{});
    body(int64_t{});
    body(uint64_t{});
    body(float{});
    body(double{});
}

template <typename T>
hr_scalar scalar_of(T value) {
    hr_scalar scalar;
    if constexpr (std::is_floating_point_v<T>) {
        scalar.as_float = value;
    } else {
        scalar.as_uint = uint64_t(value);
    }
    return scalar;
}

} // namespace bench

#endif
