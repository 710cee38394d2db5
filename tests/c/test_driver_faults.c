/* Whichever driver call fails, the caller gets an error or the right pixels, nothing leaks or is
 * left running, and the next load works. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/plan.h"

#include <string.h>

static void assert_blames_the_driver(hr_status status, const hr_error *error) {
    assert_true(status == HR_ERROR_DEVICE || status == HR_ERROR_MEMORY);
    assert_non_null(strstr(error->message, "CUDA: cu"));
}

/* Takes the fault back, and says whether it had struck. */
static bool disarm(const test_standin *standin, const standin_counts *before) {
    standin->fail_call(STANDIN_ANY_CALL, 0);
    return test_standin_counts().injected_faults > before->injected_faults;
}

static void faults_in_making_a_context(void **state) {
    (void)state;
    const test_standin standin = test_need_standin();
    const hr_context_options options = {.struct_size = sizeof options,
                                        .device = {HR_DEVICE_CUDA, 0}};
    bool struck = true;
    for (uint64_t nth = 1; struck; nth++) {
        const standin_counts before = test_standin_counts();
        hr_context *context = NULL;
        hr_error error;
        standin.fail_call(STANDIN_ANY_CALL, nth);
        const hr_status status = hr_context_create(&options, &context, &error);
        struck = disarm(&standin, &before);
        assert_true(struck || nth > 1);
        assert_int_equal(context == NULL, struck);
        if (struck) {
            assert_blames_the_driver(status, &error);
        }
        hr_context_destroy(context);
        test_assert_same_objects(before);
    }
}

/* Each try starts from a new context, so that loading kernels and filling pools can fail too. */
static bool load_with_fault(const test_plan *plan, const hr_options *options,
                            standin_call_kind kind, uint64_t nth) {
    const test_standin standin = test_need_standin();
    const standin_counts before = test_standin_counts();
    hr_context *context = test_gpu_context();
    void *pixels = test_device_new(context, NULL, plan->expected.size);
    standin.fail_call(kind, nth);
    const test_outcome outcome = test_plan_load_into(context, plan, options, pixels);
    const bool struck = disarm(&standin, &before);

    /* Scratch may still be on its way back in the caller's stream, but no other has work. */
    assert_int_equal(hr_context_wait(context, NULL, NULL), HR_OK);
    assert_int_equal(test_standin_counts().pending_work, 0);
    if (outcome.status == HR_OK) {
        assert_true(!struck || kind == STANDIN_ANY_CALL); /* tuning the pool may fail unnoticed */
    } else {
        assert_true(struck);
        assert_blames_the_driver(outcome.status, &outcome.error);
        assert_int_equal(test_plan_load_into(context, plan, options, pixels).status, HR_OK);
    }
    test_plan_assert_pixels(context, plan, pixels);
    test_device_free(context, pixels, plan->expected.size);
    hr_context_destroy(context);
    test_assert_same_objects(before);
    return struck;
}

static void fail_every_call(test_plan plan, int64_t threads, uint64_t memory_limit,
                            standin_call_kind kind) {
    const hr_options options = {
        .struct_size = sizeof options, .threads = threads, .memory_limit = memory_limit};
    uint64_t nth = 1;
    while (load_with_fault(&plan, &options, kind, nth)) {
        nth++;
    }
    assert_true(nth > 1);
    test_plan_free(&plan);
}

static void faults_of_each_kind(void **state) {
    (void)state;
    test_need_standin();
    for (standin_call_kind kind = STANDIN_ANY_CALL; kind <= STANDIN_LAUNCH; kind++) {
        fail_every_call(test_plan_sample(0, 3, 50, TEST_ALL_CODECS), 1, 0, kind);
    }
}

static void faults_among_several_readers_and_streams(void **state) {
    (void)state;
    test_need_standin();
    fail_every_call(test_plan_sample(0, 20, 20000, 1U << HR_CODEC_NONE), 3, 6 * HR_MIB,
                    STANDIN_ANY_CALL);
}

static void faults_in_a_streamed_tile(void **state) {
    (void)state;
    test_need_standin();
    fail_every_call(test_plan_sample(0, 1, 1000, 1U << HR_CODEC_RICE), 1, 0, STANDIN_ANY_CALL);
}

static void faults_in_packed_tiles(void **state) {
    (void)state;
    test_need_standin();
    fail_every_call(test_plan_sample(0, 4, 50, 1U << HR_CODEC_PLIO | 1U << HR_CODEC_NONE), 2, 0,
                    STANDIN_ANY_CALL);
}

static void faults_on_a_device_without_pools(void **state) {
    (void)state;
    test_need_standin().offer_pools(false);
    fail_every_call(test_plan_sample(0, 3, 50, TEST_ALL_CODECS), 1, 0, STANDIN_ANY_CALL);
    test_need_standin().offer_pools(true);
}

static void faults_around_the_decompression_engine(void **state) {
    (void)state;
    (void)test_need_standin().set_engine(4096, STANDIN_NO_SLIP);
    faults_in_making_a_context(state);
    fail_every_call(test_plan_sample(0, 3, 50, 1U << HR_CODEC_GZIP), 1, 0, STANDIN_ANY_CALL);
    assert_true(test_need_standin().set_engine(0, STANDIN_NO_SLIP) > 0);
}

static void faults_while_phases_are_timed(void **state) {
    (void)state;
    test_need_standin();
    test_plan plan = test_plan_sample(0, 3, 50, TEST_ALL_CODECS);
    hr_phase_times times = {.struct_size = sizeof times};
    const hr_options options = {.struct_size = sizeof options, .phase_times = &times};
    for (uint64_t nth = 1; load_with_fault(&plan, &options, STANDIN_ANY_CALL, nth); nth++) {
    }
    assert_true(times.decoding > 0);
    test_plan_free(&plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_in_making_a_context),
        cmocka_unit_test(faults_of_each_kind),
        cmocka_unit_test(faults_among_several_readers_and_streams),
        cmocka_unit_test(faults_in_a_streamed_tile),
        cmocka_unit_test(faults_in_packed_tiles),
        cmocka_unit_test(faults_on_a_device_without_pools),
        cmocka_unit_test(faults_around_the_decompression_engine),
        cmocka_unit_test(faults_while_phases_are_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
