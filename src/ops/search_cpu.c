/* Tasks are handed out in order, and none after one that has a hit. */
#include "ops/search.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ops/loops.h"
#include "ops/operator.h"
#include "ops/sweep.h"

#define NO_HIT UINT64_MAX

typedef struct search_run {
    const hr_search_job *job;
    const hr_loops *loops;
    /* Twice its index, plus one if the first sequence precedes there. */
    atomic_uint_fast64_t first_hit;
    atomic_bool stopped; /* by the callback */
} search_run;

static uint64_t search_built_in(const search_run *run, const char *a, const char *b, size_t count) {
    const hr_search_job *job = run->job;
    size_t place = 0;
    run->loops->search(&job->rule, a, b, count, &place);
    if (place == count) {
        return NO_HIT;
    }
    const size_t offset = place * job->format.bytes;
    const bool is_less = job->rule.gives_order && hr_element_to_key(&job->format, a + offset) <
                                                      hr_element_to_key(&job->format, b + offset);
    return 2 * place + (is_less != job->rule.descending);
}

/* The first pair for which the callback says yes, or `count`. */
static size_t first_yes(search_run *run, const void *a, const void *b, size_t count) {
    const hr_operator *custom = run->job->custom;
    hr_chunk_buffer answers;
    if (count == 0 || atomic_load(&run->stopped)) {
        return count;
    }
    if (custom->callback(custom->user_data, a, b, answers.bytes, count) != 0) {
        atomic_store(&run->stopped, true);
        return count;
    }
    const hr_search_rule nonzero = {.interval = {.start = 1, .span = UINT8_MAX - 1}};
    size_t place = 0;
    run->loops->search(&nonzero, answers.bytes, NULL, count, &place);
    return place;
}

static uint64_t search_custom(search_run *run, const char *a, const char *b, size_t count) {
    const size_t before = first_yes(run, a, b, count);
    const size_t after = b != NULL ? first_yes(run, b, a, before) : before;
    return after < count ? 2 * after + (after == before) : NO_HIT;
}

static void record(search_run *run, uint64_t hit) {
    uint_fast64_t known = atomic_load(&run->first_hit);
    while (hit < known && !atomic_compare_exchange_weak(&run->first_hit, &known, hit)) {
    }
}

static bool search_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    search_run *run = shared;
    const hr_search_job *job = run->job;
    const uint64_t chunk_length = HR_CHUNK_BYTES / job->format.bytes;
    const uint64_t task_length = HR_TASK_BYTES / job->format.bytes;
    const uint64_t end = hr_min_u64((task + 1) * task_length, job->count);
    hr_chunk_buffer buffers[2];
    for (uint64_t at = task * task_length, count = 0; at < end; at += count) {
        if (atomic_load(&run->first_hit) < 2 * at || atomic_load(&run->stopped)) {
            return false;
        }
        count = hr_chunk_length(job->a, at, end, chunk_length);
        const char *a = hr_flat_run(job->a, at, count, buffers[0].bytes);
        const char *b = job->b != NULL ? hr_flat_run(job->b, at, count, buffers[1].bytes) : NULL;
        const uint64_t hit = job->custom != NULL ? search_custom(run, a, b, count)
                                                 : search_built_in(run, a, b, count);
        if (hit != NO_HIT) {
            record(run, 2 * at + hit);
            return false;
        }
    }
    return true;
}

hr_status hr_search_cpu(const hr_call *call, const hr_search_job *job) {
    /* A callback's answers are searched in place of the elements. */
    const hr_key_format searched =
        job->custom != NULL ? hr_key_format_of(HR_UINT8, NULL) : job->format;
    search_run run = {
        .job = job, .loops = hr_loops_for(&searched, call->context->simd), .first_hit = NO_HIT};
    const hr_call sized = job->custom != NULL ? *call : hr_sweep_call(call, job->a);
    HR_TRY(hr_tasks_run(&sized, hr_divide_up(job->count * job->format.bytes, HR_TASK_BYTES),
                        search_task, &run));
    HR_TRY(hr_callback_status(call, atomic_load(&run.stopped)));
    const uint64_t hit = atomic_load(&run.first_hit);
    *job->result = hit == NO_HIT           ? job->rule.without_hit
                   : job->rule.gives_order ? hit % 2
                                           : hit / 2;
    return HR_OK;
}
