/* The memory of a batch's results: new arrays, or the caller's once they are checked. */
#include "fits/batch.h"

#include "core/error.h"
#include "core/free_memory.h"

#include <inttypes.h>

static uint64_t image_bytes(const hr_stack *stack) {
    uint64_t bytes = hr_dtype_size(stack->dtype);
    for (int32_t axis = 1; axis <= stack->ndim; axis++) {
        bytes *= (uint64_t)stack->shape[axis];
    }
    return bytes;
}

/* A stack takes no memory until it is filled, so each alone would pass. */
static hr_status check_room(const hr_batch_reading *self) {
    const hr_context *context = self->call.context;
    if (context->gpu != NULL || context->allocator.allocate != NULL) {
        return HR_OK;
    }
    uint64_t total = 0;
    for (int64_t selector = 0; selector < self->request->batch.hdu_count; selector++) {
        const hr_stack *stack = &self->stacks[selector];
        uint64_t bytes = 0;
        if (__builtin_mul_overflow(image_bytes(stack), stack->shape[0], &bytes) ||
            __builtin_add_overflow(total, bytes, &total)) {
            total = UINT64_MAX;
        }
    }
    return hr_host_check_room(total, self->call.error);
}

hr_status hr_batch_allocate(hr_batch_reading *self, hr_array **arrays) {
    HR_TRY(check_room(self));
    const int32_t left_out = self->request->unstacked;
    for (int64_t selector = 0; selector < self->request->batch.hdu_count; selector++) {
        hr_stack *stack = &self->stacks[selector];
        HR_TRY(hr_call_new_array(&self->call, stack->dtype, stack->ndim + 1 - left_out,
                                 stack->shape + left_out, &arrays[selector]));
        stack->data = hr_array_view(arrays[selector])->data;
        stack->stride = image_bytes(stack);
    }
    return HR_OK;
}

static hr_status check_apart_from_files(const hr_batch_reading *self, const hr_view *out) {
    const hr_fits_batch *batch = &self->request->batch;
    const char *begin = NULL;
    const char *end = NULL;
    hr_view_bounds(out, &begin, &end);
    for (int64_t place = 0; place < batch->file_count; place++) {
        const uintptr_t bytes = (uintptr_t)batch->files[place].bytes;
        if (bytes != 0 && bytes < (uintptr_t)end &&
            (uintptr_t)begin < bytes + batch->files[place].size) {
            return HR_FAIL(self->call.error, HR_ERROR_ARGUMENT,
                           "out overlaps the bytes of file %" PRId64, place);
        }
    }
    return HR_OK;
}

static hr_status adopt(const hr_batch_reading *self, hr_stack *stack, const hr_view *out) {
    hr_error *error = self->call.error;
    const hr_view wanted = {.dtype = stack->dtype, .ndim = stack->ndim + 1, .shape = stack->shape};
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(&self->call, out, "out", &count));
    if (!hr_view_same_type_and_shape(out, &wanted)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the stack is %s, but out is %s",
                       hr_view_label(&wanted).text, hr_view_label(out).text);
    }
    stack->data = out->data;
    stack->stride = image_bytes(stack);
    if (count == 0) {
        return HR_OK;
    }
    if (out->strides != NULL) {
        const hr_view image = {
            .ndim = stack->ndim, .shape = out->shape + 1, .strides = out->strides + 1};
        const int64_t stride = out->shape[0] > 1
                                   ? out->strides[0] * (int64_t)hr_dtype_size(out->dtype)
                                   : (int64_t)stack->stride;
        if (!hr_view_is_dense(&image) || stride < (int64_t)stack->stride) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT,
                           "the images of out are not dense, in C order and one after another");
        }
        stack->stride = (uint64_t)stride;
    }
    return check_apart_from_files(self, out);
}

/* Walks up both stacks' images in the order of their addresses. */
static bool overlap(const hr_stack *a, const hr_stack *b) {
    const uint64_t count = (uint64_t)a->shape[0];
    const uint64_t a_bytes = image_bytes(a);
    const uint64_t b_bytes = image_bytes(b);
    for (uint64_t in_a = 0, in_b = 0; a_bytes > 0 && b_bytes > 0 && in_a < count && in_b < count;) {
        const uintptr_t a_start = (uintptr_t)a->data + in_a * a->stride;
        const uintptr_t b_start = (uintptr_t)b->data + in_b * b->stride;
        if (a_start + a_bytes <= b_start) {
            in_a++;
        } else if (b_start + b_bytes <= a_start) {
            in_b++;
        } else {
            return true;
        }
    }
    return false;
}

hr_status hr_batch_adopt(hr_batch_reading *self, const hr_view *outs) {
    const int64_t count = self->request->batch.hdu_count;
    hr_error *error = self->call.error;
    for (int64_t selector = 0; selector < count; selector++) {
        hr_stack *stack = &self->stacks[selector];
        const hr_status status = adopt(self, stack, &outs[selector]);
        if (status != HR_OK) {
            hr_error_prefix(error, "HDU %" PRId64, stack->first_index);
            return status;
        }
        for (int64_t earlier = 0; earlier < selector; earlier++) {
            if (overlap(&self->stacks[earlier], stack)) {
                return HR_FAIL(error, HR_ERROR_ARGUMENT,
                               "out[%" PRId64 "] overlaps out[%" PRId64 "]", selector, earlier);
            }
        }
    }
    return HR_OK;
}
