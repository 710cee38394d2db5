#include "ops/distinct.h"

#include "context/tasks.h"
#include "core/cpu.h"
#include "core/error.h"
#include "ops/distinct_tables.h"

#include <string.h>

enum {
    RUNS_TASK_LENGTH = 1 << 17 /* some 50 us of work */
};

typedef struct marking {
    hr_value_range range;
    uint32_t bytes;
} marking;

HR_INLINE uint64_t bits_at(const void *elements, uint64_t index, uint32_t bytes) {
    const char *element = (const char *)elements + index * bytes;
    if (bytes == sizeof(uint8_t)) {
        return *(const uint8_t *)element;
    }
    if (bytes == sizeof(uint16_t)) {
        return *(const uint16_t *)element;
    }
    uint32_t narrow = 0;
    uint64_t wide = 0;
    memcpy(bytes == sizeof narrow ? (void *)&narrow : &wide, element, bytes);
    return narrow | wide;
}

HR_INLINE void mark_run(hr_value_range range, const void *run, size_t count, uint64_t *bitmap,
                        uint32_t bytes) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t bit = hr_value_bit(&range, bits_at(run, i, bytes), bytes);
        bitmap[bit / 64] |= (uint64_t)1 << bit % 64;
    }
}

/* Neighbouring pixels tend to fall in one word of the bitmap, where each update would wait for the
 * one before. Looking has no such wait, and most values have been seen. */
HR_INLINE bool has_news(hr_value_range range, const void *run, size_t count, const uint64_t *bitmap,
                        uint32_t bytes) {
    uint64_t all_seen = 1;
    for (size_t i = 0; i < count; i++) {
        const uint64_t bit = hr_value_bit(&range, bits_at(run, i, bytes), bytes);
        all_seen &= bitmap[bit / 64] >> bit % 64;
    }
    return all_seen == 0;
}

HR_INLINE void mark_news(const marking *settings, const char *run, size_t count, uint64_t *bitmap,
                         uint32_t bytes) {
    const size_t group = 64;
    for (size_t first = 0; first < count; first += group) {
        const size_t length = hr_min_u64(group, count - first);
        if (has_news(settings->range, run + first * bytes, length, bitmap, bytes)) {
            mark_run(settings->range, run + first * bytes, length, bitmap, bytes);
        }
    }
}

HR_INLINE void mark(const marking *settings, const void *run, size_t count, uint64_t *bitmap) {
    if (settings->bytes == 1) {
        mark_news(settings, run, count, bitmap, 1);
    } else if (settings->bytes == 2) {
        mark_news(settings, run, count, bitmap, 2);
    } else if (settings->bytes == 4) {
        mark_news(settings, run, count, bitmap, 4);
    } else {
        mark_news(settings, run, count, bitmap, 8);
    }
}

HR_INLINE uint64_t count_bits(const uint64_t *words, size_t count) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        bits += (uint64_t)__builtin_popcountll(words[i]);
    }
    return bits;
}

/* How many of the elements from `first`, which is not 0, up to `end` differ from the one before. */
HR_INLINE uint64_t count_steps_of(const void *sorted, uint64_t first, uint64_t end, uint32_t bytes,
                                  bool is_float) {
    uint64_t steps = 0;
    for (uint64_t i = first; i < end; i++) {
        steps += hr_ordinal(bits_at(sorted, i, bytes), bytes, is_float) !=
                 hr_ordinal(bits_at(sorted, i - 1, bytes), bytes, is_float);
    }
    return steps;
}

HR_INLINE uint64_t count_steps(const hr_sorted *sorted, uint64_t first, uint64_t end) {
    return sorted->element_bytes == 4
               ? count_steps_of(sorted->data, first, end, 4, sorted->is_float)
               : count_steps_of(sorted->data, first, end, 8, sorted->is_float);
}

typedef struct loops {
    void (*mark)(const void *settings, const void *run, size_t count, void *bitmap);
    uint64_t (*count_bits)(const uint64_t *words, size_t count);
    uint64_t (*count_steps)(const hr_sorted *sorted, uint64_t first, uint64_t end);
} loops;

static void mark_portable(const void *settings, const void *run, size_t count, void *bitmap) {
    mark(settings, run, count, bitmap);
}

static uint64_t count_bits_portable(const uint64_t *words, size_t count) {
    return count_bits(words, count);
}

static uint64_t count_steps_portable(const hr_sorted *sorted, uint64_t first, uint64_t end) {
    return count_steps(sorted, first, end);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static void mark_avx2(const void *settings, const void *run, size_t count,
                                     void *bitmap) {
    mark(settings, run, count, bitmap);
}

HR_TARGET_AVX2 static uint64_t count_bits_avx2(const uint64_t *words, size_t count) {
    return count_bits(words, count);
}

HR_TARGET_AVX2 static uint64_t count_steps_avx2(const hr_sorted *sorted, uint64_t first,
                                                uint64_t end) {
    return count_steps(sorted, first, end);
}
#endif

/* These loops are scalar or wait for memory, so AVX-512 would add nothing. */
static const loops *loops_for(const hr_call *call) {
    static const loops levels[] = {
        {mark_portable, count_bits_portable, count_steps_portable},
#if HR_HAVE_X86_LEVELS
        {mark_avx2, count_bits_avx2, count_steps_avx2},
#endif
    };
    return &levels[call->context->simd == HR_SIMD_PORTABLE ? 0 : HR_COUNT_OF(levels) - 1];
}

static void merge(const void *settings, const void *other, void *bitmap) {
    const size_t words = hr_bitmap_bytes(&((const marking *)settings)->range) / sizeof(uint64_t);
    for (size_t i = 0; i < words; i++) {
        ((uint64_t *)bitmap)[i] |= ((const uint64_t *)other)[i];
    }
}

hr_status hr_count_marked_cpu(const hr_call *call, const hr_flat *input,
                              const hr_value_range *range, void *bitmap, uint64_t *count) {
    const size_t bytes = hr_bitmap_bytes(range);
    memset(bitmap, 0, bytes);
    const marking settings = {*range, input->element_bytes};
    const hr_table_work work = {input, bitmap, bytes, &settings, loops_for(call)->mark, merge};
    const uint64_t spare_bytes = call->memory_limit != 0 ? call->memory_limit - bytes : UINT64_MAX;
    HR_TRY(hr_table_fill(call, &work, spare_bytes));
    *count = loops_for(call)->count_bits(bitmap, bytes / sizeof(uint64_t));
    return HR_OK;
}

typedef struct run_counting {
    const loops *loops;
    const hr_sorted *sorted;
    atomic_uint_fast64_t steps;
} run_counting;

static bool count_task(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    run_counting *self = shared;
    const uint64_t first = 1 + task * RUNS_TASK_LENGTH;
    const uint64_t end = hr_min_u64(first + RUNS_TASK_LENGTH, self->sorted->count);
    atomic_fetch_add(&self->steps, self->loops->count_steps(self->sorted, first, end));
    return true;
}

hr_status hr_count_runs_cpu(const hr_call *call, const hr_sorted *sorted, uint64_t *count) {
    run_counting counting = {loops_for(call), sorted, 0};
    HR_TRY(
        hr_tasks_run(call, hr_divide_up(sorted->count, RUNS_TASK_LENGTH), count_task, &counting));
    *count = 1 + atomic_load(&counting.steps);
    return HR_OK;
}
