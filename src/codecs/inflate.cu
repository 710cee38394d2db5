/* DEFLATE tiles, a thread block each: inflated into scratch, checked, and restored from there. */
#include "codecs/inflate_blocks.cuh"
#include "codecs/inflate_wrapper.cuh"
#include "codecs/restore.cuh"

HR_DEVICE hr_fault inflate_tile(hr_inflate_shared &shared, const hr_decode_params &params,
                                const hr_tile &tile, inflate_output &output) {
    const uint8_t *bytes = params.encoded + tile.offset;
    uint32_t header_length = 0;
    hr_fault fault = hr_read_wrapper(tile.codec, bytes, tile.size, &header_length);
    if (fault != HR_FAULT_NONE) {
        return fault;
    }
    inflate_input input = {hr_encoded_of(params, tile), 0, 0, 0};
    clear_window(shared, output);
    stage(shared, input, input.encoded.begin + 8ULL * header_length);
    bool is_last = false;
    for (uint32_t blocks = 0; !is_last; blocks++) {
        fault = are_too_many_blocks(blocks, output.length)
                    ? HR_FAULT_TINY_BLOCKS
                    : decode_block(shared, input, output, is_last);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
    }
    flush_window(shared, output, output.length - output.window_start);
    align_to_byte(input);
    const uint8_t *trailer = hr_byte_at(input.encoded, position_of(input));
    return check_trailer(shared, *params.crc_tables, tile.codec, trailer,
                         (input.end - input.position) / 8, output.bytes, output.length);
}

HR_KERNEL(hr_inflate_tiles, hr_decode_params, HR_INFLATE_THREADS, HR_INFLATE_RESIDENT_BLOCKS) {
    HR_DYNAMIC_SHARED(hr_inflate_shared, shared);
    const hr_tile &tile = params.tiles[blockIdx.x];
    if (!hr_codec_is_deflate(tile.codec) || tile.is_split) {
        return;
    }
    const uint32_t capacity = tile.count * hr_tile_widest(&tile);
    inflate_output output = {params.scratch + tile.scratch, capacity, 0, 0, 0};
    hr_fault fault = inflate_tile(shared, params, tile, output);
    const uint32_t width = hr_tile_width_for(&tile, output.length);
    if (fault == HR_FAULT_NONE && width == 0) {
        fault = HR_FAULT_LENGTH;
    }
    if (fault == HR_FAULT_NONE && params.pixels != nullptr) {
        hr_restore_tile(params, tile, output.bytes, width, {threadIdx.x, HR_INFLATE_THREADS});
    } else if (fault != HR_FAULT_NONE && threadIdx.x == 0) {
        hr_report_fault(params, tile, fault);
    }
}
