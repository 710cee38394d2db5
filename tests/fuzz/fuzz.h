/* What the fuzz targets share. An input starts with a few bytes of choices, which seeds.py also
 * writes, and the rest is the damaged data. A finding aborts. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "codecs/tile.h"
#include "core/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For libFuzzer or replay.c to call. Each target defines the second. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Theirs, and a target's own in its place. Each returns the new size, up to `most`. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

#define FUZZ_REQUIRE(condition) fuzz_require(condition, __FILE__, __LINE__, #condition)

HR_INLINE void fuzz_require(bool holds, const char *file, int line, const char *condition) {
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
        abort();
    }
}

typedef struct fuzz_input {
    const uint8_t *data;
    size_t size;
} fuzz_input;

/* Takes a big-endian number of up to four bytes off the front. Missing bytes count as zeros. */
HR_INLINE uint32_t fuzz_take(fuzz_input *input, uint32_t bytes) {
    uint32_t number = 0;
    for (; bytes > 0; bytes--) {
        number <<= 8;
        if (input->size > 0) {
            number |= *input->data++;
            input->size--;
        }
    }
    return number;
}

/* Heap blocks of exactly their size, so that ASan sees a step past either end. */
HR_INLINE uint8_t *fuzz_filled(size_t size, int byte) {
    uint8_t *block = malloc(size); /* NOLINT(*.UnixAPI): an empty block is wanted too */
    FUZZ_REQUIRE(block != NULL);
    return memset(block, byte, size);
}

HR_INLINE uint8_t *fuzz_copy(const uint8_t *data, size_t size) {
    return memcpy(fuzz_filled(size, 0), data, size);
}

/* A tile for a stream that gives `length` bytes: mostly that long, and else nearly. */
HR_INLINE size_t fuzz_tile_length(size_t length, uint32_t choice) {
    const size_t change = choice < 128 ? 0 : choice % 64;
    return hr_max_u64(choice < 192 ? length + change : length - hr_min_u64(length, change), 1);
}

/* Whether a little-endian value is the low `width` bytes of `expected`. */
HR_INLINE bool fuzz_value_is(const uint8_t *values, size_t index, size_t width, uint32_t expected) {
    const uint8_t *value = values + index * width;
    return value[0] == (uint8_t)expected && (width < 2 || value[1] == (uint8_t)(expected >> 8)) &&
           (width < 4 || (value[2] | (uint32_t)value[3] << 8) == expected >> 16);
}

/* The stand-in's GPU, for one input in `one_in`, since it is slow. The input also chooses the order
 * of its threads. NULL for other inputs, and in a build without kernels. */
hr_context *fuzz_gpu(const uint8_t *data, size_t size, uint32_t one_in);

/* The longest chunk that this GPU's engine takes. */
#define FUZZ_ENGINE_CHUNK (128U * 1024U)

#endif
