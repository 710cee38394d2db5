/* A pool of threads that any number of callers share. Threads start when first needed. */
#ifndef HR_CORE_THREADS_H
#define HR_CORE_THREADS_H

#include <headrace/status.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    HR_MAX_THREADS = 1024
};

typedef struct hr_threads hr_threads;

typedef void (*hr_worker_fn)(void *shared, int32_t worker);

/* Starts a thread outside any pool, with all signals blocked. */
bool hr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Checks a thread count that a caller asked for, where 0 means the default. */
HR_NODISCARD hr_status hr_threads_check(int64_t count, hr_error *error);

/* NULL if out of memory. */
hr_threads *hr_threads_create(void);
void hr_threads_destroy(hr_threads *threads);

/* Runs `work` as worker 0 on the calling thread and as workers 1 to width - 1 on whichever pool
 * threads come free before that returns, then waits for them. Only worker 0 is sure to run (it is
 * alone in a forked child), so workers must claim their items from a shared counter. */
void hr_threads_run(hr_threads *threads, int32_t width, hr_worker_fn work, void *shared);

#endif
