/* Waiting a short while without sleeping. Waking a sleeping core can cost a tenth of a whole GPU
 * read, so threads poll first wherever the wait is likely to be short. */
#ifndef HR_CORE_POLL_H
#define HR_CORE_POLL_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

int64_t hr_now_ns(void);

static inline double hr_seconds_since(int64_t start_ns) {
    return (double)(hr_now_ns() - start_ns) * 1e-9;
}

/* Start from all zeros. */
typedef struct hr_poll {
    int64_t deadline;
    uint32_t count;
} hr_poll;

/* Pauses for a moment. False once it is time to sleep instead. */
bool hr_poll_again(hr_poll *poll);

/* Until when a thread may sleep in a timed wait, before it must let its caller cancel. */
struct timespec hr_next_report_time(void);

#endif
