/* CUDA's built-in functions that concern one thread alone. */
#ifndef STANDIN_INTRINSICS_HPP
#define STANDIN_INTRINSICS_HPP

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <type_traits>

template <typename A, typename B, typename T = decltype(A() + B())>
inline T min(A a, B b) {
    if constexpr (std::is_floating_point_v<T>) {
        return fmin(T(a), T(b));
    }
    return T(a) < T(b) ? T(a) : T(b);
}

template <typename A, typename B, typename T = decltype(A() + B())>
inline T max(A a, B b) {
    if constexpr (std::is_floating_point_v<T>) {
        return fmax(T(a), T(b));
    }
    return T(a) > T(b) ? T(a) : T(b);
}

template <typename T>
inline T __ldg(const T *address) {
    return *address;
}

template <typename T>
inline T __ldcg(const T *address) {
    return *address;
}

inline int __clz(unsigned bits) {
    return bits == 0 ? 32 : __builtin_clz(bits);
}

inline int __clzll(unsigned long long bits) {
    return bits == 0 ? 64 : __builtin_clzll(bits);
}

inline int __ffs(unsigned bits) {
    return __builtin_ffs(bits);
}

inline int __ffsll(unsigned long long bits) {
    return __builtin_ffsll(bits);
}

inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}

inline int __popcll(unsigned long long bits) {
    return __builtin_popcountll(bits);
}

inline unsigned __brev(unsigned bits) {
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    return __builtin_bswap32(bits);
}

inline uint64_t standin_join(unsigned low, unsigned high) {
    return uint64_t{high} << 32 | low;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (unsigned place = 0; place < 4; place++) {
        const unsigned chosen = selector >> 4 * place & 7;
        result |= unsigned(standin_join(low, high) >> 8 * chosen & 0xff) << 8 * place;
    }
    return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return standin_join(low, high) << min(shift, 32U) >> 32;
}

inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return standin_join(low, high) >> min(shift, 32U);
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_lc(low, high, shift % 32);
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_rc(low, high, shift % 32);
}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return uint64_t{a} * b >> 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned __vminu2(unsigned a, unsigned b) {
    return min(a >> 16, b >> 16) << 16 | min(a & 0xffff, b & 0xffff);
}

inline unsigned __vmaxu2(unsigned a, unsigned b) {
    return max(a >> 16, b >> 16) << 16 | max(a & 0xffff, b & 0xffff);
}

inline unsigned __viaddmin_u16x2(unsigned a, unsigned b, unsigned c) {
    return __vminu2(((a >> 16) + (b >> 16)) << 16 | ((a + b) & 0xffff), c);
}

inline unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned sum) {
    return sum + (halves & 0xffff) * (bytes & 0xff) + (halves >> 16) * (bytes >> 8 & 0xff);
}

/* The bytes are signed if the words are. */
template <typename T>
inline T __dp4a(T a, T b, T sum) {
    using byte = std::conditional_t<std::is_signed_v<T>, int8_t, uint8_t>;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        sum += byte(a >> shift) * byte(b >> shift);
    }
    return sum;
}

#define STANDIN_BIT_CAST(name, from, to)                                                           \
    inline to name(from value) {                                                                   \
        return __builtin_bit_cast(to, value);                                                      \
    }

STANDIN_BIT_CAST(__float_as_int, float, int)
STANDIN_BIT_CAST(__float_as_uint, float, unsigned)
STANDIN_BIT_CAST(__int_as_float, int, float)
STANDIN_BIT_CAST(__uint_as_float, unsigned, float)
STANDIN_BIT_CAST(__double_as_longlong, double, long long)
STANDIN_BIT_CAST(__longlong_as_double, long long, double)

inline double __hiloint2double(int high, int low) {
    return __longlong_as_double(standin_join(low, high));
}

#endif
