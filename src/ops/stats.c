#include "ops/stats.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/sized.h"
#include "ops/result.h"

#include <inttypes.h>

/* More working memory than this would not make a call faster. */
#define ENOUGH_BATCH_BYTES (64 * HR_MIB)

hr_status hr_stats_fit_batch(const hr_call *call, uint64_t limit, uint64_t frame_bytes,
                             uint64_t *frames) {
    if (frame_bytes > limit) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT,
                       "these statistics need %" PRIu64
                       " bytes of working memory, but memory_limit is %" PRIu64,
                       frame_bytes, limit);
    }
    if (frame_bytes > 0) {
        const uint64_t room = hr_min_u64(limit, hr_max_u64(ENOUGH_BATCH_BYTES, frame_bytes));
        *frames = hr_min_u64(*frames, room / frame_bytes);
    }
    return HR_OK;
}

static hr_status check_options(const hr_call *call, const hr_view *input,
                               const hr_stats_options *options) {
    if (input->ndim < HR_MAX_AXES && options->keep_axes >> input->ndim != 0) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "keep_axes names an axis that %s lacks",
                       hr_view_label(input).text);
    }
    if (options->blank != NULL && hr_dtype_is_float(input->dtype)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "a blank value is for integers, but the input is %s",
                       hr_dtype_name(input->dtype));
    }
    return HR_OK;
}

static hr_status check_summaries(const hr_call *call, const hr_stats_job *job,
                                 uint64_t summary_count) {
    if (summary_count != job->frames.count) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                       "summary_count is %" PRIu64 ", but the kept axes give %" PRIu64,
                       summary_count, job->frames.count);
    }
    if (summary_count > INT64_MAX / sizeof(hr_summary)) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "summaries: more than 2^63 bytes");
    }
    return hr_result_check(call, job->summaries, summary_count * sizeof(hr_summary), "summaries");
}

static hr_status summarise(const hr_call *call, const hr_view *input,
                           const hr_stats_options *stats_options, hr_summary *summaries,
                           uint64_t summary_count) {
    hr_stats_options options;
    HR_TRY(
        hr_sized_import(&options, sizeof options, stats_options, "hr_stats_options", call->error));
    uint64_t elements = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &elements));
    HR_TRY(check_options(call, input, &options));

    hr_stats_job job = {.format = hr_key_format_of(input->dtype, options.blank),
                        .summaries = summaries,
                        .summaries_on_host = call->result_device.kind == HR_DEVICE_CPU};
    hr_frames_of_view(input, options.keep_axes, &job.frames);
    HR_TRY(check_summaries(call, &job, summary_count));
    if (summary_count == 0) {
        return HR_OK;
    }
    return call->context->gpu != NULL ? hr_stats_cuda(call, &job) : hr_stats_cpu(call, &job);
}

hr_status hr_stats(hr_context *context, const hr_view *input, const hr_stats_options *stats_options,
                   const hr_options *options, hr_summary *summaries, uint64_t summary_count,
                   hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = summarise(&call, input, stats_options, summaries, summary_count);
    hr_call_end(&call);
    return status;
}
