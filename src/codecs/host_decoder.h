/* The codecs that have no kernel. They take all of a tile's bytes at once, and give its values in
 * stretches that fit a core's cache, for either device to restore. */
#ifndef HR_CODECS_HOST_DECODER_H
#define HR_CODECS_HOST_DECODER_H

#include "codecs/hcompress.h"
#include "codecs/plio.h"

enum {
    HR_HOST_VALUES_PADDING = 32 /* `values` can be read up to a multiple of this many bytes */
};

typedef struct hr_host_decoder {
    /* The latest values, and their description as an HR_CODEC_NONE tile with one width. */
    uint8_t *values;
    hr_tile stretch;

    const hr_tile *tile;
    union {
        hr_hcompress hcompress;
        hr_plio plio;
    };
} hr_host_decoder;

/* A multiple of 8. */
uint64_t hr_host_decoder_scratch(const hr_tile *tile);

/* `scratch` is aligned to 8. It, the tile and its bytes must outlast the decoder. */
HR_NODISCARD hr_fault hr_host_decoder_start(hr_host_decoder *self, const hr_pixel_format *format,
                                            const hr_tile *tile, const uint8_t *encoded,
                                            uint8_t *scratch, hr_simd simd);

/* Makes the next stretch. False after the last, once the length has passed, and after a fault. */
HR_NODISCARD bool hr_host_decoder_next(hr_host_decoder *self, hr_fault *fault);

#endif
