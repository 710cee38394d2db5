/* The loops that turn values into pixels, written once for the compiler to vectorise.
 *
 * Each step is a `_loop` whose last arguments are constants, under a function that picks them. All
 * of it is inlined into one function per SIMD level. Buffers never overlap and have any alignment.
 */
#ifndef HR_CODECS_RESTORE_LOOPS_H
#define HR_CODECS_RESTORE_LOOPS_H

#include "codecs/dither.h"
#include "codecs/tile.h"

#include <string.h>

#define HR_QUIET_NAN_32 0x7FC00000U
#define HR_QUIET_NAN_64 0x7FF8000000000000U

/* Integers of one byte are unsigned, and wider ones signed. */
HR_INLINE int64_t load_integer(const uint8_t *from, size_t index, uint32_t size) {
    int16_t value16;
    int32_t value32;
    int64_t value64;
    switch (size) {
    case 1:
        return from[index];
    case 2:
        memcpy(&value16, from + index * size, size);
        return value16;
    case 4:
        memcpy(&value32, from + index * size, size);
        return value32;
    default:
        memcpy(&value64, from + index * size, size);
        return value64;
    }
}

HR_INLINE void store_integer(uint8_t *to, size_t index, uint64_t value, uint32_t size) {
    const uint16_t value16 = (uint16_t)value;
    const uint32_t value32 = (uint32_t)value;
    switch (size) {
    case 1:
        to[index] = (uint8_t)value;
        break;
    case 2:
        memcpy(to + index * size, &value16, size);
        break;
    case 4:
        memcpy(to + index * size, &value32, size);
        break;
    default:
        memcpy(to + index * size, &value, size);
    }
}

HR_INLINE double load_float(const uint8_t *from, size_t index, uint32_t size) {
    float narrow;
    double wide;
    if (size == sizeof narrow) {
        memcpy(&narrow, from + index * size, size);
        return narrow;
    }
    memcpy(&wide, from + index * size, size);
    return wide;
}

/* Stores NaN if `is_blank`, else 0 if `is_zero`, else the value. It chooses with masks, because
 * GCC will not vectorise a choice between floats whose arithmetic might trap. */
HR_INLINE void store_float(uint8_t *to, size_t index, double value, bool is_blank, bool is_zero,
                           uint32_t size) {
    if (size == sizeof(float)) {
        const float narrow = (float)value;
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        bits &= (uint32_t)(is_blank | is_zero) - 1;
        store_integer(to, index, bits | (HR_QUIET_NAN_32 & -(uint32_t)is_blank), size);
    } else {
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits &= (uint64_t)(is_blank | is_zero) - 1;
        store_integer(to, index, bits | (HR_QUIET_NAN_64 & -(uint64_t)is_blank), size);
    }
}

HR_INLINE uint64_t swap_bytes(uint64_t value, uint32_t size) {
    return size == 2   ? __builtin_bswap16((uint16_t)value)
           : size == 4 ? __builtin_bswap32((uint32_t)value)
                       : __builtin_bswap64(value);
}

/* `flip` is 0x80 to flip each value's top bit, or 0. */
HR_INLINE void reorder_loop(const uint8_t *restrict from, uint8_t *restrict to, size_t count,
                            hr_byte_order order, int64_t plane_stride, uint8_t flip,
                            uint32_t size) {
    const uint64_t top_bit = (uint64_t)flip << (8 * (size - 1));
    if (size == 1 || order == HR_BYTES_LITTLE_ENDIAN) {
        for (size_t index = 0; index < count; index++) {
            store_integer(to, index, (uint64_t)load_integer(from, index, size) ^ top_bit, size);
        }
    } else if (order == HR_BYTES_BIG_ENDIAN) {
        for (size_t index = 0; index < count; index++) {
            const uint64_t value = swap_bytes((uint64_t)load_integer(from, index, size), size);
            store_integer(to, index, value ^ top_bit, size);
        }
    } else {
        for (size_t index = 0; index < count; index++) {
            for (size_t byte = 0; byte + 1 < size; byte++) {
                to[index * size + byte] = (from + index)[(int64_t)(size - 1 - byte) * plane_stride];
            }
            to[index * size + size - 1] = from[index] ^ flip;
        }
    }
}

/* To the machine's byte order. */
HR_INLINE void reorder(const uint8_t *from, uint8_t *to, size_t count, hr_byte_order order,
                       int64_t plane_stride, bool flip_sign, uint32_t size) {
    const uint8_t flip = flip_sign ? 0x80 : 0;
    switch (size) {
    case 1:
        reorder_loop(from, to, count, order, plane_stride, flip, 1);
        break;
    case 2:
        reorder_loop(from, to, count, order, plane_stride, flip, 2);
        break;
    case 4:
        reorder_loop(from, to, count, order, plane_stride, flip, 4);
        break;
    default:
        reorder_loop(from, to, count, order, plane_stride, flip, 8);
    }
}

HR_INLINE void resize_loop(const uint8_t *restrict from, uint8_t *restrict to, size_t count,
                           uint32_t from_size, uint32_t to_size) {
    for (size_t index = 0; index < count && from_size != to_size; index++) {
        store_integer(to, index, (uint64_t)load_integer(from, index, from_size), to_size);
    }
}

HR_INLINE void resize_from(const uint8_t *from, uint8_t *to, size_t count, uint32_t from_size,
                           uint32_t to_size) {
    switch (to_size) {
    case 1:
        resize_loop(from, to, count, from_size, 1);
        break;
    case 2:
        resize_loop(from, to, count, from_size, 2);
        break;
    case 4:
        resize_loop(from, to, count, from_size, 4);
        break;
    default:
        resize_loop(from, to, count, from_size, 8);
    }
}

/* Widens or wraps integers to another size. */
HR_INLINE void resize_integers(const uint8_t *from, uint8_t *to, size_t count, uint32_t from_size,
                               uint32_t to_size) {
    switch (from_size) {
    case 1:
        resize_from(from, to, count, 1, to_size);
        break;
    case 2:
        resize_from(from, to, count, 2, to_size);
        break;
    case 4:
        resize_from(from, to, count, 4, to_size);
        break;
    default:
        resize_from(from, to, count, 8, to_size);
    }
}

/* From float32 to float64, or back. */
HR_INLINE void resize_floats(const uint8_t *restrict from, uint8_t *restrict to, size_t count,
                             uint32_t from_size) {
    if (from_size == 4) {
        for (size_t index = 0; index < count; index++) {
            store_float(to, index, load_float(from, index, 4), false, false, 8);
        }
    } else {
        for (size_t index = 0; index < count; index++) {
            store_float(to, index, load_float(from, index, 8), false, false, 4);
        }
    }
}

/* How integers become floats. Dequantizing without dither is the same sum as scaling. */
typedef struct scaling {
    double scale;
    double zero;
    int64_t blank;
    bool has_blank;
    bool keep_zero;
    const float *random; /* one number for each value, or NULL */
} scaling;

/* Below 8 bytes it works on int32_t, for which every level has vector instructions. */
HR_INLINE void scale_integers_loop(const uint8_t *restrict from, uint8_t *restrict to, size_t count,
                                   scaling how, bool dithered, uint32_t from_size,
                                   uint32_t to_size) {
    const bool wide = from_size == 8;
    const int32_t narrow_blank = (int32_t)how.blank;
    const uint32_t has_blank = how.has_blank && (wide || how.blank == narrow_blank);
    const uint32_t keep_zero = dithered && how.keep_zero;
    for (size_t index = 0; index < count; index++) {
        const int64_t integer = load_integer(from, index, from_size);
        const int32_t narrow = (int32_t)integer;
        const uint32_t is_blank = wide ? integer == how.blank : narrow == narrow_blank;
        const uint32_t is_zero = wide ? integer == HR_QUANTIZED_ZERO : narrow == HR_QUANTIZED_ZERO;
        double value = wide ? (double)integer : (double)narrow;
        if (dithered) {
            value = value - (double)how.random[index] + 0.5;
        }
        store_float(to, index, value * how.scale + how.zero, is_blank & has_blank,
                    is_zero & keep_zero, to_size);
    }
}

/* Dithered integers have 4 or 8 bytes. */
HR_INLINE void scale_integers_to(const uint8_t *from, uint8_t *to, size_t count, scaling how,
                                 uint32_t from_size, uint32_t to_size) {
    if (how.random != NULL && from_size == 4) {
        scale_integers_loop(from, to, count, how, true, 4, to_size);
    } else if (how.random != NULL) {
        scale_integers_loop(from, to, count, how, true, 8, to_size);
    } else if (from_size == 1) {
        scale_integers_loop(from, to, count, how, false, 1, to_size);
    } else if (from_size == 2) {
        scale_integers_loop(from, to, count, how, false, 2, to_size);
    } else if (from_size == 4) {
        scale_integers_loop(from, to, count, how, false, 4, to_size);
    } else {
        scale_integers_loop(from, to, count, how, false, 8, to_size);
    }
}

HR_INLINE void scale_integers(const uint8_t *from, uint8_t *to, size_t count, scaling how,
                              uint32_t from_size, uint32_t to_size) {
    if (to_size == 4) {
        scale_integers_to(from, to, count, how, from_size, 4);
    } else {
        scale_integers_to(from, to, count, how, from_size, 8);
    }
}

HR_INLINE void scale_floats_loop(const uint8_t *restrict from, uint8_t *restrict to, size_t count,
                                 double scale, double zero, uint32_t from_size, uint32_t to_size) {
    for (size_t index = 0; index < count; index++) {
        store_float(to, index, load_float(from, index, from_size) * scale + zero, false, false,
                    to_size);
    }
}

HR_INLINE void scale_floats(const uint8_t *from, uint8_t *to, size_t count, double scale,
                            double zero, uint32_t from_size, uint32_t to_size) {
    if (from_size == 4 && to_size == 4) {
        scale_floats_loop(from, to, count, scale, zero, 4, 4);
    } else if (from_size == 4) {
        scale_floats_loop(from, to, count, scale, zero, 4, 8);
    } else if (to_size == 4) {
        scale_floats_loop(from, to, count, scale, zero, 8, 4);
    } else {
        scale_floats_loop(from, to, count, scale, zero, 8, 8);
    }
}

#endif
