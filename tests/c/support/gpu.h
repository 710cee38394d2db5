/* The GPU that tests run on: a real one, or the stand-in. Whatever goes wrong here fails the test
 * that is running. */
#ifndef TEST_SUPPORT_GPU_H
#define TEST_SUPPORT_GPU_H

#include "cuda/kernels.h"
#include "standin/control.h"

#include <headrace/context.h>

/* Skips the test, saying why, if there is no GPU. With $HEADRACE_REQUIRE_GPU set it fails. */
void test_need_gpu(void);

#define assert_cuda(call) assert_int_equal(call, HR_CUDA_SUCCESS)

hr_context *test_context_on(hr_device_kind kind);

/* A new context on cuda:0, after test_need_gpu. */
hr_context *test_gpu_context(void);

bool test_gpu_is_standin(void);

/* The functions of standin/control.h. */
typedef struct test_standin {
    void (*fail_call)(standin_call_kind kind, uint64_t nth);
    void (*count)(standin_counts *copy);
    uint64_t (*launches)(const char *part);
    void (*offer_pools)(bool offered);
    uint64_t (*set_engine)(uint32_t longest, standin_slip slip);
    void (*set_order)(uint64_t order);
} test_standin;

/* Skips the test, saying why, unless the GPU is the stand-in. */
test_standin test_need_standin(void);

/* All zeros unless the stand-in is in use. */
standin_counts test_standin_counts(void);

/* Fails if, since then, the stand-in has been misused or its live objects have changed. */
void test_assert_same_objects(standin_counts before);

/* Makes the stand-in, if that is in use, run threads in another order than before. */
void test_vary_thread_order(void);

/* Entries for a cmocka list that run `void test(hr_context *)` on a new context. On the stand-in
 * they also fail if the test misuses the driver or leaves anything behind in it. */
#define TEST_ON_CPU(test) TEST_ON(test, " on the CPU", HR_DEVICE_CPU, HR_SIMD_AUTO)
#define TEST_ON_GPU(test) TEST_ON(test, " on the GPU", HR_DEVICE_CUDA, HR_SIMD_AUTO)
#define TEST_ON_BOTH(test) TEST_ON_CPU(test), TEST_ON_GPU(test)
#define TEST_ON_EVERY_LEVEL(test)                                                                  \
    TEST_ON(test, " in portable C", HR_DEVICE_CPU, HR_SIMD_PORTABLE),                              \
        TEST_ON(test, " with AVX2", HR_DEVICE_CPU, HR_SIMD_AVX2),                                  \
        TEST_ON(test, " with AVX-512", HR_DEVICE_CPU, HR_SIMD_AVX512), TEST_ON_GPU(test)
#define TEST_ON(test, where, kind, simd)                                                           \
    ((struct CMUnitTest){#test where, test_run_on_device, NULL, test_leave_device,                 \
                         &(test_on_device){test, kind, simd, NULL}})

typedef struct test_on_device {
    void (*run)(hr_context *context);
    hr_device_kind kind;
    hr_simd simd;
    hr_context *context;
} test_on_device;

void test_run_on_device(void **state);
int test_leave_device(void **state); /* also after a skip, which jumps out of the test */

/* Runs a kernel of tests/c/NAME.cu, where NAME is launch->module, and waits for it. */
void test_gpu_launch(hr_context *context, const hr_launch *launch, const void *parameters);

/* These work on a CPU context too, and return when they are complete. */

/* New memory on the context's device, with a copy of `contents` unless that is NULL. */
void *test_device_new(hr_context *context, const void *contents, size_t bytes);
void test_device_read(hr_context *context, void *to, const void *from, size_t bytes);
void test_device_free(hr_context *context, void *memory, size_t bytes);

#endif
