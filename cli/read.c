/* headrace read: images into one .npy file. */
#include "job.h"
#include "output.h"

#include <stdlib.h>
#include <string.h>

enum {
    NPY_ALIGNMENT = 64,
    NPY_PREFIX_BYTES = 10
};

/* The images to write. Each must be like the first image of the first file. */
typedef struct stack {
    input first;
    hr_dtype dtype;
    int32_t ndim;
    int64_t shape[MAX_AXES + 2];
    size_t frame_bytes;
    void *host_frame; /* for images that come from a GPU */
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
    for (size_t position = 1; position < asked->file_count; position++) {
        input other = input_open(self, position, FIRST_IMAGE);
        report_mismatches(self, &plan->first, &other);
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

static bool write_image(job *self, output *out, stack *plan, const hr_view *image) {
    if (image->device.kind == HR_DEVICE_CPU) {
        return output_write(out, image->data, plan->frame_bytes);
    }
    if (plan->host_frame == NULL) {
        plan->host_frame = or_exit(malloc(plan->frame_bytes));
    }
    hr_view host = *image;
    host.data = plan->host_frame;
    host.device = (hr_device){HR_DEVICE_CPU, 0};
    const hr_options options = job_options(self);
    hr_error error;
    return job_check(self, NULL, hr_copy(self->context, image, &host, &options, &error), &error) &&
           output_write(out, host.data, plan->frame_bytes);
}

static bool write_file(job *self, output *out, stack *plan, const input *from) {
    report_mismatches(self, &plan->first, from); /* the file may have changed since the plan */
    for (size_t index = 0; self->failure_count == 0 && index < from->part_count; index++) {
        hr_array *image = job_read(self, from, &from->parts[index]);
        if (image != NULL) {
            (void)write_image(self, out, plan, hr_array_view(image));
        }
        hr_array_free(image);
    }
    return self->failure_count == 0;
}

static bool write_stack(job *self, output *out, stack *plan) {
    bool written = write_npy_header(out, plan) && write_file(self, out, plan, &plan->first);
    for (size_t position = 1; written && position < self->asked->file_count; position++) {
        input other = input_open(self, position, FIRST_IMAGE);
        written = write_file(self, out, plan, &other);
        input_close(&other);
    }
    return written && output_commit(out);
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
    free(plan.host_frame);
    input_close(&plan.first);
}
