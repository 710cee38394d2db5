/* headrace/device/warp.h and block.h give each thread the items that they promise, and touch no
 * others, at every offset within a vector. A source ends where its allocation does, so that the
 * sanitizers see a load that goes too far. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"
#include "tile_params.h"

#include <stdlib.h>
#include <string.h>

enum {
    OFFSET_BYTES = 32, /* the widest access of any target */
    SENTINEL = 0xa5
};

typedef struct tile_kind {
    const char *kernel;
    uint64_t bytes;
    uint64_t alignment;
    uint64_t items;
} tile_kind;

static void check_copy(hr_context *context, const tile_kind *kind, tile_method method,
                       uint64_t count, size_t from_offset, size_t to_offset) {
    const size_t bytes = count * kind->bytes;
    const size_t from_room = hr_max_u64(from_offset + bytes, 1);
    const size_t room = bytes + (size_t)2 * OFFSET_BYTES;
    uint8_t *source = malloc(3 * room);
    assert_non_null(source);
    uint8_t *expected = source + room;
    uint8_t *got = expected + room;
    test_random_fill(&(test_random){count}, source, room);
    memset(expected, SENTINEL, 2 * room);
    for (size_t i = 0; i < bytes; i++) {
        expected[to_offset + i] = (uint8_t)(source[from_offset + i] + i / kind->bytes);
    }

    uint32_t wrong_fills = 0;
    uint8_t *from = test_device_new(context, source, from_room);
    uint8_t *to = test_device_new(context, got, room);
    const tile_params params = {from + from_offset, to + to_offset,
                                test_device_new(context, &wrong_fills, sizeof wrong_fills), count,
                                method};
    const hr_launch launch = {"tile_kernels", kind->kernel, 1, TILE_THREADS, 0, NULL};
    test_gpu_launch(context, &launch, &params);
    test_device_read(context, got, to, room);
    test_device_read(context, &wrong_fills, params.wrong_fills, sizeof wrong_fills);
    if (memcmp(got, expected, room) != 0 || wrong_fills != 0) {
        fail_msg("method %d, %zu items, offsets %zu and %zu", (int)method, (size_t)count,
                 from_offset, to_offset);
    }
    test_device_free(context, from, from_room);
    test_device_free(context, to, room);
    test_device_free(context, params.wrong_fills, sizeof wrong_fills);
    free(source);
}

static void copies_at_every_offset(void **state) {
    const tile_kind *kind = *state;
    hr_context *context = test_gpu_context();
    const uint64_t tile = kind->items * TILE_STRIPES * TILE_THREADS;
    test_random random = {kind->bytes};
    for (int method = 0; method < TILE_METHOD_COUNT; method++) {
        for (size_t offset = 0; offset < OFFSET_BYTES; offset += kind->alignment) {
            const uint64_t counts[] = {offset / kind->alignment, tile - 1 + offset % 3,
                                       tile + test_random_below(&random, 2 * tile)};
            for (size_t i = 0; i < HR_COUNT_OF(counts); i++) {
                const size_t other = (offset + i * i * kind->alignment) % OFFSET_BYTES;
                check_copy(context, kind, (tile_method)method, counts[i], offset, other);
            }
        }
        test_vary_thread_order();
    }
    hr_context_destroy(context);
}

#define TILE_TEST(name, bytes, alignment, items, hint)                                             \
    {#name, copies_at_every_offset, NULL, NULL,                                                    \
     &(tile_kind){"tile_" #name, bytes, alignment, items}},

int main(void) {
    const struct CMUnitTest tests[] = {TILE_KINDS(TILE_TEST)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
