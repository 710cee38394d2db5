/* For the codecs that have no kernel. */
#ifndef FUZZ_HOST_TILE_H
#define FUZZ_HOST_TILE_H

#include "codecs/host_decoder.h"
#include "fuzz.h"

/* Decodes a whole tile into `values`. Each level finds other bytes in its scratch, so one that uses
 * them before it writes them disagrees with the others. */
HR_INLINE hr_fault fuzz_decode_host_tile(const hr_pixel_format *format, const hr_tile *tile,
                                         const uint8_t *stream, hr_simd simd, uint8_t *values) {
    uint8_t *encoded = fuzz_copy(stream, tile->size);
    const size_t scratch_bytes = hr_host_decoder_scratch(tile);
    uint8_t *scratch = fuzz_filled(scratch_bytes, simd == HR_SIMD_PORTABLE ? 0xFF : 0x42);
    hr_host_decoder decoder;
    hr_fault fault = hr_host_decoder_start(&decoder, format, tile, encoded, scratch, simd);
    uint64_t done = 0;
    while (fault == HR_FAULT_NONE && hr_host_decoder_next(&decoder, &fault)) {
        const hr_tile *stretch = &decoder.stretch;
        FUZZ_REQUIRE(stretch->first == done && stretch->count > 0);
        FUZZ_REQUIRE(decoder.values + hr_round_up(stretch->size, HR_HOST_VALUES_PADDING) <=
                     scratch + scratch_bytes);
        memcpy(values + done * tile->widths, decoder.values, stretch->size);
        done += stretch->count;
    }
    FUZZ_REQUIRE(fault != HR_FAULT_NONE || done == tile->count);
    free(scratch);
    free(encoded);
    return fault;
}

#endif
