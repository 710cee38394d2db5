/* Plans for the loader: the chunks that a box touches, or its runs in a contiguous dataset. */
#include "hdf5/routes.h"

#include "codecs/lzf.h"
#include "core/dtype.h"
#include "loader/loader.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct planner {
    const hr_h5_box *box;
    hr_source *source;
    hr_tile model;
    const hr_h5_index *index; /* for chunks */
    int32_t run_axis;         /* for runs: the slowest axis that one goes along */
} planner;

static planner start_planner(const hr_h5_box *box, hr_source *source) {
    const hr_h5_description *about = box->about;
    const hr_tile model = {
        .count = 1,
        .kind = hr_dtype_is_float(about->info.dtype) ? HR_VALUES_FLOAT : HR_VALUES_INTEGER,
        .byte_order = about->is_big_endian && about->info.value_bytes > 1 ? HR_BYTES_BIG_ENDIAN
                                                                          : HR_BYTES_LITTLE_ENDIAN,
        .widths = (uint8_t)about->info.value_bytes};
    return (planner){.box = box, .source = source, .model = model};
}

/* Completes a plan of `tiles` that are like the model, and runs it. */
static hr_status load(planner *self, hr_plan plan, uint64_t tiles) {
    const hr_h5_box *box = self->box;
    const hr_dtype dtype = box->about->info.dtype;
    plan.source = self->source;
    plan.format = (hr_pixel_format){.stored_type = dtype,
                                    .output_type = dtype,
                                    .stored_size = self->model.widths,
                                    .output_size = self->model.widths};
    plan.planner = self;
    plan.to_host = !box->to_gpu;
    hr_grid_init(&plan.grid, 1, &(int64_t){(int64_t)(tiles * self->model.count)},
                 &(int64_t){(int64_t)self->model.count});
    return hr_load(box->call, &plan, box->values, box->report);
}

static hr_status check_in_file(const planner *self, uint64_t offset, uint64_t size,
                               hr_error *error) {
    const uint64_t file_size = hr_source_size_bound(self->source);
    if (offset > file_size || size > file_size - offset) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "the file is truncated or corrupt: %" PRIu64 " bytes at offset %" PRIu64
                       " go past its end",
                       size, offset);
    }
    return HR_OK;
}

static hr_status describe_runs(void *state, uint64_t first, size_t count, hr_tile *tiles,
                               hr_error *error) {
    const planner *self = state;
    const hr_h5_box *box = self->box;
    const hr_h5_description *about = box->about;
    for (size_t k = 0; k < count; k++) {
        hr_tile *tile = &tiles[k];
        *tile = self->model;
        tile->index = first + k;
        tile->size = tile->count * tile->widths;
        tile->offset = about->address;
        uint64_t stride = tile->widths;
        uint64_t rest = tile->index;
        for (int32_t axis = about->info.ndim; axis-- > 0;) {
            const uint64_t runs = axis < self->run_axis ? box->extent[axis] : 1;
            tile->offset += (box->start[axis] + rest % runs) * stride;
            rest /= runs;
            stride *= (uint64_t)about->shape[axis];
        }
    }
    return check_in_file(self, about->address, about->elements * about->info.value_bytes, error);
}

hr_status hr_h5_load_runs(const hr_h5_box *box, hr_source *source) {
    planner self = start_planner(box, source);
    uint64_t runs = 1;
    bool is_unbroken = true;
    for (int32_t axis = box->about->info.ndim; axis-- > 0;) {
        if (is_unbroken) {
            self.run_axis = axis;
            self.model.count *= box->extent[axis];
            is_unbroken = box->extent[axis] == (uint64_t)box->about->shape[axis];
        } else {
            runs *= box->extent[axis];
        }
    }
    return load(&self, (hr_plan){.describe = describe_runs}, runs);
}

/* The number in the dataset of the box's chunk `index`. */
static uint64_t chunk_number(const hr_h5_box *box, uint64_t index) {
    uint64_t number = 0;
    uint64_t stride = 1;
    for (int32_t axis = box->about->info.ndim; axis-- > 0;) {
        const uint64_t step = (uint64_t)box->about->chunk_shape[axis];
        const uint64_t touched = hr_h5_steps_touched(box, axis, step);
        number += (box->start[axis] / step + index % touched) * stride;
        index /= touched;
        stride *= hr_divide_up((uint64_t)box->about->shape[axis], step);
    }
    return number;
}

static void name_chunk(void *state, uint64_t index, hr_error *error) {
    const hr_h5_box *box = ((const planner *)state)->box;
    hsize_t corner[H5S_MAX_RANK];
    hr_h5_chunk_corner(box->about, chunk_number(box, index), corner);
    char text[H5S_MAX_RANK * sizeof "17592186044416, "] = "";
    size_t used = 0;
    for (int32_t axis = 0; axis < box->about->info.ndim; axis++) {
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%" PRIu64,
                                 axis > 0 ? ", " : "", (uint64_t)corner[axis]);
    }
    hr_error_prefix(error, "chunk at [%s]", text);
}

hr_status hr_h5_check_room(const hr_h5_box *box, uint64_t bytes, hr_error *error) {
    const hr_call *call = box->call;
    const uint64_t limit = box->to_gpu ? call->device_limit : call->host_limit;
    /* The megabyte is for the small chunks and the tables beside it. */
    if (call->memory_limit != 0 && bytes + HR_MIB > hr_buffer_share(limit)) {
        return HR_FAIL(error, HR_ERROR_LIMIT,
                       "the memory limit leaves %" PRIu64 " bytes, but a chunk needs %" PRIu64
                       " MiB",
                       limit, hr_divide_up((bytes + HR_MIB) / 3 * 4 + 4, HR_MIB));
    }
    return HR_OK;
}

/* Whether any stream of the tile's size could give its values. */
static bool size_is_possible(const hr_tile *tile) {
    if (tile->has_fletcher && tile->size < HR_FLETCHER_BYTES) {
        return false;
    }
    const uint64_t bytes = tile->count * tile->widths;
    const uint64_t payload = hr_tile_payload(tile);
    return tile->codec == HR_CODEC_NONE  ? bytes == payload
           : tile->codec == HR_CODEC_LZF ? bytes <= payload * HR_LZF_MAX_RATIO
                                         : bytes <= payload * HR_DEFLATE_MAX_RATIO;
}

static hr_status describe_chunk(const planner *self, hr_tile *tile, hr_error *error) {
    const hr_h5_description *about = self->box->about;
    const hr_h5_chunk *chunk = hr_h5_index_find(self->index, chunk_number(self->box, tile->index));
    if (chunk == NULL) {
        tile->codec = HR_CODEC_FILL;
        tile->blank = (int64_t)about->fill;
        return HR_OK;
    }
    const uint32_t applied = ~chunk->skipped;
    tile->offset = chunk->offset;
    tile->size = chunk->size;
    tile->codec = (uint8_t)((applied & about->codec_bit) != 0 ? about->codec : HR_CODEC_NONE);
    tile->has_fletcher = (applied & about->fletcher_bit) != 0;
    if ((applied & about->shuffle_bit) != 0 && tile->widths > 1) {
        tile->byte_order = about->is_big_endian ? HR_BYTES_PLANES : HR_BYTES_LOW_PLANES;
    }
    HR_TRY(check_in_file(self, tile->offset, tile->size, error));
    if (!size_is_possible(tile)) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "corrupt data: its %" PRIu64 " bytes cannot be those of %" PRIu64 " values",
                       tile->size, tile->count);
    }
    return hr_codec_is_deflate(tile->codec) || hr_tile_can_be_cut(tile)
               ? HR_OK
               : hr_h5_check_room(self->box, tile->size + hr_tile_decoded_bytes(tile), error);
}

static hr_status describe_chunks(void *state, uint64_t first, size_t count, hr_tile *tiles,
                                 hr_error *error) {
    const planner *self = state;
    for (size_t k = 0; k < count; k++) {
        tiles[k] = self->model;
        tiles[k].index = first + k;
        const hr_status status = describe_chunk(self, &tiles[k], error);
        if (status != HR_OK) {
            name_chunk(state, first + k, error);
            return status;
        }
    }
    return HR_OK;
}

hr_status hr_h5_load_chunks(const hr_h5_box *box, hr_source *source, const hr_h5_index *index) {
    const hr_h5_description *about = box->about;
    planner self = start_planner(box, source);
    self.index = index;
    self.model.count = about->chunk_elements;
    hr_crop crop = {0};
    uint64_t chunks = 1;
    for (int32_t axis = about->info.ndim; axis-- > 0;) {
        const uint32_t step = (uint32_t)about->chunk_shape[axis];
        const hr_crop_axis along = {hr_h5_steps_touched(box, axis, step), box->extent[axis], step,
                                    (uint32_t)(box->start[axis] % step)};
        hr_crop_add_axis(&crop, along);
        chunks *= along.chunks;
    }
    const hr_plan plan = {.describe = describe_chunks,
                          .crop = &crop,
                          .has_lzf = about->codec == HR_CODEC_LZF,
                          .name_tile = name_chunk};
    return load(&self, plan, chunks);
}
