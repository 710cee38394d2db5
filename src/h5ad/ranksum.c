/* The test on a file's matrix. One that fits is read whole. Otherwise ranges of genes are read from
 * the file if it has them in one place, and else from a spill. */
#include "context/stage.h"
#include "core/sized.h"
#include "h5ad/normalize.h"
#include "h5ad/reader.h"
#include "h5ad/spill.h"
#include "h5ad/walk.h"
#include "ranksum/rank.h"
#include "ranksum/source.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Shares of the progress, near those of the time on a gzipped file. */
#define READ_SHARE 0.6            /* reading the file; the rest is ranking */
#define BEFORE_WRITING 0.7        /* of a block on its way to the spill */
#define BEFORE_RANKING 0.25       /* of a block on its way back */
#define BEFORE_SCALING 0.8        /* of a block that is to be normalized */
#define RANKING_BYTES_FOR_CELL 64 /* the CPU takes 40 for float64 */
/* Enough pieces for every thread. More would only be more pages to fault in. */
#define MOST_SPILLED_AT_ONCE (512 * HR_MIB)

typedef struct source {
    const hr_h5ad *file;
    const char *temp_dir;
    double *totals; /* of each cell, if the values are to be normalized */
    hr_reader reader;
    hr_read_report routes;
    int32_t passes;
    /* What is kept from one batch of groups to the next: the whole matrix, or a spill. */
    hr_block whole;
    uint64_t whole_bytes;
    bool is_spilled;
    hr_spill spill;
    hr_ranksum_test *test;
} source;

/* What blocks may take of a limit. The rest is for reading them, and then for ranking them. */
static uint64_t room_for_blocks(uint64_t limit) {
    return limit - hr_min_u64(limit, hr_max_u64(limit / 4, HR_READER_BYTES));
}

/* The same, leaving enough to rank a gene that every cell has. Blocks below a sixteenth would cost
 * much time and free little. */
static uint64_t room_to_rank_from(uint64_t limit, const hr_box *whole) {
    const uint64_t ranking = hr_min_u64((uint64_t)whole->cells * RANKING_BYTES_FOR_CELL, limit);
    return hr_min_u64(room_for_blocks(limit), hr_max_u64(limit - ranking, limit / 16));
}

static hr_box whole_box(const hr_h5ad_matrix *matrix) {
    return (hr_box){0, (uint32_t)matrix->cells, 0, (uint32_t)matrix->genes, matrix->entries};
}

static hr_status rank_block(const hr_call *call, const source *self, const hr_block *block) {
    hr_block_views views;
    const hr_matrix matrix = hr_block_matrix(block, &views);
    const hr_status status = hr_ranksum_add(call, self->test, &matrix, block->box.first_gene);
    return status == HR_ERROR_FORMAT
               ? hr_h5_blame(self->file->hdf5, self->file->matrix.name, status, call->error)
               : status;
}

/* Fills a block from the spill if there is one, and else from the file. It is normalized as soon as
 * its cells' totals are known, which for CSR is before the spill, where few logs serve a cell. */
static hr_status fill_block(const hr_call *call, source *self, const hr_block *block) {
    const bool is_csr = self->reader.form.format == HR_MATRIX_CSR;
    const bool scales =
        self->totals != NULL && (self->whole_bytes != 0 || is_csr != self->is_spilled);
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, scales ? BEFORE_SCALING : 1);
    HR_TRY(self->is_spilled ? hr_spill_read(&part, &self->spill, block)
                            : hr_read_block(&part, &self->reader, block));
    part = hr_call_stage(call, &stage, BEFORE_SCALING, 1);
    return scales ? hr_normalize(&part, block, self->totals) : HR_OK;
}

static hr_status fill_and_rank(const hr_call *call, source *self, const hr_block *block) {
    const double between = self->is_spilled ? BEFORE_RANKING : READ_SHARE;
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, between);
    HR_TRY(fill_block(&part, self, block));
    part = hr_call_stage(call, &stage, between, 1);
    return rank_block(&part, self, block);
}

static hr_status read_and_spill(const hr_call *call, source *self, const hr_block *block) {
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, BEFORE_WRITING);
    HR_TRY(fill_block(&part, self, block));
    part = hr_call_stage(call, &stage, BEFORE_WRITING, 1);
    return hr_spill_write(&part, &self->spill, block);
}

typedef hr_status (*block_fn)(const hr_call *call, source *self, const hr_block *block);

static hr_status for_each_block(const hr_call *call, source *self, const hr_walk *walk,
                                block_fn take) {
    void *memory = NULL;
    HR_TRY(hr_call_allocate_host(call, walk->room, &memory));
    hr_status status = HR_OK;
    const double total = (double)hr_max_u64(walk->whole.entries, 1);
    uint64_t done = 0;
    for (hr_box box = {0}; status == HR_OK && hr_walk_on(walk, &box); done += box.entries) {
        const hr_block block =
            hr_block_in(&walk->form, &box, (hr_device){HR_DEVICE_CPU, 0}, memory);
        hr_stage stage;
        hr_call part =
            hr_call_stage(call, &stage, (double)done / total, (double)(done + box.entries) / total);
        part.host_limit -= walk->room;
        status = take(&part, self, &block);
    }
    free(memory);
    return status;
}

/* A third, since ranking a block in one go takes about twice its size again. */
static hr_status rank_by_genes(const hr_call *call, source *self, hr_walk *walk) {
    const uint64_t limit = call->host_limit;
    const uint64_t wanted = hr_min_u64(limit / 3, room_to_rank_from(limit, &walk->whole));
    HR_TRY(hr_walk_plan(call, walk, true, wanted, room_for_blocks(limit)));
    return for_each_block(call, self, walk, fill_and_rank);
}

static hr_status spill_file(const hr_call *call, source *self, hr_walk *walk) {
    const uint64_t room = room_for_blocks(call->host_limit);
    HR_TRY(hr_walk_plan(call, walk, false, hr_min_u64(room / 3 * 2, MOST_SPILLED_AT_ONCE), room));
    HR_TRY(hr_spill_open(call, &self->spill, self->temp_dir, &walk->form, &walk->whole,
                         walk->longest_line, room - walk->room));
    hr_call rest = *call;
    rest.host_limit -= room - walk->room;
    HR_TRY(for_each_block(&rest, self, walk, read_and_spill));
    hr_spill_finish(&self->spill);
    self->is_spilled = true;
    return HR_OK;
}

static hr_status rank_spilled(const hr_call *call, source *self) {
    const uint64_t own_bytes = hr_spill_own_bytes(&self->spill);
    HR_TRY(
        hr_rank_check_room(call, own_bytes, call->host_limit, "the index of the temporary files"));
    hr_call rest = *call;
    rest.host_limit -= own_bytes;
    hr_walk walk = {.form = {HR_MATRIX_CSC, self->reader.form.dtype, HR_UINT32, 0},
                    .whole = whole_box(&self->file->matrix),
                    .offsets = self->spill.offsets};
    walk.whole.entries = walk.offsets[walk.whole.genes];
    return rank_by_genes(&rest, self, &walk);
}

static hr_walk walk_of_file(const source *self) {
    const hr_h5ad *file = self->file;
    hr_walk walk = {self->reader.form, whole_box(&file->matrix), file->matrix.indptr,
                    .chunk = {1, 1}};
    const hr_hdf5_dataset *values = hr_h5_dataset_info(file->values);
    if (file->indices == NULL) {
        walk.chunk[0] = (uint64_t)file->matrix.chunk_cells;
        walk.chunk[1] = (uint64_t)file->matrix.chunk_genes;
        return walk;
    }
    const hr_hdf5_dataset *parts[] = {values, hr_h5_dataset_info(file->indices)};
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++) {
        if (parts[i]->chunk_shape != NULL && *parts[i]->filters != '\0') {
            walk.chunk[0] = hr_max_u64(walk.chunk[0], (uint64_t)parts[i]->chunk_shape[0]);
        }
    }
    return walk;
}

/* A file that has ranges of genes is spilled all the same where that saves a third pass: for a
 * second batch of groups, and where the cells' totals must be known first. */
static hr_status stream(const hr_call *call, source *self) {
    if (self->is_spilled) {
        return rank_spilled(call, self);
    }
    self->reader = hr_reader_of(self->file, true, self->totals, &self->routes);
    hr_walk walk = walk_of_file(self);
    if (++self->passes == 1 && self->totals == NULL &&
        hr_walk_can_take_genes(&walk, room_for_blocks(call->host_limit))) {
        return rank_by_genes(call, self, &walk);
    }
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, READ_SHARE);
    HR_TRY(spill_file(&part, self, &walk));
    part = hr_call_stage(call, &stage, READ_SHARE, 1);
    return rank_spilled(&part, self);
}

/* Finds the whole matrix a place, on the GPU if it can, or leaves whole_bytes at 0. */
static hr_status place_whole(const hr_call *call, source *self) {
    self->reader = hr_reader_of(self->file, false, self->totals, &self->routes);
    const hr_box box = whole_box(&self->file->matrix);
    const uint64_t bytes = hr_block_bytes(&self->reader.form, &box);
    hr_device device = {HR_DEVICE_CPU, 0};
    void *memory = NULL;
    if (call->context->gpu != NULL && !self->reader.checks_indices &&
        bytes <= room_to_rank_from(call->device_limit, &box)) {
        device = call->context->device;
        HR_TRY(hr_call_allocate(call, bytes, &memory));
    } else if (bytes <= room_to_rank_from(call->host_limit, &box)) {
        HR_TRY(hr_call_allocate_host(call, bytes, &memory));
    } else {
        /* There is nothing to cut a matrix without cells or genes into. */
        return hr_rank_check_room(call, box.cells != 0 && box.genes != 0 ? 0 : bytes,
                                  room_for_blocks(call->host_limit), "the matrix");
    }
    self->whole = hr_block_in(&self->reader.form, &box, device, memory);
    self->whole_bytes = bytes;
    return HR_OK;
}

static hr_status feed(void *state, const hr_call *call, hr_ranksum_test *test) {
    source *self = state;
    self->test = test;
    HR_TRY(hr_rank_check_room(call, HR_READER_BYTES, call->host_limit, "reading the file"));
    if (self->passes == 0) {
        HR_TRY(place_whole(call, self));
    }
    if (self->whole_bytes == 0) {
        return stream(call, self);
    }
    hr_call rest = *call;
    *(self->whole.device.kind == HR_DEVICE_CPU ? &rest.host_limit : &rest.device_limit) -=
        self->whole_bytes;
    const bool is_first = self->passes == 0;
    self->passes = 1;
    return is_first ? fill_and_rank(&rest, self, &self->whole)
                    : rank_block(&rest, self, &self->whole);
}

static void close_source(const hr_call *call, source *self) {
    if (self->whole.device.kind == HR_DEVICE_CPU) {
        free(self->whole.values);
    } else {
        hr_call_release(call, self->whole.values, self->whole_bytes);
    }
    hr_spill_close(call, &self->spill);
    free(self->totals);
}

static const char *temp_dir_of(const hr_h5ad_test_options *wanted) {
    const char *folder = wanted->temp_dir != NULL ? wanted->temp_dir : getenv("TMPDIR");
    return folder != NULL && *folder != '\0' ? folder : "/var/tmp"; /* /tmp is often memory */
}

static hr_status run(hr_call *call, source *self, bool normalizes, const hr_labels *labels,
                     const hr_ranksum_options *options, const hr_ranksum_results *results) {
    const hr_h5ad_matrix *matrix = &self->file->matrix;
    hr_labels given;
    HR_REQUIRE(labels, call->error);
    HR_TRY(hr_sized_import(&given, sizeof given, labels, "hr_labels", call->error));
    if (given.cells != matrix->cells) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "there are %" PRId64 " labels, but %s has %" PRId64 " cells", given.cells,
                       matrix->name, matrix->cells);
    }
    hr_ranksum_options chosen;
    HR_TRY(hr_sized_import(&chosen, sizeof chosen, options, "hr_ranksum_options", call->error));
    chosen.struct_size = sizeof chosen;
    if (normalizes &&
        (chosen.scale == HR_SCALE_LINEAR || (chosen.log_base != 0 && chosen.log_base != M_E))) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "normalize takes natural logs, so log_base cannot be anything else");
    }
    chosen.log_base = chosen.log_base == 0 && !normalizes ? matrix->log_base : chosen.log_base;

    HR_TRY(hr_ranksum_default_limits(call));
    const uint64_t totals = normalizes ? (uint64_t)matrix->cells + 1 : 0;
    const uint64_t offsets = self->file->matrix.indptr != NULL ? hr_h5ad_lines(matrix) + 1 : 0;
    const uint64_t own_bytes =
        totals * sizeof *self->totals + offsets * sizeof *self->file->matrix.indptr;
    HR_TRY(hr_rank_check_room(call, own_bytes, call->host_limit, "indptr, or the cells' totals,"));
    call->host_limit -= own_bytes;
    if (normalizes) {
        self->totals = calloc(totals, sizeof *self->totals);
        HR_TRY_TAKEN(self->totals, call->error);
    }
    const hr_gene_source genes = {matrix->genes, feed, self};
    return hr_ranksum_run(call, &genes, labels, &chosen, results);
}

hr_status hr_ranksum_h5ad(hr_context *context, hr_h5ad *file, const hr_labels *labels,
                          const hr_ranksum_options *ranksum_options,
                          const hr_h5ad_test_options *test_options, const hr_options *options,
                          const hr_ranksum_results *results, hr_error *error) {
    HR_REQUIRE(file, error);
    hr_h5ad_test_options wanted;
    HR_TRY(hr_test_options_import(test_options, &wanted, error));
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    source self = {.file = file, .temp_dir = temp_dir_of(&wanted)};
    const hr_status status =
        run(&call, &self, wanted.normalize != 0, labels, ranksum_options, results);
    if (status == HR_OK) {
        hr_reader_report(&self.reader, hr_spill_file_bytes(&self.spill), self.passes, &wanted);
    }
    close_source(&call, &self);
    hr_call_end(&call);
    return status;
}
