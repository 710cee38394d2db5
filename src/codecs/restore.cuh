/* Turning decoded values into pixels, and storing them in their places. Every decoding kernel ends
 * with this, while its values are still in registers or in cache. */
#ifndef HR_CODECS_RESTORE_CUH
#define HR_CODECS_RESTORE_CUH

#include "codecs/decode_params.h"
#include "codecs/dither.h"
#include "core/dtype.h"
#include "cuda/kernel.cuh"

#include <headrace/device/vector.h>

/* Values and pixels travel as their bits, in the low bytes of a uint64_t. */

HR_DEVICE int64_t hr_extend(uint64_t bits, uint32_t size, bool is_unsigned) {
    const uint32_t spare = 64 - 8 * size;
    return is_unsigned ? static_cast<int64_t>(bits << spare >> spare)
                       : static_cast<int64_t>(bits << spare) >> spare;
}

HR_DEVICE uint64_t hr_float_bits(double value, uint32_t size) {
    return size == sizeof(float) ? __float_as_uint(static_cast<float>(value))
                                 : static_cast<uint64_t>(__double_as_longlong(value));
}

HR_DEVICE double hr_float_of(uint64_t bits, uint32_t size) {
    return size == sizeof(float) ? __uint_as_float(static_cast<uint32_t>(bits))
                                 : __longlong_as_double(static_cast<int64_t>(bits));
}

HR_DEVICE uint64_t hr_nan_bits(uint32_t size) {
    return size == sizeof(float) ? 0x7fc00000U : 0x7ff8000000000000U;
}

HR_DEVICE uint64_t hr_sign_flip(const hr_pixel_format &format) {
    return static_cast<uint64_t>(format.flip_sign != 0) << (8 * format.stored_size - 1);
}

HR_DEVICE double hr_dequantize(const hr_pixel_format &format, const hr_tile &tile, int64_t value,
                               float random) {
    if (format.dither == HR_DITHER_NONE) {
        return static_cast<double>(value) * tile.scale + tile.zero;
    }
    if (format.dither == HR_DITHER_SUBTRACT_KEEP_ZERO && value == HR_QUANTIZED_ZERO) {
        return 0;
    }
    return (static_cast<double>(value) - random + 0.5) * tile.scale + tile.zero;
}

/* Any value of any format. */
HR_DEVICE uint64_t hr_restore_pixel(const hr_pixel_format &format, const hr_tile &tile,
                                    uint64_t bits, uint32_t width, float random) {
    if (tile.kind != HR_VALUES_FLOAT) {
        int64_t value = hr_extend(bits, width, width == 1);
        if (tile.kind == HR_VALUES_INTEGER) {
            value = hr_extend(value, format.stored_size, hr_dtype_is_unsigned(format.stored_type));
        }
        if (tile.has_blank && value == tile.blank) {
            return hr_nan_bits(format.output_size);
        }
        if (tile.kind == HR_VALUES_INTEGER) {
            if (!format.scaled) {
                return value ^ hr_sign_flip(format);
            }
            const double real = format.stored_type == HR_UINT64
                                    ? static_cast<double>(static_cast<uint64_t>(value))
                                    : static_cast<double>(value);
            return hr_float_bits(real * format.scale + format.zero, format.output_size);
        }
        bits = hr_float_bits(hr_dequantize(format, tile, value, random), format.stored_size);
    } else if (width != format.stored_size) {
        bits = hr_float_bits(hr_float_of(bits, width), format.stored_size);
    }
    if (!format.scaled) {
        return bits;
    }
    return hr_float_bits(hr_float_of(bits, format.stored_size) * format.scale + format.zero,
                         format.output_size);
}

/* `position` is in the tile's own pixel order. */
HR_DEVICE void hr_store_pixel(const hr_decode_params &params, const hr_tile &tile,
                              const hr_box &box, uint64_t position, uint64_t bits) {
    uint64_t offset = box.origin + position;
    if (box.run != box.pixels) {
        const uint64_t row = position / box.run;
        offset = hr_grid_row_offset(&params.grid, tile.index, &box, row) + position - row * box.run;
    }
    if (params.format.output_size == 4) {
        static_cast<uint32_t *>(params.pixels)[offset] = bits;
    } else if (params.format.output_size == 2) {
        static_cast<uint16_t *>(params.pixels)[offset] = bits;
    } else if (params.format.output_size == 8) {
        static_cast<uint64_t *>(params.pixels)[offset] = bits;
    } else {
        static_cast<uint8_t *>(params.pixels)[offset] = bits;
    }
}

/* Byte k of value i, most significant first, is at top[i x value_step + k x byte_step]. */
struct hr_value_bytes {
    const uint8_t *top;
    uint32_t value_step;
    int64_t byte_step;
};

HR_DEVICE hr_value_bytes hr_value_bytes_of(const hr_tile &tile, const uint8_t *values,
                                           uint32_t width) {
    if (tile.byte_order == HR_BYTES_PLANES) {
        return {values, 1, static_cast<int64_t>(tile.count)};
    }
    if (tile.byte_order == HR_BYTES_LITTLE_ENDIAN) {
        return {values + width - 1, width, -1};
    }
    return {values, width, 1};
}

template <typename Bits>
HR_DEVICE Bits hr_value_at(const hr_value_bytes &bytes, uint32_t index, uint32_t width) {
    const uint8_t *top = bytes.top + static_cast<uint64_t>(index) * bytes.value_step;
    Bits bits = *top;
    for (uint32_t byte = 1; byte < width; byte++) {
        bits = bits << 8 | top[byte * bytes.byte_step];
    }
    return bits;
}

/* Values can also be words, whose bytes beyond the width mean nothing. */
template <typename Bits>
HR_DEVICE Bits hr_value_at(const uint32_t *words, uint32_t index, uint32_t) {
    return words[index];
}

/* The threads that share a tile's values. */
struct hr_team {
    uint32_t thread;
    uint32_t threads;
};

/* Values `first` to `first + count - 1`, which take consecutive dither numbers. */
struct hr_value_run {
    uint32_t first;
    uint32_t count;
    uint64_t position;    /* of the first one's pixel in the tile */
    const float *randoms; /* from the first one's on; null without dither */
};

/* The two common conversions, which take no branch for any pixel. In one, only the order of bytes
 * and perhaps the sign bit change. In the other, dithered 32-bit integers become float32. */

template <typename Bits>
struct hr_reordering {
    Bits flip;
};

struct hr_undithering {
    const float *randoms;
    double scale;
    double zero;
    int64_t blank;      /* beyond 32 bits if there is none */
    int64_t exact_zero; /* likewise */
};

template <typename Bits>
HR_DEVICE Bits hr_convert(const hr_reordering<Bits> &how, Bits bits, uint32_t) {
    return bits ^ how.flip;
}

HR_DEVICE uint32_t hr_convert(const hr_undithering &how, uint32_t bits, uint32_t index) {
    const int32_t value = static_cast<int32_t>(bits);
    const double real =
        (static_cast<double>(value) - __ldg(how.randoms + index) + 0.5) * how.scale + how.zero;
    const uint32_t kept = value == how.exact_zero || value == how.blank ? 0 : ~0U;
    return (hr_float_bits(real, sizeof(float)) & kept) |
           (value == how.blank ? hr_nan_bits(sizeof(float)) : 0);
}

/* Four byte planes whose words are aligned, to pixels whose vectors are: every load is a word.
 * False if the values or pixels are otherwise. */
HR_DEVICE bool hr_interleave_planes(const hr_value_bytes &values, const hr_value_run &run,
                                    uint32_t flip, void *first_pixel, const hr_team &team) {
    const uint8_t *top = values.top + run.first;
    if (values.value_step != 1 || reinterpret_cast<uintptr_t>(first_pixel) % 16 != 0 ||
        (reinterpret_cast<uintptr_t>(top) | values.byte_step | run.count) % 4 != 0) {
        return false;
    }
    const uint32_t *words = reinterpret_cast<const uint32_t *>(top);
    const int64_t plane = values.byte_step / 4;
    const auto interleave = [=](uint32_t index) {
        const uint32_t first = words[index] ^ (flip >> 24) * 0x01010101U;
        const uint32_t second = words[index + plane];
        const uint32_t third = words[index + 2 * plane];
        const uint32_t fourth = words[index + 3 * plane];
        const uint32_t high[] = {__byte_perm(second, first, 0x5140),
                                 __byte_perm(second, first, 0x7362)};
        const uint32_t low[] = {__byte_perm(fourth, third, 0x5140),
                                __byte_perm(fourth, third, 0x7362)};
        return hr_vector<uint32_t, 4>{
            {__byte_perm(low[0], high[0], 0x5410), __byte_perm(low[0], high[0], 0x7632),
             __byte_perm(low[1], high[1], 0x5410), __byte_perm(low[1], high[1], 0x7632)}};
    };
    /* No load moves ahead of a store, so several vectors are made before any is stored. */
    constexpr uint32_t together = 4;
    const uint32_t count = run.count / 4;
#pragma unroll 1
    for (uint32_t index = team.thread; index < count; index += together * team.threads) {
        hr_vector<uint32_t, 4> vectors[together];
#pragma unroll
        for (uint32_t turn = 0; turn < together; turn++) {
            vectors[turn] = interleave(min(index + turn * team.threads, count - 1));
        }
#pragma unroll
        for (uint32_t turn = 0; turn < together; turn++) {
            const uint64_t at = index + turn * team.threads;
            if (at < count) {
                hr_vector_store(static_cast<uint32_t *>(first_pixel) + 4 * at, vectors[turn]);
            }
        }
    }
    return true;
}

HR_DEVICE bool hr_interleave_planes(const uint32_t *, const hr_value_run &, uint32_t, void *,
                                    const hr_team &) {
    return false;
}

/* For a tile whose pixels are adjacent in the image. */
template <typename Bits, typename Conversion, typename Values>
HR_DEVICE void hr_restore_vectors(const Conversion &how, const Values &values,
                                  const hr_value_run &run, void *first_pixel, const hr_team &team) {
    constexpr uint32_t items = hr_vector<Bits>::items;
    Bits *pixels = static_cast<Bits *>(first_pixel);
    const hr_vector_range range = hr_vector_split(pixels, run.count);
    const uint32_t head = range.head;
    const uint32_t body = range.vectors * items;
#pragma unroll 2
    for (uint32_t first = head + team.thread * items; first < head + body;
         first += team.threads * items) {
        hr_vector<Bits> vector;
#pragma unroll
        for (uint32_t item = 0; item < items; item++) {
            const Bits bits = hr_value_at<Bits>(values, run.first + first + item, sizeof(Bits));
            vector.item[item] = hr_convert(how, bits, first + item);
        }
        hr_vector_store(pixels + first, vector);
    }
#pragma unroll 1
    for (uint32_t edge = team.thread; edge < run.count - body; edge += team.threads) {
        const uint32_t index = edge < head ? edge : edge + body;
        pixels[index] =
            hr_convert(how, hr_value_at<Bits>(values, run.first + index, sizeof(Bits)), index);
    }
}

template <typename Bits, typename Values>
HR_DEVICE void hr_reorder_vectors(const hr_pixel_format &format, const Values &values,
                                  const hr_value_run &run, void *first_pixel, const hr_team &team) {
    const hr_reordering<Bits> how = {static_cast<Bits>(hr_sign_flip(format))};
    hr_restore_vectors<Bits>(how, values, run, first_pixel, team);
}

template <typename Values>
HR_DEVICE void hr_restore_run(const hr_decode_params &params, const hr_tile &tile,
                              const hr_box &box, const Values &values, uint32_t width,
                              const hr_value_run &run, const hr_team &team) {
    const hr_pixel_format &format = params.format;
    const bool is_simple = box.run == box.pixels && !format.scaled && width == format.stored_size;
    const uint32_t reordered = is_simple && tile.kind != HR_VALUES_QUANTIZED ? width : 0;
    void *first =
        static_cast<uint8_t *>(params.pixels) + (box.origin + run.position) * format.output_size;
    if (reordered == 1) {
        hr_reorder_vectors<uint8_t>(format, values, run, first, team);
    } else if (reordered == 2) {
        hr_reorder_vectors<uint16_t>(format, values, run, first, team);
    } else if (reordered == 4) {
        if (!hr_interleave_planes(values, run, hr_sign_flip(format), first, team)) {
            hr_reorder_vectors<uint32_t>(format, values, run, first, team);
        }
    } else if (reordered == 8) {
        hr_reorder_vectors<uint64_t>(format, values, run, first, team);
    } else if (is_simple && width == 4 && run.randoms != nullptr) {
        const bool keeps_zero = format.dither == HR_DITHER_SUBTRACT_KEEP_ZERO;
        const hr_undithering how = {run.randoms, tile.scale, tile.zero,
                                    tile.has_blank ? tile.blank : INT64_MAX,
                                    keeps_zero ? HR_QUANTIZED_ZERO : INT64_MAX};
        hr_restore_vectors<uint32_t>(how, values, run, first, team);
    } else {
#pragma unroll 1
        for (uint32_t index = team.thread; index < run.count; index += team.threads) {
            const uint64_t bits = hr_value_at<uint64_t>(values, run.first + index, width);
            const float random = run.randoms != nullptr ? __ldg(run.randoms + index) : 0;
            hr_store_pixel(params, tile, box, run.position + index,
                           hr_restore_pixel(format, tile, bits, width, random));
        }
    }
}

/* The next pixel of a tile to be restored. */
struct hr_pixel_cursor {
    uint64_t position;
    hr_dither_cursor dither;
};

/* Restores `count` pixels from `values`, and moves `next` on past them. */
template <typename Values>
HR_DEVICE void hr_restore_values(const hr_decode_params &params, const hr_tile &tile,
                                 hr_pixel_cursor &next, const Values &values, uint32_t count,
                                 uint32_t width, const hr_team &team) {
    const hr_box box = hr_grid_box(&params.grid, tile.index);
    for (uint32_t done = 0; done < count;) {
        hr_value_run run = {done, count - done, next.position, nullptr};
        if (tile.kind == HR_VALUES_QUANTIZED && params.format.dither != HR_DITHER_NONE) {
            const uint32_t index = hr_dither_advance(params.dither_table, &next.dither, 0);
            run.randoms = params.dither_table + index;
            run.count = min(run.count, HR_DITHER_TABLE_SIZE - index);
            next.dither.used += run.count;
        }
        hr_restore_run(params, tile, box, values, width, run, team);
        done += run.count;
        next.position += run.count;
    }
}

/* Restores all of a tile, whose values are bytes in its own order. */
HR_DEVICE void hr_restore_tile(const hr_decode_params &params, const hr_tile &tile,
                               const uint8_t *values, uint32_t width, const hr_team &team) {
    hr_pixel_cursor next = {tile.first, tile.dither};
    hr_restore_values(params, tile, next, hr_value_bytes_of(tile, values, width), tile.count, width,
                      team);
}

#endif
