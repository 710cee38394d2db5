#include "ops/transform.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ops/loops.h"
#include "ops/operator.h"
#include "ops/sweep.h"

typedef struct transform_run {
    const hr_transform_job *job;
    const hr_loops *loops;
    uint64_t chunk_length;
    uint64_t task_length;
    atomic_bool stopped; /* by the callback */
} transform_run;

static bool transform_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    transform_run *run = shared;
    const hr_transform_job *job = run->job;
    const hr_operator *operation = &job->operation;
    const uint64_t end = hr_min_u64((task + 1) * run->task_length, job->output->count);
    hr_chunk_buffer gathered;
    hr_chunk_buffer results;
    for (uint64_t at = task * run->task_length, count = 0; at < end && !atomic_load(&run->stopped);
         at += count) {
        count = hr_chunk_length(job->output, at, end, run->chunk_length);
        const void *input = hr_flat_run(job->input, at, count, gathered.bytes);
        void *output =
            hr_flat_is_dense(job->output) ? hr_flat_element(job->output, at) : results.bytes;
        if (operation->builtin != HR_BUILTIN_NONE) {
            run->loops->transform(&job->rule, input, output, count);
        } else if (operation->callback(operation->user_data, input, NULL, output, count) != 0) {
            atomic_store(&run->stopped, true);
            break;
        }
        if (output == results.bytes) {
            hr_flat_scatter(job->output, at, count, output);
        }
    }
    return !atomic_load(&run->stopped);
}

hr_status hr_transform_cpu(const hr_call *call, const hr_transform_job *job) {
    const uint64_t widest = hr_max_u64(job->input->element_bytes, job->output->element_bytes);
    transform_run run = {.job = job,
                         .loops = hr_loops_for(&job->format, call->context->simd),
                         .chunk_length = HR_CHUNK_BYTES / widest,
                         .task_length = HR_TASK_BYTES / widest};
    const bool is_built_in = job->operation.builtin != HR_BUILTIN_NONE;
    const hr_call sized = is_built_in ? hr_sweep_call(call, job->input) : *call;
    HR_TRY(hr_tasks_run(&sized, hr_divide_up(job->output->count, run.task_length), transform_task,
                        &run));
    return hr_callback_status(call, atomic_load(&run.stopped));
}
