/* Batches are decoded by kernels. Streamed tiles are decoded by CPU threads into pinned slots, from
 * which a kernel restores them. */
#include "loader/halves.h"

#include "codecs/split_cuda.h"
#include "core/error.h"
#include "loader/packed.h"
#include "loader/phases.h"
#include "loader/streamed.h"
#include "loader/transfer.h"

/* A batch that fits one slot leaves little to decode after the last copy, but the lanes together
 * still need a few tiles for every multiprocessor. Where chunks go round the lanes more than twice
 * that end matters less, and they get the seven each that the inflate kernel has room for. An LZF
 * chunk occupies only a warp, and its ring leaves room for twice as many. */
static size_t least_tiles(const hr_gpu *gpu, const hr_plan *plan) {
    const size_t multiprocessors = gpu->multiprocessors;
    const bool is_long =
        plan->crop != NULL && hr_grid_tile_count(&plan->grid) > 2 * multiprocessors * HR_MOST_LANES;
    return plan->has_lzf ? 2 * multiprocessors : is_long ? multiprocessors : multiprocessors / 2;
}

hr_batch_policy hr_load_policy_cuda(const hr_call *call, const hr_plan *plan) {
    const uint64_t memory = hr_buffer_share(call->device_limit);
    return (hr_batch_policy){
        .scratch = hr_decode_cuda_scratch,
        .least_tiles = least_tiles(call->context->gpu, plan),
        .enough_bytes = HR_SLOT_BYTES / 16 * 15,
        .enough_pixels = 4 * HR_MIB,
        .most_memory = memory / HR_MOST_LANES - HR_WORKSPACE_SLACK,
        .largest_tile =
            hr_min_u64(memory - sizeof(hr_tile) - HR_WORKSPACE_SLACK, HR_GPU_MAX_TILE_BYTES),
        /* A Rice tile is one serial stream, and a CPU core follows it faster than a GPU does. */
        .longest_rice_tile = hr_grid_tile_count(&plan->grid) == 1 ? 0 : HR_GPU_MAX_RICE_PIXELS,
        .host_limit = call->host_limit,
        .beside_host_tile = HR_STRETCH_BYTES + HR_DECODER_BYTES + HR_SLOT_BYTES,
        .has_host_batches = true,
        .smallest_split = hr_split_threshold(call->context->gpu, hr_grid_tile_count(&plan->grid)),
    };
}

typedef struct cuda_load {
    hr_crew *crew;
    const hr_window *window;
    hr_workspace workspace;
    hr_engine engine;
    hr_slot *slots[HR_MOST_SLOTS];
} cuda_load;

/* A worker's own slot, where a stretch lies behind its description. */
typedef struct slot_sink {
    const hr_workspace *workspace;
    hr_slot **slot;
    void *stream;
} slot_sink;

#define STRETCH_START hr_round_up(sizeof(hr_tile), HR_GPU_ALIGNMENT)

static hr_status lend_slot(void *state, uint8_t **values, hr_error *error) {
    const slot_sink *sink = state;
    const hr_gpu *gpu = sink->workspace->gpu;
    HR_TRY(*sink->slot == NULL
               ? hr_slot_take(gpu, sink->slot, error)
               : HR_CU(gpu->driver, error, cuEventSynchronize, (*sink->slot)->event));
    *values = (*sink->slot)->bytes + STRETCH_START;
    return HR_OK;
}

static hr_status restore_slot(void *state, const hr_job *job, const hr_tile *stretch,
                              hr_error *error) {
    const slot_sink *sink = state;
    const hr_gpu *gpu = sink->workspace->gpu;
    const hr_slot *slot = *sink->slot;
    hr_tile *described = (hr_tile *)slot->bytes;
    *described = *stretch;
    described->offset = STRETCH_START;
    hr_decode_params params = hr_workspace_params(sink->workspace, job);
    params.tiles = described;
    params.tile_count = 1;
    params.encoded = slot->bytes;
    HR_TRY(hr_workspace_decode(sink->workspace, job, &params, 1U << HR_CODEC_NONE, sink->stream,
                               error));
    return HR_CU(gpu->driver, error, cuEventRecord, slot->event, sink->stream);
}

static void work_on_streamed(void *shared, int32_t worker) {
    cuda_load *load = shared;
    const hr_workspace *workspace = &load->workspace;
    hr_error error;
    if (hr_gpu_enter(workspace->gpu, &error) != HR_OK) {
        hr_crew_fail(load->crew, 0, &error);
        return;
    }
    slot_sink state = {workspace, &load->slots[worker],
                       workspace->lanes[(size_t)worker % workspace->lane_count]->stream};
    const hr_stretch_sink sink = {lend_slot, restore_slot, HR_SLOT_BYTES - STRETCH_START, &state};
    hr_streamed_work(load->crew, worker, load->window, &sink);
    hr_gpu_leave(workspace->gpu);
}

static hr_status queue_window(cuda_load *load) {
    hr_crew *crew = load->crew;
    const hr_window *window = load->window;
    const uint64_t memory = hr_buffer_share(crew->call->host_limit);
    const uint64_t width = hr_streamed_width(window, memory, HR_SLOT_BYTES);
    const size_t slot_count =
        hr_min_u64(memory / (HR_SLOT_BYTES + HR_BYTES_BESIDE_SLOT), HR_MOST_SLOTS);
    HR_TRY(hr_engine_open(&load->engine, &load->workspace));
    HR_TRY(crew->call->phase_times != NULL && window->batch_count > 0
               ? hr_time_batches(crew, &load->workspace, &load->engine, load->slots, slot_count)
               : hr_transfer_batches(crew, &load->engine, window, load->slots, slot_count));
    if (window->host_batch_count > 0) {
        HR_TRY(hr_workspace_wait(&load->workspace, HR_OK));
        HR_TRY(hr_pack_batches(crew, &load->workspace, load->slots, slot_count));
    }
    if (window->streamed_count == 0) {
        return HR_OK;
    }
    HR_TRY(hr_workspace_wait(&load->workspace, HR_OK)); /* for the slots, and the caller's stream */
    return hr_crew_run(crew, window->streamed_count, hr_min_u64(width, slot_count),
                       work_on_streamed, load);
}

static hr_status load_window(hr_crew *crew, const hr_window *window, uint64_t engine_room,
                             bool *blames_engine) {
    const hr_call *call = crew->call;
    cuda_load load = {.crew = crew, .window = window};
    hr_status status = hr_workspace_open(&load.workspace, call, window,
                                         hr_buffer_share(call->device_limit), engine_room);
    if (status == HR_OK) {
        status = queue_window(&load);
    }
    status = hr_workspace_wait(&load.workspace, status);
    crew->kernels_gave_up = load.workspace.fault == HR_FAULT_TINY_BLOCKS;
    for (size_t slot = HR_MOST_SLOTS; slot-- > 0;) {
        hr_slot_return(call->context->gpu, load.slots[slot]);
    }
    *blames_engine = load.engine.tiles > 0 && load.workspace.fault != HR_FAULT_NONE;
    crew->engine_tiles += status == HR_OK ? load.engine.tiles : 0;
    crew->engine_bytes += status == HR_OK ? load.engine.bytes : 0;
    hr_engine_close(&load.engine);
    hr_workspace_close(&load.workspace);
    return status;
}

/* What the engine has failed on goes to the kernels, which name the damage if there is any. */
hr_status hr_load_window_cuda(hr_crew *crew, const hr_window *window) {
    const hr_call *call = crew->call;
    uint64_t room = 0;
    HR_TRY(hr_engine_room(call, window, hr_buffer_share(call->device_limit), &room));
    const uint64_t done_before = atomic_load(&crew->done_pixels);
    bool blames_engine = false;
    const hr_status status = load_window(crew, window, room, &blames_engine);
    if (!blames_engine || call->decompression == HR_DECOMPRESSION_HARDWARE) {
        return status;
    }
    atomic_store(&crew->done_pixels, done_before);
    return load_window(crew, window, 0, &blames_engine);
}
