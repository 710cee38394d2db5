#include "ops/histogram.h"

#include "core/dtype.h"
#include "core/error.h"
#include "ops/checks.h"

#include <headrace/histogram.h>

#include <inttypes.h>
#include <stdlib.h>

static hr_status check_row(const hr_view *view, const char *role, int64_t least, hr_error *error) {
    if (view->ndim != 1 || view->shape[0] < least || !hr_view_is_dense(view)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "%s must be dense, with one axis of at least %" PRId64 ", but is %s%s", role,
                       least, hr_view_is_dense(view) ? "" : "a strided ", hr_view_label(view).text);
    }
    return HR_OK;
}

static hr_status check_edges(const hr_view *edges, uint64_t *count, hr_error *error) {
    HR_TRY(hr_view_check(edges, "edges", count, error));
    if (!hr_device_equal(edges->device, (hr_device){HR_DEVICE_CPU, 0})) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "edges must be in host memory, but is on %s",
                       hr_device_label(edges->device).text);
    }
    return check_row(edges, "edges", 2, error);
}

/* Leaves the bins with just their format and count. */
static hr_status begin_job(const hr_call *call, const hr_view *input, const hr_view *counts,
                           hr_histogram_job *job) {
    uint64_t elements = 0;
    uint64_t bins = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &elements));
    HR_TRY(hr_check_view_anywhere(call, counts, "counts", &bins));
    HR_TRY(check_row(counts, "counts", 1, call->error));
    if (counts->dtype != HR_INT64 && counts->dtype != HR_UINT64) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "counts must be int64 or uint64, but is %s",
                       hr_dtype_name(counts->dtype));
    }
    HR_TRY(hr_check_apart(call, counts, "counts", input, "input"));
    hr_flat_in_any_order(input, &job->input);
    job->bins = (hr_bins){.format = hr_key_format_of(input->dtype, NULL), .count = bins};
    job->counts = counts->data;
    job->counts_device = counts->device;
    return HR_OK;
}

static hr_status run_job(const hr_call *call, const hr_histogram_job *job) {
    const hr_gpu *gpu = call->context->gpu;
    if (job->input.count > 0 && job->bins.used > 0) {
        return gpu != NULL ? hr_histogram_cuda(call, job) : hr_histogram_cpu(call, job);
    }
    const size_t bytes = job->bins.count * sizeof *job->counts;
    if (job->counts_device.kind == HR_DEVICE_CPU) {
        memset(job->counts, 0, bytes);
        return HR_OK;
    }
    return HR_CU(gpu->driver, call->error, cuMemsetD8Async, job->counts, 0, bytes, call->stream);
}

static hr_status count_between(const hr_call *call, const hr_view *input, const hr_view *edges,
                               const hr_view *counts) {
    hr_histogram_job job;
    uint64_t edge_count = 0;
    HR_TRY(begin_job(call, input, counts, &job));
    HR_TRY(check_edges(edges, &edge_count, call->error));
    if (edge_count != job.bins.count + 1) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "%" PRIu64 " counts need %" PRIu64 " edges, but there are %" PRIu64,
                       job.bins.count, job.bins.count + 1, edge_count);
    }
    HR_TRY(hr_check_apart(call, counts, "counts", edges, "edges"));
    HR_TRY(hr_check_working_memory(call, edge_count * sizeof(uint64_t)));
    uint64_t *keys = malloc(edge_count * sizeof *keys);
    if (keys == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    hr_status status = hr_bins_of_edges(call, edges, keys, &job.bins);
    if (status == HR_OK) {
        status = run_job(call, &job);
    }
    free(keys);
    return status;
}

hr_status hr_histogram(hr_context *context, const hr_view *input, const hr_view *edges,
                       const hr_view *counts, const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = count_between(&call, input, edges, counts);
    hr_call_end(&call);
    return status;
}

static hr_status count_evenly(const hr_call *call, const hr_view *input, double low, double high,
                              const hr_view *counts) {
    hr_histogram_job job;
    HR_TRY(begin_job(call, input, counts, &job));
    HR_TRY(hr_bins_even(low, high, &job.bins, call->error));
    return run_job(call, &job);
}

hr_status hr_histogram_even(hr_context *context, const hr_view *input, double low, double high,
                            const hr_view *counts, const hr_options *options, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = count_evenly(&call, input, low, high, counts);
    hr_call_end(&call);
    return status;
}

static hr_status fill_edges(double low, double high, const hr_view *edges, hr_error *error) {
    uint64_t count = 0;
    HR_TRY(check_edges(edges, &count, error));
    if (!hr_dtype_is_float(edges->dtype)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "edges must be float32 or float64, but is %s",
                       hr_dtype_name(edges->dtype));
    }
    hr_even_spacing even;
    HR_TRY(hr_even_spacing_of(low, high, count - 1, edges->dtype == HR_FLOAT32, &even, error));
    for (uint64_t i = 0; i < count; i++) {
        if (even.is_float32) {
            ((float *)edges->data)[i] = (float)hr_even_edge(&even, i);
        } else {
            ((double *)edges->data)[i] = hr_even_edge(&even, i);
        }
    }
    return HR_OK;
}

hr_status hr_even_edges(double low, double high, const hr_view *edges, hr_error *error) {
    fenv_t callers_arithmetic;
    (void)fegetenv(&callers_arithmetic);
    (void)fesetenv(FE_DFL_ENV);
    const hr_status status = fill_edges(low, high, edges, error);
    (void)fesetenv(&callers_arithmetic);
    return status;
}
