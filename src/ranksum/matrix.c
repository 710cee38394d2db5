#include "ranksum/matrix.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/sized.h"
#include "core/view.h"
#include "ops/checks.h"
#include "ops/copy.h"
#include "ops/segments.h"
#include "ranksum/rank.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hr_status hr_check_extent(int64_t count, const char *things, hr_error *error) {
    if (count < 0 || count > INT32_MAX) {
        return HR_FAIL(error, count < 0 ? HR_ERROR_ARGUMENT : HR_ERROR_LIMIT,
                       "there are %" PRId64 " %s, but a test takes 0 to 2^31 - 1", count, things);
    }
    return HR_OK;
}

static const char *line_name(const hr_cells *cells) {
    return cells->format == HR_MATRIX_CSC ? "gene" : "cell";
}

static hr_status open_dense(const hr_call *call, const hr_view *values, hr_cells *cells) {
    if (values->ndim != 2 || values->shape[0] != cells->cells || values->shape[1] != cells->genes) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "values is %s, but the matrix has %" PRIu32 " cells and %" PRIu32 " genes",
                       hr_view_label(values).text, cells->cells, cells->genes);
    }
    cells->cell_stride = values->strides != NULL ? values->strides[0] : values->shape[1];
    cells->gene_stride = values->strides != NULL ? values->strides[1] : 1;
    return HR_OK;
}

static hr_status check_run(const hr_call *call, const hr_view *view, const char *role) {
    if (view->ndim != 1 || !hr_view_is_dense(view)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s must have one dense axis, but is %s%s",
                       role, hr_view_label(view).text, view->ndim == 1 ? " with gaps" : "");
    }
    return HR_OK;
}

static hr_status check_integers(const hr_call *call, const hr_view *view, const char *role,
                                const hr_cells *cells, uint64_t *count) {
    HR_TRY(hr_check_view_anywhere(call, view, role, count));
    HR_TRY(check_run(call, view, role));
    if (hr_dtype_is_float(view->dtype) || hr_dtype_size(view->dtype) < sizeof(int32_t)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s must be 32- or 64-bit integers, not %s",
                       role, hr_dtype_name(view->dtype));
    }
    if (!hr_device_equal(view->device, cells->device)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s is on %s, but values is on %s", role,
                       hr_device_label(view->device).text, hr_device_label(cells->device).text);
    }
    return HR_OK;
}

/* Copies elements of a run, wherever it is, to the host. */
static hr_status fetch(const hr_call *call, const hr_view *run, void *to) {
    const hr_call quiet = hr_call_quietly(call);
    hr_view on_host = *run;
    on_host.data = to;
    on_host.device = (hr_device){HR_DEVICE_CPU, 0};
    return hr_copy_view(&quiet, run, &on_host);
}

static hr_label integer_label(uint64_t bits, hr_dtype dtype) {
    const bool is_negative = !hr_dtype_is_unsigned(dtype) && bits > INT64_MAX;
    hr_label label;
    (void)snprintf(label.text, sizeof label.text, "%s%" PRIu64, is_negative ? "-" : "",
                   is_negative ? 0 - bits : bits);
    return label;
}

static hr_status refuse_offset(const hr_call *call, const hr_cells *cells, hr_dtype dtype,
                               hr_offset_step step, uint64_t entries) {
    if (step.index == 0) {
        hr_error_set(call->error, HR_ERROR_FORMAT, "it must be 0");
    } else if (step.offset < step.before || (step.offset > INT64_MAX && dtype != HR_UINT64)) {
        hr_error_set(call->error, HR_ERROR_FORMAT,
                     "%s %" PRIu64 " would end before it starts, at %" PRIu64, line_name(cells),
                     step.index - 1, step.before);
    } else {
        hr_error_set(call->error, HR_ERROR_FORMAT,
                     "%s %" PRIu64 " would end past the %" PRIu64 " entries that there are",
                     line_name(cells), step.index - 1, entries);
    }
    hr_error_prefix(call->error, "indptr[%" PRIu64 "] is %s", step.index,
                    integer_label(step.offset, dtype).text);
    return HR_ERROR_FORMAT;
}

/* A negative one becomes 2^63 or more. The bytes need no type, as wider ones will replace them. */
static uint64_t integer_at(const void *element, hr_dtype dtype) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    if (dtype == HR_INT64 || dtype == HR_UINT64) {
        memcpy(&wide, element, sizeof wide);
        return wide;
    }
    memcpy(&narrow, element, sizeof narrow);
    return dtype == HR_INT32 ? (uint64_t)(int32_t)narrow : narrow;
}

/* Narrow offsets land in the second half of `offsets`, and are widened from the front. */
static hr_status load_offsets(const hr_call *call, const hr_view *indptr, const hr_cells *cells,
                              uint64_t entries, uint64_t *offsets) {
    const uint64_t count = (uint64_t)hr_line_count(cells) + 1;
    const size_t width = hr_dtype_size(indptr->dtype);
    char *stored = (char *)(offsets + count) - count * width;
    HR_TRY(fetch(call, indptr, stored));
    for (hr_offset_step step = {0}; step.index < count; step.index++, step.before = step.offset) {
        step.offset = integer_at(stored + step.index * width, indptr->dtype);
        if (step.offset < step.before || step.offset > (step.index > 0 ? entries : 0)) {
            return refuse_offset(call, cells, indptr->dtype, step, entries);
        }
        offsets[step.index] = step.offset;
    }
    return HR_OK;
}

static hr_status open_sparse(const hr_call *call, const hr_matrix *matrix, uint64_t entries,
                             hr_cells *cells) {
    uint64_t index_count = 0;
    uint64_t offset_count = 0;
    HR_TRY(check_run(call, matrix->values, "values"));
    HR_TRY(check_integers(call, matrix->indices, "indices", cells, &index_count));
    HR_TRY(check_integers(call, matrix->indptr, "indptr", cells, &offset_count));
    if (index_count != entries) {
        return HR_FAIL(call->error, HR_ERROR_FORMAT,
                       "the matrix has %" PRIu64 " indices for %" PRIu64 " values", index_count,
                       entries);
    }
    if (offset_count != (uint64_t)hr_line_count(cells) + 1) {
        return HR_FAIL(call->error, HR_ERROR_FORMAT,
                       "indptr has %" PRIu64 " elements, but %" PRIu32 " %ss need %" PRIu64,
                       offset_count, hr_line_count(cells), line_name(cells),
                       (uint64_t)hr_line_count(cells) + 1);
    }
    cells->indices = matrix->indices->data;
    cells->index_dtype = matrix->indices->dtype;
    HR_TRY(
        hr_rank_check_room(call, hr_cells_own_bytes(cells), call->host_limit, "a copy of indptr"));
    void *offsets = NULL;
    HR_TRY(hr_call_allocate_host(call, hr_cells_own_bytes(cells), &offsets));
    const hr_status status = load_offsets(call, matrix->indptr, cells, entries, offsets);
    if (status != HR_OK) {
        free(offsets);
        return status;
    }
    cells->offsets = offsets;
    return HR_OK;
}

hr_status hr_cells_open(const hr_call *call, const hr_matrix *matrix, hr_cells *cells) {
    HR_REQUIRE(matrix, call->error);
    hr_matrix given;
    HR_TRY(hr_sized_import(&given, sizeof given, matrix, "hr_matrix", call->error));
    if ((uint32_t)given.format > HR_MATRIX_CSC) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%d is not an hr_matrix_format",
                       (int)given.format);
    }
    HR_TRY(hr_check_extent(given.cells, "cells", call->error));
    HR_TRY(hr_check_extent(given.genes, "genes", call->error));
    uint64_t entries = 0;
    HR_TRY(hr_check_view_anywhere(call, given.values, "values", &entries));
    *cells = (hr_cells){.format = given.format,
                        .device = given.values->device,
                        .dtype = given.values->dtype,
                        .cells = (uint32_t)given.cells,
                        .genes = (uint32_t)given.genes,
                        .values = given.values->data};
    return given.format == HR_MATRIX_DENSE ? open_dense(call, given.values, cells)
                                           : open_sparse(call, &given, entries, cells);
}

void hr_cells_close(const hr_cells *cells) {
    free((void *)cells->offsets);
}

uint64_t hr_cells_own_bytes(const hr_cells *cells) {
    return cells->format == HR_MATRIX_DENSE
               ? 0
               : ((uint64_t)hr_line_count(cells) + 1) * sizeof *cells->offsets;
}

hr_status hr_cells_refuse_index(const hr_call *call, const hr_cells *cells, uint64_t entry) {
    const int64_t one = 1;
    const hr_view stored = {(char *)cells->indices + entry * hr_index_bytes(cells),
                            cells->device,
                            cells->index_dtype,
                            1,
                            &one,
                            NULL};
    uint64_t fetched = 0;
    HR_TRY(fetch(call, &stored, &fetched));
    uint32_t line = 0;
    while (cells->offsets[line + 1] <= entry) {
        line++;
    }
    return HR_FAIL(call->error, HR_ERROR_FORMAT,
                   "indices[%" PRIu64 "], of %s %" PRIu32 ", is %s, but the matrix has %" PRIu32
                   " %s",
                   entry, line_name(cells), line,
                   integer_label(integer_at(&fetched, cells->index_dtype), cells->index_dtype).text,
                   hr_line_extent(cells), cells->format == HR_MATRIX_CSC ? "cells" : "genes");
}

bool hr_lines_are_genes(const hr_cells *cells) {
    if (cells->format != HR_MATRIX_DENSE) {
        return cells->format == HR_MATRIX_CSC;
    }
    return cells->genes == 1 || llabs(cells->cell_stride) < llabs(cells->gene_stride);
}

void hr_gene_starts(const hr_cells *cells, uint64_t *starts) {
    starts[0] = 0;
    for (uint32_t gene = 0; gene < cells->genes; gene++) {
        const uint64_t own = cells->format == HR_MATRIX_CSR ? starts[gene + 1]
                             : cells->format == HR_MATRIX_CSC
                                 ? cells->offsets[gene + 1] - cells->offsets[gene]
                                 : cells->cells;
        starts[gene + 1] = starts[gene] + own;
    }
}

hr_cells hr_cells_of_genes(const hr_cells *cells, uint32_t first, uint32_t count) {
    hr_cells part = *cells;
    part.genes = count;
    if (cells->format == HR_MATRIX_CSC) {
        part.offsets += first;
    } else {
        part.values = (const char *)cells->values +
                      first * cells->gene_stride * (int64_t)hr_dtype_size(cells->dtype);
    }
    return part;
}
