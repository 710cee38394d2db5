#include "context/tasks.h"

#include "core/error.h"

typedef struct task_list {
    const hr_call *call;
    hr_task_fn run;
    void *shared;
    uint64_t count;
    hr_status status; /* worker 0's alone */
    _Alignas(64) atomic_uint_fast64_t next;
} task_list;

static void work(void *shared, int32_t worker) {
    task_list *list = shared;
    for (uint64_t task; (task = atomic_fetch_add(&list->next, 1)) < list->count;) {
        if (worker == 0) {
            list->status = hr_call_progress(list->call, task, list->count, list->call->error);
        }
        if ((worker == 0 && list->status != HR_OK) || !list->run(list->shared, task, worker)) {
            atomic_store(&list->next, list->count);
        }
    }
}

int32_t hr_tasks_width(const hr_call *call, uint64_t count) {
    return (int32_t)hr_max_u64(hr_min_u64((uint64_t)call->threads, count), 1);
}

hr_status hr_tasks_run(const hr_call *call, uint64_t count, hr_task_fn run, void *shared) {
    task_list list = {.call = call, .run = run, .shared = shared, .count = count};
    hr_threads_run(call->context->threads, hr_tasks_width(call, count), work, &list);
    HR_TRY(list.status);
    return hr_call_progress(call, count, count, call->error);
}
