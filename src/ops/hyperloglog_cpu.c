#include "ops/hyperloglog.h"

#include "core/cpu.h"
#include "core/dtype.h"
#include "ops/distinct_tables.h"
#include "ops/hyperloglog_math.h"

typedef struct sketch_settings {
    hr_dtype dtype;
    uint32_t precision;
} sketch_settings;

/* A loop of its own, so that it is vectorised. */
HR_INLINE void hash_run(hr_dtype dtype, const void *run, size_t count, uint64_t *hashes) {
    switch (dtype) {
#define HASH_RUN(constant, name, type)                                                             \
    case constant:                                                                                 \
        for (size_t i = 0; i < count; i++) {                                                       \
            const type value = ((const type *)run)[i];                                             \
            hashes[i] = hr_dtype_is_float(constant)      ? hr_hash_float64((double)value)          \
                        : hr_dtype_is_unsigned(constant) ? hr_hash_unsigned((uint64_t)value)       \
                                                         : hr_hash_signed((int64_t)value);         \
        }                                                                                          \
        break;
        HR_DTYPES(HASH_RUN)
#undef HASH_RUN
    default:
        __builtin_unreachable();
    }
}

HR_INLINE void note(const sketch_settings *settings, const void *run, size_t count,
                    uint8_t *registers) {
    const uint32_t precision = settings->precision;
    uint64_t hashes[HR_NOTED_AT_ONCE];
    hash_run(settings->dtype, run, count, hashes);
    for (size_t i = 0; i < count; i++) {
        uint8_t *kept = &registers[hashes[i] >> (64 - precision)];
        const uint8_t rank = (uint8_t)(__builtin_clzll(hr_rank_bits(hashes[i], precision)) + 1);
        *kept = rank > *kept ? rank : *kept;
    }
}

static void note_portable(const void *settings, const void *run, size_t count, void *table) {
    note(settings, run, count, table);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static void note_avx2(const void *settings, const void *run, size_t count,
                                     void *table) {
    note(settings, run, count, table);
}

HR_TARGET_AVX512 static void note_avx512(const void *settings, const void *run, size_t count,
                                         void *table) {
    note(settings, run, count, table);
}
#endif

void hr_sketch_merge_cpu(const uint8_t *other, hr_sketch sketch) {
    for (size_t i = 0; i < (size_t)1 << sketch.precision; i++) {
        sketch.registers[i] = other[i] > sketch.registers[i] ? other[i] : sketch.registers[i];
    }
}

static void merge(const void *settings, const void *other, void *table) {
    hr_sketch_merge_cpu(other, (hr_sketch){table, ((const sketch_settings *)settings)->precision});
}

hr_status hr_sketch_add_cpu(const hr_call *call, const hr_flat *input, hr_dtype dtype,
                            hr_sketch sketch) {
    static void (*const levels[])(const void *, const void *, size_t, void *) = {
        [HR_SIMD_PORTABLE] = note_portable,
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = note_avx2,
        [HR_SIMD_AVX512] = note_avx512,
#endif
    };
    const sketch_settings settings = {dtype, sketch.precision};
    const hr_table_work work = {.input = input,
                                .table = sketch.registers,
                                .table_bytes = (size_t)1 << sketch.precision,
                                .settings = &settings,
                                .note = levels[call->context->simd],
                                .merge = merge};
    return hr_table_fill(call, &work, call->host_limit);
}

double hr_sketch_estimate_cpu(hr_sketch sketch) {
    uint32_t with_rank[HR_RANKS] = {0};
    for (size_t i = 0; i < (size_t)1 << sketch.precision; i++) {
        with_rank[hr_min_u64(sketch.registers[i], hr_highest_rank(sketch.precision))]++;
    }
    return hr_sketch_estimate(with_rank, sketch.precision);
}
