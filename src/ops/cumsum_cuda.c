/* Launches the kernels of cumsum.cu. Tiles follow from the count and the GPU's size, never from an
 * address, because the last bits of float sums do. */
#include "ops/cumsum.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "cuda/pad.h"
#include "ops/pieces.h"

_Static_assert(sizeof(hr_cumsum_board) <= HR_PAD_BYTES, "the board lies in the pad's zeros");

#define MOST_TILES ((uint64_t)HR_CUMSUM_MOST_GROUPS * HR_CUMSUM_GROUP_TILES)

#define KERNEL_NAME(name, input, sum, output) "cumsum_" #name,
static const char *const kernels[] = {HR_CUMSUM_KINDS(KERNEL_NAME)};

typedef struct launches {
    const hr_cumsum_job *job;
    uint64_t stretch_items;
    hr_pad *pad; /* NULL for a single tile */
    uint64_t done;
} launches;

/* One block takes all that it can, since it needs no other's sum. Otherwise the tiles grow with the
 * input once every multiprocessor has two. */
static uint64_t stretch_bytes(const hr_gpu *gpu, uint64_t output_bytes) {
    const uint64_t for_one_block = hr_divide_up(output_bytes, HR_CUMSUM_WARPS);
    const uint64_t wanted = for_one_block <= HR_CUMSUM_LONGEST_STRETCH
                                ? for_one_block
                                : for_one_block / 2 / gpu->multiprocessors;
    return hr_min_u64(hr_round_up(hr_max_u64(wanted, 1), HR_CUMSUM_STRETCH_STEP),
                      HR_CUMSUM_LONGEST_STRETCH);
}

/* Launches hand their sums on through two places in turn. */
static hr_status queue_piece(const hr_call *call, const hr_piece *piece, void *state) {
    launches *self = state;
    const hr_cumsum_job *job = self->job;
    const uint64_t tile_items = HR_CUMSUM_WARPS * self->stretch_items;
    uint64_t *carries = self->pad != NULL ? self->pad->scratch : NULL;
    for (uint64_t first = 0; first < piece->count; first += MOST_TILES * tile_items) {
        const uint64_t count = hr_min_u64(piece->count - first, MOST_TILES * tile_items);
        const bool is_last = piece->is_last && first + count == piece->count;
        const hr_cumsum_params params = {
            .input = (const char *)piece->input + first * job->input.element_bytes,
            .output = (char *)piece->output + first * job->output.element_bytes,
            .count = (uint32_t)count,
            .stretch_items = (uint32_t)self->stretch_items,
            .rules = job->rules,
            .board = self->pad != NULL ? self->pad->zeros : NULL,
            .carry_in = self->done > 0 ? carries + (self->done + 1) % 2 : NULL,
            .carry_out = is_last ? NULL : carries + self->done % 2,
        };
        const hr_launch launch = {"cumsum",
                                  kernels[job->kind],
                                  (uint32_t)hr_divide_up(count, tile_items),
                                  HR_CUMSUM_THREADS,
                                  0,
                                  call->stream};
        HR_TRY(hr_gpu_launch(call->context->gpu, &launch, &params, call->error));
        self->done++;
    }
    return HR_OK;
}

hr_status hr_cumsum_cuda(const hr_call *call, const hr_cumsum_job *job) {
    const hr_gpu *gpu = call->context->gpu;
    const uint64_t count = job->input.count;
    const uint64_t size = job->output.element_bytes;
    launches state = {job, stretch_bytes(gpu, count * size) / size, NULL, 0};
    const hr_piecework work = {.input = &job->input,
                               .output = &job->output,
                               .count = count,
                               .queue = queue_piece,
                               .state = &state};
    if (count <= HR_CUMSUM_WARPS * state.stretch_items) {
        return hr_pieces_run(call, &work);
    }
    HR_TRY(hr_pad_take(gpu, call->stream, &state.pad, call->error));
    return hr_pad_return(gpu, call->stream, state.pad, hr_pieces_run(call, &work));
}
