/* Streams and events. Work runs as late as the rules allow: when something waits for it. */
#include "standin.h"

#include <stdlib.h>

/* cuda.h's CU_STREAM_LEGACY and CU_STREAM_PER_THREAD. Threads share the latter here. */
enum {
    LEGACY_HANDLE = 1,
    PER_THREAD_HANDLE = 2
};

/* Never freed, since work and events outlive their stream; an idle one serves a new stream. */
struct queue {
    queue *next;
    work *first;
    work *last;
    unsigned long long id;
    uint64_t added;
    uint64_t done;
    bool in_use;
    bool blocking; /* takes turns with the legacy stream */
};

/* The point in a queue where `position` items are done. An event is one of these. */
typedef struct mark {
    queue *source;
    uint64_t position;
} mark;

typedef struct wait_work {
    work base;
    mark until;
} wait_work;

static queue legacy = {.in_use = true};
static queue per_thread = {
    .next = &legacy, .id = PER_THREAD_HANDLE, .in_use = true, .blocking = true};
static queue *queues = &per_thread;
static unsigned long long last_id = PER_THREAD_HANDLE;

static mark end_of(queue *source) {
    return (mark){source, source->added};
}

static void run_until(mark until) {
    queue *source = until.source;
    while (source != NULL && source->done < until.position) {
        work *item = source->first;
        source->first = item->next;
        item->run(item);
        source->done++;
        free(item);
    }
}

static void run_wait(work *self) {
    run_until(((wait_work *)self)->until);
}

static void append(queue *target, work *item) {
    *(target->first == NULL ? &target->first : &target->last->next) = item;
    target->last = item;
    target->added++;
}

static void append_wait(queue *target, mark until) {
    if (until.source != NULL && until.source->done < until.position) {
        wait_work *item = allocate_or_abort(sizeof *item);
        *item = (wait_work){{NULL, run_wait}, until};
        append(target, &item->base);
    }
}

static void honour_legacy_stream(queue *target) {
    if (target->blocking) {
        append_wait(target, end_of(&legacy));
    }
    for (queue *other = queues; target == &legacy && other != NULL; other = other->next) {
        if (other->blocking) {
            append_wait(target, end_of(other));
        }
    }
}

queue *queue_of(void *stream) {
    if ((uintptr_t)stream <= PER_THREAD_HANDLE) {
        return (uintptr_t)stream <= LEGACY_HANDLE ? &legacy : &per_thread;
    }
    return handle_is_live(stream, HANDLE_STREAM) ? *(queue **)stream : NULL;
}

void queue_add(queue *target, work *item) {
    honour_legacy_stream(target);
    append(target, item);
}

void queue_finish(queue *target) {
    if (target == &legacy) {
        honour_legacy_stream(target);
    }
    run_until(end_of(target));
}

void finish_all_queues(void) {
    for (queue *each = queues; each != NULL; each = each->next) {
        run_until(end_of(each));
    }
}

/* A wait fails only after its work, because on a GPU nothing is left running after a fault. */
static hr_cu_result result_of_wait(void) {
    return fault_is_due(STANDIN_ANY_CALL) ? ERROR_INJECTED : HR_CUDA_SUCCESS;
}

hr_cu_result cuCtxSynchronize(void) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    finish_all_queues();
    return result_of_wait();
}

static queue *take_idle_queue(void) {
    queue *found = queues;
    while (found != NULL && (found->in_use || found->first != NULL)) {
        found = found->next;
    }
    if (found == NULL) {
        found = allocate_or_abort(sizeof *found);
        found->next = queues;
        queues = found;
    }
    found->id = ++last_id;
    found->in_use = true;
    return found;
}

hr_cu_result cuStreamCreate(void **stream, unsigned flags) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    queue **handle = handle_create(HANDLE_STREAM, sizeof(queue *), NULL);
    *handle = take_idle_queue();
    (*handle)->blocking = (flags & HR_CU_STREAM_NON_BLOCKING) == 0;
    *stream = handle;
    counts.streams++;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuStreamDestroy_v2(void *stream) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE(handle_is_live(stream, HANDLE_STREAM), ERROR_INVALID_HANDLE, "no such stream");
    queue_of(stream)->in_use = false;
    handle_destroy(stream);
    counts.streams--;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuStreamGetId(void *stream, unsigned long long *id) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE_QUEUE(target, stream);
    *id = target->id;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuStreamSynchronize(void *stream) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE_QUEUE(target, stream);
    queue_finish(target);
    return result_of_wait();
}

#define REQUIRE_EVENT(event)                                                                       \
    REQUIRE(handle_is_live(event, HANDLE_EVENT), ERROR_INVALID_HANDLE, "no such event")

hr_cu_result cuStreamWaitEvent(void *stream, void *event, unsigned flags) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE_QUEUE(target, stream);
    REQUIRE_EVENT(event);
    REQUIRE(flags == 0, ERROR_INVALID_VALUE, "flags must be 0");
    append_wait(target, *(mark *)event);
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuEventCreate(void **event, unsigned flags) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    (void)flags;
    *event = handle_create(HANDLE_EVENT, sizeof(mark), NULL);
    counts.events++;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuEventDestroy_v2(void *event) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE_EVENT(event);
    handle_destroy(event);
    counts.events--;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuEventRecord(void *event, void *stream) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE_QUEUE(source, stream);
    REQUIRE_EVENT(event);
    honour_legacy_stream(source);
    *(mark *)event = end_of(source);
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuEventSynchronize(void *event) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE_EVENT(event);
    run_until(*(mark *)event);
    return result_of_wait();
}
