#include "h5ad/inspect.h"

#include "context/tasks.h"
#include "core/error.h"
#include "cuda/kernels.h"
#include "h5ad/block.h"
#include "h5ad/counts.h"

typedef struct sweep {
    hr_numbers numbers;
    uint32_t extent;
    hr_dtype to_dtype;
    void *to;
    atomic_uint_fast64_t first_hit; /* the task */
} sweep;

static uint64_t end_of(const sweep *self, uint64_t task) {
    return hr_min_u64((task + 1) * HR_SWEEP_ENTRIES, self->numbers.count);
}

static hr_status run(const hr_call *call, sweep *self, hr_task_fn task) {
    atomic_init(&self->first_hit, HR_NO_INDEX);
    return hr_tasks_run(call, hr_divide_up(self->numbers.count, HR_SWEEP_ENTRIES), task, self);
}

static bool note(sweep *self, uint64_t task, bool is_hit) {
    uint_fast64_t known = atomic_load(&self->first_hit);
    while (is_hit && task < known &&
           !atomic_compare_exchange_weak(&self->first_hit, &known, task)) {
    }
    return !is_hit;
}

/* hr_is_count in a form that compilers vectorise. From 2^23 on, every float is whole. */
static bool has_other_float(const float *values, uint64_t count) {
    uint32_t has_other = 0;
    for (uint64_t i = 0; i < count; i++) {
        const float value = values[i];
        const bool is_whole = (value >= 0x1p23F) | (value + 0x1p23F - 0x1p23F == value);
        has_other |= !((value >= 0) & (value < 0x1p52F) & is_whole);
    }
    return has_other != 0;
}

static bool seek_other(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    sweep *self = shared;
    const hr_numbers values = self->numbers;
    const uint64_t end = end_of(self, task);
    uint64_t i = task * HR_SWEEP_ENTRIES;
    if (values.dtype == HR_FLOAT32) {
        return note(self, task, has_other_float((const float *)values.data + i, end - i));
    }
    while (i < end && hr_is_count(hr_number_at(values.data, values.dtype, i))) {
        i++;
    }
    return note(self, task, i < end);
}

static hr_status seek_other_on_gpu(const hr_call *call, hr_counts_params params, uint32_t *found) {
    hr_context *context = call->context;
    const hr_gpu *gpu = context->gpu;
    const uint64_t resident = (uint64_t)gpu->multiprocessors * gpu->threads_per_multiprocessor;
    const uint64_t blocks = hr_divide_up(hr_min_u64(params.count, resident), HR_COUNTS_THREADS);
    const hr_launch launch = {
        "counts", "find_other_than_counts", (uint32_t)blocks, HR_COUNTS_THREADS, 0, call->stream};
    HR_TRY(context->backend->copy(context, params.has_other, found, sizeof *found,
                                  HR_HOST_TO_DEVICE, call->stream, call->error));
    HR_TRY(hr_gpu_launch(gpu, &launch, &params, call->error));
    return context->backend->copy(context, found, params.has_other, sizeof *found,
                                  HR_DEVICE_TO_HOST, call->stream, call->error);
}

hr_status hr_are_counts(const hr_call *call, hr_numbers values, hr_device_kind place,
                        bool *are_counts) {
    if (place == HR_DEVICE_CPU || values.count == 0) {
        sweep self = {.numbers = values};
        HR_TRY(run(call, &self, seek_other));
        *are_counts = self.first_hit == HR_NO_INDEX;
        return HR_OK;
    }
    uint32_t found = 0;
    void *flag = NULL;
    HR_TRY(hr_call_allocate(call, sizeof found, &flag));
    const hr_status queued = seek_other_on_gpu(
        call, (hr_counts_params){values.data, values.count, values.dtype, flag}, &found);
    const hr_status waited = call->context->backend->wait(call->context, call->stream,
                                                          queued == HR_OK ? call->error : NULL);
    hr_call_release(call, flag, sizeof found);
    *are_counts = found == 0;
    return queued != HR_OK ? queued : waited;
}

static uint64_t first_stray(const sweep *self, uint64_t task) {
    for (uint64_t i = task * HR_SWEEP_ENTRIES, end = end_of(self, task); i < end; i++) {
        const double index = hr_number_at(self->numbers.data, self->numbers.dtype, i);
        if (index < 0 || index >= self->extent) {
            return i;
        }
    }
    return HR_NO_INDEX;
}

static bool seek_stray(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    sweep *self = shared;
    if (hr_dtype_size(self->numbers.dtype) != sizeof(uint32_t)) {
        return note(self, task, first_stray(self, task) != HR_NO_INDEX);
    }
    const uint32_t *indices = self->numbers.data;
    const uint32_t extent = self->extent;
    uint32_t has_stray = 0;
    for (uint64_t i = task * HR_SWEEP_ENTRIES, end = end_of(self, task); i < end; i++) {
        has_stray |= indices[i] >= extent;
    }
    return note(self, task, has_stray != 0);
}

hr_status hr_find_stray_index(const hr_call *call, hr_numbers indices, uint32_t extent,
                              uint64_t *place) {
    sweep self = {.numbers = indices, .extent = extent};
    HR_TRY(run(call, &self, seek_stray));
    *place = self.first_hit != HR_NO_INDEX ? first_stray(&self, self.first_hit) : HR_NO_INDEX;
    return HR_OK;
}

static bool convert(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const sweep *self = shared;
    const hr_numbers from = self->numbers;
    for (uint64_t i = task * HR_SWEEP_ENTRIES, end = end_of(self, task); i < end; i++) {
        const double number = hr_number_at(from.data, from.dtype, i);
        if (self->to_dtype == HR_FLOAT32) {
            ((float *)self->to)[i] = (float)number;
        } else {
            ((uint32_t *)self->to)[i] = (uint32_t)number;
        }
    }
    return true;
}

hr_status hr_convert_numbers(const hr_call *call, hr_numbers from, hr_dtype dtype, void *to) {
    sweep self = {.numbers = from, .to_dtype = dtype, .to = to};
    return run(call, &self, convert);
}
