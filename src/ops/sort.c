#include "ops/sort.h"

#include "context/tasks.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/sized.h"
#include "ops/checks.h"
#include "ops/pieces.h"
#include "ops/result.h"

#include <headrace/sort.h>

#include <inttypes.h>

enum {
    HOST_PIECE_ITEMS = 1 << 16 /* what a thread gathers or scatters at a time */
};

/* The keys or the values. */
typedef struct column {
    const hr_view *input; /* NULL if there are no values */
    const hr_view *output;
    const char *input_role;
    const char *output_role;
    uint64_t count;
    void *buffer; /* stands in for each view that is not dense */
    size_t buffer_bytes;
} column;

hr_sort_order hr_sort_order_of(const hr_sort_job *job) {
    const uint64_t sign_bit = (uint64_t)1 << (8 * hr_dtype_size(job->dtype) - 1);
    const uint64_t flip = hr_dtype_is_unsigned(job->dtype) ? 0 : sign_bit;
    hr_sort_order order = {UINT64_MAX, UINT64_MAX, job->descending ? ~flip : flip, 0};
    order.last_key = ~order.flip;
    if (hr_dtype_is_float(job->dtype)) {
        order.magnitude_bits = sign_bit - 1;
        order.infinity = job->dtype == HR_FLOAT32 ? 0x7f800000 : 0x7ff0000000000000;
        order.last_key = job->descending ? sign_bit | order.infinity : order.magnitude_bits;
    }
    return order;
}

hr_status hr_sort_dense(const hr_call *call, const hr_sort_job *job) {
    return call->context->gpu != NULL ? hr_sort_cuda(call, job) : hr_sort_cpu(call, job);
}

static hr_status check_column(const hr_call *call, column *each) {
    uint64_t output_count = 0;
    HR_TRY(hr_call_check_view(call, each->input, each->input_role, &each->count));
    HR_TRY(hr_call_check_view(call, each->output, each->output_role, &output_count));
    if (each->output->dtype != each->input->dtype || output_count != each->count) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "%s is %s, but needs the type and number of elements of %s, which is %s",
                       each->output_role, hr_view_label(each->output).text, each->input_role,
                       hr_view_label(each->input).text);
    }
    HR_TRY(hr_check_writable(call, each->output, each->output_role));
    if (!hr_view_is_dense(each->input) || !hr_view_is_dense(each->output)) {
        each->buffer_bytes = each->count * hr_dtype_size(each->input->dtype);
    }
    return hr_check_in_place_or_apart(call, each->input, each->input_role, each->output,
                                      each->output_role);
}

static hr_status check_apart_from_output(const hr_call *call, const hr_view *view, const char *role,
                                         const column *other) {
    return other->input != NULL
               ? hr_check_apart(call, view, role, other->output, other->output_role)
               : HR_OK;
}

static hr_status check_values(const hr_call *call, const column *keys, column *values) {
    if (values->input == NULL || values->output == NULL) {
        return values->input == values->output
                   ? HR_OK
                   : HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                             "give both values and sorted_values, or neither");
    }
    HR_TRY(check_column(call, values));
    if (values->count != keys->count) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "there are %" PRIu64 " values for %" PRIu64 " keys", values->count,
                       keys->count);
    }
    HR_TRY(check_apart_from_output(call, keys->input, keys->input_role, values));
    HR_TRY(check_apart_from_output(call, keys->output, keys->output_role, values));
    return check_apart_from_output(call, values->input, values->input_role, keys);
}

static hr_status check_offsets(const hr_call *call, const hr_view *offsets, const column *keys,
                               const column *values, hr_segments *segments) {
    uint64_t count = 0;
    HR_TRY(hr_check_view_anywhere(call, offsets, "offsets", &count));
    HR_TRY(hr_segments_of_view(offsets, segments, call->error));
    HR_TRY(check_apart_from_output(call, offsets, "offsets", keys));
    return check_apart_from_output(call, offsets, "offsets", values);
}

typedef struct transfer {
    hr_flat flat;
    char *buffer;
    bool scatters;
} transfer;

static bool transfer_piece(void *shared, uint64_t piece, int32_t worker) {
    (void)worker;
    const transfer *move = shared;
    const uint64_t first = piece * HOST_PIECE_ITEMS;
    const uint64_t count = hr_min_u64(HOST_PIECE_ITEMS, move->flat.count - first);
    char *run = move->buffer + first * move->flat.element_bytes;
    if (move->scatters) {
        hr_flat_scatter(&move->flat, first, count, run);
    } else {
        hr_flat_gather(&move->flat, first, count, run);
    }
    return true;
}

/* Between the buffer and a view that it stands in for. */
static hr_status transfer_column(const hr_call *call, const column *each, bool scatters) {
    const hr_view *view = scatters ? each->output : each->input;
    if (each->buffer == NULL || hr_view_is_dense(view)) {
        return HR_OK;
    }
    transfer move = {.buffer = each->buffer, .scatters = scatters};
    hr_flat_in_c_order(view, &move.flat);
    if (call->context->gpu != NULL) {
        return scatters ? hr_flat_scatter_cuda(call, &move.flat, 0, each->count, each->buffer)
                        : hr_flat_gather_cuda(call, &move.flat, 0, each->count, each->buffer);
    }
    const hr_call unreported = hr_call_quietly(call); /* progress is that of the sort itself */
    return hr_tasks_run(&unreported, hr_divide_up(each->count, HOST_PIECE_ITEMS), transfer_piece,
                        &move);
}

static void *dense_run(const column *each, const hr_view *view) {
    return view != NULL && hr_view_is_dense(view) ? view->data : each->buffer;
}

static hr_status open_column(const hr_call *call, column *each) {
    HR_TRY(hr_call_allocate(call, each->buffer_bytes, &each->buffer));
    return transfer_column(call, each, false);
}

static hr_status sort_columns(const hr_call *call, column *keys, column *values, hr_sort_job *job) {
    job->memory_in_use = keys->buffer_bytes + values->buffer_bytes;
    HR_TRY(hr_check_working_memory(call, job->memory_in_use));
    HR_TRY(open_column(call, keys));
    HR_TRY(open_column(call, values));
    job->keys = dense_run(keys, keys->input);
    job->sorted_keys = dense_run(keys, keys->output);
    job->values = dense_run(values, values->input);
    job->sorted_values = dense_run(values, values->output);
    HR_TRY(hr_sort_dense(call, job));
    HR_TRY(transfer_column(call, keys, true));
    return transfer_column(call, values, true);
}

static hr_status sort(const hr_call *call, const hr_view *input, const hr_view *output,
                      const hr_sort_options *sort_options) {
    hr_sort_options options;
    HR_TRY(hr_sized_import(&options, sizeof options, sort_options, "hr_sort_options", call->error));
    column keys = {input, output, "keys", "sorted_keys", 0, NULL, 0};
    column values = {options.values, options.sorted_values, "values", "sorted_values", 0, NULL, 0};
    HR_TRY(check_column(call, &keys));
    HR_TRY(check_values(call, &keys, &values));
    hr_sort_job job = {.dtype = input->dtype,
                       .descending = options.descending != 0,
                       .count = keys.count,
                       .value_bytes =
                           values.input != NULL ? (uint32_t)hr_dtype_size(values.input->dtype) : 0};
    job.must_finish = hr_views_coincide(input, output) ||
                      (values.input != NULL && hr_views_coincide(values.input, values.output));
    if (options.offsets != NULL) {
        HR_TRY(check_offsets(call, options.offsets, &keys, &values, &job.segments));
    }
    const hr_status status = sort_columns(call, &keys, &values, &job);
    hr_call_release(call, keys.buffer, keys.buffer_bytes);
    hr_call_release(call, values.buffer, values.buffer_bytes);
    return job.segments.on_host ? hr_wait_after(call, status) : status;
}

hr_status hr_sort(hr_context *context, const hr_view *keys, const hr_view *sorted_keys,
                  const hr_sort_options *sort_options, const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = sort(&call, keys, sorted_keys, sort_options);
    hr_call_end(&call);
    return status;
}
