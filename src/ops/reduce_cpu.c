/* The input is cut into spans by its length alone, and their totals are merged in order, so that
 * the thread count changes nothing. An index is sought afterwards, where the extreme is known to
 * be.
 */
#include "ops/reduce.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ops/interval.h"
#include "ops/loops.h"
#include "ops/operator.h"
#include "ops/sweep.h"

enum {
    MAX_SPANS = HR_MAX_THREADS
};

typedef struct span_total {
    hr_scalar value; /* a sum, a rank, or an element's bits */
    uint64_t place;  /* the first chunk that has the rank */
} span_total;

typedef struct reduce_run {
    const hr_reduce_job *job;
    const hr_loops *loops;
    uint64_t chunk_length;
    uint64_t span_length;
    uint64_t spans;
    span_total *totals;
    atomic_bool stopped; /* by the callback */
    /* For finding the index. */
    uint64_t rank;
    hr_search_rule has_rank;
} reduce_run;

static uint64_t span_end(const reduce_run *run, uint64_t span) {
    return hr_min_u64((span + 1) * run->span_length, run->job->input.count);
}

static bool reduce_span(void *shared, uint64_t span, int32_t worker) {
    (void)worker;
    const reduce_run *run = shared;
    const hr_reduce_job *job = run->job;
    const bool is_sum = job->reduction == HR_REDUCTION_SUM;
    span_total total = {{.as_uint = is_sum ? 0 : UINT64_MAX}, span * run->span_length};
    hr_chunk_buffer buffer;
    const uint64_t end = span_end(run, span);
    for (uint64_t at = total.place, count = 0; at < end; at += count) {
        count = is_sum && job->format.is_float
                    ? hr_min_u64(run->chunk_length, end - at)
                    : hr_chunk_length(&job->input, at, end, run->chunk_length);
        const void *chunk = hr_flat_run(&job->input, at, count, buffer.bytes);
        const uint64_t before = total.value.as_uint;
        if (is_sum) {
            run->loops->add_up(&job->rule, chunk, count, &total.value);
        } else {
            run->loops->lower(&job->rule, chunk, count, &total.value.as_uint);
            total.place = total.value.as_uint < before ? at : total.place;
        }
    }
    run->totals[span] = total;
    return true;
}

static hr_scalar total_sum(const reduce_run *run) {
    hr_scalar sum = {0};
    for (const span_total *each = run->totals; each < run->totals + run->spans; each++) {
        if (run->job->format.is_float) {
            sum.as_float += each->value.as_float;
        } else {
            sum.as_uint += each->value.as_uint;
        }
    }
    return sum;
}

/* The elements that have the rank. */
static hr_interval interval_of(const hr_reduce_job *job, uint64_t rank) {
    const hr_scalar value = hr_rank_to_scalar(&job->format, &job->rule, rank);
    hr_interval interval;
    (void)hr_predicate_interval(
        &job->format, job->format.is_float && isnan(value.as_float) ? HR_IS_NAN : HR_EQUAL, value,
        &interval);
    return interval;
}

/* The first place from `first` on that has the rank, or `end`. */
static uint64_t first_place(const reduce_run *run, uint64_t first, uint64_t end) {
    hr_chunk_buffer buffer;
    for (size_t count = 0, skipped = 0; first < end && skipped == count; first += skipped) {
        count = hr_min_u64(run->chunk_length, end - first);
        run->loops->search(&run->has_rank,
                           hr_flat_run(&run->job->input, first, count, buffer.bytes), NULL, count,
                           &skipped);
    }
    return first;
}

/* The last such place before `end`, given one of them. */
static uint64_t last_place(const reduce_run *run, uint64_t known, uint64_t end) {
    while (known + 1 < end) {
        const uint64_t middle = known + (end - known + 1) / 2;
        const uint64_t later = first_place(run, middle, end);
        known = later < end ? later : known;
        end = later < end ? end : middle;
    }
    return known;
}

/* Leaves the place of the span's candidate with the least index. Along a row of memory indices only
 * rise or only fall, so each row has one candidate. */
static bool locate_in_span(void *shared, uint64_t span, int32_t worker) {
    (void)worker;
    const reduce_run *run = shared;
    const hr_index_map *map = &run->job->map;
    span_total *total = &run->totals[span];
    const uint64_t end = total->value.as_uint == run->rank ? span_end(run, span) : 0;
    uint64_t least_index = HR_NO_INDEX;
    for (uint64_t place = total->place; (place = first_place(run, place, end)) < end;) {
        const uint64_t row_end = hr_min_u64(end, hr_round_up(place + 1, map->axes[0].extent));
        place = map->axes[0].stride < 0 ? last_place(run, place, row_end) : place;
        if (hr_index_at(map, place) < least_index) {
            least_index = hr_index_at(map, place);
            total->place = place;
        }
        place = row_end;
    }
    return true;
}

static hr_status locate(const hr_call *call, reduce_run *run, const span_total *first,
                        hr_extreme *extreme) {
    const hr_reduce_job *job = run->job;
    run->rank = first->value.as_uint;
    run->has_rank.interval = interval_of(job, run->rank);
    uint64_t place = first_place(run, first->place, job->input.count);
    extreme->index = place;
    if (job->is_mapped) {
        HR_TRY(hr_tasks_run(call, run->spans, locate_in_span, run));
        extreme->index = HR_NO_INDEX;
        for (const span_total *each = first; each < run->totals + run->spans; each++) {
            if (each->value.as_uint == run->rank &&
                hr_index_at(&job->map, each->place) < extreme->index) {
                place = each->place;
                extreme->index = hr_index_at(&job->map, place);
            }
        }
    }
    /* Only another thread's writes could have taken the element away. */
    if (job->format.is_float && extreme->value.as_float == 0 && place < job->input.count) {
        extreme->value = hr_element_to_scalar(&job->format, hr_flat_element(&job->input, place));
    }
    return HR_OK;
}

static hr_status finish_extreme(const hr_call *call, reduce_run *run) {
    const hr_reduce_job *job = run->job;
    const span_total *least = run->totals;
    for (const span_total *each = least; each < run->totals + run->spans; each++) {
        least = each->value.as_uint < least->value.as_uint ? each : least;
    }
    hr_extreme extreme = {hr_rank_to_scalar(&job->format, &job->rule, least->value.as_uint),
                          HR_NO_INDEX};
    if (job->rule.wants_index && !hr_rank_is_none(&job->format, &job->rule, least->value.as_uint)) {
        HR_TRY(locate(call, run, least, &extreme));
    }
    memcpy(job->result, &extreme, job->rule.wants_index ? sizeof extreme : sizeof extreme.value);
    return HR_OK;
}

/* sums[i] is combined with others[i]. */
static bool combine(reduce_run *run, void *sums, const void *others, uint64_t count) {
    const hr_operator *custom = &run->job->custom;
    if (!atomic_load(&run->stopped) &&
        custom->callback(custom->user_data, sums, others, sums, count) != 0) {
        atomic_store(&run->stopped, true);
    }
    return !atomic_load(&run->stopped);
}

/* Leaves them all combined in the first. */
static bool fold(reduce_run *run, char *elements, uint64_t count) {
    for (; count > 1; count -= count / 2) {
        if (!combine(run, elements, elements + (count - count / 2) * run->job->format.bytes,
                     count / 2)) {
            return false;
        }
    }
    return true;
}

static bool combine_span(void *shared, uint64_t span, int32_t worker) {
    (void)worker;
    reduce_run *run = shared;
    const hr_flat *input = &run->job->input;
    const uint64_t first = span * run->span_length;
    const uint64_t end = span_end(run, span);
    const uint64_t width = hr_min_u64(run->chunk_length, end - first);
    hr_chunk_buffer columns;
    hr_chunk_buffer buffer;
    hr_flat_gather(input, first, width, columns.bytes);
    for (uint64_t at = first + width; at < end; at += width) {
        const uint64_t count = hr_min_u64(width, end - at);
        if (!combine(run, columns.bytes, hr_flat_run(input, at, count, buffer.bytes), count)) {
            return false;
        }
    }
    const bool going_on = fold(run, columns.bytes, width);
    memcpy(&run->totals[span].value, columns.bytes, input->element_bytes);
    return going_on;
}

static hr_status reduce_custom(const hr_call *call, reduce_run *run) {
    const hr_reduce_job *job = run->job;
    const size_t bytes = job->format.bytes;
    HR_TRY(hr_tasks_run(call, run->spans, combine_span, run));
    HR_TRY(hr_callback_status(call, atomic_load(&run->stopped)));
    hr_chunk_buffer totals;
    _Static_assert(sizeof totals > MAX_SPANS * sizeof(uint64_t), "room for the initial value too");
    memcpy(totals.bytes, &job->rule.initial, bytes);
    for (uint64_t span = 0; span < run->spans; span++) {
        memcpy(totals.bytes + (span + 1) * bytes, &run->totals[span].value, bytes);
    }
    HR_TRY(hr_callback_status(call, !fold(run, totals.bytes, run->spans + 1)));
    *(hr_scalar *)job->result = hr_element_to_scalar(&job->format, totals.bytes);
    return HR_OK;
}

hr_status hr_reduce_cpu(const hr_call *call, const hr_reduce_job *job) {
    span_total totals[MAX_SPANS];
    reduce_run run = {.job = job,
                      .loops = hr_loops_for(&job->format, call->context->simd),
                      .chunk_length = HR_CHUNK_BYTES / job->format.bytes,
                      .totals = totals};
    run.span_length =
        hr_round_up(job->input.count / MAX_SPANS + 1, HR_TASK_BYTES / job->format.bytes);
    run.spans = hr_divide_up(job->input.count, run.span_length);
    if (job->reduction == HR_REDUCTION_CUSTOM) {
        return reduce_custom(call, &run);
    }
    const hr_call sized = hr_sweep_call(call, &job->input);
    HR_TRY(hr_tasks_run(&sized, run.spans, reduce_span, &run));
    if (job->reduction == HR_REDUCTION_EXTREME) {
        return finish_extreme(&sized, &run);
    }
    *(hr_scalar *)job->result = total_sum(&run);
    return HR_OK;
}
