#include "hdf5/index.h"

#include "hdf5/driver.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LOOKUPS_PER_TURN = 4096 /* a few milliseconds */
};

typedef struct builder {
    hid_t dataset;
    const hr_h5_description *about;
    hr_h5_index *index; /* NULL once memory has run out */
    size_t capacity;
    uint64_t bytes;
} builder;

static uint64_t chunks_along(const hr_h5_description *about, int32_t axis) {
    return hr_divide_up((uint64_t)about->shape[axis], (uint64_t)about->chunk_shape[axis]);
}

void hr_h5_chunk_corner(const hr_h5_description *about, uint64_t number, hsize_t *corner) {
    for (int32_t axis = about->info.ndim; axis-- > 0;) {
        corner[axis] = number % chunks_along(about, axis) * (uint64_t)about->chunk_shape[axis];
        number /= chunks_along(about, axis);
    }
}

static void add(builder *self, uint64_t number, hr_h5_stored stored) {
    if (self->index->count == self->capacity) {
        self->capacity = hr_min_u64(2 * self->capacity + 1024, self->about->info.chunk_count);
        hr_h5_index *grown =
            realloc(self->index, sizeof *grown + self->capacity * sizeof(hr_h5_chunk));
        if (grown == NULL) {
            free(self->index);
        }
        self->index = grown;
    }
    if (self->index != NULL) {
        const hr_h5_chunk chunk = {number, stored.offset, (uint32_t)stored.size, stored.skipped};
        self->index->chunks[self->index->count++] = chunk;
        self->bytes += chunk.size;
    }
}

static bool wants_more(const builder *self) {
    return self->index != NULL && self->bytes < self->about->info.stored_bytes &&
           self->index->count < self->about->info.chunk_count;
}

static hr_status look_up_each(const hr_call *call, builder *self) {
    const uint64_t count = self->about->info.chunk_count;
    for (uint64_t number = 0; number < count && wants_more(self);) {
        HR_TRY(hr_call_progress(call, 0, self->about->elements, call->error));
        const uint64_t end = hr_min_u64(number + LOOKUPS_PER_TURN, count);
        hr_h5_enter();
        for (; number < end && wants_more(self); number++) {
            hsize_t corner[H5S_MAX_RANK];
            hr_h5_stored stored;
            hr_h5_chunk_corner(self->about, number, corner);
            if (hr_h5_find_chunk(self->dataset, corner, &stored)) {
                add(self, number, stored);
            }
        }
        hr_h5_leave();
    }
    return HR_OK;
}

#if H5_VERSION_GE(1, 14, 0)
/* Stops at a chunk that is outside the dataset or out of order. */
static int take_chunk(const hsize_t *corner, unsigned skipped, haddr_t offset, hsize_t size,
                      void *state) {
    builder *self = state;
    const hr_h5_description *about = self->about;
    uint64_t number = 0;
    for (int32_t axis = 0; axis < about->info.ndim; axis++) {
        if (corner[axis] >= (uint64_t)about->shape[axis]) {
            return H5_ITER_STOP;
        }
        number =
            number * chunks_along(about, axis) + corner[axis] / (uint64_t)about->chunk_shape[axis];
    }
    if (self->index->count > 0 && number <= self->index->chunks[self->index->count - 1].number) {
        return H5_ITER_STOP;
    }
    add(self, number, (hr_h5_stored){offset, size, skipped});
    return wants_more(self) ? H5_ITER_CONT : H5_ITER_STOP;
}

static bool agrees_with_lookup(const builder *self, const hr_h5_chunk *chunk) {
    hsize_t corner[H5S_MAX_RANK];
    hr_h5_stored stored;
    hr_h5_chunk_corner(self->about, chunk->number, corner);
    return hr_h5_find_chunk(self->dataset, corner, &stored) && stored.offset == chunk->offset;
}

/* Several times faster than looking up each chunk. But some releases leave the user block out of
 * the offsets, which one lookup shows; and some give wrong corners in an extensible array whose
 * unlimited axis is not the first. */
static void iterate(builder *self) {
    hr_h5_enter();
    H5D_chunk_index_t kind = H5D_CHUNK_IDX_EARRAY;
    (void)H5Dget_chunk_index_type(self->dataset, &kind);
    if ((kind != H5D_CHUNK_IDX_EARRAY || self->about->info.ndim == 1) && wants_more(self)) {
        (void)H5Dchunk_iter(self->dataset, H5P_DEFAULT, take_chunk, self);
    }
    if (self->index != NULL && self->index->count > 0 &&
        (wants_more(self) || !agrees_with_lookup(self, self->index->chunks))) {
        self->index->count = 0;
        self->bytes = 0;
    }
    hr_h5_leave();
}
#endif

hr_status hr_h5_index_create(const hr_call *call, hid_t dataset, const hr_h5_description *about,
                             hr_h5_index **index) {
    builder self = {.dataset = dataset, .about = about, .index = calloc(1, sizeof *self.index)};
#if H5_VERSION_GE(1, 14, 0)
    iterate(&self);
#endif
    hr_status status = look_up_each(call, &self);
    if (status == HR_OK && wants_more(&self)) {
        status = HR_FAIL(call->error, HR_ERROR_FORMAT,
                         "corrupt metadata: its index of chunks leads to only %" PRIu64
                         " of %" PRIu64 " stored bytes",
                         self.bytes, about->info.stored_bytes);
    }
    if (status != HR_OK || self.index == NULL) {
        free(self.index);
        return status != HR_OK ? status : HR_FAIL_MEMORY(call->error);
    }
    *index = self.index;
    return HR_OK;
}

static int compare_number(const void *number, const void *chunk) {
    const uint64_t wanted = *(const uint64_t *)number;
    const uint64_t found = ((const hr_h5_chunk *)chunk)->number;
    return (wanted > found) - (wanted < found);
}

const hr_h5_chunk *hr_h5_index_find(const hr_h5_index *index, uint64_t number) {
    if (number < index->count && index->chunks[number].number == number) {
        return &index->chunks[number];
    }
    return bsearch(&number, index->chunks, index->count, sizeof(hr_h5_chunk), compare_number);
}
