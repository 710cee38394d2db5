#include "support/gpu.h"

#include "context/call.h"
#include "support/cases.h"
#include "support/check.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A real card takes tenths of a second to start each time that its last context has gone. */
static void keep_card_started(void) {
    static void *primary;
    const hr_driver *driver = NULL;
    int device = 0;
    if (primary == NULL && !test_gpu_is_standin() && hr_driver_get(&driver, NULL) == HR_OK) {
        assert_cuda(driver->cuDeviceGet(&device, 0));
        assert_cuda(driver->cuDevicePrimaryCtxRetain(&primary, device));
    }
}

void test_need_gpu(void) {
    hr_error error;
    int32_t count = 0;
    if (hr_cuda_device_count(&count, &error) == HR_OK) {
        keep_card_started();
        return;
    }
    if (getenv("HEADRACE_REQUIRE_GPU") != NULL) {
        fail_msg("%s", error.message);
    }
    print_message("Skipped: %s\n", error.message);
    skip();
}

hr_context *test_context_on(hr_device_kind kind) {
    const hr_context_options options = {.struct_size = sizeof options, .device = {kind, 0}};
    hr_context *context = NULL;
    hr_error error;
    assert_ok(hr_context_create(&options, &context, &error), error);
    return context;
}

hr_context *test_gpu_context(void) {
    test_need_gpu();
    return test_context_on(HR_DEVICE_CUDA);
}

bool test_gpu_is_standin(void) {
    hr_device_info info = {.struct_size = sizeof info};
    return hr_device_describe((hr_device){HR_DEVICE_CUDA, 0}, &info, NULL) == HR_OK &&
           strstr(info.name, "stand-in") != NULL;
}

static void find_function(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    assert_non_null(address);
    memcpy(function, (const void *)&address, sizeof address);
}

test_standin test_need_standin(void) {
    test_need_gpu();
    if (!test_gpu_is_standin()) {
        print_message("Skipped: only the stand-in driver can count objects and inject faults\n");
        skip();
    }
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    test_standin standin;
    find_function(library, "standin_fail", (void *)&standin.fail_call);
    find_function(library, "standin_count", (void *)&standin.count);
    find_function(library, "standin_launches", (void *)&standin.launches);
    find_function(library, "standin_offer_pools", (void *)&standin.offer_pools);
    find_function(library, "standin_set_engine", (void *)&standin.set_engine);
    find_function(library, "standin_set_order", (void *)&standin.set_order);
    dlclose(library);
    return standin;
}

void test_vary_thread_order(void) {
    static atomic_uint turns;
    if (test_gpu_is_standin()) {
        const unsigned turn = atomic_fetch_add(&turns, 1);
        test_need_standin().set_order(turn % 3 < STANDIN_SHUFFLED ? turn % 3 : turn);
    }
}

standin_counts test_standin_counts(void) {
    standin_counts counts = {0};
    if (test_gpu_is_standin()) {
        test_need_standin().count(&counts);
    }
    return counts;
}

void test_assert_same_objects(standin_counts before) {
    const standin_counts now = test_standin_counts();
    before.injected_faults = now.injected_faults;
    assert_memory_equal(&before, &now, sizeof now);
}

void test_run_on_device(void **state) {
    test_on_device *test = *state;
    const standin_counts before = test_standin_counts();
    test->context =
        test->kind == HR_DEVICE_CUDA ? test_gpu_context() : test_context_on(HR_DEVICE_CPU);
    if (test->simd > test->context->simd) {
        print_message("Skipped: this CPU lacks that instruction set\n");
        skip();
    }
    test->context->simd = test->simd != HR_SIMD_AUTO ? test->simd : test->context->simd;
    test->run(test->context);
    (void)test_leave_device(state);
    test_assert_same_objects(before);
}

int test_leave_device(void **state) {
    test_on_device *test = *state;
    test_name_failed_case();
    hr_context_destroy(test->context);
    test->context = NULL;
    return 0;
}

static void *read_fatbin(const char *name) {
    char program[PATH_MAX];
    char path[PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", program));
    assert_in_range(snprintf(path, sizeof path, "%s/%s.fatbin", dirname(program), name), 1,
                    sizeof path - 1);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    const size_t size = (size_t)ftell(file);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    void *image = malloc(size);
    assert_int_equal(fread(image, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return image;
}

static hr_call begin_call(hr_context *context, hr_error *error) {
    hr_call call;
    assert_ok(hr_call_begin(&call, context, NULL, error), *error);
    return call;
}

void test_gpu_launch(hr_context *context, const hr_launch *launch, const void *parameters) {
    hr_error error;
    const hr_call call = begin_call(context, &error);
    const hr_driver *driver = context->gpu->driver;
    void *image = read_fatbin(launch->module);
    void *module = NULL;
    void *function = NULL;
    void *arguments[] = {(void *)parameters};
    assert_ok(HR_CU(driver, &error, cuModuleLoadData, &module, image), error);
    assert_ok(HR_CU(driver, &error, cuModuleGetFunction, &function, module, launch->kernel), error);
    assert_ok(HR_CU(driver, &error, cuLaunchKernel, function, launch->blocks, 1, 1, launch->threads,
                    1, 1, launch->shared_bytes, launch->stream, arguments, NULL),
              error);
    assert_ok(HR_CU(driver, &error, cuStreamSynchronize, launch->stream), error);
    assert_ok(HR_CU(driver, &error, cuModuleUnload, module), error);
    free(image);
    hr_call_end(&call);
}

static void copy_and_wait(const hr_call *call, void *to, const void *from, size_t bytes,
                          hr_copy_direction direction) {
    const hr_backend *backend = call->context->backend;
    if (bytes > 0 && from != NULL) {
        assert_ok(backend->copy(call->context, to, from, bytes, direction, NULL, call->error),
                  *call->error);
    }
    assert_ok(backend->wait(call->context, NULL, call->error), *call->error);
}

void *test_device_new(hr_context *context, const void *contents, size_t bytes) {
    hr_error error;
    const hr_call call = begin_call(context, &error);
    void *memory = NULL;
    assert_ok(hr_context_allocate(context, bytes, NULL, &memory, &error), error);
    copy_and_wait(&call, memory, contents, bytes, HR_HOST_TO_DEVICE);
    hr_call_end(&call);
    return memory;
}

void test_device_read(hr_context *context, void *to, const void *from, size_t bytes) {
    hr_error error;
    const hr_call call = begin_call(context, &error);
    copy_and_wait(&call, to, from, bytes, HR_DEVICE_TO_HOST);
    hr_call_end(&call);
}

void test_device_free(hr_context *context, void *memory, size_t bytes) {
    hr_error error;
    const hr_call call = begin_call(context, &error);
    hr_context_release(context, memory, bytes, NULL);
    assert_ok(context->backend->wait(context, NULL, &error), error);
    hr_call_end(&call);
}
