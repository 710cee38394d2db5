/* A libcuda.so.1 for tests, which runs the project's kernels on the CPU.
 *
 * It takes the freedoms that a GPU has, to expose code that counts on luck: queued work runs only
 * when something waits for it, and fresh memory holds garbage. One lock is held through every call,
 * and kernels run under it on whichever thread waits. */
#ifndef STANDIN_STANDIN_H
#define STANDIN_STANDIN_H

#include "block.h"
#include "control.h"
#include "cuda/driver.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declarator */
#define STANDIN_EXPORT(symbol, parameters) HR_API hr_cu_result symbol parameters;
HR_DRIVER_FUNCTIONS(STANDIN_EXPORT)

#define DEVICE_MEMORY_BYTES (4096 * HR_MIB)
#define MAX_SHARED_BYTES (64 * 1024) /* a T4's, the least of any supported GPU */

enum {
    ERROR_INVALID_VALUE = 1,
    ERROR_INVALID_DEVICE = 101,
    ERROR_INVALID_IMAGE = 200,
    ERROR_INVALID_CONTEXT = 201,
    ERROR_INVALID_HANDLE = 400,
    ERROR_NOT_FOUND = 500,
    ERROR_INJECTED = 999
};

/* calls.c */

/* What a call needs and is, beside its standin_call_kind. */
enum {
    CALL_KIND_MASK = 3,
    CALL_WITHOUT_CONTEXT = 4,
    CALL_NEVER_FAILS = 8
};

extern standin_counts counts;

hr_cu_result call_begin(const char *symbol, unsigned traits);
void call_end(const hr_cu_result *begun);

/* Opens a driver function: holds the lock until it returns, and returns early if it is to fail. */
#define BEGIN_CALL(traits)                                                                         \
    __attribute__((cleanup(call_end))) const hr_cu_result begun = call_begin(__func__, traits);    \
    if (begun != HR_CUDA_SUCCESS) {                                                                \
        return begun;                                                                              \
    }

/* Returns from a driver function that was called wrongly. */
#define REQUIRE(condition, result, reason)                                                         \
    if (!(condition)) {                                                                            \
        note_refusal(reason);                                                                      \
        return result;                                                                             \
    }

void note_refusal(const char *reason);

/* Whether the call in progress is the one that standin_fail chose. */
bool fault_is_due(standin_call_kind kind);

/* Zeroed, or the process ends. */
void *allocate_or_abort(size_t bytes);

/* handles.c: streams, events, pools, modules and functions, so that stale ones are noticed. */

typedef enum handle_kind {
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_POOL,
    HANDLE_MODULE,
    HANDLE_FUNCTION
} handle_kind;

void *handle_create(handle_kind kind, size_t bytes, const void *owner);
bool handle_is_live(const void *handle, handle_kind kind);
void handle_destroy(void *handle); /* and those that it owns */

/* device.c */

bool context_is_current(void);

/* engine.c */

uint32_t engine_longest_chunk(void);

/* memory.c */

typedef enum memory_kind {
    MEMORY_PAGEABLE, /* not the driver's */
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_OVERRUN /* starts in an allocation and ends past it */
} memory_kind;

memory_kind memory_kind_of(const void *address, size_t bytes);
bool memory_suits_engine(const void *address, size_t bytes);

/* streams.c */

typedef struct queue queue;

/* The start of a struct from allocate_or_abort, which is freed once it has run. */
typedef struct work {
    struct work *next;
    void (*run)(struct work *self);
} work;

/* The queue behind a stream handle; NULL if there is no such stream. */
queue *queue_of(void *stream);
void queue_add(queue *target, work *item);
void queue_finish(queue *target);
void finish_all_queues(void);

#define REQUIRE_QUEUE(name, stream)                                                                \
    queue *const name = queue_of(stream);                                                          \
    REQUIRE((name) != NULL, ERROR_INVALID_HANDLE, "no such stream")

#endif
