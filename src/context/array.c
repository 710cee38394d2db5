#include "context/call.h"

#include "core/error.h"
#include "core/view.h"

#include <stdlib.h>

struct hr_array {
    hr_view view;
    hr_context *context;
    size_t bytes;
    int64_t shape[];
};

hr_status hr_call_new_array(const hr_call *call, hr_dtype dtype, int32_t ndim, const int64_t *shape,
                            hr_array **array) {
    *array = NULL;
    uint64_t count = 0;
    HR_TRY(hr_shape_check(dtype, ndim, shape, &count, call->error));
    hr_array *made = malloc(sizeof *made + (size_t)ndim * sizeof *shape);
    if (made == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    for (int32_t axis = 0; axis < ndim; axis++) {
        made->shape[axis] = shape[axis];
    }
    made->context = call->context;
    made->bytes = count * hr_dtype_size(dtype);
    made->view = (hr_view){
        .device = call->context->device, .dtype = dtype, .ndim = ndim, .shape = made->shape};
    const hr_status status = hr_context_allocate(call->context, made->bytes, call->stream,
                                                 &made->view.data, call->error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    hr_context_hold(call->context);
    *array = made;
    return HR_OK;
}

void hr_call_free_array(const hr_call *call, hr_array *array) {
    if (array != NULL) {
        hr_context_release(call->context, array->view.data, array->bytes, call->stream);
        free(array);
        hr_context_drop(call->context);
    }
}

hr_status hr_array_create(hr_context *context, hr_dtype dtype, int32_t ndim, const int64_t *shape,
                          const hr_options *options, hr_array **array, hr_error *error) {
    HR_REQUIRE(array, error);
    *array = NULL;
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = hr_call_new_array(&call, dtype, ndim, shape, array);
    hr_call_end(&call);
    return status;
}

const hr_view *hr_array_view(const hr_array *array) {
    return &array->view;
}

static void free_array(hr_array *array, bool wait_first, void *stream) {
    if (array == NULL) {
        return;
    }
    hr_context *context = array->context;
    /* Entering fails only where the memory is out of reach anyway: in a forked child, or once the
     * driver has shut down. */
    if (context->backend->enter(context, NULL) == HR_OK) {
        if (wait_first) {
            (void)context->backend->wait_for_device(context, NULL);
        }
        hr_context_release(context, array->view.data, array->bytes, stream);
        /* A pool lets go of memory only at a wait, and nobody can trim that of a destroyed context.
         */
        if (wait_first) {
            (void)(atomic_load(&context->destroyed)
                       ? context->backend->trim(context, NULL)
                       : context->backend->wait(context, stream, NULL));
        }
        context->backend->leave(context);
    }
    free(array);
    hr_context_drop(context);
}

void hr_array_free(hr_array *array) {
    free_array(array, true, NULL);
}

void hr_array_free_async(hr_array *array, void *stream) {
    free_array(array, false, stream);
}
