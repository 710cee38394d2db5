/* What the stand-in driver exports beside the driver's functions. Tests find these with dlsym. */
#ifndef STANDIN_CONTROL_H
#define STANDIN_CONTROL_H

#include <headrace/status.h>

#include <stdbool.h>
#include <stdint.h>

/* Calls that only give something back never fail on purpose, as no caller could avoid that leak. */
typedef enum standin_call_kind {
    STANDIN_ANY_CALL,
    STANDIN_ALLOCATION,
    STANDIN_COPY,
    STANDIN_LAUNCH
} standin_call_kind;

typedef struct standin_counts {
    /* Alive now. */
    int64_t context_holds;
    int64_t context_pushes; /* on all threads */
    int64_t modules;
    int64_t streams;
    int64_t events;
    int64_t pools;
    int64_t device_blocks;
    int64_t device_bytes;
    int64_t pinned_blocks;
    int64_t pinned_bytes;
    int64_t pending_work; /* copies, fills and kernels that nothing has waited for yet */
    /* Since the process started. */
    int64_t refused_calls; /* mistakes of the caller, each also explained on stderr */
    int64_t injected_faults;
} standin_counts;

enum {
    STANDIN_FORWARD,
    STANDIN_REVERSED,
    STANDIN_SHUFFLED /* and every larger number, as the seed */
};

/* Makes the nth such call from now fail, once. An `nth` of 0 takes that back. */
HR_API void standin_fail(standin_call_kind kind, uint64_t nth);

HR_API void standin_count(standin_counts *copy);

/* Launches of the kernels whose names contain `part`. */
HR_API uint64_t standin_launches(const char *part);

/* Whether the device says that it has memory pools, which virtual GPUs lack. It starts with them.
 */
HR_API void standin_offer_pools(bool offered);

typedef enum standin_slip {
    STANDIN_NO_SLIP,
    STANDIN_WRONG_BYTE, /* in the last operation */
    STANDIN_WRONG_COUNT,
    STANDIN_NO_OUTPUT /* from any */
} standin_slip;

/* Gives the device a decompression engine, or with a `longest` chunk of 0 none, and makes its next
 * batch slip. Returns the operations queued since the last time. `longest` starts as
 * $HEADRACE_STANDIN_ENGINE, or 0; if that is "unknown", the driver lacks the engine's function. */
HR_API uint64_t standin_set_engine(uint32_t longest, standin_slip slip);

/* The order in which blocks and threads run. It starts as $HEADRACE_STANDIN_ORDER, or forward. */
HR_API void standin_set_order(uint64_t order);

#endif
