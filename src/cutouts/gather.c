#include "cutouts/gather.h"

#include "core/error.h"
#include "cuda/kernels.h"
#include "ops/result.h"

#include <stdlib.h>
#include <string.h>

#define WARP_THREADS 32U
#define MOST_WAVES 16U /* of resident blocks; later units are taken in a loop */

hr_status hr_gatherer_open(hr_gatherer *gatherer, const hr_call *call, const hr_boxes *boxes,
                           const hr_tiling *tiling, void *result, uint64_t memory) {
    const size_t each = hr_cut_bytes(tiling);
    *gatherer = (hr_gatherer){.call = call,
                              .boxes = boxes,
                              .capacity = hr_min_u64(memory / each, (uint64_t)boxes->given.count),
                              .params = {.result = result, .tiling = *tiling}};
    gatherer->params.cuts = gatherer->cuts = malloc(gatherer->capacity * each);
    return gatherer->cuts != NULL ? HR_OK : HR_FAIL_MEMORY(call->error);
}

void hr_gatherer_close(hr_gatherer *gatherer) {
    free(gatherer->cuts);
}

static hr_status upload_and_launch(const hr_call *call, hr_gather_params params, uint8_t *tables,
                                   size_t cut_bytes, size_t slot_bytes) {
    hr_context *context = call->context;
    const hr_gpu *gpu = context->gpu;
    HR_TRY(context->backend->copy(context, tables, params.cuts, cut_bytes, HR_HOST_TO_DEVICE,
                                  call->stream, call->error));
    HR_TRY(context->backend->copy(context, tables + cut_bytes, params.pool.slots, slot_bytes,
                                  HR_HOST_TO_DEVICE, call->stream, call->error));
    params.cuts = tables;
    params.pool.slots = (const uint32_t *)(tables + cut_bytes);
    const uint64_t resident = (uint64_t)gpu->multiprocessors * gpu->threads_per_multiprocessor;
    const uint64_t threads = hr_min_u64(params.unit_count * WARP_THREADS, MOST_WAVES * resident);
    const uint32_t blocks = (uint32_t)hr_divide_up(threads, HR_GATHER_THREADS);
    const hr_launch launch = {"gather", "hr_gather_boxes", blocks, HR_GATHER_THREADS,
                              0,        call->stream};
    return hr_gpu_launch(gpu, &launch, &params, call->error);
}

static hr_status gather_cuda(const hr_call *call, const hr_gather_params *params) {
    const size_t cut_bytes = params->cut_count * hr_cut_bytes(&params->tiling);
    const size_t slot_bytes = params->pool.tile_count * sizeof *params->pool.slots;
    void *tables = NULL;
    HR_TRY(hr_call_allocate(call, cut_bytes + slot_bytes, &tables));
    const hr_status status = upload_and_launch(call, *params, tables, cut_bytes, slot_bytes);
    hr_call_release(call, tables, cut_bytes + slot_bytes);
    return hr_wait_after(call, status);
}

/* Lists as many of the next boxes as there is room for. */
static void list_cuts(hr_gatherer *gatherer, const hr_region *region, hr_box_cursor *cursor) {
    hr_gather_params *params = &gatherer->params;
    const uint32_t ndim = params->tiling.ndim;
    params->unit_count = 0;
    for (params->cut_count = 0; params->cut_count < gatherer->capacity; params->cut_count++) {
        const hr_selection *box = hr_boxes_next(gatherer->boxes, region, cursor);
        if (box == NULL) {
            return;
        }
        uint8_t *place = gatherer->cuts + params->cut_count * hr_cut_bytes(&params->tiling);
        *(hr_cut *)place = (hr_cut){params->unit_count, box->origin};
        memcpy(place + sizeof(hr_cut), box->spans, ndim * sizeof *box->spans);
        const hr_units units = hr_units_of(box->spans, ndim);
        params->unit_count += hr_divide_up(units.rows, units.rows_each) * units.strips;
    }
}

hr_status hr_gather(hr_gatherer *gatherer, const hr_tile_pool *pool, const hr_region *region) {
    const hr_call *call = gatherer->call;
    hr_gather_params *params = &gatherer->params;
    params->pool = *pool;
    for (hr_box_cursor cursor = {0};;) {
        list_cuts(gatherer, region, &cursor);
        if (params->cut_count == 0) {
            return HR_OK;
        }
        HR_TRY(call->context->gpu != NULL ? gather_cuda(call, params)
                                          : hr_gather_cpu(call, params));
    }
}
