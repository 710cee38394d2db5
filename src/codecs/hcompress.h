/* The HCOMPRESS decoder. A tile is the H-transform of its pixels, a kind of Haar wavelet, coded
 * one bit plane at a time. No pixel is known before the stream's last bytes, which are the signs.
 */
#ifndef HR_CODECS_HCOMPRESS_H
#define HR_CODECS_HCOMPRESS_H

#include "codecs/hcompress_planes.h"

enum {
    HR_HCOMPRESS_HEADER_BYTES = 25
};

typedef struct hr_hcompress {
    const struct hr_hcompress_steps *steps;
    hr_bit_stream stream;
    hr_extent_2d shape;
    uint32_t width; /* of a value */
    uint8_t planes[3];
    uint64_t total;     /* the coarsest coefficient, which is stored apart */
    uint64_t scale;     /* of every coefficient; above 1 where the tile is lossy */
    uint64_t smoothing; /* the most that smoothing may change a coefficient by */
    size_t rows_done;

    /* Places in the scratch. */
    void *coefficients;
    void *sums[2]; /* what the even and the odd levels start from; level 0 is the finest */
    void *zeros;   /* stands for the coefficients past an odd edge */
    void *row_pair;
    uint8_t *values;
    void *plane_scratch; /* shares its memory with all the above but the coefficients */
} hr_hcompress;

/* The steps that depend on the type of a coefficient. */
typedef struct hr_hcompress_steps {
    /* Reads the stream, and undoes all levels of the transform but the finest. */
    hr_fault (*prepare)(hr_hcompress *self);
    /* Undoes that one for `count` rows from rows_done on. */
    void (*finish_rows)(const hr_hcompress *self, size_t count);
} hr_hcompress_steps;

/* For 32 and 64 bits. */
const hr_hcompress_steps *hr_hcompress_narrow_steps(hr_simd simd);
const hr_hcompress_steps *hr_hcompress_wide_steps(hr_simd simd);

uint64_t hr_hcompress_scratch(const hr_tile *tile);

/* Checks and reads all of the tile's bytes. `scratch` is aligned to 8. */
HR_NODISCARD hr_fault hr_hcompress_start(hr_hcompress *self, const hr_tile *tile, bool smooth,
                                         const uint8_t *encoded, uint8_t *scratch, hr_simd simd);

/* Puts the next rows in self->values, in the machine's byte order, and returns how many values they
 * hold. Values of one or two bytes are clipped to their range, which a lossy tile can leave. */
size_t hr_hcompress_next(hr_hcompress *self);

#endif
