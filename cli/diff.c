/* headrace diff: pairs the images of two files, and says how each pair differs. */
#include "compare.h"
#include "job.h"
#include "section.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Where the first difference is in A's whole image. Returns the number of axes. */
static int32_t position_of(const pair *images, int64_t position[MAX_AXES]) {
    const part *image = images->a.image;
    int64_t within[MAX_AXES];
    uint64_t index = images->index;
    for (int32_t axis = image->ndim - 1; axis >= 0; axis--) {
        position[axis] = within[axis] = (int64_t)(index % (uint64_t)image->shape[axis]);
        index /= (uint64_t)image->shape[axis];
    }
    if (image->section == NULL) {
        return image->ndim;
    }
    section_locate(image->section, image->hdu->ndim, image->hdu->shape, within, position);
    return image->hdu->ndim;
}

/* With enough digits to read back. A float32 beside another type gets those of a double, or the
 * two might look alike. */
static label value_label(const side *shown, const side *other) {
    const hr_dtype dtype = shown->image->dtype;
    const char *remark = shown->is_blank ? " (blank)" : "";
    if (dtype_kind(dtype) != 'f') {
        return dtype_kind(dtype) == 'u' ? label_of("%" PRIu64 "%s", shown->value.as_uint, remark)
                                        : label_of("%" PRId64 "%s", shown->value.as_int, remark);
    }
    const double value = shown->value.as_float;
    if (isnan(value)) {
        return label_of("NaN");
    }
    if (dtype_kind(other->image->dtype) != 'f' && fabs(value) >= 0x1p53 && fabs(value) <= 0x1p64) {
        return label_of("%.0f", value);
    }
    const bool is_narrow = dtype == HR_FLOAT32 && other->image->dtype == HR_FLOAT32;
    for (int digits = is_narrow ? FLT_DIG : DBL_DIG;; digits++) {
        const label text = label_of("%.*g", digits, value);
        if ((is_narrow ? strtof(text.text, NULL) : strtod(text.text, NULL)) == value) {
            return text;
        }
    }
}

/* Says once what is true of both. */
static label both_label(label a, label b) {
    return strcmp(a.text, b.text) == 0 ? a : label_of("%s and %s", a.text, b.text);
}

static void print_pair(const pair *images) {
    const side *a = &images->a;
    const side *b = &images->b;
    if (images->verdict == UNPAIRED) {
        const side *only = a->image != NULL ? a : b;
        print_visible(stdout, part_title(only->image).text);
        (void)fputs(": only in ", stdout);
        print_visible(stdout, only->file->path);
        (void)putchar('\n');
        return;
    }
    print_visible(stdout, both_label(part_title(a->image), part_title(b->image)).text);
    if (images->verdict == PIXEL_DIFFERS) {
        int64_t position[MAX_AXES];
        const int32_t ndim = position_of(images, position);
        (void)printf(": first difference at [%s]: %s and %s\n",
                     extents_label(position, ndim, ", ").text, value_label(a, b).text,
                     value_label(b, a).text);
    } else {
        (void)printf(": %s (%s)\n", images->verdict == SAME ? "same pixels" : "different shapes",
                     both_label(part_form(a->image), part_form(b->image)).text);
    }
}

static void write_side(json *out, const char *key, const side *shown, verdict found) {
    if (shown->image == NULL) {
        json_null(out, key);
        return;
    }
    json_open(out, key, '{');
    part_write_json(out, shown->file->path, shown->image);
    if (found == PIXEL_DIFFERS) {
        json_scalar(out, "value", shown->is_blank ? NULL : &shown->value, shown->image->dtype);
    }
    json_close(out, '}');
}

static void write_pair(job *self, const pair *images) {
    static const char *const differences[] = {
        [SAME] = "", [PIXEL_DIFFERS] = "pixel", [SHAPE_DIFFERS] = "shape", [UNPAIRED] = "unpaired"};
    json *out = &self->json;
    json_open(out, NULL, '{');
    json_string_or_null(out, "difference", differences[images->verdict]);
    if (images->verdict == PIXEL_DIFFERS) {
        int64_t position[MAX_AXES];
        const int32_t ndim = position_of(images, position);
        json_extents(out, "position", position, ndim);
    }
    write_side(out, "a", &images->a, images->verdict);
    write_side(out, "b", &images->b, images->verdict);
    json_close(out, '}');
}

static void show_pair(job *self, pair images) {
    if (!compare_pair(self, &images)) {
        return;
    }
    self->found_difference |= images.verdict != SAME;
    progress_clear(&self->progress);
    if (self->asked->json) {
        write_pair(self, &images);
    } else {
        print_pair(&images);
    }
}

/* Looks at `likely` first, so that files with the same datasets take linear time. */
static size_t find_dataset(const input *among, const char *path, size_t likely) {
    for (size_t step = 0; step < among->part_count; step++) {
        const size_t index = (likely + step) % among->part_count;
        if (strcmp(among->parts[index].dataset->path, path) == 0) {
            return index;
        }
    }
    return among->part_count;
}

static void show_pairs(job *self, const input *a, const input *b, bool by_path) {
    bool *is_paired = zeroed(b->part_count, sizeof *is_paired);
    for (size_t index = 0; index < a->part_count; index++) {
        const part *image = &a->parts[index];
        const size_t partner = by_path ? find_dataset(b, image->dataset->path, index) : index;
        pair images = {.a = {.file = a, .image = image}, .b.file = b};
        if (partner < b->part_count) {
            images.b.image = &b->parts[partner];
            is_paired[partner] = true;
        }
        show_pair(self, images);
    }
    for (size_t index = 0; index < b->part_count; index++) {
        if (!is_paired[index]) {
            show_pair(self, (pair){.a.file = a, .b = {.file = b, .image = &b->parts[index]}});
        }
    }
    free(is_paired);
}

/* Opens B as if its own --hdu-b and --dataset-b were --hdu and --dataset. */
static input open_second(job *self, default_parts defaults) {
    const arguments *asked = self->asked;
    arguments own = *asked;
    if (asked->hdu_b_count + asked->dataset_b_count > 0) {
        own.hdus = asked->hdus_b;
        own.hdu_count = asked->hdu_b_count;
        own.datasets = asked->datasets_b;
        own.dataset_count = asked->dataset_b_count;
    }
    self->asked = &own;
    const input opened = input_open(self, 1, defaults);
    self->asked = asked;
    return opened;
}

void run_diff(job *self) {
    const arguments *asked = self->asked;
    const bool is_chosen =
        asked->hdu_count + asked->dataset_count + asked->hdu_b_count + asked->dataset_b_count > 0;
    const default_parts defaults = is_chosen ? FIRST_IMAGE : EVERY_IMAGE;
    input a = input_open(self, 0, defaults);
    input b = open_second(self, defaults);
    if (self->failure_count == 0 && is_chosen && a.part_count != b.part_count) {
        job_fail(self, NULL,
                 "the options choose %zu of %s and %zu of %s, but must choose equally many",
                 a.part_count, a.path, b.part_count, b.path);
    }
    if (asked->json) {
        json_open(&self->json, "pairs", '[');
    }
    /* After an image that was left out, the rest would get the wrong partners. */
    if (self->failure_count == 0 && job_open_named_device(self)) {
        const bool has_several = a.part_count > 1 || b.part_count > 1;
        show_pairs(self, &a, &b, !is_chosen && has_several && a.hdf5 != NULL && b.hdf5 != NULL);
    }
    if (asked->json) {
        json_close(&self->json, ']');
        if (self->failure_count > 0) {
            json_null(&self->json, "same");
        } else {
            json_bool(&self->json, "same", !self->found_difference);
        }
        job_json_routes(self, &self->all_reads);
    }
    input_close(&a);
    input_close(&b);
}
