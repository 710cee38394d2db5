#include "core/threads.h"

#include "core/cpu.h"
#include "core/error.h"
#include "core/poll.h"

#include <fenv.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct job {
    struct job *next;
    hr_worker_fn work;
    void *shared;
    int32_t width;
    int32_t joined;         /* workers so far, the caller included */
    atomic_int outstanding; /* pool threads inside `work` */
} job;

struct hr_threads {
    pid_t owner;
    pthread_mutex_t lock;
    pthread_cond_t posted;
    pthread_cond_t finished;
    job *open_jobs;    /* oldest first; each has room for another worker */
    atomic_int wanted; /* the room in all open jobs; changed under the lock, polled without it */
    bool stopping;
    int32_t started;
    pthread_t handles[HR_MAX_THREADS];
};

/* Polls until `value` is zero, or nonzero. False if time is up first. */
static bool poll_until(hr_poll *poll, atomic_int *value, bool zero) {
    while ((atomic_load(value) == 0) != zero) {
        if (!hr_poll_again(poll)) {
            return false;
        }
    }
    return true;
}

/* Each thread that joins wakes two more, so that no one thread pays for waking them all. */
static void wake_two(hr_threads *threads) {
    for (int woken = 0; woken < 2 && woken < atomic_load(&threads->wanted); woken++) {
        pthread_cond_signal(&threads->posted);
    }
}

/* Pollers all arrive at once, and would put each other to sleep in a plain lock. */
static void lock_without_sleeping(hr_threads *threads) {
    for (hr_poll poll = {0}; pthread_mutex_trylock(&threads->lock) != 0;) {
        if (!hr_poll_again(&poll)) {
            pthread_mutex_lock(&threads->lock);
            return;
        }
    }
}

static void close_job(hr_threads *threads, job *closing) {
    for (job **link = &threads->open_jobs; *link != NULL; link = &(*link)->next) {
        if (*link == closing) {
            *link = closing->next;
            atomic_fetch_sub(&threads->wanted, closing->width - closing->joined);
            return;
        }
    }
}

/* Called with the lock held, which it releases. */
static void join_oldest_job(hr_threads *threads) {
    job *joined = threads->open_jobs;
    const int32_t worker = joined->joined++;
    atomic_fetch_sub(&threads->wanted, 1);
    atomic_fetch_add(&joined->outstanding, 1);
    if (joined->joined == joined->width) {
        close_job(threads, joined);
    }
    pthread_mutex_unlock(&threads->lock);
    wake_two(threads);

    joined->work(joined->shared, worker);

    /* The job lives on its caller's stack, and may be gone right after this decrement. */
    if (atomic_fetch_sub(&joined->outstanding, 1) == 1) {
        lock_without_sleeping(threads);
        pthread_cond_broadcast(&threads->finished);
        pthread_mutex_unlock(&threads->lock);
    }
}

static void *serve(void *argument) {
    hr_threads *threads = argument;
    /* A thread inherits these from whichever caller happened to start it. */
    cpu_set_t allowed;
    if (hr_cpu_allowed(&allowed)) {
        (void)sched_setaffinity(0, sizeof allowed, &allowed);
    }
    (void)fesetenv(FE_DFL_ENV);
    for (hr_poll since_work = {0};;) {
        const bool is_wanted = poll_until(&since_work, &threads->wanted, false);
        lock_without_sleeping(threads);
        if (!is_wanted && threads->open_jobs == NULL && !threads->stopping) {
            pthread_cond_wait(&threads->posted, &threads->lock);
        }
        if (threads->stopping) {
            pthread_mutex_unlock(&threads->lock);
            return NULL;
        }
        if (threads->open_jobs != NULL) {
            join_oldest_job(threads);
            since_work = (hr_poll){0};
        } else {
            pthread_mutex_unlock(&threads->lock);
        }
    }
}

/* The application's signal handlers belong on its own threads. */
bool hr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

/* A thread that cannot be started only makes the work slower. */
static void start_threads(hr_threads *threads, int32_t count) {
    while (threads->started < count &&
           hr_thread_start(&threads->handles[threads->started], serve, threads)) {
        threads->started++;
    }
}

hr_status hr_threads_check(int64_t count, hr_error *error) {
    if (count < 0 || count > HR_MAX_THREADS) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "%" PRId64 " threads; there can be 1 to %d", count,
                       HR_MAX_THREADS);
    }
    return HR_OK;
}

hr_threads *hr_threads_create(void) {
    hr_threads *threads = calloc(1, sizeof *threads);
    if (threads != NULL) {
        threads->owner = getpid();
        pthread_mutex_init(&threads->lock, NULL);
        pthread_cond_init(&threads->posted, NULL);
        pthread_cond_init(&threads->finished, NULL);
    }
    return threads;
}

void hr_threads_destroy(hr_threads *threads) {
    if (threads != NULL && threads->owner == getpid()) {
        pthread_mutex_lock(&threads->lock);
        threads->stopping = true;
        atomic_store(&threads->wanted, 1); /* ends the polling */
        pthread_cond_broadcast(&threads->posted);
        pthread_mutex_unlock(&threads->lock);
        for (int32_t index = 0; index < threads->started; index++) {
            pthread_join(threads->handles[index], NULL);
        }
        pthread_cond_destroy(&threads->finished);
        pthread_cond_destroy(&threads->posted);
        pthread_mutex_destroy(&threads->lock);
    }
    free(threads);
}

void hr_threads_run(hr_threads *threads, int32_t width, hr_worker_fn work, void *shared) {
    if (width <= 1 || threads->owner != getpid()) {
        work(shared, 0);
        return;
    }
    job posted = {.work = work, .shared = shared, .joined = 1};
    posted.width = width < HR_MAX_THREADS ? width : HR_MAX_THREADS;

    pthread_mutex_lock(&threads->lock);
    start_threads(threads, posted.width - 1);
    job **last = &threads->open_jobs;
    while (*last != NULL) {
        last = &(*last)->next;
    }
    *last = &posted;
    atomic_fetch_add(&threads->wanted, posted.width - 1);
    pthread_mutex_unlock(&threads->lock);
    wake_two(threads);

    work(shared, 0);

    lock_without_sleeping(threads);
    close_job(threads, &posted);
    pthread_mutex_unlock(&threads->lock);
    (void)poll_until(&(hr_poll){0}, &posted.outstanding, true);
    lock_without_sleeping(threads);
    while (atomic_load(&posted.outstanding) > 0) {
        pthread_cond_wait(&threads->finished, &threads->lock);
    }
    pthread_mutex_unlock(&threads->lock);
}
