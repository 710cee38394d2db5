/* Sharing numbered tasks among a call's threads. */
#ifndef HR_CONTEXT_TASKS_H
#define HR_CONTEXT_TASKS_H

#include "context/call.h"

/* Returning false stops further tasks from being handed out. All earlier ones still finish. */
typedef bool (*hr_task_fn)(void *shared, uint64_t task, int32_t worker);

/* How many workers `count` tasks get at most; at least one. */
int32_t hr_tasks_width(const hr_call *call, uint64_t count);

/* Hands out tasks 0 to count - 1 in that order, and reports progress. It fails only if the caller
 * cancels. A single task runs on the calling thread, and wakes no other. */
HR_NODISCARD hr_status hr_tasks_run(const hr_call *call, uint64_t count, hr_task_fn run,
                                    void *shared);

#endif
