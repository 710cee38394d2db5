/* Narrowed uploads arrive bit for bit, whatever does not fit and wherever it lies. */
#include "context/call.h"
#include "ranksum/gpu_narrow.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_ELEMENTS = 1 << 20, /* under the limit below */
    COUNT = BATCH_ELEMENTS + 1001
};

static void store(void *elements, hr_dtype dtype, size_t index, double value) {
    if (dtype == HR_FLOAT32) {
        ((float *)elements)[index] = (float)value;
    } else if (dtype == HR_FLOAT64) {
        ((double *)elements)[index] = value;
    } else if (dtype == HR_INT32) {
        ((int32_t *)elements)[index] = (int32_t)value;
    } else {
        ((int64_t *)elements)[index] = (int64_t)value;
    }
}

/* `odd` stands at `place`, among every number of 16 bits. */
static void assert_all_arrive(hr_context *context, size_t count, uint64_t limit, hr_dtype dtype,
                              size_t place, double odd) {
    const size_t bytes = count * hr_dtype_size(dtype);
    void *sent = malloc(bytes);
    void *found = malloc(bytes);
    for (size_t i = 0; i < count; i++) {
        store(sent, dtype, i, i == place ? odd : (uint16_t)(i * 7 + i / 65537));
    }
    void *on_gpu = test_device_new(context, NULL, bytes);
    const hr_options options = {.struct_size = sizeof options, .memory_limit = limit};
    hr_call call;
    hr_error error;
    assert_ok(hr_call_begin(&call, context, &options, &error), error);
    assert_ok(hr_upload_narrowed(&call, on_gpu, sent, count, dtype), error);
    hr_call_end(&call);
    test_device_read(context, found, on_gpu, bytes);
    assert_int_equal(memcmp(found, sent, bytes), 0);
    test_device_free(context, on_gpu, bytes);
    free(found);
    free(sent);
}

static void assert_arrives(hr_context *context, hr_dtype dtype, size_t place, double odd) {
    assert_all_arrive(context, COUNT, 4 * HR_MIB, dtype, place, odd);
}

static const hr_dtype dtypes[] = {HR_INT32, HR_INT64, HR_FLOAT32, HR_FLOAT64};

static void small_numbers_are_widened_again(hr_context *context) {
    for (size_t i = 0; i < HR_COUNT_OF(dtypes); i++) {
        assert_arrives(context, dtypes[i], COUNT - 1, 65535);
    }
    assert_arrives(context, HR_FLOAT32, COUNT - 1, 65536);
    assert_arrives(context, HR_INT64, BATCH_ELEMENTS, 0x1p40);
}

static void other_numbers_are_kept(hr_context *context) {
    const double whole[] = {65536, -1, 0x1p30};
    const double others[] = {-0.0, 0.5, 1 + 0x1p-23, 0x1p-149, -0x1p23, 0x1p52, INFINITY, NAN};
    for (size_t i = 0; i < HR_COUNT_OF(dtypes); i++) {
        for (size_t j = 0; j < HR_COUNT_OF(whole); j++) {
            assert_arrives(context, dtypes[i], 5 * j, whole[j]);
        }
    }
    for (size_t j = 0; j < HR_COUNT_OF(others); j++) {
        assert_arrives(context, HR_FLOAT32, j, others[j]);
        assert_arrives(context, HR_FLOAT64, j, others[j]);
    }
}

/* Gigabytes are packed through the cache: narrowed, and plain from where a number does not fit. */
static void gigabytes_arrive(hr_context *context) {
    const size_t count = ((size_t)1 << 29) + 1001;
    test_need_real_gpu(context, 8 * count);
    assert_all_arrive(context, count, 0, HR_INT32, 0, 65535);
    assert_all_arrive(context, count, 0, HR_FLOAT32, count / 3, 0.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_ON_GPU(small_numbers_are_widened_again),
                                       TEST_ON_GPU(other_numbers_are_kept),
                                       TEST_ON_GPU(gigabytes_arrive)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
