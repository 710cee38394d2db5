/* hr_copy in every direction, and what it refuses. */
#include "context/context.h"
#include "core/dtype.h"
#include "cuda/staging.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include <headrace/ops.h>

#include <stdlib.h>
#include <string.h>

enum {
    ROOM = 1024,
    SENTINEL = 0x5a
};

/* Host to device, within the device, back, and within the host, each at another alignment. */
static void round_trip(hr_context *context, hr_dtype dtype, int64_t length, size_t shift) {
    const size_t size = hr_dtype_size(dtype);
    const size_t bytes = (size_t)length * size;
    _Alignas(8) uint8_t original[ROOM];
    _Alignas(8) uint8_t expected[4][ROOM];
    _Alignas(8) uint8_t got[4][ROOM];
    test_random_fill(&(test_random){shift}, original, sizeof original);
    memset(expected, SENTINEL, sizeof expected);
    memset(got, SENTINEL, sizeof got);
    uint8_t *memory = test_device_new(context, got, sizeof got[0] * 2);
    uint8_t *const stops[] = {memory, memory + ROOM, got[2], got[3]};

    hr_view from = {original, {HR_DEVICE_CPU, 0}, dtype, 1, &length, NULL};
    for (size_t i = 0; i < HR_COUNT_OF(stops); i++) {
        const size_t offset = (shift + i) * size;
        const hr_device device = i < 2 ? hr_context_device(context) : (hr_device){0};
        const hr_view to = {stops[i] + offset, device, dtype, 1, &length, (int64_t[]){1}};
        hr_error error;
        assert_ok(hr_copy(context, &from, &to, NULL, &error), error);
        memcpy(expected[i] + offset, original, bytes);
        from = to;
    }
    assert_memory_equal(got[2], expected[2], ROOM); /* complete without a wait */
    test_device_read(context, got, memory, sizeof got[0] * 2);
    assert_memory_equal(got, expected, sizeof got);
    test_device_free(context, memory, sizeof got[0] * 2);
}

static void copies_in_every_direction(hr_context *context) {
    const int64_t lengths[] = {0, 1, 15, 16, 17, 67};
    for (int dtype = HR_INT8; dtype < HR_DTYPE_END; dtype++) {
        for (size_t i = 0; i < HR_COUNT_OF(lengths); i++) {
            for (size_t shift = 0; shift < 32 / hr_dtype_size((hr_dtype)dtype); shift++) {
                round_trip(context, (hr_dtype)dtype, lengths[i], shift);
            }
        }
    }
}

static void refuses_bad_views(hr_context *context) {
    int32_t values[12] = {1, 2, 3, 4, 5, 6};
    const hr_device cpu = {HR_DEVICE_CPU, 0};
    const int64_t shape[] = {2, 3};
    const hr_view good = {values, cpu, HR_INT32, 2, shape, NULL};
    int32_t *other = values + 6;
    const struct {
        hr_view view;
        hr_status status;
        const char *cause;
    } cases[] = {
        {{other, cpu, HR_FLOAT32, 2, shape, NULL}, HR_ERROR_ARGUMENT, "float32 (2, 3)"},
        {{other, cpu, HR_INT32, 2, (int64_t[]){3, 2}, NULL}, HR_ERROR_ARGUMENT, "int32 (3, 2)"},
        {{values + 4, cpu, HR_INT32, 2, shape, (int64_t[]){1, 2}}, HR_ERROR_ARGUMENT, "overlap"},
        {{other - 1, cpu, HR_INT32, 2, shape, NULL}, HR_ERROR_ARGUMENT, "overlap"},
        {{NULL, cpu, HR_INT32, 2, shape, NULL}, HR_ERROR_ARGUMENT, "NULL"},
        {{other, {HR_DEVICE_CUDA, 7}, HR_INT32, 2, shape, NULL}, HR_ERROR_ARGUMENT, "cuda:7"},
        {{other, {HR_DEVICE_CUDA, 0}, HR_INT32, 2, shape, NULL}, HR_ERROR_ARGUMENT, "cuda:0"},
    };
    hr_error error;
    for (size_t i = 0; i < 2 * HR_COUNT_OF(cases); i++) {
        const hr_view *bad = &cases[i / 2].view;
        assert_int_equal(hr_copy(context, i % 2 ? bad : &good, i % 2 ? &good : bad, NULL, &error),
                         cases[i / 2].status);
        assert_non_null(strstr(error.message, cases[i / 2].cause));
    }
    const hr_view broadcast = {other, cpu, HR_INT32, 2, shape, (int64_t[]){0, 1}};
    assert_int_equal(hr_copy(context, &good, &broadcast, NULL, &error), HR_ERROR_ARGUMENT);
    assert_non_null(strstr(error.message, "overlap one another"));
    assert_int_equal(hr_copy(context, NULL, &good, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_copy(context, &good, NULL, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_copy(NULL, &good, &good, NULL, NULL), HR_ERROR_ARGUMENT);
    assert_memory_equal(values, ((int32_t[12]){1, 2, 3, 4, 5, 6}), sizeof values);

    const hr_view adjacent = {other, cpu, HR_INT32, 2, shape, NULL};
    assert_ok(hr_copy(context, &good, &adjacent, NULL, &error), error);
    assert_memory_equal(other, values, sizeof values / 2);
}

static void check_case(const test_case *each) {
    void *values = test_values_new(each->dtype, each->length, each->fill, each->seed);
    test_array *source =
        test_array_new(each->context, each->dtype, each->length, each->first, values);
    test_array *destination = test_array_like(source, each->dtype, each->second, NULL);
    hr_error error;
    assert_ok(hr_copy(each->context, &source->view, &destination->view, NULL, &error), error);
    test_array_expect(destination, values);
    test_array_expect(source, values);
    test_array_free(source);
    test_array_free(destination);
    free(values);
}

static void copies_the_table_of_cases(hr_context *context) {
    /* The shortest row that is copied as one, a block's piece of a long one, and a task on the CPU.
     */
    const uint64_t last = hr_context_device(context).kind == HR_DEVICE_CPU ? 256 * HR_KIB : 0;
    test_run_cases(context, (uint64_t[]){512, 8 * HR_KIB, last, 0}, check_case);
}

static void copies_one_column_to_another(hr_context *context) {
    int16_t table[][2] = {{1, 0}, {2, 0}, {3, 0}};
    int16_t *memory = test_device_new(context, table, sizeof table);
    const hr_view left = {memory,        hr_context_device(context), HR_INT16, 1, (int64_t[]){3},
                          (int64_t[]){2}};
    hr_view right = left;
    right.data = memory + 1;
    hr_error error;
    assert_ok(hr_copy(context, &left, &right, NULL, &error), error);
    test_device_read(context, table, memory, sizeof table);
    assert_memory_equal(table, ((int16_t[]){1, 1, 2, 2, 3, 3}), sizeof table);
    test_device_free(context, memory, sizeof table);
}

/* Threads must not pack pinned memory before the stream has written it. */
static void waits_for_work_on_pinned_memory(hr_context *context) {
    const int32_t values[] = {1, 2, 3, 4};
    int32_t *memory = test_device_new(context, values, sizeof values);
    hr_slot *slot = NULL;
    assert_int_equal(hr_gpu_enter(context->gpu, NULL), HR_OK);
    assert_int_equal(hr_slot_take(context->gpu, &slot, NULL), HR_OK);
    memset(slot->bytes, 0, sizeof values);
    assert_cuda(
        context->gpu->driver->cuMemcpyDtoHAsync_v2(slot->bytes, memory, sizeof values, NULL));

    const int64_t two = 2;
    const hr_view stepped = {slot->bytes, {HR_DEVICE_CPU, 0}, HR_INT32, 1, &two, &two};
    const hr_view start = {memory, hr_context_device(context), HR_INT32, 1, &two, NULL};
    hr_error error;
    assert_ok(hr_copy(context, &stepped, &start, NULL, &error), error);
    hr_slot_return(context->gpu, slot);
    hr_gpu_leave(context->gpu);
    int32_t got[4];
    test_device_read(context, got, memory, sizeof got);
    assert_memory_equal(got, ((int32_t[]){1, 3, 3, 4}), sizeof got);
    test_device_free(context, memory, sizeof values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(copies_in_every_direction),
        TEST_ON_EVERY_LEVEL(copies_the_table_of_cases),
        TEST_ON_BOTH(copies_one_column_to_another),
        TEST_ON_GPU(waits_for_work_on_pinned_memory),
        TEST_ON_BOTH(refuses_bad_views),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
