/* Launches the kernels of histogram.cu. */
#include "ops/histogram.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/pad.h"
#include "ops/checks.h"
#include "ops/histogram_params.h"
#include "ops/pieces.h"
#include "ops/result.h"

/* The pad has a total for each, and then the count of arrivals. */
#define MAX_SHARED_BINS (HR_PAD_BYTES / sizeof(uint64_t) - 1)
/* A block counts this many in less time than it takes to merge with another. */
#define LEAST_BLOCK_ITEMS 8192
/* Shares are about equal, so a block's 32-bit counters cannot overflow. */
#define MOST_BLOCK_ITEMS ((uint64_t)1 << 31)
/* The driver takes this much pageable memory at once, without waiting for the stream. */
#define UPLOAD_BYTES (64 * HR_KIB)

enum {
    CELLS_PER_BIN = 4,
    ITEMS_PER_CELL = 16, /* a cell of the directory costs as much to make as these do to search */
    LEAST_THREADS = 256
};

typedef struct histogram_plan {
    hr_histogram_params params;
    hr_launch launch;
} histogram_plan;

static const char *kernel_name(const hr_key_format *format, bool in_shared) {
    static const char *const names[][2] = {
        {"histogram_many_int8", "histogram_int8"},
        {"histogram_many_int16", "histogram_int16"},
        {"histogram_many_int32", "histogram_int32"},
        {"histogram_many_int64", "histogram_int64"},
        {"histogram_many_float32", "histogram_float32"},
        {"histogram_many_float64", "histogram_float64"},
    };
    return names[__builtin_ctz(format->bytes) + (format->is_float ? 2 : 0)][in_shared];
}

static uint32_t block_count(const hr_gpu *gpu, uint64_t items) {
    const uint64_t waves = hr_divide_up(items, gpu->multiprocessors * MOST_BLOCK_ITEMS);
    return (uint32_t)hr_min_u64(hr_divide_up(items, LEAST_BLOCK_ITEMS),
                                waves * gpu->multiprocessors);
}

static hr_comb comb_for(const hr_bins *bins, uint64_t room) {
    /* Cells change where positions round to another number, so edges go at the halves. Bins no
     * wider than a key get a cell for each key. A tooth is left over at each end. */
    const hr_ruler *ruler = &bins->ruler;
    const bool is_fine = ruler->scale >= 1;
    const double scale = is_fine ? 1 : ruler->scale;
    const double lowest = is_fine ? 1 : 1.5 + ruler->bias - floor(ruler->bias);
    const double teeth = ceil(lowest + (double)(bins->high_key - bins->low_key) * scale) + 1;
    const double bias = lowest - (double)bins->low_key * scale;
    return (hr_comb){(float)(scale / teeth), (float)((bias - scale / 4) / teeth),
                     (float)((bias + scale / 4) / teeth),
                     3 * teeth < (double)room ? (uint32_t)teeth : 0};
}

/* False if the bins do not fit in shared memory. */
static bool plan_shared_memory(const hr_gpu *gpu, uint64_t items, histogram_plan *plan) {
    hr_histogram_params *params = &plan->params;
    const hr_bins *bins = &params->bins;
    const uint64_t table_words = bins->used * (bins->format.bytes == 8 ? 3 : 2) + 1;
    const uint64_t all_words = gpu->max_shared_bytes / sizeof(uint32_t);
    params->spare_words = bins->format.bytes == 1 ? HR_HISTOGRAM_BYTE_WORDS : 1;
    if (bins->count > MAX_SHARED_BINS || table_words + params->spare_words > all_words) {
        return false;
    }
    const uint64_t room = all_words - table_words;
    if (bins->format.bytes > 1) {
        const uint64_t worthwhile = items / block_count(gpu, items) / ITEMS_PER_CELL + 1;
        params->directory_cells =
            (uint32_t)hr_min_u64(hr_min_u64(CELLS_PER_BIN * bins->used, worthwhile), room);
        params->comb = bins->format.bytes == 2 ? comb_for(bins, room) : (hr_comb){0};
        params->spare_words =
            (uint32_t)hr_max_u64(params->directory_cells, 3 * params->comb.teeth + 1);
    }
    plan->launch.shared_bytes = (uint32_t)((table_words + params->spare_words) * sizeof(uint32_t));
    return true;
}

static hr_status queue_piece(const hr_call *call, const hr_piece *piece, void *state) {
    histogram_plan *plan = state;
    hr_histogram_params *params = &plan->params;
    params->data = piece->input;
    params->length = piece->count;
    plan->launch.blocks = block_count(call->context->gpu, piece->count);
    if (params->totals != NULL && piece->is_last) {
        params->arrivals = (uint32_t *)(params->totals + MAX_SHARED_BINS);
    }
    return hr_gpu_launch(call->context->gpu, &plan->launch, params, call->error);
}

/* With the given starts, if there are any, copied to `on_device`. */
static hr_status queue_pieces(const hr_call *call, const hr_histogram_job *job,
                              histogram_plan *plan, void *on_device) {
    const size_t bytes = on_device != NULL ? job->bins.used * sizeof(uint64_t) : 0;
    for (size_t at = 0; at < bytes; at += UPLOAD_BYTES) {
        HR_TRY(call->context->backend->copy(
            call->context, (char *)on_device + at, (const char *)job->bins.starts + at,
            hr_min_u64(bytes - at, UPLOAD_BYTES), HR_HOST_TO_DEVICE, call->stream, call->error));
    }
    plan->params.bins.starts = on_device;
    const hr_piecework work = {
        .input = &job->input, .count = job->input.count, .queue = queue_piece, .state = plan};
    return hr_pieces_run(call, &work);
}

static hr_status queue_in_shared(const hr_call *call, const hr_histogram_job *job,
                                 histogram_plan *plan) {
    const hr_gpu *gpu = call->context->gpu;
    const hr_bins *bins = &job->bins;
    const bool is_alone = job->input.count <= LEAST_BLOCK_ITEMS;
    const bool uploads = bins->starts != NULL && bins->used > HR_HISTOGRAM_INLINE_STARTS;
    if (bins->starts != NULL && !uploads) {
        plan->params.has_inline_starts = true;
        memcpy(plan->params.inline_starts, bins->starts, bins->used * sizeof *bins->starts);
    }
    if (is_alone && !uploads) {
        return queue_pieces(call, job, plan, NULL);
    }
    hr_pad *pad = NULL;
    HR_TRY(hr_pad_take(gpu, call->stream, &pad, call->error));
    plan->params.totals = is_alone ? NULL : pad->zeros;
    return hr_pad_return(gpu, call->stream, pad,
                         queue_pieces(call, job, plan, uploads ? pad->scratch : NULL));
}

static hr_status queue_in_memory(const hr_call *call, const hr_histogram_job *job,
                                 histogram_plan *plan) {
    const hr_bins *bins = &job->bins;
    const size_t count_bytes = bins->count * sizeof(uint64_t);
    const size_t start_bytes = bins->starts != NULL ? bins->used * sizeof(uint64_t) : 0;
    const size_t relay_bytes = job->counts_device.kind == HR_DEVICE_CPU ? count_bytes : 0;
    char *scratch = NULL;
    HR_TRY(hr_check_working_memory(call, start_bytes + relay_bytes));
    HR_TRY(hr_context_allocate(call->context, start_bytes + relay_bytes, call->stream,
                               (void **)&scratch, call->error));
    plan->params.counts = relay_bytes > 0 ? (void *)(scratch + start_bytes) : job->counts;
    hr_status status = HR_CU(call->context->gpu->driver, call->error, cuMemsetD8Async,
                             plan->params.counts, 0, count_bytes, call->stream);
    if (status == HR_OK) {
        status = queue_pieces(call, job, plan, start_bytes > 0 ? scratch : NULL);
    }
    if (status == HR_OK && relay_bytes > 0) {
        status =
            call->context->backend->copy(call->context, job->counts, plan->params.counts,
                                         count_bytes, HR_DEVICE_TO_HOST, call->stream, call->error);
    }
    hr_context_release(call->context, scratch, start_bytes + relay_bytes, call->stream);
    return relay_bytes > 0 ? hr_wait_after(call, status) : status;
}

hr_status hr_histogram_cuda(const hr_call *call, const hr_histogram_job *job) {
    const hr_bins *bins = &job->bins;
    const bool is_small = job->input.count + bins->count <= LEAST_BLOCK_ITEMS / 4;
    histogram_plan plan = {.params = {.bins = *bins},
                           .launch = {.module = "histogram",
                                      .threads = is_small ? LEAST_THREADS : HR_HISTOGRAM_THREADS,
                                      .stream = call->stream}};
    const bool in_shared = plan_shared_memory(call->context->gpu, job->input.count, &plan);
    plan.launch.kernel = kernel_name(&bins->format, in_shared);
    if (!in_shared) {
        return queue_in_memory(call, job, &plan);
    }
    hr_result result;
    HR_TRY(hr_result_open(call, job->counts, bins->count * sizeof *job->counts, job->counts_device,
                          &result));
    plan.params.counts = result.address;
    return hr_result_close(call, &result, queue_in_shared(call, job, &plan));
}
