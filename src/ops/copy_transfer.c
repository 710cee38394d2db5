/* Copies between the host and the GPU, in the order of the host's memory. Elements travel in
 * batches of a few pinned slots: threads pack or unpack one batch while the other is on the bus.
 * Only the calling thread calls the driver, whose locks put threads to sleep. */
#include "ops/copy.h"

#include "context/tasks.h"
#include "core/error.h"
#include "core/uncached.h"
#include "ops/checks.h"
#include "ops/pieces.h"
#include "ops/result.h"

/* Pinning takes 0.6 ms for each MiB, once. With half of the usual slots, large copies take 15%
 * longer. Those of gigabytes gain another 10% from the most, as threads meet less often. */
#define USUAL_BATCH_SLOTS 4
#define MOST_BATCH_SLOTS 16
#define BYTES_FOR_SLOT (64 * HR_MIB)
/* In batches of this many slots, a line has left its core for the shared cache when the bus asks
 * for it. That spares memory a write and a read, and 15% of the time. Smaller batches are a third
 * slower unless they bypass the caches. */
#define LEAST_CACHED_SLOTS 8
#define SHARE_BYTES (128 * HR_KIB) /* a usual batch has four for each of 16 threads */
#define BOUNCE_BYTES (8 * HR_KIB)  /* stays in the L1 cache */
#define MADE_BYTES 256             /* so few that a maker's loads overlap the stores */
#define UNCACHED_ALIGNMENT 32
/* Up to here the driver's own staging of dense, pageable memory is as fast. */
#define MOST_DIRECT_BYTES (1 * HR_MIB)
#define HUGE_PAGE_BYTES (2 * HR_MIB)

typedef struct transfer {
    const hr_call *call;
    hr_flat host;
    hr_flat gpu;
    bool uploads;
    uint64_t bytes;
    uint64_t batch_slots;
    hr_slot *slots[2 * MOST_BATCH_SLOTS];
    void *scratch; /* one slot's worth on the GPU, if the elements are not dense there */
    uint64_t scratch_bytes;
    const hr_upload_maker *maker; /* of the bytes to upload, in place of `host` */
    atomic_bool maker_gave_up;
    uint64_t huge_pages;  /* that the host's elements span */
    uint64_t batch_start; /* of the one that the threads work on */
} transfer;

/* Places are in bytes of the dense sequence. */
static hr_slot *slot_at(const transfer *self, uint64_t place) {
    return self->slots[place / HR_SLOT_BYTES % (2 * self->batch_slots)];
}

static uint64_t batch_end(const transfer *self, uint64_t start) {
    return hr_min_u64(start + self->batch_slots * HR_SLOT_BYTES, self->bytes);
}

/* These two return false if the maker gives up. */

static bool pack_cached(const transfer *self, uint64_t start, uint64_t bytes, uint8_t *pinned) {
    const hr_upload_maker *maker = self->maker;
    if (maker == NULL) {
        const uint64_t size = self->host.element_bytes;
        hr_flat_gather(&self->host, start / size, bytes / size, pinned);
        return true;
    }
    for (uint64_t done = 0; done < bytes; done += MADE_BYTES) {
        if (!maker->make(maker->state, start + done, hr_min_u64(MADE_BYTES, bytes - done),
                         pinned + done)) {
            return false;
        }
    }
    return true;
}

static bool pack_uncached(const transfer *self, uint64_t start, uint64_t bytes, uint8_t *pinned) {
    const hr_simd simd = self->call->context->simd;
    const hr_upload_maker *maker = self->maker;
    uint64_t done = 0;
    if (maker == NULL && hr_flat_is_dense(&self->host)) {
        done = bytes - bytes % UNCACHED_ALIGNMENT;
        hr_stream_uncached(pinned, self->host.data + start, done, simd);
    }
    _Alignas(UNCACHED_ALIGNMENT) uint8_t bounce[BOUNCE_BYTES];
    for (uint64_t part = 0; done < bytes; done += part) {
        part = hr_min_u64(maker != NULL ? MADE_BYTES : BOUNCE_BYTES, bytes - done);
        if (maker == NULL) {
            const uint64_t size = self->host.element_bytes;
            hr_flat_gather(&self->host, (start + done) / size, part / size, bounce);
        } else if (!maker->make(maker->state, start + done, part, bounce)) {
            return false;
        }
        hr_stream_uncached(pinned + done, bounce, hr_round_up(part, UNCACHED_ALIGNMENT), simd);
    }
    return true;
}

static bool move_share(void *shared, uint64_t task, int32_t worker) {
    (void)worker;
    transfer *self = shared;
    const uint64_t start = self->batch_start + task * SHARE_BYTES;
    const uint64_t bytes = hr_min_u64(SHARE_BYTES, self->bytes - start);
    uint8_t *pinned = slot_at(self, start)->bytes + start % HR_SLOT_BYTES;
    if (!self->uploads) {
        const uint64_t size = self->host.element_bytes;
        hr_flat_scatter(&self->host, start / size, bytes / size, pinned);
        return true;
    }
    const bool is_packed = self->batch_slots >= LEAST_CACHED_SLOTS
                               ? pack_cached(self, start, bytes, pinned)
                               : pack_uncached(self, start, bytes, pinned);
    hr_uncached_fence();
    if (!is_packed) {
        atomic_store(&self->maker_gave_up, true);
    }
    return is_packed;
}

static hr_status queue_copy(const transfer *self, void *on_host, void *on_gpu, uint64_t bytes) {
    const hr_call *call = self->call;
    return call->context->backend->copy(
        call->context, self->uploads ? on_gpu : on_host, self->uploads ? on_host : on_gpu, bytes,
        self->uploads ? HR_HOST_TO_DEVICE : HR_DEVICE_TO_HOST, call->stream, call->error);
}

static hr_status queue_slot(const transfer *self, uint64_t start) {
    const uint64_t bytes = hr_min_u64(HR_SLOT_BYTES, self->bytes - start);
    uint8_t *pinned = slot_at(self, start)->bytes;
    if (self->scratch == NULL) {
        return queue_copy(self, pinned, self->gpu.data + start, bytes);
    }
    const uint64_t first = start / self->gpu.element_bytes;
    const uint64_t count = bytes / self->gpu.element_bytes;
    if (self->uploads) {
        HR_TRY(queue_copy(self, pinned, self->scratch, bytes));
        return hr_flat_scatter_cuda(self->call, &self->gpu, first, count, self->scratch);
    }
    HR_TRY(hr_flat_gather_cuda(self->call, &self->gpu, first, count, self->scratch));
    return queue_copy(self, pinned, self->scratch, bytes);
}

/* The event of a batch's first slot stands for all of them. */
static hr_status queue_batch(const transfer *self, uint64_t start) {
    const hr_call *call = self->call;
    for (uint64_t place = start; place < batch_end(self, start); place += HR_SLOT_BYTES) {
        HR_TRY(queue_slot(self, place));
    }
    return HR_CU(call->context->gpu->driver, call->error, cuEventRecord,
                 slot_at(self, start)->event, call->stream);
}

static hr_status move_batch_on_host(transfer *self, uint64_t start) {
    const hr_call quiet = hr_call_quietly(self->call);
    HR_TRY(HR_CU(quiet.context->gpu->driver, quiet.error, cuEventSynchronize,
                 slot_at(self, start)->event));
    self->batch_start = start;
    return hr_tasks_run(&quiet, hr_divide_up(batch_end(self, start) - start, SHARE_BYTES),
                        move_share, self);
}

static bool touch_page(void *shared, uint64_t page, int32_t worker) {
    const transfer *self = shared;
    *hr_flat_element(&self->host, self->host.count / self->huge_pages * page) = 0;
    (void)worker;
    return true;
}

/* A batch covers only a few huge pages. In a fresh destination most threads would wait while a few
 * clear them, which takes four times as long as the bus. */
static hr_status touch_destination(transfer *self) {
    const hr_flat *host = &self->host;
    const uint64_t span = (uint64_t)(hr_flat_element(host, host->count - 1) - host->data);
    self->huge_pages = hr_min_u64(span / HUGE_PAGE_BYTES, host->count);
    const hr_call quiet = hr_call_quietly(self->call);
    return hr_tasks_run(&quiet, self->huge_pages, touch_page, self);
}

static hr_status run_batches(transfer *self) {
    if (!self->uploads) {
        HR_TRY(queue_batch(self, 0));
        HR_TRY(touch_destination(self));
    }
    for (uint64_t start = 0; start < self->bytes; start = batch_end(self, start)) {
        const uint64_t end = batch_end(self, start);
        if (!self->uploads && end < self->bytes) {
            HR_TRY(queue_batch(self, end));
        }
        HR_TRY(move_batch_on_host(self, start));
        if (atomic_load(&self->maker_gave_up)) {
            self->bytes = start;
            return HR_OK;
        }
        if (self->uploads) {
            HR_TRY(queue_batch(self, start));
        }
        HR_TRY(hr_call_progress(self->call, end, self->bytes, self->call->error));
    }
    return HR_OK;
}

static hr_status run_staged(transfer *self) {
    const hr_call *call = self->call;
    hr_context *context = call->context;
    const uint64_t useful =
        hr_min_u64(hr_max_u64(self->bytes / BYTES_FOR_SLOT, USUAL_BATCH_SLOTS), MOST_BATCH_SLOTS);
    self->batch_slots = hr_min_u64(call->host_limit / (2 * HR_SLOT_BYTES), useful);
    const uint64_t slot_count =
        hr_min_u64(2 * self->batch_slots, hr_divide_up(self->bytes, HR_SLOT_BYTES));
    self->scratch_bytes = hr_flat_is_dense(&self->gpu) ? 0 : hr_min_u64(self->bytes, HR_SLOT_BYTES);
    hr_status status = hr_call_allocate(call, self->scratch_bytes, &self->scratch);
    for (uint64_t i = 0; status == HR_OK && i < slot_count; i++) {
        status = hr_slot_take(context->gpu, &self->slots[i], call->error);
    }
    if (status == HR_OK) {
        status = run_batches(self);
    }
    hr_call_release(call, self->scratch, self->scratch_bytes);
    status = hr_wait_after(call, status);
    for (uint64_t i = 0; i < slot_count; i++) {
        hr_slot_return(context->gpu, self->slots[i]);
    }
    return status;
}

static bool is_pinned(const transfer *self) {
    hr_context *context = self->call->context;
    return context->backend->holds(context, self->host.data);
}

hr_status hr_copy_transfer(const hr_call *call, const hr_view *source, const hr_view *destination) {
    transfer self = {.call = call, .uploads = source->device.kind == HR_DEVICE_CPU};
    hr_flat_pair(self.uploads ? source : destination, self.uploads ? destination : source,
                 &self.host, &self.gpu);
    self.bytes = self.host.count * self.host.element_bytes;
    if (hr_flat_is_dense(&self.host) && hr_flat_is_dense(&self.gpu) &&
        (self.bytes <= MOST_DIRECT_BYTES || call->host_limit < 2 * HR_SLOT_BYTES ||
         is_pinned(&self))) {
        return hr_wait_after(call, queue_copy(&self, self.host.data, self.gpu.data, self.bytes));
    }
    HR_TRY(hr_check_working_memory(call, 2 * HR_SLOT_BYTES));
    if (is_pinned(&self)) {
        HR_TRY(hr_wait_after(call, HR_OK)); /* work on the stream may still be writing it */
    }
    return run_staged(&self);
}

hr_status hr_upload_made(const hr_call *call, const hr_upload_maker *maker, void *to,
                         uint64_t *bytes) {
    const int64_t extent = (int64_t)*bytes;
    const hr_view destination = {to, call->context->device, HR_UINT8, 1, &extent, NULL};
    transfer self = {.call = call, .uploads = true, .bytes = *bytes, .maker = maker};
    hr_flat_in_c_order(&destination, &self.gpu);
    const hr_status status = run_staged(&self);
    *bytes = self.bytes;
    return status;
}
