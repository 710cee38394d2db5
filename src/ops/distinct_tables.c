#include "ops/distinct_tables.h"

#include "context/tasks.h"
#include "core/error.h"

#include <stdlib.h>

enum {
    TASK_LENGTH = 64 * HR_NOTED_AT_ONCE, /* some 60 us of work, which repays waking a thread */
    /* Keeps threads from sharing a cache line, or the pair that is fetched with it. */
    TABLE_GAP_BYTES = 128
};

typedef struct filling {
    const hr_table_work *work;
    char *spares;
} filling;

static void *table_of(const filling *self, int32_t worker) {
    const size_t pitch = self->work->table_bytes + TABLE_GAP_BYTES;
    return worker == 0 ? self->work->table : self->spares + (size_t)(worker - 1) * pitch;
}

static bool note_task(void *shared, uint64_t task, int32_t worker) {
    const filling *self = shared;
    const hr_table_work *work = self->work;
    const uint64_t end = hr_min_u64((task + 1) * TASK_LENGTH, work->input->count);
    uint64_t gathered[HR_NOTED_AT_ONCE];
    for (uint64_t first = task * TASK_LENGTH; first < end; first += HR_NOTED_AT_ONCE) {
        const uint64_t count = hr_min_u64(HR_NOTED_AT_ONCE, end - first);
        work->note(work->settings, hr_flat_run(work->input, first, count, gathered), count,
                   table_of(self, worker));
    }
    return true;
}

uint64_t hr_table_threads(const hr_call *call, uint64_t count) {
    return (uint64_t)hr_tasks_width(call, hr_divide_up(count, TASK_LENGTH));
}

hr_status hr_table_fill(const hr_call *call, const hr_table_work *work, uint64_t spare_bytes) {
    const size_t pitch = work->table_bytes + TABLE_GAP_BYTES;
    const uint64_t spares =
        hr_min_u64(hr_table_threads(call, work->input->count) - 1, spare_bytes / pitch);
    filling self = {work, spares > 0 ? calloc(spares, pitch) : NULL};
    if (spares > 0 && self.spares == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    hr_call narrowed = *call;
    narrowed.threads = (int32_t)spares + 1;
    const hr_status status =
        hr_tasks_run(&narrowed, hr_divide_up(work->input->count, TASK_LENGTH), note_task, &self);
    for (int32_t worker = 1; worker < narrowed.threads; worker++) {
        work->merge(work->settings, table_of(&self, worker), work->table);
    }
    free(self.spares);
    return status;
}
