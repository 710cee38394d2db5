/* Callbacks for hr_options.progress. */
#ifndef TEST_SUPPORT_WATCHER_H
#define TEST_SUPPORT_WATCHER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct test_watcher {
    pthread_t caller;
    uint64_t cancel_at; /* the report that asks to stop, counted from 1; 0 for none */
    bool plans_first;   /* the total may change until some work is done */
    uint64_t calls;
    uint64_t done;
    uint64_t total;
} test_watcher;

/* For one call, made by this thread. */
test_watcher test_watcher_of(uint64_t cancel_at);

/* Fails the test unless reports come on the caller's thread, and rise towards one total. */
int test_watch(void *watcher, uint64_t done, uint64_t total);

/* These take no data. */
int test_cancel_at_once(void *unused, uint64_t done, uint64_t total);
int test_cancel_if_unfinished(void *unused, uint64_t done, uint64_t total);

#endif
