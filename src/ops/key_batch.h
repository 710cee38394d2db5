/* A sequence in host memory, read by a call's threads as batches of 64-bit keys. What is done with
 * them then needs writing only once, for all types. */
#ifndef HR_OPS_KEY_BATCH_H
#define HR_OPS_KEY_BATCH_H

#include "context/call.h"
#include "ops/flat.h"
#include "ops/keys.h"

enum {
    HR_BATCH_KEYS = 512 /* a few arrays of this length stay in the first-level cache */
};

typedef struct hr_key_batch {
    size_t count; /* at least one */
    uint64_t least;
    uint64_t greatest;
    _Alignas(64) uint64_t keys[HR_BATCH_KEYS];
} hr_key_batch;

/* hr_bits_to_key for element `i` of a dense run, in forms that compilers vectorise. `fold` is all
 * ones for floats, and otherwise 0. */
HR_INLINE uint32_t hr_narrow_key(const void *elements, size_t i, size_t bytes, uint32_t sign_bit,
                                 uint32_t fold) {
    const char *element = (const char *)elements + i * bytes;
    if (bytes == sizeof(uint8_t)) {
        return (uint8_t)*element ^ sign_bit;
    }
    if (bytes == sizeof(uint16_t)) {
        uint16_t half = 0;
        memcpy(&half, element, sizeof half);
        return half ^ sign_bit;
    }
    uint32_t bits = 0;
    memcpy(&bits, element, sizeof bits);
    return bits ^ (sign_bit | (fold & (0 - (bits >> 31))));
}

HR_INLINE uint64_t hr_wide_key(const void *elements, size_t i, uint64_t sign_bit, uint64_t fold) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)elements + i * sizeof bits, sizeof bits);
    return bits ^ (sign_bit | (fold & (0 - (bits >> 63))));
}

/* May overwrite the batch. */
typedef void (*hr_key_batch_fn)(void *shared, hr_key_batch *batch, int32_t worker);

/* How many workers should share `count` keys, if each needs `counters` 64-bit counters. */
int32_t hr_key_batch_width(const hr_call *call, uint64_t count, uint64_t counters);

/* Visits every element once, in no fixed order, with workers 0 to width - 1. */
HR_NODISCARD hr_status hr_key_batch_run(const hr_call *call, const hr_flat *flat,
                                        const hr_key_format *format, int32_t width,
                                        hr_key_batch_fn visit, void *shared);

/* The keys of 1 to HR_BATCH_KEYS dense elements. */
void hr_key_batch_load(hr_simd simd, const hr_key_format *format, const void *data, size_t count,
                       hr_key_batch *batch);

/* `length` zeros for each worker, hr_tally_stride(length) apart, to be freed with free(). */
HR_NODISCARD hr_status hr_tallies_new(const hr_call *call, int32_t width, uint64_t length,
                                      uint64_t **tallies);

/* Adds the other workers' counters to the first's. */
void hr_tallies_merge(uint64_t *tallies, int32_t width, uint64_t length);

/* A gap of two cache lines keeps workers from contending for one. */
HR_INLINE uint64_t hr_tally_stride(uint64_t length) {
    return length + 16;
}

#endif
