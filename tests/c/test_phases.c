/* A load that times its phases is still a load: the same pixels, routes, faults and limits. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/ledger.h"
#include "support/plan.h"

static hr_options timing(hr_phase_times *times, uint64_t memory_limit) {
    *times = (hr_phase_times){.struct_size = sizeof *times};
    return (hr_options){.struct_size = sizeof(hr_options),
                        .memory_limit = memory_limit,
                        .decompression_backend = HR_DECOMPRESSION_CUDA,
                        .phase_times = times};
}

static void every_phase_is_timed(hr_context *context) {
    const bool on_gpu = hr_context_device(context).kind == HR_DEVICE_CUDA;
    test_plan plan = test_plan_sample(0, 10, 300, TEST_ALL_CODECS);
    hr_phase_times times;
    const hr_options options = timing(&times, 0);
    test_plan_assert_loads(context, &plan, &options, 0);
    assert_true(times.reading > 0 && times.moving > 0 && times.decoding > 0);
    assert_int_equal(times.transfer > 0, on_gpu);
    assert_true(times.total > times.transfer + times.moving + times.decoding);

    plan.tiles[2].size--;
    test_plan_assert_refused(context, &plan, &options, 2);
    times.struct_size = 0;
    assert_int_equal(test_plan_load(context, &plan, &options, 0).status, HR_ERROR_ARGUMENT);
    test_plan_free(&plan);
}

static void more_than_the_limit_takes_several_rounds(hr_context *supplier) {
    test_ledger ledger = {.supplier = supplier};
    hr_context *context = test_ledger_context(&ledger);
    test_plan plan = test_plan_sample(0, 25, 100000, 1U << HR_CODEC_NONE);
    void *pixels = test_device_new(supplier, NULL, plan.expected.size);
    hr_phase_times times;
    const hr_options options = timing(&times, HR_LEAST_MEMORY_LIMIT);
    assert_int_equal(test_plan_load_into(context, &plan, &options, pixels).status, HR_OK);
    test_plan_assert_pixels(supplier, &plan, pixels);
    assert_in_range(ledger.peak_bytes, 1, HR_LEAST_MEMORY_LIMIT);
    test_device_free(supplier, pixels, plan.expected.size);
    test_plan_free(&plan);
    test_ledger_close(&ledger, context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(every_phase_is_timed),
        TEST_ON_GPU(more_than_the_limit_takes_several_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
