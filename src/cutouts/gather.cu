/* Copies boxes out of a pool of decoded tiles, a warp for each unit. */
#include "cuda/kernel.cuh"
#include "cutouts/gather_params.h"

/* Finding a row takes several divisions, so a lane should get this many of its pixels. */
#define PIXELS_FOR_LANE 4U

template <typename Pixel>
HR_DEVICE void gather_unit(const hr_cut *cut, uint64_t number, uint32_t lane) {
    const hr_gather_source *source = cut->source;
    const hr_unit unit = hr_cut_unit(cut, number);
    const hr_span across = hr_cut_spans(cut)[source->tiling.ndim - 1];
    const Pixel *__restrict__ pool = static_cast<const Pixel *>(source->pool.pixels);
    const uint64_t held = source->pool.count;
    Pixel *__restrict__ result = static_cast<Pixel *>(source->result);
    uint32_t lanes = HR_WARP; /* for each row */
    while (lanes > 1 && lanes > (unit.column_end - unit.column) / PIXELS_FOR_LANE) {
        lanes /= 2;
    }
    for (uint64_t at = unit.row + lane / lanes; at < unit.row_end; at += HR_WARP / lanes) {
        const hr_row row = hr_cut_row(cut, at);
        hr_row_part part = {0, 0, 0};
        for (uint64_t i = unit.column + lane % lanes; i < unit.column_end; i += lanes) {
            const uint64_t column = across.start + i * across.step;
            if (column >= part.end) {
                part = hr_row_part_at(source, &row, column);
            }
            if (part.base + column < held) {
                result[row.to + int64_t(i) * across.stride] = pool[part.base + column];
            }
        }
    }
}

HR_KERNEL(hr_gather_boxes, hr_gather_params, HR_GATHER_THREADS, 8) {
    const uint64_t warps = uint64_t(gridDim.x) * (HR_GATHER_THREADS / HR_WARP);
    const uint32_t lane = threadIdx.x % HR_WARP;
    for (uint64_t unit = (uint64_t(blockIdx.x) * HR_GATHER_THREADS + threadIdx.x) / HR_WARP;
         unit < params.unit_count; unit += warps) {
        const hr_cut *cut = hr_cut_at(&params, hr_cut_of_unit(&params, unit));
        const uint32_t bytes = cut->source->tiling.pixel_bytes;
        if (bytes == 1) {
            gather_unit<uint8_t>(cut, unit, lane);
        } else if (bytes == 2) {
            gather_unit<uint16_t>(cut, unit, lane);
        } else if (bytes == 4) {
            gather_unit<uint32_t>(cut, unit, lane);
        } else {
            gather_unit<uint64_t>(cut, unit, lane);
        }
    }
}
