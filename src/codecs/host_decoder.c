#include "codecs/host_decoder.h"

#include "codecs/dither.h"

#define PLIO_STRETCH_BYTES (16 * HR_KIB)

uint64_t hr_host_decoder_scratch(const hr_tile *tile) {
    return tile->codec == HR_CODEC_PLIO
               ? PLIO_STRETCH_BYTES + HR_PLIO_SLACK
               : hr_round_up(hr_hcompress_scratch(tile), HR_HOST_VALUES_PADDING);
}

hr_fault hr_host_decoder_start(hr_host_decoder *self, const hr_pixel_format *format,
                               const hr_tile *tile, const uint8_t *encoded, uint8_t *scratch,
                               hr_simd simd) {
    self->tile = tile;
    self->stretch = *tile;
    self->stretch.codec = HR_CODEC_NONE;
    self->stretch.byte_order = HR_BYTES_LITTLE_ENDIAN;
    self->stretch.offset = 0;
    self->stretch.count = 0;
    if (tile->codec == HR_CODEC_PLIO) {
        self->values = scratch;
        return hr_plio_start(&self->plio, encoded, tile->size, tile->widths, format->plio_bias);
    }
    const hr_fault fault =
        hr_hcompress_start(&self->hcompress, tile, format->smooth, encoded, scratch, simd);
    self->values = self->hcompress.values;
    return fault;
}

bool hr_host_decoder_next(hr_host_decoder *self, hr_fault *fault) {
    hr_tile *stretch = &self->stretch;
    stretch->first += stretch->count;
    if (stretch->kind == HR_VALUES_QUANTIZED) {
        (void)hr_dither_advance(hr_dither_table(), &stretch->dither, stretch->count);
    }
    const uint64_t left = self->tile->count - (stretch->first - self->tile->first);
    *fault = HR_FAULT_NONE;
    if (self->tile->codec == HR_CODEC_HCOMPRESS) {
        stretch->count = hr_hcompress_next(&self->hcompress);
    } else {
        stretch->count = hr_min_u64(left, PLIO_STRETCH_BYTES / stretch->widths);
        *fault = left > 0 ? hr_plio_decode(&self->plio, self->values, stretch->count)
                          : hr_plio_finish(&self->plio);
    }
    stretch->size = stretch->count * stretch->widths;
    return *fault == HR_FAULT_NONE && left > 0;
}
