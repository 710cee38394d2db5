/* One pass over memory. A thread totals its chunk, waits for the sum of the chunks before, hands
 * that on with its own total added, and stores the chunk's sums while it is still in the cache.
 * Chunks have one length and totals one order, so threads and SIMD levels change no bit. */
#include "ops/cumsum.h"

#include "context/tasks.h"
#include "core/error.h"
#include "core/poll.h"
#include "ops/checks.h"
#include "ops/cumsum_chunk.h"

#include <stdlib.h>

/* At most 256 KiB, which an L2 cache holds, and over 10 us of work, beside which handing on the sum
 * from core to core hardly counts. */
#define CHUNK_ITEMS ((uint64_t)1 << 15)

typedef struct relay {
    const hr_cumsum_job *job;
    const hr_cumsum_kernels *kernels;
    hr_simd simd;
    char *buffers; /* for sequences that are not dense: each worker's input, and then its output */
    uint64_t input_bytes;
    uint64_t output_bytes;
    /* Not the task's number: a cancelled task never runs, and later ones would wait for it. */
    _Alignas(64) atomic_uint_fast64_t next_chunk;
    _Alignas(64) atomic_uint_fast64_t chunks_in_sum;
    hr_scalar sum;
} relay;

static hr_scalar exchange_total(relay *self, uint64_t chunk, hr_scalar total) {
    hr_poll poll = {0};
    while (atomic_load_explicit(&self->chunks_in_sum, memory_order_acquire) != chunk) {
        (void)hr_poll_again(&poll); /* the chunk before is being worked on, so never sleep */
    }
    const hr_scalar before = self->sum;
    if (self->job->is_float) {
        self->sum.as_float += total.as_float;
    } else {
        self->sum.as_uint += total.as_uint;
    }
    atomic_store_explicit(&self->chunks_in_sum, chunk + 1, memory_order_release);
    return before;
}

static char *buffer_of(const relay *self, int32_t worker, uint64_t offset) {
    const uint64_t start = (uint64_t)worker * (self->input_bytes + self->output_bytes);
    return self->buffers != NULL ? self->buffers + start + offset : NULL;
}

static bool sum_chunk(void *shared, uint64_t task, int32_t worker) {
    (void)task;
    relay *self = shared;
    const hr_cumsum_job *job = self->job;
    const uint64_t chunk = atomic_fetch_add(&self->next_chunk, 1);
    const uint64_t first = chunk * CHUNK_ITEMS;
    const uint64_t count = hr_min_u64(CHUNK_ITEMS, job->input.count - first);
    const void *items = hr_flat_run(&job->input, first, count, buffer_of(self, worker, 0));
    const bool is_last = first + count == job->input.count;
    const hr_scalar total =
        is_last ? (hr_scalar){0} : self->kernels->total[self->simd](items, count, job->rules);
    const hr_scalar before = exchange_total(self, chunk, total);

    const bool scatters = self->output_bytes > 0;
    char *sums = scatters ? buffer_of(self, worker, self->input_bytes)
                          : hr_flat_element(&job->output, first);
    self->kernels->store_sums(items, count, job->rules, before, sums);
    if (scatters) {
        hr_flat_scatter(&job->output, first, count, sums);
    }
    return true;
}

static uint64_t buffer_bytes(const hr_flat *flat) {
    const uint64_t bytes = hr_min_u64(flat->count, CHUNK_ITEMS) * flat->element_bytes;
    return hr_flat_is_dense(flat) ? 0 : hr_round_up(bytes, sizeof(uint64_t));
}

hr_status hr_cumsum_cpu(const hr_call *call, const hr_cumsum_job *job) {
    relay self = {.job = job,
                  .kernels = hr_cumsum_kernels_of(job->kind),
                  .simd = call->context->simd,
                  .input_bytes = buffer_bytes(&job->input),
                  .output_bytes = buffer_bytes(&job->output)};
    if (job->is_float && !job->rules.is_exclusive) {
        self.sum.as_float = -0.0; /* so that a first element of -0.0 keeps its sign */
    }
    const uint64_t chunks = hr_divide_up(job->input.count, CHUNK_ITEMS);
    const uint64_t worker_bytes = self.input_bytes + self.output_bytes;
    if (worker_bytes == 0) {
        return hr_tasks_run(call, chunks, sum_chunk, &self);
    }

    HR_TRY(hr_check_working_memory(call, worker_bytes));
    hr_call within_limit = *call;
    within_limit.threads =
        hr_tasks_width(call, hr_min_u64(chunks, call->host_limit / worker_bytes));
    self.buffers = malloc((uint64_t)within_limit.threads * worker_bytes);
    if (self.buffers == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    const hr_status status = hr_tasks_run(&within_limit, chunks, sum_chunk, &self);
    free(self.buffers);
    return status;
}
