/* Fits a test into a GPU. A matrix in host memory goes there whole or in slices of genes, and what
 * is there is ranked in pieces. */
#include "ranksum/rank.h"

#include "context/stage.h"
#include "core/error.h"
#include "cuda/staging.h"
#include "ops/copy.h"
#include "ops/result.h"
#include "ranksum/gpu_narrow.h"
#include "ranksum/gpu_piece.h"
#include "ranksum/gpu_work.h"
#include "ranksum/matrix.h"
#include "ranksum/slice.h"

#include <stdlib.h>

#define UPLOAD_SHARE 0.6 /* of the progress of a matrix that starts on the host */
/* Transfers use this much of the context's pinned pool whatever the limit. */
#define LEAST_STAGING_BYTES (2 * HR_SLOT_BYTES)

/* How many genes from `first` on are at most `most` by `measure`, which rises. At least one. */
typedef uint64_t (*gene_measure)(const hr_call *call, void *state, uint32_t first, uint32_t count);

static uint32_t fitting_genes(const hr_call *call, gene_measure measure, void *state,
                              uint32_t first, uint32_t end, uint64_t most) {
    uint32_t low = 1;
    for (uint32_t high = end - first; low < high;) {
        const uint32_t middle = high - (high - low) / 2;
        if (measure(call, state, first, middle) <= most) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

/* Pieces */

typedef struct piecing {
    hr_gpu_piece piece;
    const uint64_t *gene_starts;
} piecing;

static uint64_t choose_piece(const hr_call *call, void *state, uint32_t first, uint32_t count) {
    piecing *self = state;
    self->piece.first_gene = first;
    self->piece.genes = count;
    self->piece.entries = self->gene_starts[first + count] - self->gene_starts[first];
    return hr_gpu_piece_bytes(call, &self->piece);
}

static hr_status rank_pieces(const hr_call *call, piecing *self, uint64_t room) {
    const hr_call quiet = hr_work_quietly(call);
    const uint32_t genes = self->piece.genes;
    for (uint32_t first = 0; first < genes; first += self->piece.genes) {
        HR_TRY(hr_call_progress(call, first, genes, call->error));
        const uint32_t count = fitting_genes(call, choose_piece, self, first, genes, room);
        HR_TRY(hr_rank_check_room(call, choose_piece(call, self, first, count), room,
                                  "ranking one gene"));
        HR_TRY(hr_gpu_piece_rank(&quiet, &self->piece));
    }
    return HR_OK;
}

/* `gene_starts` is NULL unless they have been counted already. `copy` is empty if the matrix is
 * the caller's. */
static hr_status rank_lines(const hr_call *call, const hr_rank_job *job, hr_lines *lines,
                            const uint64_t *gene_starts, hr_gpu_block copy) {
    const hr_call quiet = hr_work_quietly(call);
    const uint64_t room = call->device_limit - lines->device_bytes;
    piecing self = {{job, lines, 0, job->matrix.genes, hr_cells_entries(&job->matrix), {0}},
                    gene_starts};
    if (hr_gpu_piece_bytes(call, &self.piece) <= room) {
        self.piece.spent = copy;
        return hr_gpu_piece_rank(&quiet, &self.piece);
    }
    if (gene_starts != NULL) {
        return rank_pieces(call, &self, room);
    }
    uint64_t *counted = NULL;
    HR_TRY(hr_call_allocate_host(call, (job->matrix.genes + 1ULL) * sizeof *counted,
                                 (void **)&counted));
    self.gene_starts = counted;
    hr_status status = hr_lines_gene_starts(&quiet, lines, counted);
    if (status == HR_OK) {
        status = rank_pieces(call, &self, room);
    }
    free(counted);
    return status;
}

static hr_status rank_resident(const hr_call *call, const hr_rank_job *job,
                               const uint64_t *gene_starts, hr_gpu_block copy) {
    const hr_call quiet = hr_work_quietly(call);
    hr_lines lines;
    hr_status status = hr_lines_open(&quiet, &job->matrix, &lines);
    if (status == HR_OK) {
        status = rank_lines(call, job, &lines, gene_starts, copy);
    }
    hr_lines_close(call, &lines);
    HR_TRY(status);
    return hr_call_progress(call, 1, 1, call->error);
}

/* Uploads */

static uint64_t entry_bytes(const hr_cells *matrix) {
    return hr_dtype_size(matrix->dtype) +
           (matrix->format == HR_MATRIX_DENSE ? 0 : hr_index_bytes(matrix));
}

static uint64_t upload_bytes(const hr_cells *matrix, uint64_t entries) {
    return entries * entry_bytes(matrix) + sizeof(uint64_t); /* to align the values */
}

static hr_status upload_dense(const hr_call *call, const hr_cells *from, hr_cells *to) {
    const bool by_gene = hr_lines_are_genes(from);
    to->cell_stride = by_gene ? 1 : from->genes;
    to->gene_stride = by_gene ? from->cells : 1;
    const int64_t shape[] = {from->cells, from->genes};
    const int64_t strides[2][2] = {{from->cell_stride, from->gene_stride},
                                   {to->cell_stride, to->gene_stride}};
    const hr_view source = {(void *)from->values, from->device, from->dtype, 2, shape, strides[0]};
    const hr_view destination = {(void *)to->values, to->device, to->dtype, 2, shape, strides[1]};
    hr_call allowed = *call;
    allowed.memory_limit = 0; /* see LEAST_STAGING_BYTES */
    return hr_copy_view(&allowed, &source, &destination);
}

static hr_status upload_sparse(const hr_call *call, const hr_cells *from, hr_cells *to) {
    const uint64_t entries = hr_cells_entries(from);
    const uint64_t index_bytes = entries * hr_index_bytes(from);
    to->indices = to->values;
    to->values = (const char *)to->indices + hr_round_up(index_bytes, sizeof(uint64_t));
    hr_stage stage;
    hr_call half = hr_call_stage(call, &stage, 0, 0.5);
    HR_TRY(
        hr_upload_narrowed(&half, (void *)to->indices, from->indices, entries, from->index_dtype));
    half = hr_call_stage(call, &stage, 0.5, 1);
    return hr_upload_narrowed(&half, (void *)to->values, from->values, entries, from->dtype);
}

/* A sparse matrix's offsets start from 0. */
static hr_status rank_uploaded(const hr_call *call, const hr_rank_job *job,
                               const uint64_t *gene_starts) {
    const uint64_t bytes = upload_bytes(&job->matrix, hr_cells_entries(&job->matrix));
    HR_TRY(hr_rank_check_room(call, bytes, call->device_limit, "a copy of one gene"));
    void *memory = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &memory));
    hr_rank_job resident = *job;
    resident.matrix.device = call->context->device;
    resident.matrix.values = memory;
    hr_stage stage;
    hr_call rest = *call;
    rest.device_limit -= bytes;
    hr_call part = hr_call_stage(&rest, &stage, 0, UPLOAD_SHARE);
    hr_status status = job->matrix.format == HR_MATRIX_DENSE
                           ? upload_dense(&part, &job->matrix, &resident.matrix)
                           : upload_sparse(&part, &job->matrix, &resident.matrix);
    if (status == HR_OK) {
        part = hr_call_stage(&rest, &stage, UPLOAD_SHARE, 1);
        status = rank_resident(&part, &resident, gene_starts, (hr_gpu_block){memory, bytes});
    }
    hr_call_release(call, memory, bytes);
    return status;
}

/* Slices */

typedef struct slicing {
    const hr_rank_job *job;
    uint64_t *gene_starts;
    bool is_canonical;
    uint64_t most_bytes;
    hr_slice_room room; /* indices and values for CSR alone, whose slices are copies */
} slicing;

static uint64_t measure_slice(const hr_call *call, void *state, uint32_t first, uint32_t count) {
    const slicing *self = state;
    (void)call;
    return upload_bytes(&self->job->matrix,
                        self->gene_starts[first + count] - self->gene_starts[first]);
}

static hr_status cut_slice(const hr_call *call, const slicing *self, uint32_t first, uint32_t count,
                           hr_cells *slice) {
    const hr_cells *matrix = &self->job->matrix;
    if (matrix->format == HR_MATRIX_CSR) {
        const hr_call quiet = hr_work_quietly(call);
        return hr_slice_genes(&quiet, matrix, self->is_canonical, first, count, &self->room, slice);
    }
    *slice = hr_cells_of_genes(matrix, first, count);
    if (matrix->format == HR_MATRIX_CSC) {
        const uint64_t start = slice->offsets[0];
        for (uint32_t gene = 0; gene <= count; gene++) {
            self->room.offsets[gene] = slice->offsets[gene] - start;
        }
        slice->offsets = self->room.offsets;
        slice->indices = (const char *)matrix->indices + start * hr_index_bytes(matrix);
        slice->values = (const char *)matrix->values + start * hr_dtype_size(matrix->dtype);
    }
    return HR_OK;
}

static hr_status rank_slices(const hr_call *call, slicing *self) {
    const uint32_t genes = self->job->matrix.genes;
    for (uint32_t first = 0, count = 0; first < genes; first += count) {
        count = fitting_genes(call, measure_slice, self, first, genes, self->most_bytes);
        hr_rank_job job = *self->job;
        job.tables = hr_tables_from_gene(&job.tables, first);
        HR_TRY(cut_slice(call, self, first, count, &job.matrix));
        hr_stage stage;
        const hr_call part =
            hr_call_stage(call, &stage, (double)first / genes, (double)(first + count) / genes);
        HR_TRY(rank_uploaded(&part, &job, self->gene_starts + first));
    }
    return HR_OK;
}

static hr_status survey_and_slice(const hr_call *call, slicing *self, uint64_t host_room) {
    const hr_cells *matrix = &self->job->matrix;
    if (matrix->format != HR_MATRIX_DENSE) {
        const hr_call quiet = hr_work_quietly(call);
        hr_survey survey = {.gene_entries = self->gene_starts + 1};
        HR_TRY(hr_survey_host(&quiet, matrix, &survey));
        self->is_canonical = survey.is_canonical;
    }
    hr_gene_starts(matrix, self->gene_starts);
    if (matrix->format != HR_MATRIX_CSR) {
        return rank_slices(call, self);
    }
    self->most_bytes = hr_min_u64(self->most_bytes, host_room / 4 * 3);
    uint64_t bytes = self->most_bytes;
    for (uint32_t gene = 0; gene < matrix->genes; gene++) {
        bytes = hr_max_u64(bytes, measure_slice(call, self, gene, 1));
    }
    HR_TRY(hr_rank_check_room(call, bytes, host_room, "a copy of one gene"));
    const uint64_t entries = bytes / entry_bytes(matrix);
    const uint64_t value_bytes =
        hr_round_up(entries * hr_dtype_size(matrix->dtype), sizeof(uint32_t));
    HR_TRY(
        hr_call_allocate_host(call, value_bytes + entries * sizeof(uint32_t), &self->room.values));
    self->room.indices = (uint32_t *)((char *)self->room.values + value_bytes);
    const hr_status status = rank_slices(call, self);
    free(self->room.values);
    return status;
}

/* Half of the device's limit holds the matrix or a slice, and the other half ranks it. */
static hr_status rank_from_host(const hr_call *call, const hr_rank_job *job, uint64_t host_room) {
    const hr_cells *matrix = &job->matrix;
    slicing self = {.job = job, .most_bytes = call->device_limit / 2};
    if (upload_bytes(matrix, hr_cells_entries(matrix)) <= self.most_bytes) {
        return rank_uploaded(call, job, NULL);
    }
    const uint64_t start_bytes = (matrix->genes + 1ULL) * sizeof *self.gene_starts;
    const uint64_t bytes = start_bytes + hr_cells_own_bytes(matrix);
    HR_TRY(hr_rank_check_room(call, bytes, host_room, "cutting the matrix into slices"));
    HR_TRY(hr_call_allocate_host(call, bytes, (void **)&self.gene_starts));
    self.room.offsets = self.gene_starts + matrix->genes + 1;
    const hr_status status = survey_and_slice(call, &self, host_room - bytes);
    free(self.gene_starts);
    return status;
}

hr_status hr_rank_cuda(const hr_call *whole, const hr_rank_job *job) {
    const uint64_t design_bytes = hr_design_bytes(job->design);
    HR_TRY(hr_rank_check_room(whole, design_bytes, whole->device_limit, "a copy of the labels"));
    hr_call call = *whole;
    call.device_limit -= design_bytes;
    /* A quarter of the host's limit is for the steps below, and the rest for slices. */
    call.host_limit = hr_max_u64(whole->host_limit / 4, LEAST_STAGING_BYTES);
    void *memory = NULL;
    HR_TRY(hr_call_allocate(&call, design_bytes, &memory));
    hr_design design = *job->design;
    hr_design_place(&design, memory);
    hr_rank_job placed = *job;
    placed.design = &design;
    const hr_call quiet = hr_work_quietly(&call);
    hr_status status = hr_work_upload(&quiet, memory, job->design->class_of_cell, design_bytes);
    if (status == HR_OK) {
        status = job->matrix.device.kind == HR_DEVICE_CPU
                     ? rank_from_host(&call, &placed, whole->host_limit / 4 * 3)
                     : rank_resident(&call, &placed, NULL, (hr_gpu_block){0});
    }
    hr_call_release(&call, memory, design_bytes);
    return hr_wait_after(&call, status);
}
