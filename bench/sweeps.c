/* Reductions and searches on the CPU, beside threads that only read the same bytes. */
#include "context/tasks.h"
#include "core/cpu.h"
#include "core/dtype.h"
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ITEMS ((int64_t)1 << 28)
#define READ_TASK_BYTES (2 * HR_MIB)
#define LEAST_PERCENT 80

enum {
    PLANTED = 5, /* so far from the end are the least element and the only difference */
    USUAL = 7    /* every other element */
};

typedef enum operation {
    SUM,
    ARGMIN,
    FIND,
    COMPARE,
    READ_ONE,
    READ_TWO
} operation;

typedef struct subject {
    hr_context *context;
    hr_options options;
    hr_view a;
    hr_view b;
    operation chosen;
    bool is_right;
} subject;

/* The C library's search for a byte that is not there: hand-written for each instruction set. */
static bool read_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    subject *self = shared;
    const uint64_t tasks = (uint64_t)ITEMS * hr_dtype_size(self->a.dtype) / READ_TASK_BYTES;
    const char *data = task < tasks ? self->a.data : self->b.data;
    return memchr(data + task % tasks * READ_TASK_BYTES, 0xee, READ_TASK_BYTES) == NULL;
}

static bool read_all(subject *self, uint64_t arrays) {
    hr_call call;
    BENCH_HR(hr_call_begin, &call, self->context, &self->options);
    const uint64_t bytes = arrays * (uint64_t)ITEMS * hr_dtype_size(self->a.dtype);
    const hr_status status = hr_tasks_run(&call, bytes / READ_TASK_BYTES, read_task, self);
    hr_call_end(&call);
    return status == HR_OK;
}

static hr_scalar scalar_of(hr_dtype dtype, int64_t value) {
    return hr_dtype_is_float(dtype) ? (hr_scalar){.as_float = (double)value} : (hr_scalar){value};
}

static bool run_once(subject *self) {
    const hr_dtype dtype = self->a.dtype;
    const hr_operator below = {
        .struct_size = sizeof below, .builtin = HR_LESS, .operand = scalar_of(dtype, USUAL)};
    hr_extreme result = {0};
    switch (self->chosen) {
    case SUM:
        BENCH_HR(hr_sum, self->context, &self->a, NULL, &self->options, &result.value);
        return result.value.as_uint == scalar_of(dtype, USUAL * ITEMS - 1).as_uint;
    case ARGMIN:
        BENCH_HR(hr_argmin, self->context, &self->a, NULL, &self->options, &result);
        return result.index == ITEMS - PLANTED;
    case FIND:
        BENCH_HR(hr_find, self->context, &self->a, &below, &self->options, &result.index);
        return result.index == ITEMS - PLANTED;
    case COMPARE:
        BENCH_HR(hr_lexicographical_compare, self->context, &self->a, &self->b, NULL,
                 &self->options, &result.value.as_int);
        return result.value.as_int == 1;
    default:
        return read_all(self, self->chosen == READ_ONE ? 1 : 2);
    }
}

static double timed(void *state) {
    subject *self = state;
    const double start = bench_now_ms();
    self->is_right &= run_once(self);
    return bench_now_ms() - start;
}

static void fill(const subject *self, const hr_view *view, int64_t value) {
    const hr_operator filling = {.struct_size = sizeof filling,
                                 .builtin = HR_FILL,
                                 .operand = scalar_of(view->dtype, value)};
    BENCH_HR(hr_for_each, self->context, view, &filling, NULL);
}

/* The floor is timed again for each line, since a shared machine's bandwidth drifts. */
static void measure(subject *self, operation chosen, const char *name) {
    self->is_right = true;
    self->chosen = chosen == COMPARE ? READ_TWO : READ_ONE;
    const double floor = bench_median_ms(timed, self);
    self->chosen = chosen;
    const double ms = bench_median_ms(timed, self);
    const double percent = 100 * floor / ms;
    const double bytes =
        (double)ITEMS * (double)hr_dtype_size(self->a.dtype) * (chosen == COMPARE ? 2 : 1);
    if (!self->is_right) {
        bench_fail("%s of %s is wrong", name, hr_dtype_name(self->a.dtype));
    }
    printf("%-8s %-8s %6.1f GB/s  read %6.1f GB/s  %5.1f%% >= %d%%  %s\n", name,
           hr_dtype_name(self->a.dtype), bytes / ms / 1e6, bytes / floor / 1e6, percent,
           LEAST_PERCENT, percent >= LEAST_PERCENT ? "met" : "MISSED");
}

int main(int argc, char **argv) {
    const bench_arguments arguments = bench_parse(argc, argv, 0, "[--runs N] [THREADS]");
    subject self = {.context = bench_context(HR_DEVICE_CPU),
                    .options = {.struct_size = sizeof(hr_options)}};
    self.options.threads =
        arguments.count > 0 ? strtol(arguments.values[0], NULL, 10) : hr_cpu_count();
    printf("# 2^28 items on %d threads, the first array one element off alignment\n",
           (int)self.options.threads);
    hr_array *memory = NULL;
    const int64_t words = 2 * ITEMS + 64;
    const int64_t count = ITEMS;
    BENCH_HR(hr_array_create, self.context, HR_UINT64, 1, &words, NULL, &memory);
    char *data = hr_array_view(memory)->data;
    for (int dtype = HR_INT8; dtype < HR_DTYPE_END; dtype++) {
        const int64_t size = (int64_t)hr_dtype_size((hr_dtype)dtype);
        self.a = (hr_view){data + size, {0}, (hr_dtype)dtype, 1, &count, NULL};
        self.b = (hr_view){data + (ITEMS + 64) * size, {0}, (hr_dtype)dtype, 1, &count, NULL};
        const hr_view planted = {
            data + (1 + ITEMS - PLANTED) * size, {0}, (hr_dtype)dtype, 0, NULL, NULL};
        fill(&self, &self.a, USUAL);
        fill(&self, &self.b, USUAL);
        fill(&self, &planted, USUAL - 1);
        measure(&self, SUM, "sum");
        measure(&self, ARGMIN, "argmin");
        measure(&self, FIND, "find");
        measure(&self, COMPARE, "compare");
    }
    hr_array_free(memory);
    hr_context_destroy(self.context);
    return bench_exit_status();
}
