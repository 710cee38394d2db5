/* Storing the values of chunks in the image, a row at a time. */
#include "codecs/decode_cpu.h"

#include "codecs/restore_loops.h"
#include "core/cpu.h"

HR_INLINE void fill(uint8_t *pixels, size_t count, uint64_t bits, uint32_t width) {
    for (size_t index = 0; index < count; index++) {
        store_integer(pixels, index, bits, width);
    }
}

/* Stores `count` of the tile's values from value `first` of `values` on. */
HR_INLINE void place_run(const hr_tile *tile, const uint8_t *values, uint64_t first, size_t count,
                         uint8_t *pixels) {
    const uint32_t width = tile->widths;
    if (tile->codec == HR_CODEC_FILL && tile->blank == 0) {
        memset(pixels, 0, count * width);
    } else if (tile->codec == HR_CODEC_FILL) {
        fill(pixels, count, (uint64_t)tile->blank, width);
    } else if (tile->byte_order == HR_BYTES_LITTLE_ENDIAN) {
        memcpy(pixels, values + first * width, count * width);
    } else if (tile->byte_order == HR_BYTES_BIG_ENDIAN) {
        reorder(values + first * width, pixels, count, HR_BYTES_BIG_ENDIAN, 0, false, width);
    } else {
        const bool rises = tile->byte_order == HR_BYTES_LOW_PLANES;
        const int64_t plane = (int64_t)tile->count;
        reorder(values + first + (rises ? (width - 1) * tile->count : 0), pixels, count,
                HR_BYTES_PLANES, rises ? -plane : plane, false, width);
    }
}

HR_INLINE void place_rows(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values) {
    const hr_crop *crop = target->crop;
    const hr_crop_axis *across = &crop->axis[0];
    uint64_t corner[HR_CROP_MAX_AXES] = {0};
    hr_crop_corner(crop, tile->index, corner);
    /* The columns of the chunk that are in the image. */
    const uint64_t left = tile->index % across->chunks == 0 ? across->skip : 0;
    const uint64_t right = hr_min_u64(across->chunk, across->extent - corner[0]);
    const uint64_t end = tile->first + tile->count;
    for (uint64_t row = tile->first / across->chunk; row * across->chunk < end; row++) {
        const uint64_t start = row * across->chunk;
        const uint64_t from = hr_max_u64(start + left, tile->first);
        const uint64_t to = hr_min_u64(start + right, end);
        uint64_t line = 0;
        if (from < to && hr_crop_line(crop, corner, (uint32_t)row, &line)) {
            const uint64_t offset = line + corner[0] + (from - start);
            place_run(tile, values, from - tile->first, to - from,
                      (uint8_t *)target->pixels + offset * tile->widths);
        }
    }
}

#if HR_HAVE_X86_LEVELS
/* Wider vectors gain nothing on rows that go to memory. */
HR_TARGET_AVX2 static void place_avx2(const hr_cpu_target *target, const hr_tile *tile,
                                      const uint8_t *values) {
    place_rows(target, tile, values);
}
#endif

void hr_place_cpu(const hr_cpu_target *target, const hr_tile *tile, const uint8_t *values) {
#if HR_HAVE_X86_LEVELS
    if (target->simd >= HR_SIMD_AVX2) {
        place_avx2(target, tile, values);
        return;
    }
#endif
    place_rows(target, tile, values);
}

uint8_t *hr_place_of_whole(const hr_cpu_target *target, const hr_tile *tile) {
    const hr_crop *crop = target->crop;
    if (crop == NULL || crop->axes > 1 || tile->byte_order != HR_BYTES_LITTLE_ENDIAN) {
        return NULL;
    }
    uint64_t first = 0;
    hr_crop_corner(crop, tile->index, &first);
    const uint64_t extent = crop->axis[0].extent;
    return first < extent && tile->count <= extent - first
               ? (uint8_t *)target->pixels + first * tile->widths
               : NULL;
}
