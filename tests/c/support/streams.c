#include "support/streams.h"

#include "codecs/decode_cuda.h"
#include "context/call.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/plan.h"

#include <stdlib.h>
#include <string.h>

#define GUARD ((size_t)512) /* more than a match or a warp's stores */
#define UNWRITTEN 0x5a

/* What the kernels are given, each in an allocation of its own. */
enum {
    TILES,
    ENCODED,
    SCRATCH,
    PIXELS,
    FAULTS,
    BUFFERS
};

typedef struct layout {
    test_bytes buffers[BUFFERS];
    const hr_tile *tiles;
    size_t guard;
    size_t row_bytes; /* each stream has a row of pixels, which ends with a guard */
    hr_decode_params params;
} layout;

static void add_unwritten(test_bytes *bytes, size_t size) {
    memset(test_bytes_add(bytes, NULL, size), UNWRITTEN, size);
}

static layout lay_out(const test_stream *streams, size_t count) {
    layout made = {.guard = count > 1 ? GUARD : 0};
    test_bytes *buffers = made.buffers;
    const uint8_t width = streams[0].tile.widths;
    add_unwritten(&buffers[SCRATCH], made.guard);
    for (size_t index = 0; index < count; index++) {
        hr_tile tile = streams[index].tile;
        add_unwritten(&buffers[ENCODED], tile.offset);
        tile.offset = buffers[ENCODED].size;
        tile.index = index;
        tile.scratch = buffers[SCRATCH].size;
        tile.byte_order = HR_BYTES_LITTLE_ENDIAN;
        test_bytes_add(&buffers[TILES], &tile, sizeof tile);
        test_bytes_add(&buffers[ENCODED], streams[index].bytes, tile.size);
        add_unwritten(&buffers[SCRATCH], hr_decode_cuda_scratch(&tile) + made.guard);
        test_bytes_add(&buffers[FAULTS], &(uint64_t){HR_NO_FAULT}, sizeof(uint64_t));
        made.row_bytes = hr_max_u64(made.row_bytes, tile.count * width + made.guard);
    }
    add_unwritten(&buffers[ENCODED], (0 - buffers[ENCODED].size) % HR_GPU_ALIGNMENT);
    add_unwritten(&buffers[PIXELS], made.guard + count * made.row_bytes);
    made.tiles = (const hr_tile *)buffers[TILES].data;

    const hr_dtype dtype = width == 1 ? HR_UINT8 : width == 2 ? HR_INT16 : HR_INT32;
    test_plan rows = test_plan_of_rows(dtype, count, made.row_bytes / width);
    made.params = (hr_decode_params){.format = rows.format, .grid = rows.grid};
    test_plan_free(&rows);
    return made;
}

static void launch_all(hr_context *context, const layout *made, uint8_t *const device[BUFFERS],
                       size_t count, size_t per_launch) {
    hr_decode_params params = made->params;
    params.encoded = device[ENCODED];
    params.scratch = device[SCRATCH];
    params.pixels = device[PIXELS] + made->guard;
    const uint32_t columns = (uint32_t)(made->row_bytes / made->tiles->widths);
    const hr_crop crop = {1, {{count, count * columns, columns, 0}}};
    hr_error error;
    hr_call call;
    assert_ok(hr_call_begin(&call, context, NULL, &error), error);
    assert_ok(hr_decode_cuda_prepare(context->gpu, &params, &error), error);
    for (size_t first = 0; first < count; first += per_launch) {
        params.tiles = (const hr_tile *)device[TILES] + first;
        params.tile_count = (uint32_t)hr_min_u64(per_launch, count - first);
        params.fault = (unsigned long long *)device[FAULTS] + first;
        uint32_t needs = 0;
        for (size_t index = first; index < first + params.tile_count; index++) {
            needs |= hr_tile_needs(&made->tiles[index]);
        }
        assert_ok(made->tiles->codec == HR_CODEC_LZF
                      ? hr_decode_chunks_cuda(context->gpu, &params, &crop, needs, NULL, &error)
                      : hr_decode_cuda(context->gpu, &params, needs, NULL, &error),
                  error);
    }
    hr_call_end(&call);
}

static void assert_unwritten(const uint8_t *bytes, size_t size, size_t stream, const char *where) {
    if (size > 0 && (bytes[0] != UNWRITTEN || memcmp(bytes, bytes + 1, size - 1) != 0)) {
        fail_msg("stream %zu: something was written %s", stream, where);
    }
}

static void check_output(const layout *made, const test_stream *stream, size_t index) {
    const hr_tile *tile = &made->tiles[index];
    const uint8_t *scratch = made->buffers[SCRATCH].data + tile->scratch;
    assert_unwritten(scratch - made->guard, made->guard, index, "before its scratch");
    assert_unwritten(scratch + hr_decode_cuda_scratch(tile), made->guard, index,
                     "after its scratch");
    const uint8_t *row = made->buffers[PIXELS].data + made->guard + index * made->row_bytes;
    const size_t size = tile->count * tile->widths;
    assert_unwritten(row - made->guard, made->guard, index, "before its pixels");
    assert_unwritten(row + size, made->row_bytes - size, index, "after its pixels");
    if (stream->values != NULL && memcmp(row, stream->values, size) != 0) {
        fail_msg("stream %zu is sound, but its pixels are wrong (fault %d)", index, stream->fault);
    } else if (stream->values == NULL && tile->codec != HR_CODEC_RICE) {
        /* That shows its refusal, even where another's fault hides its own. */
        assert_unwritten(row, size, index, "to its pixels, though it is damaged");
    }
}

static void check_fault(test_stream *streams, size_t first, size_t end, uint64_t fault) {
    while (first < end && streams[first].values != NULL) {
        first++;
    }
    assert_int_equal(fault >> HR_FAULT_BITS, first < end ? first : HR_NO_FAULT >> HR_FAULT_BITS);
    if (first < end) {
        streams[first].fault = (hr_fault)(fault % (1U << HR_FAULT_BITS));
    }
}

void test_decode_streams(hr_context *context, test_stream *streams, size_t count, size_t per_launch,
                         uint32_t rice_block) {
    layout made = lay_out(streams, count);
    made.params.format.rice_block = rice_block;
    test_bytes *buffers = made.buffers;
    uint8_t *device[BUFFERS];
    for (size_t kind = 0; kind < BUFFERS; kind++) {
        device[kind] = test_device_new(context, buffers[kind].data, buffers[kind].size);
    }
    launch_all(context, &made, device, count, per_launch);
    for (size_t kind = 0; kind < BUFFERS; kind++) {
        if (kind >= SCRATCH) {
            test_device_read(context, buffers[kind].data, device[kind], buffers[kind].size);
        }
        test_device_free(context, device[kind], buffers[kind].size);
    }
    for (size_t first = 0; first < count; first += per_launch) {
        check_fault(streams, first, hr_min_u64(first + per_launch, count),
                    ((const uint64_t *)buffers[FAULTS].data)[first]);
    }
    for (size_t index = 0; index < count; index++) {
        check_output(&made, &streams[index], index);
    }
    for (size_t kind = 0; kind < BUFFERS; kind++) {
        free(buffers[kind].data);
    }
}
