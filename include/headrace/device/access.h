/* EXPERIMENTAL: this header may change in any release.
 *
 * Cache hints, and the single instructions under vector.h. Nothing in hr_detail is for users.
 */
#ifndef HEADRACE_DEVICE_ACCESS_H
#define HEADRACE_DEVICE_ACCESS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* This differs between targets, so host code must not size anything by it. CUDA 12.9 brought the
 * 32-byte instructions, which reach global memory only; shared memory takes two of 16. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000 &&                                             \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209
#define HR_VECTOR_BYTES 32
#else
#define HR_VECTOR_BYTES 16
#endif

#ifdef __CUDACC__
#define HR_VECTOR_FUNCTION __host__ __device__ __forceinline__
#else
#define HR_VECTOR_FUNCTION inline
#endif

#ifdef __CUDA_ARCH__
#define HR_UNROLL _Pragma("unroll")
#else
#define HR_UNROLL
#endif

/* Pass a constant, so that the choice costs nothing. All but the default need global memory. */
enum hr_cache {
    HR_CACHE_DEFAULT,
    HR_CACHE_READ_ONLY, /* nothing writes the data while the kernel runs; stores ignore this */
    HR_CACHE_STREAMING, /* used once, so the first to be evicted */
    HR_CACHE_L2_ONLY    /* bypasses the multiprocessor's own cache */
};

namespace hr_detail {

/* What one instruction moves. Like char, it may alias any object. */
template <size_t Width>
struct __attribute__((may_alias, aligned(Width))) access {
    uint32_t word[Width / 4];
};

template <>
struct __attribute__((may_alias)) access<2> {
    uint16_t word[1];
};

template <>
struct __attribute__((may_alias)) access<1> {
    uint8_t word[1];
};

#ifdef __CUDA_ARCH__
/* An instruction's text must be a literal, so there is one line for each width. Registers are in
 * `w`, the address is `at`, and bytes and halves travel in a whole register. */
/* clang-format off */
#define HR_WORDS_2(c) c(w[0]), c(w[1])
#define HR_WORDS_4(c) HR_WORDS_2(c), c(w[2]), c(w[3])
#define HR_WORDS_8(c) HR_WORDS_4(c), c(w[4]), c(w[5]), c(w[6]), c(w[7])
#define HR_LOAD(op)                                                                                \
    if constexpr (Width == 1) asm volatile(op ".u8 %0, [%1];" : "=r"(w[0]) : "l"(at) : "memory");  \
    if constexpr (Width == 2) asm volatile(op ".u16 %0, [%1];" : "=r"(w[0]) : "l"(at) : "memory"); \
    if constexpr (Width == 4) asm volatile(op ".u32 %0, [%1];" : "=r"(w[0]) : "l"(at) : "memory"); \
    if constexpr (Width == 8) asm volatile(op ".v2.u32 {%0, %1}, [%2];"                            \
                                           : HR_WORDS_2("=r") : "l"(at) : "memory");               \
    if constexpr (Width == 16) asm volatile(op ".v4.u32 {%0, %1, %2, %3}, [%4];"                   \
                                            : HR_WORDS_4("=r") : "l"(at) : "memory");              \
    if constexpr (Width == 32) asm volatile(op ".v8.u32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"   \
                                            : HR_WORDS_8("=r") : "l"(at) : "memory")
#define HR_STORE(op)                                                                               \
    if constexpr (Width == 1) asm volatile(op ".u8 [%0], %1;" :: "l"(at), "r"(w[0]) : "memory");   \
    if constexpr (Width == 2) asm volatile(op ".u16 [%0], %1;" :: "l"(at), "r"(w[0]) : "memory");  \
    if constexpr (Width == 4) asm volatile(op ".u32 [%0], %1;" :: "l"(at), "r"(w[0]) : "memory");  \
    if constexpr (Width == 8) asm volatile(op ".v2.u32 [%0], {%1, %2};"                            \
                                           :: "l"(at), HR_WORDS_2("r") : "memory");                \
    if constexpr (Width == 16) asm volatile(op ".v4.u32 [%0], {%1, %2, %3, %4};"                   \
                                            :: "l"(at), HR_WORDS_4("r") : "memory");               \
    if constexpr (Width == 32) asm volatile(op ".v8.u32 [%0], {%1, %2, %3, %4, %5, %6, %7, %8};"   \
                                            :: "l"(at), HR_WORDS_8("r") : "memory")
/* clang-format on */
#endif

template <size_t Width>
HR_VECTOR_FUNCTION access<Width> load_one(const access<Width> *at, [[maybe_unused]] hr_cache hint) {
#ifdef __CUDA_ARCH__
    if (hint != HR_CACHE_DEFAULT) {
        uint32_t w[(Width + 3) / 4];
        if (hint == HR_CACHE_READ_ONLY) {
            HR_LOAD("ld.global.nc");
        } else if (hint == HR_CACHE_STREAMING) {
            HR_LOAD("ld.global.cs");
        } else {
            HR_LOAD("ld.global.cg");
        }
        access<Width> part;
        memcpy(&part, w, Width);
        return part;
    }
#endif
    return *at;
}

template <size_t Width>
HR_VECTOR_FUNCTION void store_one(access<Width> *at, const access<Width> &part,
                                  [[maybe_unused]] hr_cache hint) {
#ifdef __CUDA_ARCH__
    if (hint == HR_CACHE_STREAMING || hint == HR_CACHE_L2_ONLY) {
        uint32_t w[(Width + 3) / 4] = {};
        memcpy(w, &part, Width);
        if (hint == HR_CACHE_STREAMING) {
            HR_STORE("st.global.cs");
        } else {
            HR_STORE("st.global.cg");
        }
        return;
    }
#endif
    *at = part;
}

#undef HR_LOAD
#undef HR_STORE
#undef HR_WORDS_2
#undef HR_WORDS_4
#undef HR_WORDS_8

/* `Bytes` between registers and memory that is aligned to `Width`. */
template <size_t Width, size_t Bytes>
HR_VECTOR_FUNCTION void load(void *registers, const void *memory, hr_cache hint) {
    access<Width> parts[Bytes / Width];
    HR_UNROLL
    for (size_t i = 0; i < Bytes / Width; i++) {
        parts[i] = load_one(static_cast<const access<Width> *>(memory) + i, hint);
    }
    memcpy(registers, parts, Bytes);
}

template <size_t Width, size_t Bytes>
HR_VECTOR_FUNCTION void store(void *memory, const void *registers, hr_cache hint) {
    access<Width> parts[Bytes / Width];
    memcpy(parts, registers, Bytes);
    HR_UNROLL
    for (size_t i = 0; i < Bytes / Width; i++) {
        store_one(static_cast<access<Width> *>(memory) + i, parts[i], hint);
    }
}

/* Moves the contents down by `bytes`, a multiple of `Step` below `Limit`. Registers cannot be
 * indexed, so whole words move one binary digit of the distance at a time. */
template <size_t Limit, size_t Step, size_t Count>
HR_VECTOR_FUNCTION void drop_bytes(uint32_t (&words)[Count], uint32_t bytes) {
    if constexpr (Limit > 4 && Limit > Step) {
        constexpr size_t distance = Limit / 8;
        HR_UNROLL
        for (size_t i = 0; i + distance < Count; i++) {
            const uint32_t near = words[i];
            const uint32_t far = words[i + distance];
            words[i] = bytes & Limit / 2 ? far : near;
        }
        drop_bytes<Limit / 2, Step>(words, bytes);
    } else if constexpr (Limit > Step) {
        HR_UNROLL
        for (size_t i = 0; i + 1 < Count; i++) {
#ifdef __CUDA_ARCH__
            words[i] = __funnelshift_r(words[i], words[i + 1], 8 * bytes);
#else
            words[i] = uint32_t((uint64_t{words[i + 1]} << 32 | words[i]) >> bytes % 4 * 8);
#endif
        }
    }
}

} // namespace hr_detail

#endif
