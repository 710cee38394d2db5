/* HCOMPRESS for pixels of 8 and 16 bits. */
#include <stdint.h>

typedef uint32_t word;
typedef int32_t signed_word;

#include "codecs/hcompress_steps.h"

const hr_hcompress_steps *hr_hcompress_narrow_steps(hr_simd simd) {
    return &steps_by_level[simd];
}
