/* One block of a file's matrix, for a caller who shares the file among processes. */
#include "context/stage.h"
#include "core/sized.h"
#include "h5ad/normalize.h"
#include "h5ad/reader.h"
#include "ranksum/rank.h"
#include "ranksum/source.h"
#include "ranksum/stack.h"

#include <inttypes.h>
#include <stdlib.h>

/* Where each step ends, in the progress on a gzipped file. */
#define READING_END 0.6
#define SUMMING_END 0.65
#define SCALING_END 0.75

typedef struct reading {
    hr_h5ad_block wanted;
    const hr_csc_arrays *arrays;
    bool normalizes;
    hr_reader reader;
    hr_read_report routes;
    double *own_totals; /* over the block's genes */
    void *memory;
} reading;

static bool is_within(int64_t first, int64_t count, int64_t all, bool needs_all) {
    return first >= 0 && count >= 0 && count <= all - first && (!needs_all || count == all);
}

static hr_status check_block(const reading *self, const hr_h5ad_matrix *matrix, hr_error *error) {
    const hr_h5ad_block *block = &self->wanted;
    const hr_matrix_format format = matrix->format;
    if (!is_within(block->first_cell, block->cells, matrix->cells, format == HR_MATRIX_CSC) ||
        !is_within(block->first_gene, block->genes, matrix->genes, format == HR_MATRIX_CSR)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "a block of %s must lie within its %" PRId64 " cells and %" PRId64
                       " genes%s",
                       matrix->name, matrix->cells, matrix->genes,
                       format == HR_MATRIX_CSR   ? ", and have all of the genes"
                       : format == HR_MATRIX_CSC ? ", and have all of the cells"
                                                 : "");
    }
    if (!self->normalizes && (block->totals != NULL || self->arrays == NULL)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "without normalize, a block needs arrays and has no totals");
    }
    if (self->normalizes && block->totals == NULL && block->cells != 0 &&
        (self->arrays == NULL || block->genes != matrix->genes)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "a block that lacks arrays or some genes needs totals, to normalize");
    }
    return HR_OK;
}

static hr_box box_of(const hr_h5ad_block *block, const hr_h5ad_matrix *matrix) {
    hr_box box = {(uint32_t)block->first_cell, (uint32_t)block->cells, (uint32_t)block->first_gene,
                  (uint32_t)block->genes, (uint64_t)(block->cells * block->genes)};
    if (matrix->indptr != NULL) {
        const uint64_t *first =
            matrix->indptr + (matrix->format == HR_MATRIX_CSC ? box.first_gene : box.first_cell);
        box.entries = first[hr_box_lines(&box, matrix->format)] - first[0];
    }
    return box;
}

/* Summing also merges entries with one index, so it is done even where the totals are known. */
static hr_status sum_and_scale(const hr_call *call, const reading *self, hr_block block) {
    block.box.first_cell = 0; /* as the totals are the block's alone */
    double *given = self->wanted.totals;
    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, READING_END, self->arrays ? SUMMING_END : 1);
    if (self->arrays == NULL) {
        return given != NULL ? hr_add_to_totals(&part, &block, given) : HR_OK;
    }
    HR_TRY(hr_add_to_totals(&part, &block, self->own_totals));
    part = hr_call_stage(call, &stage, SUMMING_END, SCALING_END);
    return hr_normalize(&part, &block, given != NULL ? given : self->own_totals);
}

static hr_status read_block(hr_call *call, reading *self, const hr_h5ad *file) {
    HR_TRY(hr_ranksum_default_limits(call));
    const hr_box box = box_of(&self->wanted, &file->matrix);
    const uint64_t totals = self->normalizes ? (uint64_t)box.cells + 1 : 0;
    const uint64_t beside = totals * sizeof(double) + HR_READER_BYTES;
    HR_TRY(hr_rank_check_room(call, beside, call->host_limit, "reading the file"));
    if (self->normalizes) {
        self->own_totals = calloc(totals, sizeof(double));
        HR_TRY_TAKEN(self->own_totals, call->error);
    }
    self->reader = hr_reader_of(file, true, self->own_totals, &self->routes);
    self->reader.totals = NULL; /* they have chosen the values' type, but are summed here */
    const uint64_t bytes = hr_block_bytes(&self->reader.form, &box);
    HR_TRY(hr_rank_check_room(call, bytes, call->host_limit - beside, "a block of the matrix"));
    call->host_limit -= bytes + totals * sizeof(double);
    HR_TRY(hr_call_allocate_host(call, bytes, &self->memory));
    const hr_block block =
        hr_block_in(&self->reader.form, &box, (hr_device){HR_DEVICE_CPU, 0}, self->memory);

    hr_stage stage;
    hr_call part = hr_call_stage(call, &stage, 0, READING_END);
    HR_TRY(hr_read_block(&part, &self->reader, &block));
    HR_TRY(self->normalizes ? sum_and_scale(call, self, block) : HR_OK);
    hr_block_views views;
    const hr_matrix matrix = hr_block_matrix(&block, &views);
    part = hr_call_stage(call, &stage, SCALING_END, 1);
    return self->arrays != NULL ? hr_stack_cells(&part, &matrix, 1, self->arrays) : HR_OK;
}

hr_status hr_h5ad_read_block(hr_context *context, hr_h5ad *file, const hr_h5ad_block *block,
                             const hr_h5ad_test_options *test_options, const hr_options *options,
                             const hr_csc_arrays *arrays, hr_error *error) {
    HR_REQUIRE(file, error);
    HR_REQUIRE(block, error);
    hr_h5ad_test_options how;
    HR_TRY(hr_test_options_import(test_options, &how, error));
    reading self = {.arrays = arrays, .normalizes = how.normalize != 0};
    HR_TRY(hr_sized_import(&self.wanted, sizeof self.wanted, block, "hr_h5ad_block", error));
    HR_TRY(check_block(&self, &file->matrix, error));
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = read_block(&call, &self, file);
    if (status == HR_OK) {
        hr_reader_report(&self.reader, 0, 1, &how);
    }
    free(self.memory);
    free(self.own_totals);
    hr_call_end(&call);
    return status;
}
