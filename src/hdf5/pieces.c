/* What the codecs cannot decode, libhdf5 reads a piece at a time. A piece is made of whole chunks,
 * so that each is decoded once; between pieces other threads get their turn, and the caller may
 * cancel. */
#include "hdf5/routes.h"

#include "core/free_memory.h"
#include "core/poll.h"

#include <headrace/copy.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (4 * HR_MIB) /* some tens of milliseconds with the slower filters */

typedef struct piece {
    hsize_t start[H5S_MAX_RANK];
    hsize_t extent[H5S_MAX_RANK];
    uint64_t longest[H5S_MAX_RANK];
    void *buffer;
} piece;

static uint64_t chunk_extent(const hr_h5_box *box, int32_t axis) {
    return box->about->info.chunk_shape != NULL ? (uint64_t)box->about->chunk_shape[axis] : 1;
}

/* Returns the most bytes that a piece has. */
static uint64_t choose_shape(const hr_h5_box *box, piece *part) {
    const hr_hdf5_dataset *info = &box->about->info;
    const uint64_t size = hr_dtype_size(info->dtype);
    const uint64_t wanted = hr_min_u64(PIECE_BYTES, box->call->host_limit / 8);
    uint64_t chunks_left = wanted / size / box->about->chunk_elements;
    uint64_t bytes = size;
    for (int32_t axis = info->ndim; axis-- > 0;) {
        const uint64_t step = chunk_extent(box, axis);
        const uint64_t chunks =
            hr_max_u64(1, hr_min_u64(chunks_left, hr_h5_steps_touched(box, axis, step)));
        chunks_left /= chunks;
        part->longest[axis] = chunks * step;
        bytes *= hr_min_u64(part->longest[axis], box->extent[axis]);
    }
    return bytes;
}

static void start_at(const hr_h5_box *box, piece *part, int32_t axis, uint64_t start) {
    part->start[axis] = start;
    part->extent[axis] = hr_min_u64(part->longest[axis] - start % chunk_extent(box, axis),
                                    box->start[axis] + box->extent[axis] - start);
}

static void advance(const hr_h5_box *box, piece *part) {
    for (int32_t axis = box->about->info.ndim; axis-- > 0;) {
        const uint64_t next = part->start[axis] + part->extent[axis];
        const bool wraps = next == box->start[axis] + box->extent[axis];
        start_at(box, part, axis, wraps ? box->start[axis] : next);
        if (!wraps) {
            return;
        }
    }
}

static hr_status read_piece(const hr_h5_box *box, hid_t dataset, const piece *part,
                            uint64_t count) {
    const hr_h5_description *about = box->about;
    const int32_t ndim = about->info.ndim;
    hr_h5_enter();
    const hid_t in_file = H5Dget_space(dataset);
    const hid_t in_memory = H5Screate_simple(ndim, part->extent, NULL);
    const bool succeeded =
        (ndim == 0 || H5Sselect_hyperslab(in_file, H5S_SELECT_SET, part->start, NULL, part->extent,
                                          NULL) >= 0) &&
        H5Dread(dataset, about->ordered_type, in_memory, in_file, H5P_DEFAULT, part->buffer) >= 0 &&
        H5Tconvert(about->ordered_type, about->memory_type, count, part->buffer, NULL,
                   H5P_DEFAULT) >= 0;
    const hr_status status =
        succeeded ? HR_OK : HR_H5_FAIL(box->call->error, "libhdf5 cannot read it");
    hr_h5_close(in_memory);
    hr_h5_close(in_file);
    hr_h5_leave();
    return status;
}

static hr_status move_piece(const hr_h5_box *box, hid_t dataset, const piece *part,
                            uint64_t *done) {
    const hr_call *call = box->call;
    const hr_hdf5_dataset *info = &box->about->info;
    int64_t shape[H5S_MAX_RANK];
    int64_t strides[H5S_MAX_RANK];
    uint64_t count = 1;
    uint64_t stride = 1;
    uint64_t offset = 0;
    for (int32_t axis = info->ndim; axis-- > 0;) {
        shape[axis] = (int64_t)part->extent[axis];
        strides[axis] = (int64_t)stride;
        offset += (part->start[axis] - box->start[axis]) * stride;
        count *= part->extent[axis];
        stride *= box->extent[axis];
    }
    const size_t size = hr_dtype_size(info->dtype);
    memset(part->buffer, 0, count * size); /* for values that have no fill */
    HR_TRY(read_piece(box, dataset, part, count));
    const hr_view from = {part->buffer, {HR_DEVICE_CPU, 0}, info->dtype, info->ndim, shape, NULL};
    hr_view to = from;
    to.data = (char *)box->values + offset * size;
    to.device = box->to_gpu ? call->context->device : from.device;
    to.strides = strides;
    const hr_options options = {.struct_size = sizeof options,
                                .stream = call->stream,
                                .memory_limit = call->host_limit,
                                .threads = call->threads};
    *done += count;
    return hr_copy(call->context, &from, &to, &options, call->error);
}

/* libhdf5 does not say what it has decoded, so a box of `values` counts as its share of the whole.
 */
static void report_share(const hr_h5_box *box, uint64_t values) {
    const hr_hdf5_dataset *info = &box->about->info;
    double all = 1;
    for (int32_t axis = 0; axis < info->ndim; axis++) {
        all *= (double)info->shape[axis];
    }
    const double share = (double)values / all;
    box->report->cpu_tiles = hr_max_u64((uint64_t)ceil(share * (double)info->chunk_count), 1);
    box->report->cpu_bytes = (uint64_t)(share * (double)info->stored_bytes);
}

hr_status hr_h5_read_pieces(const hr_h5_box *box, hid_t dataset) {
    const hr_call *call = box->call;
    const hr_hdf5_dataset *info = &box->about->info;
    piece part;
    const uint64_t bytes = choose_shape(box, &part);
    /* A filter holds its input and its output. */
    const uint64_t chunk_bytes =
        info->filters[0] != '\0'
            ? hr_min_u64(box->about->chunk_elements, UINT32_MAX) * info->value_bytes
            : 0;
    const hr_h5_box on_host = {.call = call};
    HR_TRY(hr_h5_check_room(&on_host, bytes + 2 * chunk_bytes, call->error));
    HR_TRY(hr_host_check_room(bytes + chunk_bytes, call->error));
    HR_TRY(hr_call_allocate_host(call, bytes, &part.buffer));
    uint64_t total = 1;
    for (int32_t axis = 0; axis < info->ndim; axis++) {
        start_at(box, &part, axis, box->start[axis]);
        total *= box->extent[axis];
    }
    const int64_t start = hr_now_ns();
    hr_status status = HR_OK;
    for (uint64_t done = 0; done < total && status == HR_OK; advance(box, &part)) {
        status = move_piece(box, dataset, &part, &done);
        if (status == HR_OK) {
            status = hr_call_progress(call, done, total, call->error);
        }
    }
    free(part.buffer);
    if (call->phase_times != NULL) { /* libhdf5's phases cannot be told apart */
        const double seconds = hr_seconds_since(start);
        call->phase_times->decoding += seconds;
        call->phase_times->total += seconds;
    }
    if (box->report != NULL) {
        report_share(box, total);
    }
    return status;
}
