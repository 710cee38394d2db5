/* Small results, which the caller wants either on the host or on the GPU. */
#ifndef HR_OPS_RESULT_H
#define HR_OPS_RESULT_H

#include "context/call.h"
#include "cuda/staging.h"

/* Checks that `bytes`, a multiple of 8, lie at `result` on the call's result_device. */
HR_NODISCARD hr_status hr_result_check(const hr_call *call, const void *result, uint64_t bytes,
                                       const char *role);

/* One result on its way from a kernel. */
typedef struct hr_result {
    void *address; /* for kernels to store to, once: it may be pinned host memory */
    void *on_host; /* where it goes from there, or NULL if `address` is the caller's own */
    size_t bytes;
    hr_slot *slot;
    bool is_watched;
} hr_result;

/* `device` is where `destination` is. A successful open must be matched by a close. */
HR_NODISCARD hr_status hr_result_open(const hr_call *call, void *destination, size_t bytes,
                                      hr_device device, hr_result *result);

/* Lets the close return as soon as a result of a few words has arrived, which is microseconds
 * before the driver would say so. Writing it must end the work, and come after every read of an
 * input. */
void hr_result_watch(hr_result *result);

/* Waits for a result that is bound for the host, and delivers it. `queued` is the status of
 * queueing the kernels, and is returned if it is a failure. */
HR_NODISCARD hr_status hr_result_close(const hr_call *call, const hr_result *result,
                                       hr_status queued);

/* Waits even after a failure, because work that was queued before it may touch the host. */
HR_NODISCARD hr_status hr_wait_after(const hr_call *call, hr_status queued);

#endif
