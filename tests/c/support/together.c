#include "support/together.h"

#include "support/check.h"

#include <pthread.h>

enum {
    THREADS = 8
};

typedef struct member {
    bool (*work)(void *shared, int thread);
    void *shared;
    pthread_barrier_t *start;
    pthread_t handle;
    int thread;
    bool succeeded;
} member;

static void *run(void *argument) {
    member *self = argument;
    (void)pthread_barrier_wait(self->start);
    self->succeeded = self->work(self->shared, self->thread);
    return NULL;
}

void test_together(bool (*work)(void *shared, int thread), void *shared) {
    pthread_barrier_t start;
    member members[THREADS];
    assert_int_equal(pthread_barrier_init(&start, NULL, THREADS), 0);
    for (int thread = 0; thread < THREADS; thread++) {
        members[thread] =
            (member){.work = work, .shared = shared, .start = &start, .thread = thread};
        assert_int_equal(pthread_create(&members[thread].handle, NULL, run, &members[thread]), 0);
    }
    bool succeeded = true;
    for (int thread = 0; thread < THREADS; thread++) {
        assert_int_equal(pthread_join(members[thread].handle, NULL), 0);
        succeeded &= members[thread].succeeded;
    }
    (void)pthread_barrier_destroy(&start);
    assert_true(succeeded);
}
