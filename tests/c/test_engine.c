/* The routes to the decompression engine and around it. On a card without one, zlib takes its place
 * behind the driver's table, so that the kernel which follows it runs all the same. */
#include "context/context.h"
#include "cuda/staging.h"
#include "support/check.h"
#include "support/deflate.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/plan.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST (1U << 20)
#define WRAPPED (1U << HR_CODEC_GZIP | 1U << HR_CODEC_ZLIB)

static const hr_driver *real;

static hr_cu_result emulate(hr_cu_decompression *operations, size_t count, unsigned flags,
                            size_t *refused_index, void *stream) {
    (void)flags;
    assert_null(refused_index);
    for (const hr_cu_decompression *each = operations; each < operations + count; each++) {
        test_bytes source = {0};
        test_bytes values = {0};
        test_bytes_add(&source, NULL, each->source_bytes);
        assert_cuda(real->cuMemcpyDtoHAsync_v2(source.data, each->source, source.size, stream));
        assert_cuda(real->cuStreamSynchronize(stream));
        (void)test_inflate(HR_CODEC_DEFLATE, &source, LONGEST, &values);
        const uint32_t written = (uint32_t)values.size;
        assert_cuda(real->cuMemcpyHtoDAsync_v2(each->target, values.data, written, stream));
        assert_cuda(
            real->cuMemcpyHtoDAsync_v2(each->written_bytes, &written, sizeof written, stream));
        assert_cuda(real->cuStreamSynchronize(stream));
        free(source.data);
        free(values.data);
    }
    return HR_CUDA_SUCCESS;
}

/* zlib can use any memory. */
static hr_cu_result emulate_attributes(unsigned count, int *attributes, void **values,
                                       const void *pointer) {
    if (attributes[0] != HR_CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE) {
        return real->cuPointerGetAttributes(count, attributes, values, pointer);
    }
    *(bool *)values[0] = true;
    return HR_CUDA_SUCCESS;
}

static standin_counts before_test;

/* Its engine takes chunks of LONGEST bytes. */
static hr_context *open_engine(void) {
    static hr_driver emulating;
    test_need_gpu();
    before_test = test_standin_counts();
    if (test_gpu_is_standin()) {
        (void)test_need_standin().set_engine(LONGEST, STANDIN_NO_SLIP);
    }
    hr_context *context = test_gpu_context();
    if (context->gpu->longest_chunk == 0) {
        real = context->gpu->driver;
        emulating = *real;
        emulating.cuMemBatchDecompressAsync = emulate;
        emulating.cuPointerGetAttributes = emulate_attributes;
        context->gpu->driver = &emulating;
    }
    context->gpu->longest_chunk = LONGEST;
    return context;
}

static void close_engine(hr_context *context) {
    hr_context_destroy(context);
    test_assert_same_objects(before_test);
}

static hr_options asking(hr_decompression_backend backend) {
    return (hr_options){.struct_size = sizeof(hr_options), .decompression_backend = backend};
}

/* The pixels must be right, with this many tiles from the engine and all others from kernels. */
static void assert_routes(hr_context *context, const test_plan *plan, hr_options options,
                          uint64_t hardware_tiles) {
    const test_outcome outcome = test_plan_load(context, plan, &options, 0);
    assert_ok(outcome.status, outcome.error);
    uint64_t bytes = 0;
    for (uint64_t tile = 0; tile < plan->tile_count; tile++) {
        bytes += plan->tiles[tile].size;
    }
    assert_int_equal(outcome.report.hardware_tiles, hardware_tiles);
    assert_int_equal(outcome.report.cuda_tiles, plan->tile_count - hardware_tiles);
    assert_int_equal(outcome.report.hardware_bytes + outcome.report.cuda_bytes, bytes);
    assert_int_equal(outcome.report.hardware_bytes == 0, hardware_tiles == 0);
    assert_int_equal(outcome.report.cuda_bytes == 0, hardware_tiles == plan->tile_count);
}

static void assert_fails(hr_context *context, const test_plan *plan, hr_options options,
                         hr_status status, const char *reason) {
    const test_outcome outcome = test_plan_load(context, plan, &options, 0);
    if (outcome.status != status || strstr(outcome.error.message, reason) == NULL) {
        fail_msg("expected \"%s\", got \"%s\"", reason, outcome.error.message);
    }
}

/* Auto takes the kernels and "hardware" fails, and the stand-in's engine hears of neither. */
static void assert_ineligible(hr_context *context, const test_plan *plan, hr_options options,
                              hr_status status, const char *reason) {
    const bool counts = test_gpu_is_standin();
    (void)(counts ? test_need_standin().set_engine(LONGEST, STANDIN_NO_SLIP) : 0);
    assert_routes(context, plan, options, 0);
    options.decompression_backend = HR_DECOMPRESSION_HARDWARE;
    assert_fails(context, plan, options, status, reason);
    assert_true(!counts || test_need_standin().set_engine(LONGEST, STANDIN_NO_SLIP) == 0);
}

static void each_backend_takes_its_route(void **state) {
    (void)state;
    hr_context *context = open_engine();
    static const uint64_t columns[] = {1, 2, 255, 257, 3001};
    for (size_t turn = 0; turn < HR_COUNT_OF(columns); turn++) {
        test_plan plan = test_plan_sample(turn, 6, columns[turn], WRAPPED | 1U << HR_CODEC_NONE);
        assert_routes(context, &plan, asking(HR_DECOMPRESSION_AUTO), 4);
        assert_routes(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), 4);
        assert_routes(context, &plan, asking(HR_DECOMPRESSION_CUDA), 0);
        test_plan_free(&plan);
    }
    test_plan plan = test_plan_sample(0, 6, 100, WRAPPED | 1U << HR_CODEC_RICE);
    assert_routes(context, &plan, asking(HR_DECOMPRESSION_AUTO), 4);
    assert_fails(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), HR_ERROR_UNSUPPORTED,
                 "tile 0: decompression backend \"hardware\": the engine decodes only gzip");
    assert_fails(context, &plan, asking(3), HR_ERROR_ARGUMENT, "decompression_backend is 3");
    test_plan_free(&plan);
    close_engine(context);
}

/* So many batches that buffers are reused. */
static void many_batches(void **state) {
    (void)state;
    hr_context *context = open_engine();
    context->gpu->longest_chunk = 300000;
    test_plan plan = test_plan_of_rows(HR_INT32, 16, 70000);
    for (uint64_t row = 0; row < plan.tile_count; row++) {
        uint8_t *values = memset(plan.expected.data + row * 280000, (int)row, 280000);
        test_plan_encode(&plan, row, HR_CODEC_ZLIB, values);
    }
    hr_options options = asking(HR_DECOMPRESSION_HARDWARE);
    options.memory_limit = HR_LEAST_MEMORY_LIMIT;
    assert_routes(context, &plan, options, plan.tile_count);
    test_plan_free(&plan);
    close_engine(context);
}

/* A slot ends within the header, and then within the trailer, of the last of these tiles. */
static void wrappers_with_every_field_across_slots(void **state) {
    (void)state;
    hr_context *context = open_engine();
    context->gpu->multiprocessors = 1000; /* so that the tiles make one batch */
    uint8_t text[] = "a name, a comment and an extra field";
    gz_header header = {.extra = text, .extra_len = 9, .name = text, .comment = text, .hcrc = 1};
    const test_deflate_settings settings = {.codec = HR_CODEC_GZIP, .level = 1, .header = &header};
    for (int turn = 0; turn < 3; turn++) {
        test_plan plan = test_plan_sample(0, 2, 50, 1U << HR_CODEC_GZIP);
        const test_bytes last = test_deflate(&settings, plan.expected.data + 100, 100);
        const size_t in_first_slot = turn == 0 ? 1 : turn == 1 ? 40 : last.size - 2;
        plan.file.size = plan.tiles[0].offset;
        /* Spare bytes are allowed after a Rice tile, and cost nothing to decode. */
        test_plan_encode(&plan, 0, HR_CODEC_RICE, plan.expected.data);
        const size_t size = HR_SLOT_BYTES - hr_round_up(2 * sizeof(hr_tile), 32) - in_first_slot;
        test_bytes_add(&plan.file, NULL, size - plan.tiles[0].size);
        plan.tiles[0].size = size;
        test_plan_store(&plan, 1, HR_CODEC_GZIP, last);
        assert_routes(context, &plan, asking(HR_DECOMPRESSION_AUTO), 1);
        test_plan_free(&plan);
    }
    close_engine(context);
}

static void what_the_engine_cannot_take(void **state) {
    (void)state;
    hr_context *context = open_engine();
    hr_options options = asking(HR_DECOMPRESSION_AUTO);
    test_plan plan = test_plan_sample(0, 2, 500, 1U << HR_CODEC_DEFLATE);
    assert_ineligible(context, &plan, options, HR_ERROR_UNSUPPORTED, "only gzip and zlib");
    test_plan_free(&plan);

    plan = test_plan_sample(0, 2, 500, 1U << HR_CODEC_GZIP);
    context->gpu->longest_chunk = 1000;
    assert_routes(context, &plan, options, 2);
    context->gpu->longest_chunk = 999;
    for (uint8_t widths = 2; widths <= 3; widths++) { /* with a choice, the trailer tells */
        plan.tiles[0].widths = plan.tiles[1].widths = widths;
        assert_ineligible(context, &plan, options, HR_ERROR_UNSUPPORTED,
                          "takes 1000 bytes, but the engine's longest chunk is 999");
    }

    context->gpu->longest_chunk = HR_LEAST_MEMORY_LIMIT;
    options.memory_limit = HR_LEAST_MEMORY_LIMIT;
    assert_ineligible(context, &plan, options, HR_ERROR_UNSUPPORTED, "memory limit");
    context->gpu->longest_chunk = LONGEST;
    options.memory_limit = 0;

    test_bytes_add(&plan.file, NULL, 3);
    plan.tiles[1].size += 3;
    assert_ineligible(context, &plan, options, HR_ERROR_FORMAT, "tile 1: corrupt data, or spare");
    test_plan_free(&plan);
    close_engine(context);
}

static void a_callers_allocator(void **state) {
    (void)state;
    (void)test_need_standin().set_engine(0, STANDIN_NO_SLIP);
    test_ledger ordinary = {.supplier = test_gpu_context()};
    test_ledger suitable = {.supplier = open_engine()};
    test_plan plan = test_plan_sample(0, 3, 100, WRAPPED);
    hr_context *context = test_ledger_context(&ordinary);
    assert_ineligible(context, &plan, asking(HR_DECOMPRESSION_AUTO), HR_ERROR_UNSUPPORTED,
                      "allocator");
    test_ledger_close(&ordinary, context);
    context = test_ledger_context(&suitable);
    assert_routes(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), 3);
    test_ledger_close(&suitable, context);
    close_engine(suitable.supplier);
    hr_context_destroy(ordinary.supplier);

    test_need_standin().offer_pools(false);
    context = open_engine();
    test_need_standin().offer_pools(true);
    assert_routes(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), 3);
    close_engine(context);
    test_plan_free(&plan);
}

/* Auto gives the kernels' own verdict. */
static void assert_damaged(hr_context *context, const test_plan *plan) {
    hr_options options = asking(HR_DECOMPRESSION_CUDA);
    const test_outcome verdict = test_plan_load(context, plan, &options, 0);
    assert_fails(context, plan, asking(HR_DECOMPRESSION_AUTO), HR_ERROR_FORMAT,
                 verdict.error.message);
    options.decompression_backend = HR_DECOMPRESSION_HARDWARE;
    test_plan_assert_refused(context, plan, &options, 1);
}

static void damaged_tiles(void **state) {
    (void)state;
    hr_context *context = open_engine();
    for (hr_codec codec = HR_CODEC_GZIP; codec <= HR_CODEC_ZLIB; codec++) {
        test_plan plan = test_plan_sample(0, 2, 300, 1U << codec);
        hr_tile *tile = &plan.tiles[1];
        const uint64_t size = tile->size;
        const uint64_t places[] = {0, 12, size / 2, size - 6, size - 1};
        for (size_t turn = 0; turn < HR_COUNT_OF(places); turn++) {
            plan.file.data[tile->offset + places[turn]] ^= 0x10;
            assert_damaged(context, &plan);
            plan.file.data[tile->offset + places[turn]] ^= 0x10;
            tile->size = places[turn];
            assert_damaged(context, &plan);
            tile->size = size;
        }
        /* A stream of the longest chunk, where 600 bytes are expected and its trailer says so. */
        test_bytes zeros = {0};
        test_bytes_add(&zeros, NULL, LONGEST);
        const test_bytes bomb = test_deflate(&(test_deflate_settings){.codec = codec, .level = 1},
                                             zeros.data, zeros.size);
        memcpy(bomb.data + bomb.size - 4, &(uint32_t){600}, 4);
        test_plan_store(&plan, 1, codec, bomb);
        assert_damaged(context, &plan);
        free(zeros.data);
        test_plan_free(&plan);
    }
    close_engine(context);
}

/* Nothing shows them beforehand, and the engine does not say where the stream ended. */
static void spare_bytes_after_a_zlib_stream(void **state) {
    (void)state;
    hr_context *context = open_engine();
    test_plan plan = test_plan_sample(0, 2, 300, 1U << HR_CODEC_ZLIB);
    test_bytes_add(&plan.file, NULL, 3);
    plan.tiles[1].size += 3;
    assert_routes(context, &plan, asking(HR_DECOMPRESSION_AUTO), 0);
    assert_fails(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), HR_ERROR_FORMAT, "spare bytes");
    test_plan_free(&plan);
    close_engine(context);
}

static void an_engine_that_slips(void **state) {
    (void)state;
    const test_standin standin = test_need_standin();
    hr_context *context = open_engine();
    for (hr_codec codec = HR_CODEC_GZIP; codec <= HR_CODEC_ZLIB; codec++) {
        test_plan plan = test_plan_sample(0, 2, 300, 1U << codec);
        for (standin_slip slip = STANDIN_WRONG_BYTE; slip <= STANDIN_NO_OUTPUT; slip++) {
            (void)standin.set_engine(LONGEST, slip);
            assert_routes(context, &plan, asking(HR_DECOMPRESSION_AUTO), 0);
            assert_int_equal(standin.set_engine(LONGEST, slip), 2);
            assert_fails(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), HR_ERROR_FORMAT,
                         "the length or checksum does not match");
        }
        test_plan_free(&plan);
    }
    close_engine(context);
}

static void devices_without_an_engine(void **state) {
    (void)state;
    test_plan plan = test_plan_sample(0, 2, 30, WRAPPED);
    hr_context *context = test_context_on(HR_DEVICE_CPU);
    const hr_options options = asking(HR_DECOMPRESSION_CUDA);
    test_plan_assert_loads(context, &plan, &options, 0);
    assert_fails(context, &plan, asking(HR_DECOMPRESSION_HARDWARE), HR_ERROR_UNSUPPORTED, "CPU");
    hr_context_destroy(context);
    test_plan_free(&plan);

    context = open_engine();
    context->gpu->longest_chunk = 0;
    plan = test_plan_sample(0, 2, 30, WRAPPED);
    assert_ineligible(context, &plan, asking(HR_DECOMPRESSION_AUTO), HR_ERROR_UNSUPPORTED,
                      "cuda:0 has no decompression engine");
    test_plan_free(&plan);
    close_engine(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_backend_takes_its_route),
        cmocka_unit_test(many_batches),
        cmocka_unit_test(wrappers_with_every_field_across_slots),
        cmocka_unit_test(what_the_engine_cannot_take),
        cmocka_unit_test(a_callers_allocator),
        cmocka_unit_test(damaged_tiles),
        cmocka_unit_test(spare_bytes_after_a_zlib_stream),
        cmocka_unit_test(an_engine_that_slips),
        cmocka_unit_test(devices_without_an_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
