#include "ops/search.h"

#include "core/error.h"
#include "core/sized.h"
#include "ops/interval.h"
#include "ops/operator.h"
#include "ops/result.h"

static hr_status search(const hr_call *call, const hr_search_job *job) {
    HR_TRY(hr_result_check(call, job->result, sizeof *job->result, "result"));
    return call->context->gpu != NULL ? hr_search_cuda(call, job) : hr_search_cpu(call, job);
}

static hr_status take_view(const hr_call *call, const hr_view *view, const char *role,
                           hr_flat *flat) {
    uint64_t count = 0;
    HR_TRY(hr_call_check_view(call, view, role, &count));
    hr_flat_in_c_order(view, flat);
    return HR_OK;
}

static hr_status find(const hr_call *call, const hr_view *input, const hr_operator *predicate,
                      hr_search_job job) {
    hr_operator test;
    hr_flat flat;
    HR_TRY(take_view(call, input, "input", &flat));
    HR_TRY(hr_operator_import(call, predicate, HR_AS_PREDICATE, &test));
    job.dtype = input->dtype;
    job.format = hr_key_format_of(input->dtype, NULL);
    job.rule.without_hit = HR_NO_INDEX;
    job.custom = test.builtin == HR_BUILTIN_NONE ? &test : NULL;
    job.a = &flat;
    if (job.custom != NULL ||
        hr_predicate_interval(&job.format, test.builtin, test.operand, &job.rule.interval)) {
        job.count = flat.count;
    }
    return search(call, &job);
}

static hr_status search_pair(const hr_call *call, const hr_view *a, const hr_view *b,
                             hr_search_job job) {
    hr_flat flat_a;
    hr_flat flat_b;
    HR_TRY(take_view(call, a, "a", &flat_a));
    HR_TRY(take_view(call, b, "b", &flat_b));
    if (a->dtype != b->dtype) {
        return HR_FAIL(call->error, HR_ERROR_ARGUMENT, "a is %s, but b is %s",
                       hr_dtype_name(a->dtype), hr_dtype_name(b->dtype));
    }
    job.dtype = a->dtype;
    job.format = hr_key_format_of(a->dtype, NULL);
    job.a = &flat_a;
    job.b = &flat_b;
    job.count = hr_min_u64(flat_a.count, flat_b.count);
    job.rule.sign_bit = job.format.sign_bit;
    job.rule.without_hit = job.rule.gives_order           ? flat_a.count < flat_b.count
                           : flat_a.count != flat_b.count ? job.count
                                                          : HR_NO_INDEX;
    return search(call, &job);
}

static hr_status mismatch(const hr_call *call, const hr_view *a, const hr_view *b,
                          const hr_mismatch_options *mismatch_options, hr_search_job job) {
    hr_mismatch_options options;
    HR_TRY(hr_sized_import(&options, sizeof options, mismatch_options, "hr_mismatch_options",
                           call->error));
    job.rule.nan_hits = options.equal_nan != 0 ? HR_ONE_NAN_IS_HIT : HR_ANY_NAN_IS_HIT;
    return search_pair(call, a, b, job);
}

static hr_status compare(const hr_call *call, const hr_view *a, const hr_view *b,
                         const hr_operator *comparator, hr_search_job job) {
    hr_operator order = {.builtin = HR_LESS};
    if (comparator != NULL) {
        HR_TRY(hr_operator_import(call, comparator, HR_AS_COMPARATOR, &order));
    }
    job.custom = order.builtin == HR_BUILTIN_NONE ? &order : NULL;
    job.rule.descending = order.builtin == HR_GREATER;
    job.rule.gives_order = true;
    return search_pair(call, a, b, job);
}

hr_status hr_find(hr_context *context, const hr_view *input, const hr_operator *predicate,
                  const hr_options *options, uint64_t *index, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = find(&call, input, predicate, (hr_search_job){.result = index});
    hr_call_end(&call);
    return status;
}

hr_status hr_mismatch(hr_context *context, const hr_view *a, const hr_view *b,
                      const hr_mismatch_options *mismatch_options, const hr_options *options,
                      uint64_t *index, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status =
        mismatch(&call, a, b, mismatch_options, (hr_search_job){.result = index});
    hr_call_end(&call);
    return status;
}

hr_status hr_lexicographical_compare(hr_context *context, const hr_view *a, const hr_view *b,
                                     const hr_operator *comparator, const hr_options *options,
                                     int64_t *precedes, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status =
        compare(&call, a, b, comparator, (hr_search_job){.result = (uint64_t *)precedes});
    hr_call_end(&call);
    return status;
}
