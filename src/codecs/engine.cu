/* Tiles that the decompression engine has inflated into scratch, a thread block each. The engine
 * gives no status, so only the length and the checksum show that it has succeeded. */
#include "codecs/decode.cuh"
#include "codecs/engine_params.h"
#include "codecs/inflate_wrapper.cuh"
#include "codecs/restore.cuh"

HR_KERNEL(hr_check_engine_tiles, hr_engine_params, HR_INFLATE_THREADS, 4) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const hr_decode_params &decode = params.decode;
    const hr_tile &tile = decode.tiles[blockIdx.x];
    if (!hr_codec_is_deflate(tile.codec)) {
        return;
    }
    const uint8_t *values = decode.scratch + tile.scratch;
    const uint32_t length = params.written[blockIdx.x];
    const uint32_t width = hr_tile_width_for(&tile, length);
    const uint32_t trailer_bytes = hr_trailer_bytes(tile.codec);
    const uint8_t *trailer = decode.encoded + tile.offset + hr_tile_payload(&tile) - trailer_bytes;
    const bool is_right =
        width != 0 && check_trailer(shared, *decode.crc_tables, tile.codec, trailer, trailer_bytes,
                                    values, length) == HR_FAULT_NONE;
    if (is_right && decode.pixels != nullptr) {
        hr_restore_tile(decode, tile, values, width, {threadIdx.x, HR_INFLATE_THREADS});
    } else if (!is_right && threadIdx.x == 0) {
        hr_report_fault(decode, tile, HR_FAULT_ENGINE);
    }
}
