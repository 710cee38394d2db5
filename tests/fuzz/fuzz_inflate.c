/* DEFLATE against zlib: the kernel, the checks around the engine, and streaming on the CPU. */
#include "codecs/tile_stream.h"
#include "deflate_case.h"
#include "support/plan.h"

/* As a tile of several possible widths, perhaps in byte planes. */
static void check_streamed(const fuzz_deflate *tested, uint32_t choice) {
    static _Alignas(8) uint8_t values[64 * HR_KIB];
    hr_tile tile = tested->stream.tile;
    const uint32_t wanted = 1U << choice % 4;
    const uint32_t width = tile.count % wanted == 0 ? wanted : 1;
    tile.count /= width;
    tile.widths = (uint8_t)(width | (tested->stream.values != NULL ? choice / 16 : 0));
    tile.byte_order = choice / 4 % 2 != 0 ? HR_BYTES_PLANES : HR_BYTES_BIG_ENDIAN;
    const size_t planes = hr_tile_is_planar(&tile) ? width : 1;

    /* The source would take a stream at its start for a gzipped file. */
    tile.offset = 1;
    uint8_t *file = fuzz_filled(1 + tile.size, 0);
    memcpy(file + 1, tested->encoded.data, tile.size);
    hr_source *source = NULL;
    FUZZ_REQUIRE(hr_source_open_memory(file, 1 + tile.size, &source, NULL) == HR_OK);
    hr_tile_stream *stream = NULL;
    hr_status status = hr_tile_stream_open(source, NULL, &tile, HR_SIMD_PORTABLE, &stream, NULL);
    for (hr_tile stretch = {.count = 1}; status == HR_OK && stretch.count > 0;) {
        status = hr_tile_stream_next(stream, values, sizeof values, &stretch, NULL);
        const size_t share = stretch.size / planes;
        for (size_t plane = 0; status == HR_OK && tested->stream.values != NULL && plane < planes;
             plane++) {
            const size_t start = plane * tile.count + stretch.first * width / planes;
            FUZZ_REQUIRE(memcmp(values + plane * share, tested->contents.data + start, share) == 0);
        }
    }
    FUZZ_REQUIRE(status == (tested->stream.values != NULL ? HR_OK : HR_ERROR_FORMAT));
    hr_tile_stream_close(stream);
    hr_source_close(source);
    free(file);
}

/* The engine gives no status, so a stream passes if it breaks after its last byte of output and has
 * the right checksum; zlib may then decode the trailer too. Spare bytes hide the checksum. */
static void check_engine(hr_context *gpu, const fuzz_deflate *tested) {
    const hr_tile *tile = &tested->stream.tile;
    test_plan plan = test_plan_of_rows(HR_UINT8, 1, tile->count);
    memcpy(plan.expected.data, tested->contents.data,
           hr_min_u64(tile->count, tested->contents.size));
    test_bytes copy = {0};
    test_bytes_add(&copy, tested->encoded.data, tile->size);
    test_plan_store(&plan, 0, (hr_codec)tile->codec, copy);
    const hr_options options = {.struct_size = sizeof options,
                                .threads = 1,
                                .decompression_backend = HR_DECOMPRESSION_HARDWARE};
    const test_outcome outcome = test_plan_load(gpu, &plan, &options, tile->offset);
    if (outcome.status == HR_OK) {
        FUZZ_REQUIRE(outcome.report.hardware_tiles == 1 && tile->count <= tested->contents.size);
    } else {
        FUZZ_REQUIRE(outcome.status == HR_ERROR_FORMAT);
        FUZZ_REQUIRE(tested->stream.values == NULL || tested->has_spare_bytes);
    }
    test_plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_input input = {data, size};
    const uint32_t choice = fuzz_take(&input, 1);
    fuzz_deflate tested = fuzz_deflate_case(input, 0);
    check_streamed(&tested, choice);
    hr_context *gpu = fuzz_gpu(data, size, 1);
    if (gpu != NULL) {
        test_decode_streams(gpu, &tested.stream, 1, 1, 0);
    }
    if (tested.stream.tile.codec != HR_CODEC_DEFLATE && fuzz_gpu(data, size, 4) != NULL) {
        check_engine(gpu, &tested);
    }
    fuzz_deflate_free(&tested);
    return 0;
}
