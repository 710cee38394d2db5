#include "codecs/decode_cpu.h"

#include "codecs/dither.h"
#include "codecs/host_decoder.h"
#include "codecs/lzf.h"
#include "codecs/rice_cpu.h"
#include "codecs/zlib_inflate.h"

#include <libdeflate.h>
#include <stdlib.h>

enum {
    RICE_STRETCH = 1024 /* values that are restored while they are still in L1 */
};

struct hr_cpu_decoder {
    struct libdeflate_decompressor *inflater;
    size_t scratch_bytes;
    _Alignas(max_align_t) uint8_t scratch[];
};

uint64_t hr_decode_cpu_scratch(const hr_tile *tile) {
    return hr_codec_is_host_only(tile->codec) ? hr_host_decoder_scratch(tile)
                                              : hr_tile_decoded_bytes(tile);
}

hr_cpu_decoder *hr_cpu_decoder_create(size_t scratch_bytes) {
    hr_cpu_decoder *decoder = malloc(sizeof *decoder + scratch_bytes);
    if (decoder == NULL) {
        return NULL;
    }
    decoder->scratch_bytes = scratch_bytes;
    decoder->inflater = libdeflate_alloc_decompressor();
    if (decoder->inflater == NULL) {
        free(decoder);
        return NULL;
    }
    return decoder;
}

void hr_cpu_decoder_destroy(hr_cpu_decoder *decoder) {
    if (decoder != NULL) {
        libdeflate_free_decompressor(decoder->inflater);
        free(decoder);
    }
}

static hr_fault restore_bytes(const hr_cpu_target *target, const hr_tile *tile,
                              const uint8_t *values, uint64_t size) {
    const uint32_t width = hr_tile_width_for(tile, size);
    if (width == 0) {
        return HR_FAULT_LENGTH;
    }
    hr_restore_cpu(target, tile, values, width);
    return HR_FAULT_NONE;
}

hr_fault hr_inflate_cpu(hr_cpu_decoder *decoder, const hr_tile *tile, const uint8_t *encoded,
                        uint8_t *values, size_t limit, size_t *made) {
    const enum libdeflate_result result =
        (tile->codec == HR_CODEC_GZIP   ? libdeflate_gzip_decompress
         : tile->codec == HR_CODEC_ZLIB ? libdeflate_zlib_decompress
                                        : libdeflate_deflate_decompress)(
            decoder->inflater, encoded, hr_tile_payload(tile), values, limit, made);
    return result == LIBDEFLATE_SUCCESS
               ? HR_FAULT_NONE
               : hr_zlib_diagnose((hr_codec)tile->codec, encoded, hr_tile_payload(tile), limit);
}

static hr_fault decode_whole(hr_cpu_decoder *decoder, const hr_cpu_target *target,
                             const hr_tile *tile, const uint8_t *encoded) {
    const size_t limit = hr_min_u64(hr_decode_cpu_scratch(tile), decoder->scratch_bytes);
    uint8_t *in_place = hr_place_of_whole(target, tile);
    uint8_t *values = in_place != NULL ? in_place : decoder->scratch;
    size_t size = 0;
    const hr_fault fault = tile->codec == HR_CODEC_LZF
                               ? hr_lzf_decode(encoded, hr_tile_payload(tile), values, limit, &size)
                               : hr_inflate_cpu(decoder, tile, encoded, values, limit, &size);
    if (fault != HR_FAULT_NONE) {
        return fault;
    }
    if (in_place != NULL) {
        return hr_tile_width_for(tile, size) != 0 ? HR_FAULT_NONE : HR_FAULT_LENGTH;
    }
    return restore_bytes(target, tile, values, size);
}

static hr_fault decode_rice(const hr_cpu_target *target, const hr_tile *tile,
                            const uint8_t *encoded) {
    const uint32_t width = hr_tile_widest(tile);
    hr_rice_decoder rice = hr_rice_start(width, target->format->rice_block, target->simd);
    hr_rice_feed(&rice, encoded, tile->size);
    hr_tile stretch = *tile;
    stretch.byte_order = HR_BYTES_LITTLE_ENDIAN;
    for (uint64_t left = tile->count; left > 0; left -= stretch.count) {
        _Alignas(64) uint8_t values[RICE_STRETCH * sizeof(uint32_t)];
        size_t decoded = 0;
        const hr_fault fault =
            hr_rice_decode(&rice, values, hr_min_u64(left, RICE_STRETCH), &decoded);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
        stretch.count = decoded;
        hr_restore_cpu(target, &stretch, values, width);
        stretch.first += decoded;
        (void)hr_dither_advance(hr_dither_table(), &stretch.dither, decoded);
    }
    return HR_FAULT_NONE;
}

static hr_fault decode_host_only(hr_cpu_decoder *decoder, const hr_cpu_target *target,
                                 const hr_tile *tile, const uint8_t *encoded) {
    hr_host_decoder host;
    hr_fault fault =
        hr_host_decoder_start(&host, target->format, tile, encoded, decoder->scratch, target->simd);
    while (fault == HR_FAULT_NONE && hr_host_decoder_next(&host, &fault)) {
        hr_restore_cpu(target, &host.stretch, host.values, tile->widths);
    }
    return fault;
}

hr_fault hr_decode_cpu(hr_cpu_decoder *decoder, const hr_cpu_target *target, const hr_tile *tile,
                       const uint8_t *encoded) {
    const uint64_t payload = hr_tile_payload(tile);
    if (tile->has_fletcher) {
        hr_fletcher sums = {0};
        hr_fletcher_add(&sums, encoded, payload);
        if (!hr_fletcher_matches(sums, encoded + payload)) {
            return HR_FAULT_CHECKSUM;
        }
    }
    switch (tile->codec) {
    case HR_CODEC_NONE:
        return restore_bytes(target, tile, encoded, payload);
    case HR_CODEC_FILL:
        hr_place_cpu(target, tile, NULL);
        return HR_FAULT_NONE;
    case HR_CODEC_RICE:
        return decode_rice(target, tile, encoded);
    case HR_CODEC_HCOMPRESS:
    case HR_CODEC_PLIO:
        return decode_host_only(decoder, target, tile, encoded);
    default:
        return decode_whole(decoder, target, tile, encoded);
    }
}
