#include "codecs/tile.h"

#include "codecs/dither.h"

hr_tile hr_tile_cut(hr_tile *rest, uint64_t bytes) {
    hr_tile stretch = *rest;
    stretch.size = hr_min_u64(rest->size, bytes);
    stretch.count = stretch.size / rest->widths;
    rest->offset += stretch.size;
    rest->size -= stretch.size;
    rest->first += stretch.count;
    rest->count -= stretch.count;
    if (rest->kind == HR_VALUES_QUANTIZED) {
        (void)hr_dither_advance(hr_dither_table(), &rest->dither, stretch.count);
    }
    return stretch;
}

const char *hr_fault_text(hr_fault fault) {
    static const char *const texts[] = {
        [HR_FAULT_NONE] = "no fault",
        [HR_FAULT_TRUNCATED] = "corrupt data: the compressed stream ends too early",
        [HR_FAULT_WRAPPER] = "corrupt data: invalid gzip or zlib header",
        [HR_FAULT_BLOCK_HEADER] = "corrupt data: invalid DEFLATE block header",
        [HR_FAULT_HUFFMAN_TABLE] = "corrupt data: invalid Huffman table",
        [HR_FAULT_SYMBOL] = "corrupt data: invalid Huffman code",
        [HR_FAULT_DISTANCE] = "corrupt data: a match reaches back before the start",
        [HR_FAULT_TOO_LONG] = "corrupt data: it decodes to more than the tile holds",
        [HR_FAULT_LENGTH] = "corrupt data: the decoded length is wrong",
        [HR_FAULT_CHECKSUM] = "corrupt data: the checksum does not match",
        [HR_FAULT_DEFLATE] = "corrupt data: invalid DEFLATE stream or wrong checksum",
        [HR_FAULT_ENGINE] =
            ("corrupt data, or spare bytes after the stream: the length or checksum "
             "does not match (the decompression backend \"cuda\" tells which)"),
        [HR_FAULT_RICE_CODE] = "corrupt data: invalid Rice code",
        [HR_FAULT_HCOMPRESS_HEADER] = "corrupt data: invalid HCOMPRESS header",
        [HR_FAULT_HCOMPRESS_SHAPE] = "corrupt data: the HCOMPRESS dimensions are not the tile's",
        [HR_FAULT_HCOMPRESS_CODE] = "corrupt data: invalid HCOMPRESS bit plane",
        [HR_FAULT_PLIO] = "corrupt data: invalid PLIO list",
        [HR_FAULT_TINY_BLOCKS] = "too many small DEFLATE blocks for the GPU",
    };
    return (size_t)fault < HR_COUNT_OF(texts) ? texts[fault] : "corrupt data";
}
