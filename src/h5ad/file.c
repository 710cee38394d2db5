/* Opening a file: choosing its matrix, and checking that the matrix's parts agree. */
#include "h5ad/file.h"

#include "core/dtype.h"
#include "core/sized.h"
#include "ranksum/matrix.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static hr_status refuse_choice(hr_visit *visit, const hr_h5ad_open_options *wanted, bool has_raw) {
    hr_node modalities;
    hr_values names;
    HR_TRY(hr_visit_find(visit, "mod", "", "", &modalities));
    if (hr_node_is_group(modalities)) {
        HR_TRY(hr_visit_list(visit, modalities, &names));
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "this is MuData, not AnnData: save one of its modalities as .h5ad: %s",
                       hr_visit_join(visit, &names));
    }
    hr_node layers;
    HR_TRY(hr_visit_find(visit, "layers", "", "", &layers));
    HR_TRY(hr_visit_list(visit, layers, &names));
    const char *list = hr_visit_join(visit, &names);
    if (wanted->layer != NULL) {
        return HR_FAIL(visit->error, HR_ERROR_NOT_FOUND, "there is no layer '%s'; the layers: %s",
                       wanted->layer, list);
    }
    hr_node obs;
    HR_TRY(hr_visit_find(visit, "obs", "", "", &obs));
    if (obs.id == 0) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "this is HDF5, but not AnnData: it has no %s and no obs",
                       wanted->use_raw == HR_H5AD_RAW_ALWAYS ? "raw" : "X");
    }
    return HR_FAIL(visit->error, HR_ERROR_NOT_FOUND, "there is no %s%s; the layers: %s",
                   wanted->use_raw == HR_H5AD_RAW_ALWAYS ? "raw" : "X",
                   has_raw ? ", but there is raw" : "", list);
}

static hr_status choose(hr_visit *visit, hr_h5ad *file, const hr_h5ad_open_options *wanted,
                        hr_node *chosen) {
    file->var = "var";
    if (wanted->layer != NULL) {
        HR_TRY(hr_visit_find(visit, "layers/", wanted->layer, "", chosen));
        return chosen->id != 0 ? HR_OK : refuse_choice(visit, wanted, false);
    }
    hr_node raw;
    HR_TRY(hr_visit_find(visit, "raw/X", "", "", &raw));
    const bool is_old = raw.id == 0;
    if (is_old) {
        HR_TRY(hr_visit_find(visit, "raw.X", "", "", &raw));
    }
    if (wanted->use_raw == HR_H5AD_RAW_ALWAYS ||
        (wanted->use_raw == HR_H5AD_RAW_AUTO && raw.id != 0)) {
        *chosen = raw;
        file->var = is_old ? "raw.var" : "raw/var";
        file->matrix.name = "raw/X";
    } else {
        HR_TRY(hr_visit_find(visit, "X", "", "", chosen));
    }
    return chosen->id != 0 ? HR_OK : refuse_choice(visit, wanted, raw.id != 0);
}

static hr_status open_numbers(hr_visit *visit, hr_node node, int32_t axes,
                              hr_h5_dataset **dataset) {
    if (!hr_node_is_dataset(node)) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s is not a dataset", node.path);
    }
    const hr_status status = hr_h5_dataset_open(visit->file, node.path, dataset, visit->error);
    visit->is_file_named = status != HR_OK;
    HR_TRY(status);
    const hr_hdf5_dataset *info = hr_h5_dataset_info(*dataset);
    const hr_status problem = hr_h5_dataset_check(*dataset, NULL);
    if (problem != HR_OK) {
        return HR_FAIL(visit->error, problem, "%s: %s", node.path, info->problem);
    }
    if (info->ndim != axes) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s has %" PRId32 " axes, not %" PRId32,
                       node.path, info->ndim, axes);
    }
    const int64_t count = info->shape[0] * (axes == 2 ? info->shape[1] : 1);
    return hr_visit_check_claim(visit, node, (uint64_t)count, info->value_bytes);
}

static hr_status take_shape(hr_visit *visit, hr_h5ad_matrix *matrix, int64_t cells, int64_t genes) {
    if (cells < 0 || genes < 0) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s has a negative shape", matrix->name);
    }
    HR_TRY(hr_check_extent(cells, "cells", visit->error));
    HR_TRY(hr_check_extent(genes, "genes", visit->error));
    matrix->cells = cells;
    matrix->genes = genes;
    return HR_OK;
}

static hr_status open_dense(hr_visit *visit, hr_h5ad *file, hr_node node) {
    HR_TRY(open_numbers(visit, node, 2, &file->values));
    const int64_t *shape = hr_h5_dataset_info(file->values)->shape;
    const int64_t *chunk = hr_h5_dataset_info(file->values)->chunk_shape;
    HR_TRY(take_shape(visit, &file->matrix, shape[0], shape[1]));
    file->matrix.entries = (uint64_t)(shape[0] * shape[1]);
    file->matrix.chunk_cells = chunk != NULL ? chunk[0] : 1;
    file->matrix.chunk_genes = chunk != NULL ? chunk[1] : shape[1];
    return HR_OK;
}

/* Before anndata 0.7 the attributes had h5sparse's names. */
static hr_status read_sparse_attributes(hr_visit *visit, hr_h5ad_matrix *matrix, hr_node node) {
    const char *encoding = NULL;
    hr_values shape;
    HR_TRY(hr_visit_text_attribute(visit, node, "h5sparse_format", &encoding));
    const bool is_old = *encoding != '\0';
    if (!is_old) {
        HR_TRY(hr_visit_text_attribute(visit, node, "encoding-type", &encoding));
    }
    const bool is_csr = strcmp(encoding, is_old ? "csr" : "csr_matrix") == 0;
    if (!is_csr && strcmp(encoding, is_old ? "csc" : "csc_matrix") != 0) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "%s is not a CSR or CSC matrix: its encoding is '%s'", node.path, encoding);
    }
    matrix->format = is_csr ? HR_MATRIX_CSR : HR_MATRIX_CSC;
    HR_TRY(hr_visit_attribute(visit, node, is_old ? "h5sparse_shape" : "shape", &shape));
    if (shape.count != 2 || shape.kind != HR_H5AD_INTEGER) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s has no shape of two integers", node.path);
    }
    return take_shape(visit, matrix, shape.items[0].number.as_int, shape.items[1].number.as_int);
}

static hr_status read_offsets(hr_visit *visit, hr_h5ad *file, hr_node node, int64_t entries) {
    const uint64_t lines = hr_h5ad_lines(&file->matrix);
    const char *line = file->matrix.format == HR_MATRIX_CSC ? "gene" : "cell";
    hr_values stored;
    visit->rows = lines;
    HR_TRY(hr_visit_read(visit, node, NULL, &stored));
    if (stored.count != lines + 1 || stored.kind != HR_H5AD_INTEGER) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "%s has %" PRIu64 " elements, but %" PRIu64 " %ss need %" PRIu64 " integers",
                       node.path, stored.count, lines, line, lines + 1);
    }
    uint64_t *offsets = hr_arena_take(&file->arena, stored.count, sizeof *offsets);
    HR_TRY_TAKEN(offsets, visit->error);
    for (uint64_t i = 0; i <= lines; i++) {
        const int64_t offset = stored.items[i].number.as_int;
        const int64_t least = i != 0 ? (int64_t)offsets[i - 1] : 0;
        if (i == 0 && offset != 0) {
            return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s[0] is %" PRId64 ", but it must be 0",
                           node.path, offset);
        }
        if (offset < least || offset > entries) {
            return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                           "%s[%" PRIu64 "] is %" PRId64 ", but %s %" PRIu64
                           " must end between its "
                           "start at %" PRId64 " and the %" PRId64 " entries that there are",
                           node.path, i, offset, line, i - 1, least, entries);
        }
        offsets[i] = (uint64_t)offset;
    }
    file->matrix.indptr = offsets;
    file->matrix.entries = offsets[lines];
    return HR_OK;
}

static hr_status open_sparse(hr_visit *visit, hr_h5ad *file, hr_node node) {
    HR_TRY(read_sparse_attributes(visit, &file->matrix, node));
    hr_node part;
    HR_TRY(hr_visit_member(visit, node, "data", &part));
    HR_TRY(open_numbers(visit, part, 1, &file->values));
    HR_TRY(hr_visit_member(visit, node, "indices", &part));
    HR_TRY(open_numbers(visit, part, 1, &file->indices));
    const int64_t entries = hr_h5_dataset_info(file->values)->shape[0];
    const hr_hdf5_dataset *indices = hr_h5_dataset_info(file->indices);
    if (indices->shape[0] != entries || hr_dtype_is_float(indices->dtype)) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "%s has %" PRId64 " of %s, but %" PRId64 " values need as many integers",
                       part.path, indices->shape[0], hr_dtype_name(indices->dtype), entries);
    }
    HR_TRY(hr_visit_member(visit, node, "indptr", &part));
    return read_offsets(visit, file, part, entries);
}

/* No base is stored as nothing, as a dataset without elements, or as NaN. */
static hr_status read_log_base(hr_visit *visit, double *base) {
    hr_node node;
    hr_values stored = {0};
    HR_TRY(hr_visit_find(visit, "uns/log1p/base", "", "", &node));
    if (node.id != 0) {
        HR_TRY(hr_visit_read(visit, node, NULL, &stored));
    }
    if (stored.count == 0) {
        return HR_OK;
    }
    const hr_scalar number = stored.items[0].number;
    *base = stored.kind == HR_H5AD_FLOAT     ? number.as_float
            : stored.kind == HR_H5AD_INTEGER ? (double)number.as_int
                                             : 0;
    if (stored.count == 1 && isnan(*base)) {
        *base = 0;
    } else if (stored.count != 1 || !(*base > 1) || isinf(*base)) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s is not one number above 1", node.path);
    }
    return HR_OK;
}

static hr_status open_matrix(hr_visit *visit, hr_h5ad *file, const hr_h5ad_open_options *wanted) {
    hr_h5ad_matrix *matrix = &file->matrix;
    hr_node node;
    HR_TRY(choose(visit, file, wanted, &node));
    matrix->struct_size = sizeof *matrix;
    matrix->name = matrix->name ? matrix->name : hr_arena_print(&file->arena, "%s", node.path);
    HR_TRY_TAKEN(matrix->name, visit->error);
    HR_TRY(hr_node_is_group(node) ? open_sparse(visit, file, node) : open_dense(visit, file, node));
    matrix->dtype = hr_h5_dataset_info(file->values)->dtype;
    return read_log_base(visit, &matrix->log_base);
}

static hr_status open_file(hr_h5ad *file, const char *path, const hr_h5ad_open_options *wanted,
                           hr_error *error) {
    const hr_hdf5_open_options options = {sizeof options, wanted->follow_external};
    HR_TRY(hr_hdf5_open(path, &options, &file->hdf5, error));
    hr_visit visit = hr_visit_begin(file->hdf5, error);
    return hr_visit_end(&visit, open_matrix(&visit, file, wanted));
}

hr_status hr_h5ad_open(const char *path, const hr_h5ad_open_options *options, hr_h5ad **file,
                       hr_error *error) {
    HR_REQUIRE(file, error);
    *file = NULL;
    hr_h5ad_open_options wanted;
    HR_TRY(hr_sized_import(&wanted, sizeof wanted, options, "hr_h5ad_open_options", error));
    if ((uint32_t)wanted.use_raw > HR_H5AD_RAW_NEVER) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "%d is not an hr_h5ad_raw", (int)wanted.use_raw);
    }
    if (wanted.use_raw == HR_H5AD_RAW_ALWAYS && wanted.layer != NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "raw has no layers: ask for one or the other");
    }
    hr_h5ad *opened = calloc(1, sizeof *opened);
    HR_TRY_TAKEN(opened, error);
    const hr_status status = open_file(opened, path, &wanted, error);
    if (status != HR_OK) {
        hr_h5ad_close(opened);
        return status;
    }
    *file = opened;
    return HR_OK;
}

void hr_h5ad_close(hr_h5ad *file) {
    if (file != NULL) {
        hr_h5_dataset_close(file->indices);
        hr_h5_dataset_close(file->values);
        hr_hdf5_close(file->hdf5);
        hr_arena_free(&file->arena);
        free(file);
    }
}

const hr_h5ad_matrix *hr_h5ad_describe(const hr_h5ad *file) {
    return &file->matrix;
}
