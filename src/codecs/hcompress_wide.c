/* HCOMPRESS for pixels of 32 bits, quantized floats among them. */
#include <stdint.h>

typedef uint64_t word;
typedef int64_t signed_word;

#include "codecs/hcompress_steps.h"

const hr_hcompress_steps *hr_hcompress_wide_steps(hr_simd simd) {
    return &steps_by_level[simd];
}
