#include "support/cases.h"

#include "context/context.h"
#include "core/dtype.h"
#include "ops/sweep.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    VECTOR_BYTES = 32,
    /* Room for a head, a tail and whole vectors between them, for any type. */
    SHORT_LENGTH = 150
};

typedef struct runner {
    void (*check)(const test_case *);
    test_random random;
    test_case current;
} runner;

static char running[160];

void test_name_failed_case(void) {
    if (running[0] != '\0') {
        print_error("The case: %s\n", running);
        running[0] = '\0';
    }
}

static uint32_t offsets_of(hr_dtype dtype) {
    return (uint32_t)(VECTOR_BYTES / hr_dtype_size(dtype));
}

static test_placement dense_anywhere(runner *self) {
    const uint64_t offset = test_random_below(&self->random, offsets_of(self->current.dtype));
    return (test_placement){TEST_LAYOUT_DENSE, (uint32_t)offset};
}

static test_fill any_fill(runner *self) {
    return (test_fill)test_random_below(&self->random, TEST_FILL_COUNT);
}

static void run(runner *self, uint64_t length, test_fill fill, test_placement first,
                test_placement second) {
    test_case *each = &self->current;
    *each = (test_case){
        each->context, each->dtype, length, fill, first, second, test_random_next(&self->random)};
    (void)snprintf(running, sizeof running,
                   "%" PRIu64 " %s, fill %d, layouts %d and %d at %u and %u, seed %" PRIu64, length,
                   hr_dtype_name(each->dtype), fill, first.layout, second.layout, first.offset,
                   second.offset, each->seed);
    if (each->context->gpu != NULL) {
        test_vary_thread_order();
    }
    self->check(each);
    running[0] = '\0';
}

static void run_anywhere(runner *self, uint64_t length, test_fill fill) {
    const test_placement first = dense_anywhere(self);
    run(self, length, fill, first, dense_anywhere(self));
}

static void run_type(runner *self, const uint64_t *tile_bytes) {
    const hr_dtype dtype = self->current.dtype;
    const test_placement aligned = {TEST_LAYOUT_DENSE, 0};
    for (uint64_t length = 0; length < 4; length++) {
        run_anywhere(self, length, any_fill(self));
    }
    for (uint32_t offset = 0; offset < offsets_of(dtype); offset++) {
        const uint64_t length = 1 + test_random_below(&self->random, SHORT_LENGTH);
        /* The distance between the two takes every value as well. */
        run(self, length, any_fill(self), (test_placement){TEST_LAYOUT_DENSE, offset},
            (test_placement){TEST_LAYOUT_DENSE, 2 * offset % offsets_of(dtype)});
    }
    for (test_fill fill = 0; fill < TEST_FILL_COUNT; fill++) {
        run_anywhere(self, 1000 + test_random_below(&self->random, 1000), fill);
    }
    for (test_layout layout = TEST_LAYOUT_UNIT_AXES; layout < TEST_LAYOUT_COUNT; layout++) {
        const test_placement placed = {layout, 1};
        const test_layout other = (test_layout)test_random_below(&self->random, TEST_LAYOUT_COUNT);
        run(self, (uint64_t)37 * 23, TEST_FILL_TIES, placed, (test_placement){other, 2});
        run(self, (uint64_t)21 * 50, any_fill(self), aligned, placed);
    }
    for (const uint64_t *bytes = tile_bytes; *bytes != 0; bytes++) {
        const uint64_t length = *bytes / hr_dtype_size(dtype);
        run_anywhere(self, length - 1, any_fill(self));
        run(self, length, any_fill(self), aligned, aligned);
        run_anywhere(self, length + 1, any_fill(self));
    }
}

void test_run_cases(hr_context *context, const uint64_t *tile_bytes,
                    void (*check)(const test_case *)) {
    runner self = {.check = check, .random = {1}, .current = {.context = context}};
    for (uint64_t round = 0; round < test_case_count(1); round++) {
        for (int dtype = HR_INT8; dtype < HR_DTYPE_END; dtype++) {
            self.current.dtype = (hr_dtype)dtype;
            run_type(&self, tile_bytes);
        }
    }
}

void test_run_long_cases(hr_context *context, void (*check)(const test_case *)) {
    test_case each = {.context = context, .dtype = HR_FLOAT64, .first.offset = 1};
    each.length = HR_CACHED_BYTES / sizeof(double) + 77;
    for (each.fill = 0; each.fill < TEST_FILL_COUNT; each.fill++) {
        each.seed = test_random_next(&(test_random){each.fill});
        check(&each);
    }
}

void test_need_real_gpu(hr_context *context, uint64_t bytes) {
    hr_device_info info = {.struct_size = sizeof info};
    assert_int_equal(hr_device_describe(hr_context_device(context), &info, NULL), HR_OK);
    if (context->gpu == NULL || test_gpu_is_standin() || info.memory_bytes / 4 * 3 < bytes) {
        print_message("Skipped: this needs a real GPU with %" PRIu64 " GiB to spare\n",
                      bytes >> 30);
        skip();
    }
    if (getenv("HEADRACE_SKIP_HUGE") != NULL) {
        print_message("Skipped: HEADRACE_SKIP_HUGE is set\n");
        skip();
    }
}
