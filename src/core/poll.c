#include "core/poll.h"

#include <sched.h>
#include <time.h>

enum {
    POLL_NANOSECONDS = 2 * 1000 * 1000, /* bridges the gap between one GPU read and the next */
    POLLS_PER_YIELD = 128,
    REPORT_NANOSECONDS = 20 * 1000 * 1000,
    SECOND = 1000 * 1000 * 1000
};

int64_t hr_now_ns(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

struct timespec hr_next_report_time(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += (time.tv_nsec + REPORT_NANOSECONDS) / SECOND;
    time.tv_nsec = (time.tv_nsec + REPORT_NANOSECONDS) % SECOND;
    return time;
}

bool hr_poll_again(hr_poll *poll) {
#if defined(__x86_64__)
    __builtin_ia32_pause(); /* leaves the core to its other hardware thread */
#endif
    if (++poll->count % POLLS_PER_YIELD != 0) {
        return true;
    }
    (void)sched_yield(); /* on a busy machine, the thread that we wait for may need this core */
    const int64_t now = hr_now_ns();
    if (poll->deadline == 0) {
        poll->deadline = now + POLL_NANOSECONDS;
    }
    return now < poll->deadline;
}
