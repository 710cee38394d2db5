#include "ops/distinct.h"

#include "core/dtype.h"
#include "core/error.h"
#include "ops/checks.h"
#include "ops/distinct_tables.h"
#include "ops/keys.h"
#include "ops/pieces.h"
#include "ops/result.h"
#include "ops/sort.h"

#include <headrace/ops.h>

#include <string.h>

enum {
    /* Bitmaps that take up to this share of the input's bytes cost less to clear, fill and count
     * than a sort does. */
    BITMAP_SHARE = 4,
    SMALL_BITMAP_BYTES = 1024,
    /* One block sorts these in less time than it takes to wait for their range. */
    FEW_ON_A_GPU = 2048
};

static uint64_t ordinal_of(hr_scalar value, hr_dtype dtype) {
    const hr_key_format format = hr_key_format_of(dtype, NULL);
    return hr_ordinal(format.is_float ? hr_scalar_to_bits(&format, value) : value.as_uint,
                      format.bytes, format.is_float);
}

static hr_status find_range(const hr_call *call, const hr_view *input, const hr_flat *flat,
                            hr_value_range *range) {
    const uint64_t all_bits = UINT64_MAX >> (64 - 8 * flat->element_bytes);
    *range = (hr_value_range){.is_float = hr_dtype_is_float(input->dtype)};
    if (flat->element_bytes < sizeof(float)) {
        range->length = all_bits;
        return HR_OK;
    }
    const hr_options options = {.struct_size = sizeof options,
                                .stream = call->stream,
                                .memory_limit = call->memory_limit,
                                .progress = call->progress,
                                .progress_data = call->progress_data,
                                .threads = call->threads};
    hr_summary summary;
    HR_TRY(hr_stats(call->context, input, NULL, &options, &summary, 1, call->error));
    range->first = ordinal_of(summary.min, input->dtype);
    /* The greatest integer can have the last bit to itself, as there is no NaN to share it. */
    range->length = ((ordinal_of(summary.max, input->dtype) - range->first) & all_bits) +
                    (range->is_float ? 1 : 0);
    return HR_OK;
}

static bool bitmap_pays(const hr_call *call, const hr_flat *flat, const hr_value_range *range) {
    const uint64_t bitmaps = call->context->gpu != NULL ? 1 : hr_table_threads(call, flat->count);
    const uint64_t room = flat->count * flat->element_bytes / BITMAP_SHARE / bitmaps;
    return flat->element_bytes < sizeof(float) ||
           hr_bitmap_bytes(range) <= hr_max_u64(room, SMALL_BITMAP_BYTES);
}

static hr_status count_by_bitmap(const hr_call *call, const hr_flat *flat,
                                 const hr_value_range *range, uint64_t *count) {
    const size_t bytes = hr_bitmap_bytes(range);
    HR_TRY(hr_check_working_memory(call, bytes));
    void *bitmap = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &bitmap));
    const hr_status status = call->context->gpu != NULL
                                 ? hr_count_marked_cuda(call, flat, range, bitmap, count)
                                 : hr_count_marked_cpu(call, flat, range, bitmap, count);
    hr_call_release(call, bitmap, bytes);
    return status;
}

static hr_status sort_and_count(const hr_call *call, const hr_flat *flat, hr_dtype dtype,
                                void *sorted, uint64_t *count) {
    const bool on_gpu = call->context->gpu != NULL;
    const bool is_dense = hr_flat_is_dense(flat);
    if (!is_dense && on_gpu) {
        HR_TRY(hr_flat_gather_cuda(call, flat, 0, flat->count, sorted));
    } else if (!is_dense) {
        hr_flat_gather(flat, 0, flat->count, sorted);
    }
    const hr_sort_job job = {.dtype = dtype,
                             .count = flat->count,
                             .keys = is_dense ? flat->data : sorted,
                             .sorted_keys = sorted,
                             .memory_in_use = flat->count * flat->element_bytes};
    HR_TRY(hr_sort_dense(call, &job));
    const hr_sorted keys = {sorted, flat->count, flat->element_bytes, hr_dtype_is_float(dtype)};
    return on_gpu ? hr_count_runs_cuda(call, &keys, count) : hr_count_runs_cpu(call, &keys, count);
}

static hr_status count_by_sorting(const hr_call *call, const hr_flat *flat, hr_dtype dtype,
                                  uint64_t *count) {
    const size_t bytes = flat->count * flat->element_bytes;
    HR_TRY(hr_check_working_memory(call, bytes));
    void *sorted = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &sorted));
    const hr_status status = sort_and_count(call, flat, dtype, sorted, count);
    hr_call_release(call, sorted, bytes);
    return status;
}

static hr_status count_either_way(const hr_call *call, const hr_view *input, uint64_t *count) {
    hr_flat flat;
    hr_flat_in_any_order(input, &flat);
    if (call->context->gpu != NULL && flat.element_bytes >= sizeof(float) && flat.count > 0 &&
        flat.count <= FEW_ON_A_GPU) {
        return count_by_sorting(call, &flat, input->dtype, count);
    }
    hr_value_range range;
    HR_TRY(find_range(call, input, &flat, &range));
    return bitmap_pays(call, &flat, &range) ? count_by_bitmap(call, &flat, &range, count)
                                            : count_by_sorting(call, &flat, input->dtype, count);
}

static hr_status count_distinct(const hr_call *call, const hr_view *input, uint64_t *count) {
    uint64_t elements = 0;
    HR_TRY(hr_call_check_view(call, input, "input", &elements));
    HR_TRY(hr_result_check(call, count, sizeof *count, "count"));
    const hr_status status = count_either_way(call, input, count);
    return call->result_device.kind == HR_DEVICE_CPU ? status : hr_wait_after(call, status);
}

hr_status hr_count_distinct(hr_context *context, const hr_view *input, const hr_options *options,
                            uint64_t *count, hr_error *error) {
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = count_distinct(&call, input, count);
    hr_call_end(&call);
    return status;
}
