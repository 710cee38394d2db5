/* Launches the kernels of histogram.cu. */
#include "ops/histogram.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/pad.h"
#include "ops/checks.h"
#include "ops/histogram_params.h"
#include "ops/kinds.h"
#include "ops/pieces.h"
#include "ops/result.h"

/* The pad has a total for each, and then the count of arrivals. */
#define MAX_SHARED_BINS (HR_PAD_BYTES / sizeof(uint64_t) - 1)
/* A block counts this many in less time than it takes to merge with another. */
#define LEAST_BLOCK_ITEMS 8192
/* Shares are about equal, so a block's 32-bit counters cannot overflow. */
#define MOST_BLOCK_ITEMS ((uint64_t)1 << 31)
#define SWEEP_ITEMS ((uint64_t)1 << 14) /* for each multiprocessor */
/* The driver takes this much pageable memory at once without waiting for the stream, until its own
 * buffer is full: 0.8 MB in all went through, and 8 MB did not. */
#define UPLOAD_BYTES (64 * HR_KIB)

enum {
    CELLS_PER_BIN = 4,
    ITEMS_PER_CELL = 16, /* a cell of the directory costs as much to make as these do to search */
    LEAST_SPARE_WORDS = 1024,
    LEAST_THREADS = 256,
    /* On an H200, counting in memory takes as long as 9 sweeps, or 5 for 64-bit items. */
    MOST_SWEEPS = 9,
    MOST_WIDE_SWEEPS = 5
};

typedef struct histogram_plan {
    hr_histogram_params params;
    hr_launch launch;
    bool is_empty; /* no key lies in the bins of this sweep */
} histogram_plan;

static const char *kernel_name(const hr_key_format *format, bool in_shared) {
    static const char *const for_shared[] = HR_KIND_NAMES("histogram");
    static const char *const for_memory[] = HR_KIND_NAMES("histogram_many");
    return (in_shared ? for_shared : for_memory)[hr_kind_of(format)];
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

static uint64_t words_per_bin(const hr_bins *bins) {
    return bins->format.bytes == sizeof(uint64_t) ? 3 : 2;
}

/* The most bins of one sweep over the input. */
static uint64_t sweep_capacity(const hr_gpu *gpu, const hr_bins *bins) {
    const uint64_t spare = bins->format.bytes == 1 ? HR_HISTOGRAM_BYTE_WORDS : LEAST_SPARE_WORDS;
    const uint64_t words = gpu->max_shared_bytes / sizeof(uint32_t) - spare - 1;
    return hr_min_u64(words / words_per_bin(bins), MAX_SHARED_BINS);
}

/* Narrows the bins to the used ones from `first` to before `end`. */
static void plan_sweep(const hr_bins *all, uint64_t first, uint64_t end, histogram_plan *plan) {
    hr_bins *bins = &plan->params.bins;
    plan->params.first_bin = first;
    bins->used = end - first;
    bins->count = (end < all->used ? end : all->count) - first;
    bins->low_key = hr_bin_start(all, first);
    plan->is_empty = end < all->used && hr_bin_start(all, end) == bins->low_key;
    bins->high_key = end < all->used ? hr_bin_start(all, end) - !plan->is_empty : all->high_key;
    const double moved = all->ruler.by_value ? 0 : (double)(bins->low_key - all->low_key);
    bins->ruler.bias = all->ruler.bias + moved * all->ruler.scale - (double)first;
}

static void plan_shared_memory(const hr_gpu *gpu, uint64_t items, histogram_plan *plan) {
    hr_histogram_params *params = &plan->params;
    const hr_bins *bins = &params->bins;
    const uint64_t table_words = bins->used * words_per_bin(bins) + 1;
    const uint64_t room = gpu->max_shared_bytes / sizeof(uint32_t) - table_words;
    const uint64_t worthwhile = items / block_count(gpu, items) / ITEMS_PER_CELL + 1;
    params->directory_cells =
        (uint32_t)hr_min_u64(hr_min_u64(CELLS_PER_BIN * bins->used, worthwhile), room);
    params->comb = bins->format.bytes == 2 ? comb_for(bins, room) : (hr_comb){0};
    params->spare_words =
        bins->format.bytes == 1
            ? HR_HISTOGRAM_BYTE_WORDS
            : (uint32_t)hr_max_u64(params->directory_cells, 3 * params->comb.teeth + 1);
    plan->launch.shared_bytes = (uint32_t)((table_words + params->spare_words) * sizeof(uint32_t));
}

static hr_status queue_piece(const hr_call *call, const hr_piece *piece, void *state) {
    histogram_plan *plan = state;
    hr_histogram_params *params = &plan->params;
    params->data = piece->input;
    params->length = plan->is_empty ? 0 : piece->count;
    params->arrivals = params->totals != NULL && piece->is_last
                           ? (uint32_t *)(params->totals + MAX_SHARED_BINS)
                           : NULL;
    plan->launch.blocks = block_count(call->context->gpu, piece->count);
    return hr_gpu_launch(call->context->gpu, &plan->launch, params, call->error);
}

static hr_status queue_pieces(const hr_call *call, const hr_histogram_job *job,
                              histogram_plan *plan) {
    const hr_piecework work = {
        .input = &job->input, .count = job->input.count, .queue = queue_piece, .state = plan};
    return hr_pieces_run(call, &work);
}

static hr_status upload_edges(const hr_call *call, void *to, const uint64_t *edges,
                              uint64_t count) {
    const size_t bytes = count * sizeof *edges;
    for (size_t at = 0; at < bytes; at += UPLOAD_BYTES) {
        HR_TRY(call->context->backend->copy(
            call->context, (char *)to + at, (const char *)edges + at,
            hr_min_u64(bytes - at, UPLOAD_BYTES), HR_HOST_TO_DEVICE, call->stream, call->error));
    }
    return HR_OK;
}

/* `pad` is NULL only if one block, with its parameters, does it all. */
static hr_status queue_sweeps(const hr_call *call, const hr_histogram_job *job,
                              histogram_plan *plan, const hr_pad *pad, uint64_t *counts) {
    const hr_gpu *gpu = call->context->gpu;
    const hr_bins *all = &job->bins;
    hr_histogram_params *params = &plan->params;
    const uint64_t length =
        hr_divide_up(all->used, hr_divide_up(all->used, sweep_capacity(gpu, all)));
    params->totals = pad != NULL && job->input.count > LEAST_BLOCK_ITEMS ? pad->zeros : NULL;
    for (uint64_t first = 0; first < all->used; first += length) {
        plan_sweep(all, first, hr_min_u64(first + length, all->used), plan);
        plan_shared_memory(gpu, job->input.count, plan);
        params->counts = counts + first;
        params->has_inline_edges = all->edges != NULL && all->used <= HR_HISTOGRAM_INLINE_EDGES;
        if (params->has_inline_edges) {
            memcpy(params->inline_edges, all->edges, all->used * sizeof *all->edges);
        } else if (all->edges != NULL && pad != NULL) {
            HR_TRY(upload_edges(call, pad->scratch, all->edges + first, params->bins.used));
            params->bins.edges = pad->scratch;
        }
        HR_TRY(queue_pieces(call, job, plan));
    }
    return HR_OK;
}

static hr_status queue_in_shared(const hr_call *call, const hr_histogram_job *job,
                                 histogram_plan *plan, uint64_t *counts) {
    const hr_gpu *gpu = call->context->gpu;
    if (job->input.count <= LEAST_BLOCK_ITEMS &&
        (job->bins.edges == NULL || job->bins.used <= HR_HISTOGRAM_INLINE_EDGES)) {
        return queue_sweeps(call, job, plan, NULL, counts);
    }
    hr_pad *pad = NULL;
    HR_TRY(hr_pad_take(gpu, call->stream, &pad, call->error));
    return hr_pad_return(gpu, call->stream, pad, queue_sweeps(call, job, plan, pad, counts));
}

/* `scratch` has room for the given edges. */
static hr_status queue_in_memory(const hr_call *call, const hr_histogram_job *job,
                                 histogram_plan *plan, void *scratch) {
    const hr_bins *bins = &job->bins;
    if (bins->edges != NULL) {
        HR_TRY(upload_edges(call, scratch, bins->edges, bins->used));
        plan->params.bins.edges = scratch;
    }
    HR_TRY(HR_CU(call->context->gpu->driver, call->error, cuMemsetD8Async, plan->params.counts, 0,
                 bins->count * sizeof *job->counts, call->stream));
    return queue_pieces(call, job, plan);
}

/* Atomics must not cross to pinned memory, so counts for the host are made in scratch. */
static hr_status count_in_memory(const hr_call *call, const hr_histogram_job *job,
                                 histogram_plan *plan) {
    const hr_bins *bins = &job->bins;
    const uint64_t edges = bins->edges != NULL ? bins->used : 0;
    const uint64_t relayed = job->counts_device.kind == HR_DEVICE_CPU ? bins->count : 0;
    const size_t bytes = (edges + relayed) * sizeof(uint64_t);
    void *scratch = NULL;
    HR_TRY(hr_check_working_memory(call, bytes));
    HR_TRY(hr_call_allocate(call, bytes, &scratch));
    plan->params.counts = relayed > 0 ? (uint64_t *)scratch + edges : job->counts;
    hr_status status = queue_in_memory(call, job, plan, scratch);
    if (status == HR_OK && relayed > 0) {
        status = call->context->backend->copy(call->context, job->counts, plan->params.counts,
                                              relayed * sizeof(uint64_t), HR_DEVICE_TO_HOST,
                                              call->stream, call->error);
    }
    hr_call_release(call, scratch, bytes);
    return relayed > 0 ? hr_wait_after(call, status) : status;
}

hr_status hr_histogram_cuda(const hr_call *call, const hr_histogram_job *job) {
    const hr_bins *bins = &job->bins;
    const uint64_t items = job->input.count;
    /* Every block fills and empties its tables in every sweep, which takes items to repay. */
    const uint64_t sweeps =
        hr_min_u64(items / (call->context->gpu->multiprocessors * SWEEP_ITEMS) + 1,
                   bins->format.bytes == 8 ? MOST_WIDE_SWEEPS : MOST_SWEEPS);
    const bool in_shared = bins->count <= sweeps * sweep_capacity(call->context->gpu, bins);
    const bool is_small = items + bins->count <= LEAST_BLOCK_ITEMS / 4;
    histogram_plan plan = {.params = {.bins = *bins},
                           .launch = {.module = "histogram",
                                      .kernel = kernel_name(&bins->format, in_shared),
                                      .threads = is_small ? LEAST_THREADS : HR_HISTOGRAM_THREADS,
                                      .stream = call->stream}};
    if (!in_shared) {
        return count_in_memory(call, job, &plan);
    }
    hr_result result;
    HR_TRY(hr_result_open(call, job->counts, bins->count * sizeof *job->counts, job->counts_device,
                          &result));
    return hr_result_close(call, &result, queue_in_shared(call, job, &plan, result.address));
}
