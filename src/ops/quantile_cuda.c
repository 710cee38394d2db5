/* Launches the kernels of quantile.cu. How many passes they make follows from the type and the
 * number of quantiles, so nothing has to be read back in between. */
#include "ops/quantile.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/pad.h"
#include "ops/pieces.h"
#include "ops/quantile_params.h"
#include "ops/result.h"

/* One block reads this many in less time than a launch for each pass would add. */
#define LONE_BLOCK_ITEMS 32768
#define LEAST_BLOCK_ITEMS 16384
/* Shares are about equal, so a block's 32-bit counters cannot overflow. */
#define MOST_BLOCK_ITEMS ((uint64_t)1 << 31)

enum {
    LEAST_THREADS = HR_QUANTILE_TARGETS,
    ITEMS_PER_THREAD = 16, /* with fewer, more threads only make the barriers slower */
    /* A lone block's pass costs about as much as its counters do. */
    LONE_BLOCK_BITS = 11,
    LEAST_DIGIT_BITS = 5 /* so that no thread's run of counters has two leaders' */
};

typedef struct quantile_plan {
    hr_quantile_params params;
    hr_launch launch;
} quantile_plan;

static uint32_t shared_bytes(uint32_t counter_bits) {
    return (uint32_t)(sizeof(hr_quantile_shared) + ((1U << counter_bits) + 1) * sizeof(uint32_t));
}

static uint64_t later_passes(uint32_t key_bits, uint32_t counter_bits, uint32_t target_bits) {
    return hr_divide_up(key_bits - counter_bits, hr_max_u64(counter_bits - target_bits, 1));
}

/* The fewest passes that fit, and then the fewest counters that keep them so few. */
static void plan_digits(const hr_gpu *gpu, quantile_plan *plan) {
    hr_quantile_params *params = &plan->params;
    const uint32_t key_bits = 8 * params->rules.format.bytes;
    const uint32_t target_bits = 31 - (uint32_t)__builtin_clz(2 * params->target_count - 1);
    const uint32_t least = target_bits + LEAST_DIGIT_BITS;
    uint32_t bits = params->totals == NULL ? (uint32_t)hr_max_u64(LONE_BLOCK_BITS, least)
                                           : HR_QUANTILE_MOST_BITS;
    while (bits > key_bits || shared_bytes(bits) > gpu->max_shared_bytes) {
        bits--;
    }
    while (bits > least && later_passes(key_bits, bits - 1, target_bits) ==
                               later_passes(key_bits, bits, target_bits)) {
        bits--;
    }
    params->counter_bits = bits;
    params->digit_bits = bits - target_bits;
    plan->launch.shared_bytes = shared_bytes(bits);
}

static uint32_t block_threads(uint64_t items) {
    uint32_t threads = LEAST_THREADS;
    while (threads < HR_QUANTILE_THREADS && (uint64_t)threads * ITEMS_PER_THREAD < items) {
        threads *= 2;
    }
    return threads;
}

static hr_status queue_piece(const hr_call *call, const hr_piece *piece, void *state) {
    const hr_gpu *gpu = call->context->gpu;
    quantile_plan *plan = state;
    hr_quantile_params *params = &plan->params;
    params->data = piece->input;
    params->length = piece->count;
    if (params->totals != NULL) {
        const uint64_t waves = hr_divide_up(piece->count, gpu->multiprocessors * MOST_BLOCK_ITEMS);
        plan->launch.blocks = (uint32_t)hr_min_u64(hr_divide_up(piece->count, LEAST_BLOCK_ITEMS),
                                                   waves * gpu->multiprocessors);
        params->arrivals =
            piece->is_last ? (uint32_t *)(params->totals + (1 << HR_QUANTILE_MOST_BITS)) : NULL;
    }
    return hr_gpu_launch(gpu, &plan->launch, params, call->error);
}

static hr_status queue_passes(const hr_call *call, const hr_quantile_job *job,
                              quantile_plan *plan) {
    hr_quantile_params *params = &plan->params;
    const hr_piecework work = {
        .input = &job->input, .count = job->input.count, .queue = queue_piece, .state = plan};
    params->open_bits = 8 * job->rules.format.bytes;
    for (uint32_t bits = params->counter_bits;; bits = params->digit_bits) {
        HR_TRY(hr_pieces_run(call, &work));
        if (params->totals == NULL || params->open_bits <= bits) {
            return HR_OK;
        }
        params->open_bits -= bits;
    }
}

static hr_status queue_batches(const hr_call *call, const hr_quantile_job *job, const hr_pad *pad,
                               hr_scalar *quantiles) {
    static const char *const kernels[] = {"quantile_8", "quantile_16", "quantile_32",
                                          "quantile_64"};
    const uint64_t length = job->input.count;
    quantile_plan plan = {.params = {.whole_length = length,
                                     .totals = pad != NULL ? pad->zeros : NULL,
                                     .selection = pad != NULL ? pad->scratch : NULL,
                                     .rules = job->rules},
                          .launch = {.module = "quantile",
                                     .kernel = kernels[__builtin_ctz(job->rules.format.bytes)],
                                     .blocks = 1,
                                     .threads = block_threads(length),
                                     .stream = call->stream}};
    for (uint64_t first = 0; first < job->count; first += HR_QUANTILE_BATCH) {
        const uint32_t count = (uint32_t)hr_min_u64(job->count - first, HR_QUANTILE_BATCH);
        memcpy(plan.params.q, job->q + first, count * sizeof *job->q);
        plan.params.quantiles = quantiles + first;
        plan.params.target_count = hr_method_interpolates(job->rules.method) ? 2 * count : count;
        plan_digits(call->context->gpu, &plan);
        HR_TRY(queue_passes(call, job, &plan));
    }
    return HR_OK;
}

static hr_status queue_quantiles(const hr_call *call, const hr_quantile_job *job,
                                 hr_scalar *quantiles) {
    if (job->input.count <= LONE_BLOCK_ITEMS) {
        return queue_batches(call, job, NULL, quantiles);
    }
    hr_pad *pad = NULL;
    HR_TRY(hr_pad_take(call->context->gpu, call->stream, &pad, call->error));
    return hr_pad_return(call->context->gpu, call->stream, pad,
                         queue_batches(call, job, pad, quantiles));
}

hr_status hr_quantile_cuda(const hr_call *call, const hr_quantile_job *job) {
    hr_result result;
    HR_TRY(hr_result_open(call, job->quantiles, job->count * sizeof *job->quantiles,
                          call->result_device, &result));
    return hr_result_close(call, &result, queue_quantiles(call, job, result.address));
}
