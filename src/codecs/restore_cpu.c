/* Restores a tile a span at a time, so that what passes from step to step stays in L1. */
#include "codecs/decode_cpu.h"

#include "codecs/restore_loops.h"
#include "core/cpu.h"

enum {
    SPAN_PIXELS = 1024, /* 8 KiB in each buffer at the widest */
    SPAN_BYTES = SPAN_PIXELS * sizeof(double),
    CACHE_LINE = 64
};

/* Up to SPAN_PIXELS values whose dither numbers, if they have any, are adjacent. */
typedef struct span {
    const hr_pixel_format *format;
    const hr_tile *tile;
    const uint8_t *values; /* under HR_BYTES_PLANES, their place in the first plane */
    const float *random;
    size_t count;
    uint32_t width;
} span;

/* Whether the pixels are the values, but for their byte order and top bit. */
HR_INLINE bool only_reordered(const span *part) {
    return part->tile->kind != HR_VALUES_QUANTIZED && !part->format->scaled &&
           part->width == part->format->stored_size;
}

/* Takes values in the machine's byte order to the stored type, and then to pixels. `spare` and
 * `stored` are buffers for the steps between. */
HR_INLINE void convert(const span *part, const uint8_t *values, uint8_t *spare, uint8_t *stored,
                       uint8_t *pixels) {
    const hr_pixel_format *format = part->format;
    const hr_tile *tile = part->tile;
    const size_t count = part->count;
    const bool is_integer = tile->kind == HR_VALUES_INTEGER;
    const bool is_quantized = tile->kind == HR_VALUES_QUANTIZED;
    uint8_t *floats = format->scaled ? stored : pixels;

    uint32_t size = part->width;
    const uint32_t integer_size = is_integer ? format->stored_size : size < 4 ? 4 : size;
    if (tile->kind != HR_VALUES_FLOAT && size != integer_size) {
        resize_integers(values, spare, count, size, integer_size);
        values = spare;
        size = integer_size;
    }
    if (is_integer && !format->scaled) {
        reorder(values, pixels, count, HR_BYTES_LITTLE_ENDIAN, 0, format->flip_sign, size);
        return;
    }
    if (is_integer || is_quantized) {
        const scaling how = {.scale = is_integer ? format->scale : tile->scale,
                             .zero = is_integer ? format->zero : tile->zero,
                             .blank = tile->blank,
                             .has_blank = tile->has_blank,
                             .keep_zero = format->dither == HR_DITHER_SUBTRACT_KEEP_ZERO,
                             .random = part->random};
        scale_integers(values, is_integer ? pixels : floats, count, how, size,
                       is_integer ? format->output_size : format->stored_size);
        values = floats;
    } else if (size != format->stored_size) {
        resize_floats(values, floats, count, size);
        values = floats;
    }
    if (!is_integer && format->scaled) {
        scale_floats(values, pixels, count, format->scale, format->zero, format->stored_size,
                     format->output_size);
    }
}

HR_INLINE void restore_span(const span *part, uint8_t *pixels) {
    _Alignas(CACHE_LINE) uint8_t reordered[SPAN_BYTES];
    _Alignas(CACHE_LINE) uint8_t resized[SPAN_BYTES];
    _Alignas(CACHE_LINE) uint8_t stored[SPAN_BYTES];
    const hr_byte_order order = (hr_byte_order)part->tile->byte_order;
    const bool done_in_one = only_reordered(part);
    const uint8_t *values = part->values;
    if (done_in_one || order != HR_BYTES_LITTLE_ENDIAN) {
        reorder(values, done_in_one ? pixels : reordered, part->count, order,
                (int64_t)part->tile->count, done_in_one && part->format->flip_sign, part->width);
        values = reordered;
    }
    if (!done_in_one) {
        convert(part, values, resized, stored, pixels);
    }
}

typedef void span_restorer(const span *part, uint8_t *pixels);

static void restore_portable(const span *part, uint8_t *pixels) {
    restore_span(part, pixels);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static void restore_avx2(const span *part, uint8_t *pixels) {
    restore_span(part, pixels);
}

HR_TARGET_AVX512 static void restore_avx512(const span *part, uint8_t *pixels) {
    restore_span(part, pixels);
}
#endif

static span_restorer *const restorers[] = {
    [HR_SIMD_AUTO] = restore_portable,
    [HR_SIMD_PORTABLE] = restore_portable,
#if HR_HAVE_X86_LEVELS
    [HR_SIMD_AVX2] = restore_avx2,
    [HR_SIMD_AVX512] = restore_avx512,
#endif
};

/* Restores a span that starts at pixel `first` of its tile. One that crosses rows is restored whole
 * and then dealt out, so that narrow tiles keep the vector loops long. */
static void place_span(const hr_cpu_target *target, const hr_box *box, const span *part,
                       uint64_t first) {
    const size_t size = target->format->output_size;
    uint64_t row = first / box->run;
    uint64_t column = first % box->run;
    const bool crosses_rows = column + part->count > box->run;
    _Alignas(CACHE_LINE) uint8_t restored[SPAN_BYTES];
    if (crosses_rows) {
        restorers[target->simd](part, restored);
    }
    for (size_t done = 0; done < part->count; row++, column = 0) {
        const uint64_t offset = hr_grid_row_offset(target->grid, part->tile->index, box, row);
        uint8_t *pixels = (uint8_t *)target->pixels + (offset + column) * size;
        const size_t count = hr_min_u64(part->count - done, box->run - column);
        if (crosses_rows) {
            memcpy(pixels, restored + done * size, count * size);
        } else {
            restorers[target->simd](part, pixels);
        }
        done += count;
    }
}

void hr_restore_cpu(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values,
                    uint32_t width) {
    if (target->crop != NULL) {
        hr_place_cpu(target, tile, values);
    } else {
        hr_restore_range_cpu(target, tile, values, width, 0, tile->count);
    }
}

void hr_restore_range_cpu(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values,
                          uint32_t width, uint64_t first, uint64_t count) {
    const hr_box box = hr_grid_box(target->grid, tile->index);
    const bool dithered =
        tile->kind == HR_VALUES_QUANTIZED && target->format->dither != HR_DITHER_NONE;
    const float *table = dithered ? hr_dither_table() : NULL;
    const size_t value_stride = tile->byte_order == HR_BYTES_PLANES ? 1 : width;
    hr_dither_cursor cursor = tile->dither;
    span part = {.format = target->format, .tile = tile, .width = width};
    for (uint64_t done = first; done < first + count; done += part.count) {
        uint64_t longest = SPAN_PIXELS;
        if (dithered) {
            const uint32_t entry =
                hr_dither_advance(table, &cursor, done == first ? first : part.count);
            part.random = table + entry;
            longest = hr_min_u64(longest, HR_DITHER_TABLE_SIZE - entry);
        }
        part.values = values + done * value_stride;
        part.count = hr_min_u64(first + count - done, longest);
        place_span(target, &box, &part, tile->first + done);
    }
}
