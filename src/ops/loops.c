#include "ops/loops.h"

#include "core/cpu.h"
#include "ops/kinds.h"

#include <headrace/operator.h>

#include <math.h>

enum {
    /* Element i goes to accumulator i % SUM_COLUMNS at every level. Sixteen hide the latency of
     * AVX2's adds. */
    SUM_COLUMNS = 16,
    /* As many bytes of running minima, for the same reason. */
    LEAST_BYTES = 128,
    /* What a core can have in flight. A search tests as much without a branch, and only then looks
     * for the hit within it. */
    STRETCH_BYTES = 1024,
    CACHE_LINE_BYTES = 64,
    /* The hardware's own prefetching stops at each page. */
    PREFETCH_DISTANCE = 4096
};

/* The address may lie past the input, where a prefetch is harmless but a pointer may not go. */
HR_INLINE void prefetch_beyond(const void *data, size_t bytes) {
#pragma GCC unroll 16
    for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES) {
        __builtin_prefetch((const void *)((uintptr_t)data + PREFETCH_DISTANCE + at));
    }
}

/* Adds each field of `bits` bits to its neighbour, in a field of twice the width. */
HR_INLINE uint64_t add_neighbours(uint64_t fields, uint32_t bits) {
    const uint64_t even = UINT64_MAX / (((uint64_t)1 << bits) + 1);
    return (fields & even) + (fields >> bits & even);
}

#define IS_FLOAT 0

#define NAMED(name) name##_int8
#define ELEMENT uint8_t
#define BITS uint8_t
#include "ops/loops_template.h"

#define NAMED(name) name##_int16
#define ELEMENT uint16_t
#define BITS uint16_t
#include "ops/loops_template.h"

#define NAMED(name) name##_int32
#define ELEMENT uint32_t
#define BITS uint32_t
#include "ops/loops_template.h"

#define NAMED(name) name##_int64
#define ELEMENT uint64_t
#define BITS uint64_t
#include "ops/loops_template.h"

#undef IS_FLOAT
#define IS_FLOAT 1

#define NAMED(name) name##_float32
#define ELEMENT float
#define BITS uint32_t
#include "ops/loops_template.h"

#define NAMED(name) name##_float64
#define ELEMENT double
#define BITS uint64_t
#include "ops/loops_template.h"

const hr_loops *hr_loops_for(const hr_key_format *format, hr_simd simd) {
    static const hr_loops *const kinds[] = HR_KIND_SYMBOLS(levels);
    return &kinds[hr_kind_of(format)][simd];
}
