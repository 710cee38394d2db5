/* Shares a sort among threads. A segment that is short enough is one thread's. All threads together
 * distribute the longer ones into buckets by the top bits in which their keys differ, and each
 * bucket is a segment of the next round. */
#include "ops/sort.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ops/checks.h"
#include "ops/sort_run.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The lines that so many buckets have open, for keys and values, fit the second cache. */
    BUCKET_BITS = 10,
    BUCKETS = 1 << BUCKET_BITS,
    /* With fewer of a chunk's items in each bucket, threads would write to the same lines. */
    MIN_BUCKET_SHARE = 64,
    TASKS_PER_THREAD = 4,
    /* One thread sorts this many in about the time that 16 take to start and end a round's steps.
     */
    MIN_LONG_ITEMS = 1 << 16,
    MIN_LONG_BYTE_ITEMS = 1 << 18, /* the same for 8-bit keys, which take one pass */
    MIN_CHUNK_ITEMS = 1 << 13,
    MAX_CHUNK_ITEMS = 1 << 18,
    CHECKED_OFFSETS = 1 << 16 /* in one task */
};

typedef struct stretch {
    hr_items items; /* item 0 of the arrays that it lies in */
    uint64_t begin;
    uint64_t end;
} stretch;

/* A long segment in the present round. */
typedef struct split {
    stretch source;
    hr_items target;
    hr_key_field digit;
    uint64_t buckets; /* 1 if all keys are equal, so that it is only copied */
    struct chunk *chunks;
    uint64_t chunk_count;
    uint64_t offsets[BUCKETS + 1];
} split;

/* One task's part of a split. */
typedef struct chunk {
    split *whole;
    uint64_t begin;
    uint64_t end;
    hr_key_range range;
    uint64_t places[BUCKETS]; /* counts at first */
} chunk;

typedef struct sorting {
    const hr_call *call;
    hr_call tasks_call; /* reports the progress of the whole sort */
    bool must_finish;
    hr_sorter sorter;
    hr_segments segments;
    uint64_t count;
    uint64_t short_items; /* a longer segment is long */
    uint64_t chunk_items;
    hr_items input;
    hr_items output;
    hr_items spare;
    char *scratch;
    size_t scratch_bytes; /* of each worker */
    split *splits;
    chunk *chunks;
    stretch *waiting; /* for the next round */
    atomic_uint_fast64_t waiting_count;
    atomic_uint_fast64_t finished_items;
    /* From the check of the offsets. */
    atomic_uint_fast64_t fault; /* the complement of the first bad offset's index */
    atomic_uint_fast64_t longest;
    atomic_uint_fast64_t long_items;
} sorting;

static int report_progress(void *shared, uint64_t task, uint64_t tasks) {
    (void)task;
    (void)tasks;
    sorting *sort = shared;
    const hr_call *call = sort->call;
    return call->progress(call->progress_data, sort->finished_items, sort->count) != 0 &&
           !sort->must_finish;
}

static hr_status run_tasks(sorting *sort, uint64_t count, hr_task_fn run) {
    return hr_tasks_run(&sort->tasks_call, count, run, sort);
}

static void raise_to(atomic_uint_fast64_t *greatest, uint64_t value) {
    for (uint_fast64_t seen = *greatest;
         seen < value && !atomic_compare_exchange_weak(greatest, &seen, value);) {
    }
}

static bool check_offsets(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    sorting *sort = shared;
    const hr_segments segments = sort->segments;
    const uint64_t end = hr_min_u64((task + 1) * CHECKED_OFFSETS, segments.count + 1);
    uint64_t longest = 0;
    uint64_t long_items = 0;
    for (uint64_t index = task * CHECKED_OFFSETS; index < end; index++) {
        const hr_offset_step step = hr_offset_step_to(&segments, index);
        if (!hr_offset_step_is_valid(&segments, step, sort->count)) {
            raise_to(&sort->fault, ~index);
            return false;
        }
        const uint64_t length = step.offset - step.before;
        longest = hr_max_u64(longest, length);
        long_items += length > sort->short_items ? length : 0;
    }
    raise_to(&sort->longest, longest);
    sort->long_items += long_items;
    return true;
}

/* Sorts the short segments that begin within a stretch, and leaves the long ones waiting. */
static void sort_segments(sorting *sort, const hr_segments *segments, stretch within,
                          int32_t worker) {
    const hr_sorter *sorter = &sort->sorter;
    uint64_t index = 0;
    for (uint64_t after = segments->count; index < after;) {
        const uint64_t middle = index + (after - index) / 2;
        if (hr_offset_at(segments, middle) < within.begin) {
            index = middle + 1;
        } else {
            after = middle;
        }
    }
    uint64_t finished = 0;
    for (uint64_t begin; (begin = hr_offset_at(segments, index)) < within.end; index++) {
        const uint64_t length = hr_offset_at(segments, index + 1) - begin;
        if (length > sort->short_items) {
            sort->waiting[sort->waiting_count++] = (stretch){within.items, begin, begin + length};
        } else if (length > 0) {
            hr_run_sort(sorter, hr_items_at(sorter, within.items, begin), length,
                        hr_items_at(sorter, sort->output, begin),
                        sort->scratch + (size_t)worker * sort->scratch_bytes);
            finished += length;
        }
    }
    sort->finished_items += finished;
}

static bool sort_input(void *shared, uint64_t task, int32_t worker) {
    sorting *sort = shared;
    const uint64_t begin = task * sort->chunk_items;
    const stretch within = {sort->input, begin, hr_min_u64(begin + sort->chunk_items, sort->count)};
    sort_segments(sort, &sort->segments, within, worker);
    return true;
}

/* The steps of a round, in order. */

static hr_items chunk_items(const sorting *sort, const chunk *part) {
    return hr_items_at(&sort->sorter, part->whole->source.items, part->begin);
}

static uint64_t cut_into_chunks(sorting *sort, uint64_t split_count) {
    chunk *next = sort->chunks;
    for (uint64_t i = 0; i < split_count; i++) {
        split *whole = &sort->splits[i];
        whole->source = sort->waiting[i];
        whole->chunks = next;
        for (uint64_t at = whole->source.begin; at < whole->source.end; at = next++->end) {
            next->whole = whole;
            next->begin = at;
            next->end = hr_min_u64(at + sort->chunk_items, whole->source.end);
        }
        whole->chunk_count = (uint64_t)(next - whole->chunks);
    }
    return (uint64_t)(next - sort->chunks);
}

static bool find_range(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const sorting *sort = shared;
    chunk *part = &sort->chunks[task];
    part->range = sort->sorter.loops->range(&sort->sorter.order, chunk_items(sort, part).keys,
                                            part->end - part->begin);
    return true;
}

static void choose_digit(const sorting *sort, split *whole) {
    hr_key_range range = whole->chunks[0].range;
    for (uint64_t i = 1; i < whole->chunk_count; i++) {
        range.least = hr_min_u64(range.least, whole->chunks[i].range.least);
        range.greatest = hr_max_u64(range.greatest, whole->chunks[i].range.greatest);
    }
    const uint32_t bits = hr_range_bits(range);
    const uint64_t room = (whole->chunks[0].end - whole->chunks[0].begin) / MIN_BUCKET_SHARE;
    const uint32_t taken = 63 - (uint32_t)__builtin_clzll(hr_min_u64(room, BUCKETS));
    whole->digit = (hr_key_field){range.least, bits > BUCKET_BITS ? bits - taken : 0, BUCKETS - 1};
    whole->buckets = ((range.greatest - range.least) >> whole->digit.shift) + 1;
    const hr_items source = whole->source.items;
    const bool in_output = source.keys == sort->output.keys || source.values == sort->output.values;
    whole->target = in_output && whole->buckets > 1 ? sort->spare : sort->output;
}

static bool count_buckets(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    const sorting *sort = shared;
    chunk *part = &sort->chunks[task];
    if (part->whole->buckets > 1) {
        memset(part->places, 0, part->whole->buckets * sizeof *part->places);
        hr_run_count(&sort->sorter, chunk_items(sort, part).keys, part->end - part->begin,
                     &part->whole->digit, part->places);
    }
    return true;
}

static bool place_buckets(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    split *whole = &((const sorting *)shared)->splits[task];
    if (whole->buckets == 1) {
        return true;
    }
    uint64_t places[BUCKETS] = {0};
    for (uint64_t i = 0; i < whole->chunk_count; i++) {
        for (size_t bucket = 0; bucket < whole->buckets; bucket++) {
            const uint64_t count = whole->chunks[i].places[bucket];
            whole->chunks[i].places[bucket] = places[bucket];
            places[bucket] += count;
        }
    }
    whole->offsets[0] = whole->source.begin;
    for (size_t bucket = 0; bucket < whole->buckets; bucket++) {
        whole->offsets[bucket + 1] = whole->offsets[bucket] + places[bucket];
    }
    return true;
}

static bool fill_buckets(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    sorting *sort = shared;
    chunk *part = &sort->chunks[task];
    const split *whole = part->whole;
    const uint64_t count = part->end - part->begin;
    if (whole->buckets == 1) {
        hr_items_copy(&sort->sorter, chunk_items(sort, part), count,
                      hr_items_at(&sort->sorter, whole->target, part->begin));
        sort->finished_items += count;
        return true;
    }
    for (size_t bucket = 0; bucket < whole->buckets; bucket++) {
        part->places[bucket] += whole->offsets[bucket];
    }
    hr_run_distribute(&sort->sorter, chunk_items(sort, part), count, &whole->digit, part->places,
                      whole->target);
    return true;
}

static bool sort_buckets(void *shared, uint64_t task, int32_t worker) {
    sorting *sort = shared;
    const chunk *part = &sort->chunks[task];
    if (part->whole->buckets > 1) {
        const hr_segments buckets = {part->whole->offsets, part->whole->buckets, HR_UINT64, true};
        sort_segments(sort, &buckets, (stretch){part->whole->target, part->begin, part->end},
                      worker);
    }
    return true;
}

/* Each round takes at least seven bits off the ranges. */
static hr_status run_rounds(sorting *sort) {
    if (sort->segments.count == 1 && sort->count > sort->short_items) {
        sort->waiting[sort->waiting_count++] = (stretch){sort->input, 0, sort->count};
    } else {
        HR_TRY(run_tasks(sort, hr_divide_up(sort->count, sort->chunk_items), sort_input));
    }
    for (uint64_t splits; (splits = atomic_exchange(&sort->waiting_count, 0)) > 0;) {
        const uint64_t chunks = cut_into_chunks(sort, splits);
        HR_TRY(run_tasks(sort, chunks, find_range));
        for (uint64_t i = 0; i < splits; i++) {
            choose_digit(sort, &sort->splits[i]);
        }
        HR_TRY(run_tasks(sort, chunks, count_buckets));
        HR_TRY(run_tasks(sort, splits, place_buckets));
        HR_TRY(run_tasks(sort, chunks, fill_buckets));
        HR_TRY(run_tasks(sort, chunks, sort_buckets));
    }
    return HR_OK;
}

/* Gives the sort its parts of `memory`, and returns their size. With NULL it only measures. */
static size_t lay_out(sorting *sort, char *memory) {
    const uint64_t splits = sort->long_items / sort->short_items;
    const uint64_t chunks = sort->long_items / sort->chunk_items + splits;
    const uint64_t spare_items = splits > 0 ? sort->count : 0;
    const uint64_t workers =
        (uint64_t)hr_tasks_width(sort->call, hr_divide_up(sort->count, sort->chunk_items) + splits);
    sort->scratch_bytes =
        hr_run_scratch_bytes(&sort->sorter, hr_min_u64(sort->longest, sort->short_items));
    size_t used = 0;
    sort->spare.keys = hr_sort_carve(memory, &used, spare_items * sort->sorter.key_bytes);
    sort->spare.values = sort->sorter.value_bytes == 0
                             ? sort->spare.keys
                             : hr_sort_carve(memory, &used, spare_items * sort->sorter.value_bytes);
    sort->scratch = hr_sort_carve(memory, &used, workers * sort->scratch_bytes);
    sort->waiting = hr_sort_carve(memory, &used, splits * sizeof(stretch));
    sort->splits = hr_sort_carve(memory, &used, splits * sizeof(split));
    sort->chunks = hr_sort_carve(memory, &used, chunks * sizeof(chunk));
    return used;
}

static void choose_sizes(sorting *sort) {
    const uint64_t share = hr_divide_up(sort->count, (uint64_t)sort->call->threads);
    const uint64_t least_long = sort->sorter.key_bytes == 1 ? MIN_LONG_BYTE_ITEMS : MIN_LONG_ITEMS;
    sort->short_items = hr_min_u64(hr_max_u64(share, least_long), hr_run_capacity(&sort->sorter));
    sort->chunk_items =
        hr_min_u64(hr_max_u64(share / TASKS_PER_THREAD, MIN_CHUNK_ITEMS), MAX_CHUNK_ITEMS);
    if (sort->segments.count == 1 && sort->count <= sort->short_items) {
        sort->chunk_items = sort->short_items; /* one task, which wakes no thread */
    }
}

hr_status hr_sort_cpu(const hr_call *call, const hr_sort_job *job) {
    const size_t key_bytes = hr_dtype_size(job->dtype);
    const hr_simd simd = call->context->simd;
    const uint64_t ends[] = {0, job->count};
    const bool has_values = job->value_bytes != 0;
    sorting sort = {
        .call = call,
        .tasks_call = *call,
        .must_finish = job->must_finish,
        .sorter = {hr_sort_order_of(job), hr_key_loops_for(key_bytes, simd), simd, key_bytes,
                   job->value_bytes},
        .segments =
            job->segments.offsets != NULL ? job->segments : (hr_segments){ends, 1, HR_UINT64, true},
        .count = job->count,
        .input = {(char *)job->keys, (char *)(has_values ? job->values : job->keys)},
        .output = {job->sorted_keys, has_values ? job->sorted_values : job->sorted_keys}};
    sort.tasks_call.progress = call->progress != NULL ? report_progress : NULL;
    sort.tasks_call.progress_data = &sort;
    choose_sizes(&sort);

    HR_TRY(run_tasks(&sort, hr_divide_up(sort.segments.count + 1, CHECKED_OFFSETS), check_offsets));
    if (sort.fault != 0) {
        return hr_segments_refuse(&sort.segments, hr_offset_step_to(&sort.segments, ~sort.fault),
                                  sort.count, call->error);
    }
    const size_t bytes = lay_out(&sort, NULL);
    HR_TRY(hr_check_working_memory(call, job->memory_in_use + bytes));
    void *memory = NULL;
    HR_TRY(hr_call_allocate_host(call, bytes, &memory));
    (void)lay_out(&sort, memory);
    const hr_status status = run_rounds(&sort);
    free(memory);
    return status;
}
