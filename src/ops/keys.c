#include "ops/keys.h"

hr_key_format hr_key_format_of(hr_dtype dtype, const hr_scalar *blank) {
    const uint32_t bytes = (uint32_t)hr_dtype_size(dtype);
    const uint64_t top_bit = (uint64_t)1 << (8 * bytes - 1);
    hr_key_format format = {.bytes = bytes,
                            .is_float = hr_dtype_is_float(dtype),
                            .sign_bit = hr_dtype_is_unsigned(dtype) ? 0 : top_bit};
    if (blank != NULL) {
        format.blank_key = blank->as_uint + format.sign_bit;
        /* No element equals a value that its type cannot hold. */
        format.has_blank = format.blank_key / 2 < top_bit;
    }
    return format;
}

uint64_t hr_scalar_to_bits(const hr_key_format *format, hr_scalar scalar) {
    if (format->is_float && format->bytes == sizeof(float)) {
        const float value = (float)scalar.as_float;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    return scalar.as_uint & hr_greatest_key(format);
}

uint64_t hr_element_to_key(const hr_key_format *format, const void *element) {
    uint64_t bits = 0;
    memcpy(&bits, element, format->bytes);
    return hr_bits_to_key(format, bits);
}

hr_scalar hr_element_to_scalar(const hr_key_format *format, const void *element) {
    return hr_key_to_scalar(format, hr_element_to_key(format, element));
}
