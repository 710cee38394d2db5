/* The six kinds of element that kernels are compiled for: signed and unsigned integers share one.
 */
#ifndef HR_OPS_KINDS_H
#define HR_OPS_KINDS_H

#include "ops/keys.h"

/* X(name, C type), in the order of hr_kind_of */
#define HR_KINDS(X)                                                                                \
    X(int8, uint8_t)                                                                               \
    X(int16, uint16_t)                                                                             \
    X(int32, uint32_t)                                                                             \
    X(int64, uint64_t)                                                                             \
    X(float32, float)                                                                              \
    X(float64, double)

/* Initialisers of tables that hr_kind_of indexes: of "stem_int8" and so on, or of such symbols. */
#define HR_KIND_NAMES(stem)                                                                        \
    { stem "_int8", stem "_int16", stem "_int32", stem "_int64", stem "_float32", stem "_float64" }
#define HR_KIND_SYMBOLS(stem)                                                                      \
    { stem##_int8, stem##_int16, stem##_int32, stem##_int64, stem##_float32, stem##_float64 }

HR_INLINE uint32_t hr_kind_of(const hr_key_format *format) {
    return (format->bytes == 8 ? 3 : format->bytes / 2) + (format->is_float ? 2 : 0);
}

#endif
