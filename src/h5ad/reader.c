#include "h5ad/reader.h"

#include "context/stage.h"
#include "core/report.h"
#include "core/sized.h"
#include "h5ad/counts.h"
#include "h5ad/inspect.h"
#include "h5ad/normalize.h"
#include "ranksum/gpu_work.h"

#include <inttypes.h>
#include <string.h>

/* What the loader has by default, and gains nothing beyond. */
#define MOST_HOST_BYTES (256 * HR_MIB)
#define MOST_DEVICE_BYTES (1024 * HR_MIB)
#define LEAST_DETOUR_BYTES (4 * HR_MIB) /* fewer have too few chunks to occupy a GPU */
#define READING_SHARE 0.9               /* of a part's progress; the rest is for looking at it */

hr_reader hr_reader_of(const hr_h5ad *file, bool checks_indices, double *totals,
                       hr_read_report *routes) {
    const hr_dtype dtype = file->matrix.dtype;
    hr_block_form form = {file->matrix.format, dtype, HR_DTYPE_NONE, 0};
    if (totals != NULL && !hr_dtype_is_float(dtype)) {
        form.dtype = HR_FLOAT32;
        form.stored_bytes = hr_dtype_size(dtype);
    }
    checks_indices |= totals != NULL;
    if (file->indices != NULL) {
        form.index_dtype = hr_h5_dataset_info(file->indices)->dtype;
        const size_t index_bytes = hr_dtype_size(form.index_dtype);
        checks_indices |= index_bytes < sizeof(uint32_t);
        if (checks_indices && index_bytes != sizeof(uint32_t)) {
            form.index_dtype = HR_UINT32;
            form.stored_bytes = hr_max_u64(form.stored_bytes, index_bytes);
        }
    }
    return (hr_reader){file, form, checks_indices, totals, true, routes};
}

static uint64_t first_line(const hr_block *block) {
    return block->form.format == HR_MATRIX_CSC ? block->box.first_gene : block->box.first_cell;
}

static hr_status read_box(const hr_call *call, const hr_reader *reader, hr_h5_dataset *dataset,
                          const hr_block *block, hr_device_kind place, void *to) {
    const hr_box *box = &block->box;
    hr_call reading = *call;
    reading.host_limit = hr_min_u64(reading.host_limit, MOST_HOST_BYTES);
    reading.device_limit = hr_min_u64(reading.device_limit, MOST_DEVICE_BYTES);
    const uint64_t start[] = {box->first_cell, box->first_gene};
    const uint64_t extent[] = {box->cells, box->genes};
    hr_read_report report = {0};
    HR_TRY(block->form.format == HR_MATRIX_DENSE
               ? hr_h5_read_box(&reading, dataset, start, extent, place, to, &report)
               : hr_h5_read_range(&reading, dataset, reader->file->matrix.indptr[first_line(block)],
                                  box->entries, place, to, &report));
    hr_report_add(reader->routes, &report);
    return HR_OK;
}

/* A GPU inflates a block and sends it back in a third of the time that 16 threads inflate it. */
static hr_status read_by_way_of_gpu(const hr_call *call, const hr_reader *reader,
                                    hr_h5_dataset *dataset, const hr_block *block, void *to,
                                    uint64_t bytes) {
    void *on_gpu = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &on_gpu));
    hr_call rest = *call;
    rest.device_limit -= bytes;
    hr_status status = read_box(&rest, reader, dataset, block, HR_DEVICE_CUDA, on_gpu);
    if (status == HR_OK) {
        const hr_call quiet = hr_call_quietly(call);
        status = hr_work_download(&quiet, to, on_gpu, bytes);
    }
    hr_call_release(call, on_gpu, bytes);
    return status;
}

/* Reads the block's part of a dataset into `part`, or into the block's room for other types. */
static hr_status read_part(const hr_call *call, const hr_reader *reader, hr_h5_dataset *dataset,
                           const hr_block *block, hr_numbers part, hr_numbers *read) {
    const hr_hdf5_dataset *info = hr_h5_dataset_info(dataset);
    void *to = info->dtype == part.dtype ? (void *)part.data : block->stored;
    *read = (hr_numbers){to, info->dtype, block->box.entries};
    const uint64_t bytes = read->count * hr_dtype_size(read->dtype);
    hr_stage stage;
    const hr_call reading = hr_call_stage(call, &stage, 0, READING_SHARE);
    if (call->context->gpu != NULL && block->device.kind == HR_DEVICE_CPU &&
        strstr(info->filters, "gzip") != NULL &&
        (bytes >= LEAST_DETOUR_BYTES || call->decompression == HR_DECOMPRESSION_HARDWARE) &&
        bytes <= call->device_limit / 2) {
        return read_by_way_of_gpu(&reading, reader, dataset, block, to, bytes);
    }
    return read_box(&reading, reader, dataset, block, block->device.kind, to);
}

static hr_status check_indices(const hr_call *call, const hr_h5ad *file, const hr_block *block,
                               hr_numbers indices) {
    const bool is_csc = block->form.format == HR_MATRIX_CSC;
    const uint32_t extent = is_csc ? block->box.cells : block->box.genes;
    uint64_t stray = 0;
    HR_TRY(hr_find_stray_index(call, indices, extent, &stray));
    if (stray == HR_NO_INDEX) {
        return HR_OK;
    }
    hr_error_set(
        call->error, HR_ERROR_FORMAT,
        "indices[%" PRIu64 "], of %s %" PRIu64 ", is %.0f, but the matrix has %" PRIu32 " %s",
        file->matrix.indptr[first_line(block)] + stray, is_csc ? "gene" : "cell",
        first_line(block) + hr_line_from(block, stray + 1) - 1,
        hr_number_at(indices.data, indices.dtype, stray), extent, is_csc ? "cells" : "genes");
    return hr_h5_blame(file->hdf5, file->matrix.name, HR_ERROR_FORMAT, call->error);
}

static hr_status read_indices(const hr_call *call, const hr_reader *reader, const hr_block *block) {
    const hr_h5ad *file = reader->file;
    const hr_numbers part = {block->indices, block->form.index_dtype, block->box.entries};
    hr_numbers read;
    HR_TRY(read_part(call, reader, file->indices, block, part, &read));
    if (!reader->checks_indices) {
        return HR_OK;
    }
    hr_stage stage;
    const hr_call rest = hr_call_stage(call, &stage, READING_SHARE, 1);
    HR_TRY(check_indices(&rest, file, block, read));
    return read.data != part.data ? hr_convert_numbers(&rest, read, part.dtype, block->indices)
                                  : HR_OK;
}

static hr_status read_values(const hr_call *call, hr_reader *reader, const hr_block *block) {
    const hr_numbers part = {block->values, block->form.dtype, block->box.entries};
    hr_numbers read;
    HR_TRY(read_part(call, reader, reader->file->values, block, part, &read));
    hr_stage stage;
    const hr_call rest = hr_call_stage(call, &stage, READING_SHARE, 1);
    if (reader->only_counts) {
        HR_TRY(hr_are_counts(&rest, read, block->device.kind, &reader->only_counts));
    }
    if (read.data != part.data) {
        HR_TRY(hr_convert_numbers(&rest, read, part.dtype, block->values));
    }
    return reader->totals != NULL ? hr_add_to_totals(&rest, block, reader->totals) : HR_OK;
}

static hr_status take_offsets(const hr_call *call, const hr_h5ad *file, const hr_block *block) {
    if (block->device.kind == HR_DEVICE_CPU) {
        hr_block_take_offsets(&block->form, &block->box, file->matrix.indptr, block->offsets);
        return HR_OK;
    }
    hr_context *context = call->context;
    const uint64_t bytes = (hr_h5ad_lines(&file->matrix) + 1) * sizeof *file->matrix.indptr;
    HR_TRY(context->backend->copy(context, block->offsets, file->matrix.indptr, bytes,
                                  HR_HOST_TO_DEVICE, call->stream, call->error));
    return context->backend->wait(context, call->stream, call->error);
}

hr_status hr_read_block(const hr_call *call, hr_reader *reader, const hr_block *block) {
    if (block->form.format == HR_MATRIX_DENSE) {
        return read_values(call, reader, block);
    }
    HR_TRY(take_offsets(call, reader->file, block));
    hr_stage stage;
    hr_call half = hr_call_stage(call, &stage, 0, 0.5);
    HR_TRY(read_indices(&half, reader, block));
    half = hr_call_stage(call, &stage, 0.5, 1);
    return read_values(&half, reader, block);
}

hr_status hr_test_options_import(const hr_h5ad_test_options *given, hr_h5ad_test_options *wanted,
                                 hr_error *error) {
    HR_TRY(hr_sized_import(wanted, sizeof *wanted, given, "hr_h5ad_test_options", error));
    if (wanted->report != NULL) {
        HR_TRY(hr_sized_check(wanted->report, "hr_h5ad_report", error));
    }
    return wanted->read_report != NULL
               ? hr_sized_check(wanted->read_report, "hr_read_report", error)
               : HR_OK;
}

void hr_reader_report(const hr_reader *reader, uint64_t spilled_bytes, int32_t passes,
                      const hr_h5ad_test_options *wanted) {
    if (wanted->report != NULL) {
        const hr_h5ad_report report = {sizeof report, spilled_bytes, passes, reader->only_counts};
        hr_sized_export(wanted->report, &report, sizeof report);
    }
    if (wanted->read_report != NULL) {
        hr_sized_export(wanted->read_report, reader->routes, sizeof *reader->routes);
    }
}
