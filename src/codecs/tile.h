/* What the decoders and pixel restoration are told about an image and about each of its tiles.
 * Kernels read these structs as they are. */
#ifndef HR_CODECS_TILE_H
#define HR_CODECS_TILE_H

#include "codecs/fletcher.h"
#include "core/basics.h"

#include <headrace/view.h>

typedef enum hr_codec {
    HR_CODEC_NONE, /* the values themselves */
    HR_CODEC_RICE,
    HR_CODEC_GZIP,
    HR_CODEC_ZLIB,
    HR_CODEC_DEFLATE, /* raw: no wrapper, so no checksum */
    /* Only for the CPU, whatever the device: */
    HR_CODEC_HCOMPRESS,
    HR_CODEC_PLIO,
    /* Only for chunks, which are the tiles of a plan with a crop: */
    HR_CODEC_LZF,
    HR_CODEC_FILL, /* no bytes: every value has the bits of `blank` */
    HR_CODEC_END
} hr_codec;

/* What the decoded values are. Integers of one byte are unsigned, and wider ones signed. */
typedef enum hr_value_kind {
    HR_VALUES_INTEGER,  /* wrapped to the stored type where that is narrower */
    HR_VALUES_FLOAT,    /* 4 or 8 bytes, converted to the stored type where that differs */
    HR_VALUES_QUANTIZED /* integers that stand for floats of the stored type */
} hr_value_kind;

typedef enum hr_byte_order {
    HR_BYTES_BIG_ENDIAN,
    HR_BYTES_LITTLE_ENDIAN, /* the machine's own, in which the Rice decoders write */
    HR_BYTES_PLANES,        /* byte k of value i, most significant first, is at k x count + i */
    HR_BYTES_LOW_PLANES     /* the same, least significant first; only for chunks */
} hr_byte_order;

typedef enum hr_dither {
    HR_DITHER_NONE,
    HR_DITHER_SUBTRACT,
    HR_DITHER_SUBTRACT_KEEP_ZERO
} hr_dither;

/* A place in the dither sequence: see dither.h. A tile starts with `used` = 0. */
typedef struct hr_dither_cursor {
    uint32_t seed; /* the table entry that chooses where the current run starts */
    uint32_t used; /* numbers of that run that earlier pixels took */
} hr_dither_cursor;

/* A tile, or a stretch of one's pixels. */
typedef struct hr_tile {
    uint64_t offset; /* of the encoded bytes: in the source, or in a batch once it is staged */
    uint64_t size;
    uint64_t index; /* place in the grid, fastest axis first */
    uint64_t first; /* the stretch, in the tile's own pixel order; a whole tile starts at 0 */
    uint64_t count;
    uint64_t scratch; /* GPU only: where in the batch's scratch the tile inflates to */
    double scale;     /* of quantized values */
    double zero;
    int64_t blank; /* the integer or quantized value that becomes NaN, if has_blank */
    hr_dither_cursor dither;
    uint32_t columns;   /* only for HCOMPRESS, which takes the tile as rows of this many */
    uint8_t codec;      /* hr_codec */
    uint8_t kind;       /* hr_value_kind */
    uint8_t byte_order; /* hr_byte_order */
    /* The bytes per value that the tile may have, ORed together: 1, 2, 4, 8. Only the DEFLATE
     * codecs allow several; there the inflated size decides. */
    uint8_t widths;
    uint8_t has_blank;    /* only where the output is a float */
    uint8_t has_fletcher; /* only for chunks: the last bytes are a Fletcher-32 of the others */
    uint8_t is_split;     /* GPU only: many thread blocks share its DEFLATE stream */
} hr_tile;

/* How values become pixels, in this order: conversion to stored_type (blanks are compared after an
 * integer has been wrapped, and before a quantized value is restored), then either flip_sign or
 * scaling. Integers become floats only through scaling, by 1 and 0 if need be. */
typedef struct hr_pixel_format {
    hr_dtype stored_type;
    hr_dtype output_type;
    uint8_t stored_size;
    uint8_t output_size;
    uint8_t flip_sign;   /* flip the top bit, between a signed type and its unsigned twin */
    uint8_t scaled;      /* value x scale + zero in double, each step rounded, then narrowed */
    uint8_t dither;      /* hr_dither, for quantized tiles */
    uint8_t smooth;      /* lossy HCOMPRESS tiles are smoothed */
    uint16_t plio_bias;  /* by how much PLIO lists exceed the stored values */
    uint32_t rice_block; /* values in a Rice block */
    double scale;
    double zero;
} hr_pixel_format;

/* Why a tile could not be decoded. */
typedef enum hr_fault {
    HR_FAULT_NONE,
    HR_FAULT_TRUNCATED,
    HR_FAULT_WRAPPER,
    HR_FAULT_BLOCK_HEADER,
    HR_FAULT_HUFFMAN_TABLE,
    HR_FAULT_SYMBOL,
    HR_FAULT_DISTANCE,
    HR_FAULT_TOO_LONG,
    HR_FAULT_LENGTH,
    HR_FAULT_CHECKSUM,
    HR_FAULT_DEFLATE, /* any of the above, from a library that does not say which */
    HR_FAULT_ENGINE,  /* the same from the decompression engine, or spare bytes after the stream */
    HR_FAULT_RICE_CODE,
    HR_FAULT_HCOMPRESS_HEADER,
    HR_FAULT_HCOMPRESS_SHAPE,
    HR_FAULT_HCOMPRESS_CODE,
    HR_FAULT_PLIO,
    HR_FAULT_TINY_BLOCKS /* no damage: the GPU gave up on a stream that only a CPU reads quickly */
} hr_fault;

HR_INLINE bool hr_codec_is_deflate(uint8_t codec) {
    return codec >= HR_CODEC_GZIP && codec <= HR_CODEC_DEFLATE;
}

HR_INLINE bool hr_codec_is_host_only(uint8_t codec) {
    return codec == HR_CODEC_HCOMPRESS || codec == HR_CODEC_PLIO;
}

/* What it takes to decode a tile: bit c for hr_codec c, and perhaps these. */
#define HR_NEEDS_FLETCHER (1U << HR_CODEC_END)
#define HR_NEEDS_DEFLATE (1U << HR_CODEC_GZIP | 1U << HR_CODEC_ZLIB | 1U << HR_CODEC_DEFLATE)
#define HR_NEEDS_SPLIT (2U << HR_CODEC_END)

HR_INLINE uint32_t hr_tile_needs(const hr_tile *tile) {
    return 1U << tile->codec | (tile->is_split ? HR_NEEDS_SPLIT : 0) |
           (tile->has_fletcher ? HR_NEEDS_FLETCHER : 0);
}

/* How many of its bytes are for the codec. */
HR_INLINE uint64_t hr_tile_payload(const hr_tile *tile) {
    return tile->size - (tile->has_fletcher ? HR_FLETCHER_BYTES : 0);
}

HR_INLINE bool hr_tile_is_planar(const hr_tile *tile) {
    return tile->byte_order >= HR_BYTES_PLANES;
}

/* Whether any stretch of its values can be restored from those values' own bytes. */
HR_INLINE bool hr_tile_can_be_cut(const hr_tile *tile) {
    return tile->codec == HR_CODEC_NONE && !hr_tile_is_planar(tile) && !tile->has_fletcher;
}

HR_INLINE uint32_t hr_tile_widest(const hr_tile *tile) {
    return tile->widths >= 8 ? 8 : tile->widths >= 4 ? 4 : tile->widths >= 2 ? 2 : 1;
}

/* The most bytes that its codec gives at once, before any is restored. */
HR_INLINE uint64_t hr_tile_decoded_bytes(const hr_tile *tile) {
    return hr_codec_is_deflate(tile->codec) || tile->codec == HR_CODEC_LZF
               ? tile->count * hr_tile_widest(tile)
               : 0;
}

/* The width at which the tile's values take `bytes`, or 0 if it allows none. */
HR_INLINE uint32_t hr_tile_width_for(const hr_tile *tile, uint64_t bytes) {
    for (uint32_t width = 1; width <= 8; width *= 2) {
        if ((tile->widths & width) != 0 && tile->count * width == bytes) {
            return width;
        }
    }
    return 0;
}

/* Takes up to `bytes`, a multiple of its width, off the front of a tile that can be cut. */
hr_tile hr_tile_cut(hr_tile *rest, uint64_t bytes);

/* The cause, as the end of a message. */
const char *hr_fault_text(hr_fault fault);

#endif
