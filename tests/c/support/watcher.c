#include "support/watcher.h"

#include "support/check.h"

test_watcher test_watcher_of(uint64_t cancel_at) {
    return (test_watcher){.caller = pthread_self(), .cancel_at = cancel_at};
}

int test_watch(void *watcher, uint64_t done, uint64_t total) {
    test_watcher *self = watcher;
    assert_true(pthread_equal(pthread_self(), self->caller));
    assert_true(total == self->total || (self->plans_first ? self->done : self->calls) == 0);
    assert_in_range(done, self->done, total);
    self->done = done;
    self->total = total;
    return ++self->calls == self->cancel_at;
}

int test_cancel_at_once(void *unused, uint64_t done, uint64_t total) {
    (void)unused;
    return done <= total;
}

int test_cancel_if_unfinished(void *unused, uint64_t done, uint64_t total) {
    (void)unused;
    return done < total;
}
