/* headrace info: what each HDU or dataset holds. */
#include "job.h"
#include "table.h"
#include "walk.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *kind_name(hr_fits_kind kind) {
    static const char *const names[] = {"empty", "image", "table"};
    return kind <= HR_FITS_TABLE ? names[kind] : "other";
}

static const char *dtype_or_nothing(hr_dtype dtype) {
    return dtype != HR_DTYPE_NONE ? hr_dtype_name(dtype) : "";
}

static const char *quantization_note(const char *method) {
    return method[0] == '\0'                             ? ""
           : strcmp(method, "SUBTRACTIVE_DITHER_1") == 0 ? ", quantized, dither 1"
           : strcmp(method, "SUBTRACTIVE_DITHER_2") == 0 ? ", quantized, dither 2"
                                                         : ", quantized";
}

/* What --verify finds: "ok", "none" to check, or "failed". Without that option, "". */
static const char *verify(job *self, const input *from, const part *shown) {
    if (!self->asked->verify) {
        return "";
    }
    if (shown->hdu->checksums == 0) {
        return "none";
    }
    self->progress.part = part_label(shown);
    const hr_options options = job_options(self);
    hr_error error;
    hr_status status =
        self->context == NULL ? hr_context_create(NULL, &self->context, &error) : HR_OK;
    if (status == HR_OK) {
        status = hr_fits_verify(self->context, from->fits, shown->hdu->index, &options, &error);
    }
    progress_clear(&self->progress);
    return job_check(self, from->path, status, &error) ? "ok" : "failed";
}

static void add_storage(table *rows, const part *shown, const int64_t *tile_shape,
                        uint64_t stored_bytes) {
    const double ratio = part_ratio(shown);
    table_add(rows, "%s", extents_label(tile_shape, shown->ndim, " x ").text);
    table_add(rows, "%s", stored_bytes > 0 ? bytes_label(stored_bytes).text : "");
    table_add(rows, "%s", isnan(ratio) ? "" : label_of("%.2f", ratio).text);
}

static void add_hdu(table *rows, const part *shown, const char *sums) {
    const hr_fits_hdu *hdu = shown->hdu;
    table_add(rows, "%" PRId64, hdu->index);
    table_add(rows, "%s", hdu_label(hdu).text);
    table_add(rows, "%s",
              hdu->dtype != HR_DTYPE_NONE ? hr_dtype_name(hdu->dtype) : kind_name(hdu->kind));
    table_add(rows, "%s", extents_label(hdu->shape, hdu->ndim, " x ").text);
    table_add(rows, "%s%s", hdu->compression, quantization_note(hdu->quantization));
    add_storage(rows, shown, hdu->tile_shape, hdu->stored_bytes);
    table_add(rows, "%s", sums);
    table_add(rows, "%s", hdu->problem);
}

/* That strings are not numbers needs no remark. */
static void add_dataset(table *rows, const part *shown) {
    const hr_hdf5_dataset *dataset = shown->dataset;
    const bool is_numeric = dataset->dtype != HR_DTYPE_NONE;
    table_add(rows, "%s", dataset->path);
    table_add(rows, "%s", is_numeric ? part_type_name(shown) : dataset->kind);
    table_add(rows, "%s", extents_label(dataset->shape, dataset->ndim, " x ").text);
    table_add(rows, "%s", dataset->filters);
    add_storage(rows, shown, dataset->chunk_shape, dataset->stored_bytes);
    table_add(rows, "%s", is_numeric ? dataset->problem : "");
}

static void print_file(job *self, const input *opened) {
    static const char *const headings[] = {">HDU",    "NAME",   "TYPE", "SHAPE",   "CODEC", "TILE",
                                           ">STORED", ">RATIO", "SUMS", "PROBLEM", NULL};
    static const char *const dataset_headings[] = {"DATASET", "TYPE",   "SHAPE",   "CODEC", "CHUNK",
                                                   ">STORED", ">RATIO", "PROBLEM", NULL};
    table rows = {.headings = opened->fits != NULL ? headings : dataset_headings};
    for (size_t index = 0; index < opened->part_count; index++) {
        const part *shown = &opened->parts[index];
        if (shown->hdu != NULL) {
            add_hdu(&rows, shown, verify(self, opened, shown));
        } else {
            add_dataset(&rows, shown);
        }
    }
    print_visible(stdout, opened->path);
    (void)putchar('\n');
    table_finish(&rows);
    const bool has_headers = self->asked->header && opened->fits != NULL;
    for (size_t index = 0; has_headers && index < opened->part_count; index++) {
        header_print(self, opened, &opened->parts[index]);
    }
}

static void write_hdu(job *self, const input *from, const part *shown) {
    json *out = &self->json;
    const hr_fits_hdu *hdu = shown->hdu;
    json_open(out, NULL, '{');
    json_int(out, "index", hdu->index);
    json_string(out, "kind", kind_name(hdu->kind));
    json_string(out, "name", hdu->name);
    json_int(out, "version", hdu->version);
    json_uint(out, "stored_bytes", hdu->stored_bytes);
    json_string_or_null(out, "problem", hdu->problem);
    if (hdu->kind == HR_FITS_IMAGE) {
        json_extents(out, "shape", hdu->shape, hdu->ndim);
        json_string_or_null(out, "dtype", dtype_or_nothing(hdu->dtype));
        json_string_or_null(out, "raw_dtype", dtype_or_nothing(hdu->raw_dtype));
        json_string_or_null(out, "compression", hdu->compression);
        json_string_or_null(out, "quantization", hdu->quantization);
        json_extents(out, "tile_shape", hdu->tile_shape, hdu->ndim);
        json_uint(out, "tile_count", hdu->tile_count);
        json_double(out, "ratio", part_ratio(shown));
        json_double(out, "bscale", hdu->bscale);
        json_double(out, "bzero", hdu->bzero);
        json_scalar(out, "blank", hdu->blank, hdu->dtype);
        json_scalar(out, "raw_blank", hdu->raw_blank, hdu->raw_dtype);
    }
    if (self->asked->verify) {
        json_string(out, "sums", verify(self, from, shown));
    }
    if (self->asked->header) {
        header_write_json(self, from, shown);
    }
    json_close(out, '}');
}

static void write_dataset(json *out, const part *shown) {
    const hr_hdf5_dataset *dataset = shown->dataset;
    json_open(out, NULL, '{');
    json_string(out, "path", dataset->path);
    json_string(out, "kind", dataset->kind);
    json_uint(out, "stored_bytes", dataset->stored_bytes);
    json_string_or_null(out, "problem", dataset->problem);
    json_extents(out, "shape", dataset->shape, dataset->ndim);
    json_string_or_null(out, "dtype", dataset->dtype != HR_DTYPE_NONE ? part_type_name(shown) : "");
    json_string_or_null(out, "layout", dataset->layout);
    json_string_or_null(out, "filters", dataset->filters);
    json_extents(out, "chunk_shape", dataset->chunk_shape, dataset->ndim);
    json_uint(out, "chunk_count", dataset->chunk_count);
    json_double(out, "ratio", part_ratio(shown));
    json_close(out, '}');
}

/* Every file has both lists, and one of them is empty. */
static void write_file(job *self, const input *opened) {
    json *out = &self->json;
    json_open(out, NULL, '{');
    json_string(out, "file", opened->path);
    json_open(out, "hdus", '[');
    for (size_t index = 0; opened->fits != NULL && index < opened->part_count; index++) {
        write_hdu(self, opened, &opened->parts[index]);
    }
    json_close(out, ']');
    json_open(out, "datasets", '[');
    for (size_t index = 0; opened->hdf5 != NULL && index < opened->part_count; index++) {
        write_dataset(out, &opened->parts[index]);
    }
    json_close(out, ']');
    json_close(out, '}');
}

void run_info(job *self) {
    const bool as_json = self->asked->json;
    if (as_json) {
        json_open(&self->json, "files", '[');
    }
    const char *separator = "";
    for (walk files = walk_start(self, self->asked->files, self->asked->file_count);
         walk_next(&files);) {
        const size_t earlier_failures = self->failure_count;
        input opened = walk_open(&files, EVERY_PART);
        const bool is_shown = opened.part_count > 0 ||
                              (opened.hdf5 != NULL && self->failure_count == earlier_failures);
        if (is_shown && as_json) {
            write_file(self, &opened);
        } else if (is_shown) {
            (void)fputs(separator, stdout);
            print_file(self, &opened);
            separator = "\n";
        }
        input_close(&opened);
    }
    if (as_json) {
        json_close(&self->json, ']');
    }
}
