/* headrace read: images into one .npy file. */
#include "job.h"
#include "output.h"

#include <stdlib.h>
#include <string.h>

enum {
    NPY_ALIGNMENT = 64,
    NPY_PREFIX_BYTES = 10,
    BATCH_BYTES = 128 << 20 /* of pixels that are read at once, unless the memory limit is less */
};

/* The images to write. Each must be like the first image of the first file. */
typedef struct stack {
    input first;
    hr_dtype dtype;
    int32_t ndim;
    int64_t shape[MAX_AXES + 2];
    size_t frame_bytes;
    size_t fits_count; /* of the files */
    void *host_copy;   /* for arrays that come from a GPU, none of which is larger than the first */
} stack;

static void report_mismatches(job *self, const input *first, const input *other) {
    for (size_t index = 0; first->part_count > 0 && index < other->part_count; index++) {
        const label wanted = part_form(first->parts);
        const label found = part_form(&other->parts[index]);
        if (strcmp(wanted.text, found.text) != 0) {
            job_fail(self, other->path,
                     "%s: %s is %s, so it cannot be stacked with %s of %s, which is %s",
                     other->path, part_label(&other->parts[index]).text, found.text,
                     part_label(first->parts).text, first->path, wanted.text);
        }
    }
    if (self->failure_count == 0 && other->part_count != first->part_count) {
        job_fail(self, other->path, "%s: --hdu and --dataset must name equally many", other->path);
    }
}

/* Looks at every header, so that all that is wrong with them is known before any decoding. */
static bool plan_stack(job *self, stack *plan) {
    const arguments *asked = self->asked;
    plan->first = input_open(self, 0, FIRST_IMAGE);
    report_mismatches(self, &plan->first, &plan->first);
    plan->fits_count = plan->first.fits != NULL;
    for (size_t position = 1; position < asked->file_count; position++) {
        input other = input_open(self, position, FIRST_IMAGE);
        report_mismatches(self, &plan->first, &other);
        plan->fits_count += other.fits != NULL;
        input_close(&other);
    }
    if (self->failure_count > 0) {
        return false;
    }
    if (asked->file_count > 1) {
        plan->shape[plan->ndim++] = (int64_t)asked->file_count;
    }
    if (plan->first.part_count > 1) {
        plan->shape[plan->ndim++] = (int64_t)plan->first.part_count;
    }
    const part *model = plan->first.parts;
    if (plan->ndim + model->ndim > MAX_AXES) {
        job_fail(self, NULL, "NumPy cannot load an array of more than %d axes", MAX_AXES);
        return false;
    }
    plan->dtype = model->dtype;
    plan->frame_bytes = hr_dtype_size(plan->dtype);
    for (int32_t axis = 0; axis < model->ndim; axis++) {
        plan->shape[plan->ndim++] = model->shape[axis];
        plan->frame_bytes *= (size_t)model->shape[axis];
    }
    return true;
}

/* Version 1.0: a magic string, the header's length, and a Python dictionary padded with blanks. */
static bool write_npy_header(output *out, const stack *plan) {
    const label fields =
        label_of("{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s%s)}",
                 __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>',
                 part_type_name(plan->first.parts)[0], hr_dtype_size(plan->dtype),
                 extents_label(plan->shape, plan->ndim, ", ").text, plan->ndim > 0 ? "," : "");
    const size_t blocks = (NPY_PREFIX_BYTES + strlen(fields.text)) / NPY_ALIGNMENT + 1;
    const size_t length = blocks * NPY_ALIGNMENT - NPY_PREFIX_BYTES;
    const unsigned char length_bytes[] = {(unsigned char)length, (unsigned char)(length >> 8)};
    return output_write(out, "\x93NUMPY\x01\x00", 8) && output_write(out, length_bytes, 2) &&
           output_write(out, label_of("%-*s\n", (int)length - 1, fields.text).text, length);
}

/* Takes over `array`, which is NULL after a failure. */
static void write_frames(job *self, output *out, stack *plan, hr_array *array, size_t frames) {
    if (array == NULL) {
        return;
    }
    const size_t bytes = frames * plan->frame_bytes;
    hr_view host = *hr_array_view(array);
    bool is_on_host = host.device.kind == HR_DEVICE_CPU;
    if (!is_on_host) {
        plan->host_copy = plan->host_copy != NULL ? plan->host_copy : or_exit(malloc(bytes + 1));
        host.data = plan->host_copy;
        host.device = (hr_device){HR_DEVICE_CPU, 0};
        const hr_options options = job_options(self);
        hr_error error;
        const hr_status status =
            hr_copy(self->context, hr_array_view(array), &host, &options, &error);
        is_on_host = job_check(self, NULL, status, &error);
    }
    if (is_on_host) {
        (void)output_write(out, host.data, bytes);
    }
    hr_array_free(array);
}

static void write_file(job *self, output *out, stack *plan, const input *from) {
    report_mismatches(self, &plan->first, from); /* the file may have changed since the plan */
    for (size_t index = 0; self->failure_count == 0 && index < from->part_count; index++) {
        write_frames(self, out, plan, job_read(self, from, &from->parts[index]), 1);
    }
}

static void write_singly(job *self, output *out, stack *plan) {
    write_file(self, out, plan, &plan->first);
    for (size_t file = 1; self->failure_count == 0 && file < self->asked->file_count; file++) {
        input other = input_open(self, file, FIRST_IMAGE);
        write_file(self, out, plan, &other);
        input_close(&other);
    }
}

/* 0 where images are better read one by one: a large one fills the pipeline by itself, and
 * --verify warns of each that has no sum. */
static size_t files_per_batch(const arguments *asked, const stack *plan) {
    if (asked->file_count == 1 || plan->fits_count < asked->file_count || plan->frame_bytes == 0 ||
        asked->verify) {
        return 0;
    }
    const bool is_limited = asked->memory_limit != 0 && asked->memory_limit < BATCH_BYTES;
    return (is_limited ? asked->memory_limit : BATCH_BYTES) / plan->frame_bytes /
           plan->first.part_count;
}

static bool write_stack(job *self, output *out, stack *plan) {
    if (!write_npy_header(out, plan)) {
        return false;
    }
    const size_t total = self->asked->file_count;
    const size_t step = files_per_batch(self->asked, plan);
    if (step == 0) {
        write_singly(self, out, plan);
    }
    for (size_t file = 0; step > 0 && self->failure_count == 0 && file < total; file += step) {
        const size_t count = total - file < step ? total - file : step;
        write_frames(self, out, plan, job_read_files(self, &plan->first, file, count),
                     count * plan->first.part_count);
    }
    return self->failure_count == 0 && output_commit(out);
}

void run_read(job *self) {
    output out;
    stack plan = {0};
    const bool written = output_open(self, &out) && plan_stack(self, &plan) &&
                         job_open_named_device(self) && write_stack(self, &out, &plan);
    output_close(&out);
    progress_clear(&self->progress);
    if (written && self->asked->json) {
        json_string(&self->json, "output", self->asked->output);
        json_string(&self->json, "dtype", part_type_name(plan.first.parts));
        json_extents(&self->json, "shape", plan.shape, plan.ndim);
        json_string(&self->json, "device", device_label(hr_context_device(self->context)).text);
        job_json_routes(self, &self->all_reads);
    }
    free(plan.host_copy);
    input_close(&plan.first);
}
