/* LZF on both devices, against a plain decoder, for sound and damaged streams. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/guarded.h"
#include "support/lzf_reference.h"
#include "support/random.h"

#include "codecs/lzf.h"
#include "loader/loader.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 40000 /* more than twice round the kernel's ring */
};

typedef struct stream {
    uint8_t bytes[2 * MOST_BYTES + 64];
    size_t size;
    uint8_t decoded[MOST_BYTES + 300];
    size_t length; /* that it should decode to */
} stream;

static void add_token(test_random *random, stream *made) {
    if (made->length == 0 || test_random_below(random, 3) == 0) {
        const size_t count = 1 + test_random_below(random, 32);
        made->bytes[made->size] = (uint8_t)(count - 1);
        test_random_fill(random, made->bytes + made->size + 1, count);
        made->size += 1 + count;
        made->length += count;
        return;
    }
    const uint64_t reach = hr_min_u64(made->length, 8192);
    const uint64_t near = test_random_scaled(random, reach);
    const uint64_t back = test_random_below(random, 4) == 0 ? reach - 1 - near : near;
    const uint64_t extra = 1 + test_random_scaled(random, 262);
    made->bytes[made->size++] = (uint8_t)(hr_min_u64(extra, 7) << 5 | back >> 8);
    if (extra >= 7) {
        made->bytes[made->size++] = (uint8_t)(extra - 7);
    }
    made->bytes[made->size++] = (uint8_t)back;
    made->length += extra + 2;
}

/* Every other stream has a changed byte, or is cut short. Returns whether it is still sound. */
static bool make_stream(test_random *random, uint64_t round, stream *made) {
    made->size = made->length = 0;
    const size_t wanted = round == 0 ? MOST_BYTES : 1 + test_random_scaled(random, MOST_BYTES);
    while (made->length < wanted) {
        add_token(random, made);
    }
    if (round % 4 == 1) {
        made->bytes[test_random_below(random, made->size)] = (uint8_t)test_random_next(random);
    } else if (round % 4 == 3) {
        made->size -= 1 + test_random_scaled(random, made->size - 1);
    }
    size_t length = 0;
    return test_lzf_decode(made->bytes, made->size, made->decoded, made->length, &length) &&
           length == made->length;
}

static void the_cpu_stays_within_its_buffers(void **state) {
    (void)state;
    static stream made;
    test_random random = {1};
    for (uint64_t round = 0; round < test_case_count(2000); round++) {
        const bool is_sound = make_stream(&random, round, &made);
        const test_guard guard = round / 4 % 2 == 0 ? TEST_GUARD_END : TEST_GUARD_START;
        uint8_t *encoded = test_guarded_new(made.bytes, made.size, guard);
        uint8_t *decoded = test_guarded_new(NULL, made.length, guard);
        size_t length = 0;
        const hr_fault fault = hr_lzf_decode(encoded, made.size, decoded, made.length, &length);
        assert_int_equal(fault == HR_FAULT_NONE && length == made.length, is_sound);
        assert_memory_equal(decoded, made.decoded, length);
        test_guarded_free(decoded, made.length);
        test_guarded_free(encoded, made.size);
    }
}

static hr_status describe(void *planner, uint64_t first, size_t count, hr_tile *tiles,
                          hr_error *error) {
    (void)first, (void)count, (void)error;
    const stream *made = planner;
    tiles[0] = (hr_tile){.size = made->size,
                         .count = made->length,
                         .codec = HR_CODEC_LZF,
                         .byte_order = HR_BYTES_LITTLE_ENDIAN,
                         .widths = 1};
    return HR_OK;
}

static void the_loader_takes_only_sound_streams(hr_context *context) {
    static stream made;
    static uint8_t got[sizeof made.decoded];
    test_random random = {2};
    for (uint64_t round = 0; round < test_case_count(60); round++) {
        const bool is_sound = make_stream(&random, round, &made);
        const hr_crop crop = {1, {{1, made.length, (uint32_t)made.length, 0}}};
        hr_plan plan = {.describe = describe, .planner = &made, .crop = &crop};
        hr_grid_init(&plan.grid, 1, &(int64_t){(int64_t)made.length}, NULL);
        hr_error error;
        assert_ok(hr_source_open_memory(made.bytes, made.size, &plan.source, &error), error);
        void *pixels = test_device_new(context, NULL, made.length);
        test_vary_thread_order();
        hr_call call;
        assert_ok(hr_call_begin(&call, context, NULL, &error), error);
        assert_int_equal(hr_load(&call, &plan, pixels, NULL), is_sound ? HR_OK : HR_ERROR_FORMAT);
        hr_call_end(&call);
        test_device_read(context, got, pixels, made.length);
        assert_memory_equal(got, made.decoded, is_sound ? made.length : 0);
        test_device_free(context, pixels, made.length);
        hr_source_close(plan.source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_stays_within_its_buffers),
        TEST_ON_BOTH(the_loader_takes_only_sound_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
