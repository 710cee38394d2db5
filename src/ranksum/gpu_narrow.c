#include "ranksum/gpu_narrow.h"

#include "core/cpu.h"
#include "core/error.h"
#include "core/uncached.h"
#include "ops/copy.h"
#include "ranksum/gpu_params.h"
#include "ranksum/gpu_work.h"

#define LEAST_NARROWED_BYTES HR_MIB /* fewer are not staged by our threads */
#define WIDENING_WAVES 4

typedef struct elements {
    const char *data;
    hr_dtype dtype;
    size_t size;
} elements;

/* These succeed if each element is its low 16 bits again, bit for bit. Adding 2^23 or 2^52 leaves a
 * whole number in the low bits of a float. */

HR_INLINE bool narrow_32(const void *from, uint64_t count, bool is_float, uint16_t *restrict to) {
    uint32_t misfit = 0;
    for (uint64_t i = 0; i < count; i++) {
        union {
            uint32_t bits;
            float value;
        } element, number, back;
        memcpy(&element, (const uint32_t *)from + i, sizeof element);
        number.value = element.value + 0x1p23F;
        back.value = number.value - 0x1p23F;
        misfit |= is_float ? (number.bits ^ 0x4b000000) >> 16 | (back.bits ^ element.bits)
                           : element.bits >> 16;
        to[i] = (uint16_t)(is_float ? number.bits : element.bits);
    }
    return misfit == 0;
}

HR_INLINE bool narrow_64(const void *from, uint64_t count, bool is_float, uint16_t *restrict to) {
    uint64_t misfit = 0;
    for (uint64_t i = 0; i < count; i++) {
        union {
            uint64_t bits;
            double value;
        } element, number, back;
        memcpy(&element, (const uint64_t *)from + i, sizeof element);
        number.value = element.value + 0x1p52;
        back.value = number.value - 0x1p52;
        misfit |= is_float ? (number.bits ^ 0x4330000000000000) >> 16 | (back.bits ^ element.bits)
                           : element.bits >> 16;
        to[i] = (uint16_t)(is_float ? number.bits : element.bits);
    }
    return misfit == 0;
}

HR_INLINE bool narrow(const elements *from, uint64_t start, uint64_t bytes, uint16_t *to) {
    const uint64_t count = bytes / sizeof *to;
    const char *first = from->data + start / sizeof *to * from->size;
    hr_prefetch_next_page(first, count * from->size);
    switch (from->dtype) {
    case HR_FLOAT32:
        return narrow_32(first, count, true, to);
    case HR_FLOAT64:
        return narrow_64(first, count, true, to);
    case HR_INT32:
    case HR_UINT32:
        return narrow_32(first, count, false, to);
    default:
        return narrow_64(first, count, false, to);
    }
}

static bool narrow_portable(const void *from, uint64_t start, uint64_t bytes, void *to) {
    return narrow(from, start, bytes, to);
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static bool narrow_avx2(const void *from, uint64_t start, uint64_t bytes, void *to) {
    return narrow(from, start, bytes, to);
}
#endif

/* Sets params->count to how many have been uploaded. */
static hr_status upload_and_widen(const hr_call *call, const void *from, hr_widen_params *params) {
    const elements source = {from, params->dtype, hr_dtype_size(params->dtype)};
    hr_upload_maker maker = {narrow_portable, &source};
#if HR_HAVE_X86_LEVELS
    maker.make = call->context->simd >= HR_SIMD_AVX2 ? narrow_avx2 : narrow_portable;
#endif
    uint64_t bytes = params->count * sizeof *params->numbers;
    HR_TRY(hr_upload_made(call, &maker, (void *)params->numbers, &bytes));
    params->count = bytes / sizeof *params->numbers;
    return hr_work_launch(
        call, "gpu_narrow", "widen",
        hr_min_u64(params->count, WIDENING_WAVES * hr_work_resident_threads(call)), HR_RANK_THREADS,
        params);
}

hr_status hr_upload_narrowed(const hr_call *call, void *to, const void *from, uint64_t count,
                             hr_dtype dtype) {
    const size_t size = hr_dtype_size(dtype);
    const uint64_t narrow_bytes = count * sizeof(uint16_t);
    const hr_context *context = call->context;
    /* Pinned memory is not staged, and work on the stream may still be writing it. */
    if (size <= sizeof(uint16_t) || narrow_bytes < LEAST_NARROWED_BYTES ||
        narrow_bytes > call->device_limit || context->backend->holds(call->context, from)) {
        return hr_work_upload(call, to, from, count * size);
    }
    void *numbers = NULL;
    HR_TRY(hr_call_allocate(call, narrow_bytes, &numbers));
    hr_widen_params params = {numbers, count, to, dtype};
    const hr_status status = upload_and_widen(call, from, &params);
    hr_call_release(call, numbers, narrow_bytes);
    HR_TRY(status);
    const uint64_t done = params.count * size;
    return hr_work_upload(call, (char *)to + done, (const char *)from + done, count * size - done);
}
