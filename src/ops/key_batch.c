#include "ops/key_batch.h"

#include "context/tasks.h"
#include "core/cpu.h"
#include "core/error.h"
#include "ops/checks.h"

#include <stdlib.h>

/* Some 50 us of work, which repays waking a thread. */
#define TASK_KEYS ((uint64_t)1 << 15)

/* Keys of up to 32 bits are compared as such, for which every level has vector instructions. */
HR_INLINE void load_narrow(const hr_key_format *format, const char *restrict data, size_t bytes,
                           hr_key_batch *restrict batch) {
    const uint32_t sign_bit = (uint32_t)format->sign_bit;
    const uint32_t fold = format->is_float ? UINT32_MAX : 0;
    const size_t count = batch->count;
    uint32_t least = UINT32_MAX;
    uint32_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t key = hr_narrow_key(data, i, bytes, sign_bit, fold);
        least = key < least ? key : least;
        greatest = key > greatest ? key : greatest;
        batch->keys[i] = key;
    }
    batch->least = least;
    batch->greatest = greatest;
}

HR_INLINE void load_wide(const hr_key_format *format, const char *restrict data,
                         hr_key_batch *restrict batch) {
    const uint64_t sign_bit = format->sign_bit;
    const uint64_t fold = format->is_float ? UINT64_MAX : 0;
    const size_t count = batch->count;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = hr_wide_key(data, i, sign_bit, fold);
        least = hr_min_u64(least, key);
        greatest = hr_max_u64(greatest, key);
        batch->keys[i] = key;
    }
    batch->least = least;
    batch->greatest = greatest;
}

HR_INLINE void load(const hr_key_format *format, const char *data, hr_key_batch *batch) {
    switch (format->bytes) {
    case 1:
        load_narrow(format, data, 1, batch);
        break;
    case 2:
        load_narrow(format, data, 2, batch);
        break;
    case 4:
        load_narrow(format, data, 4, batch);
        break;
    default:
        load_wide(format, data, batch);
    }
}

static void load_portable(const hr_key_format *format, const char *data, hr_key_batch *batch) {
    load(format, data, batch);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static void load_avx2(const hr_key_format *format, const char *data,
                                     hr_key_batch *batch) {
    load(format, data, batch);
}

HR_TARGET_AVX512 static void load_avx512(const hr_key_format *format, const char *data,
                                         hr_key_batch *batch) {
    load(format, data, batch);
}
#endif

void hr_key_batch_load(hr_simd simd, const hr_key_format *format, const void *data, size_t count,
                       hr_key_batch *batch) {
    static void (*const levels[])(const hr_key_format *, const char *, hr_key_batch *) = {
        [HR_SIMD_PORTABLE] = load_portable,
#if HR_HAVE_X86_LEVELS
        [HR_SIMD_AVX2] = load_avx2,
        [HR_SIMD_AVX512] = load_avx512,
#endif
    };
    batch->count = count;
    levels[simd](format, data, batch);
}

typedef struct batch_run {
    const hr_flat *flat;
    const hr_key_format *format;
    hr_simd simd;
    hr_key_batch_fn visit;
    void *shared;
} batch_run;

static bool run_task(void *shared, uint64_t task, int32_t worker) {
    const batch_run *run = shared;
    const uint64_t end = hr_min_u64((task + 1) * TASK_KEYS, run->flat->count);
    uint64_t gathered[HR_BATCH_KEYS];
    hr_key_batch batch;
    for (uint64_t first = task * TASK_KEYS; first < end; first += HR_BATCH_KEYS) {
        const size_t count = hr_min_u64(end - first, HR_BATCH_KEYS);
        hr_key_batch_load(run->simd, run->format, hr_flat_run(run->flat, first, count, gathered),
                          count, &batch);
        run->visit(run->shared, &batch, worker);
    }
    return true;
}

int32_t hr_key_batch_width(const hr_call *call, uint64_t count, uint64_t counters) {
    /* A worker's counters are cleared and merged, which is worth it for several keys to each. They
     * leave half of the working memory to the rest of the operation. */
    const uint64_t useful = count / hr_max_u64(TASK_KEYS, 4 * counters);
    const uint64_t affordable = call->host_limit / 2 / sizeof(uint64_t) / hr_tally_stride(counters);
    return hr_tasks_width(call, hr_min_u64(useful, affordable));
}

hr_status hr_key_batch_run(const hr_call *call, const hr_flat *flat, const hr_key_format *format,
                           int32_t width, hr_key_batch_fn visit, void *shared) {
    batch_run run = {flat, format, call->context->simd, visit, shared};
    hr_call narrowed = *call;
    narrowed.threads = width;
    return hr_tasks_run(&narrowed, hr_divide_up(flat->count, TASK_KEYS), run_task, &run);
}

hr_status hr_tallies_new(const hr_call *call, int32_t width, uint64_t length, uint64_t **tallies) {
    const uint64_t words = (uint64_t)width * hr_tally_stride(length);
    HR_TRY(hr_check_working_memory(call, words * sizeof **tallies));
    *tallies = calloc(words, sizeof **tallies);
    return *tallies != NULL ? HR_OK : HR_FAIL_MEMORY(call->error);
}

void hr_tallies_merge(uint64_t *tallies, int32_t width, uint64_t length) {
    for (uint64_t worker = 1; worker < (uint64_t)width; worker++) {
        const uint64_t *theirs = tallies + worker * hr_tally_stride(length);
        for (uint64_t i = 0; i < length; i++) {
            tallies[i] += theirs[i];
        }
    }
}
