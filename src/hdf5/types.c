/* Which of our element types an HDF5 type becomes. */
#include "hdf5/description.h"

#include <float.h>

typedef struct number_type {
    hr_dtype dtype;
    hid_t native;
    hid_t little;
    hid_t big;
} number_type;

static const char *class_name(H5T_class_t type_class) {
    static const char *const names[] = {
        [H5T_INTEGER] = "integer",   [H5T_FLOAT] = "float",
        [H5T_TIME] = "time",         [H5T_STRING] = "string",
        [H5T_BITFIELD] = "integer",  [H5T_OPAQUE] = "opaque",
        [H5T_COMPOUND] = "compound", [H5T_REFERENCE] = "reference",
        [H5T_ENUM] = "enum",         [H5T_VLEN] = "variable-length",
        [H5T_ARRAY] = "array",       [H5T_ARRAY + 1] = "complex" /* from HDF5 2.0 */};
    return (size_t)type_class < HR_COUNT_OF(names) ? names[type_class] : "unknown";
}

/* The narrowest type that holds every value; its dtype is HR_DTYPE_NONE if none does. */
static number_type integer_type(hid_t type, bool is_bits) {
    const number_type types[][4] = {{{HR_UINT8, H5T_NATIVE_UINT8, H5T_STD_U8LE, H5T_STD_U8BE},
                                     {HR_UINT16, H5T_NATIVE_UINT16, H5T_STD_U16LE, H5T_STD_U16BE},
                                     {HR_UINT32, H5T_NATIVE_UINT32, H5T_STD_U32LE, H5T_STD_U32BE},
                                     {HR_UINT64, H5T_NATIVE_UINT64, H5T_STD_U64LE, H5T_STD_U64BE}},
                                    {{HR_INT8, H5T_NATIVE_INT8, H5T_STD_I8LE, H5T_STD_I8BE},
                                     {HR_INT16, H5T_NATIVE_INT16, H5T_STD_I16LE, H5T_STD_I16BE},
                                     {HR_INT32, H5T_NATIVE_INT32, H5T_STD_I32LE, H5T_STD_I32BE},
                                     {HR_INT64, H5T_NATIVE_INT64, H5T_STD_I64LE, H5T_STD_I64BE}},
                                    {{HR_UINT8, H5T_NATIVE_B8, H5T_STD_B8LE, H5T_STD_B8BE},
                                     {HR_UINT16, H5T_NATIVE_B16, H5T_STD_B16LE, H5T_STD_B16BE},
                                     {HR_UINT32, H5T_NATIVE_B32, H5T_STD_B32LE, H5T_STD_B32BE},
                                     {HR_UINT64, H5T_NATIVE_B64, H5T_STD_B64LE, H5T_STD_B64BE}}};
    const size_t size = H5Tget_size(type);
    const number_type *row = types[is_bits ? 2 : H5Tget_sign(type) == H5T_SGN_2];
    return size > 8 ? (number_type){0} : row[(size > 1) + (size > 2) + (size > 4)];
}

static number_type float_type(hid_t type) {
    size_t exponent = SIZE_MAX;
    size_t mantissa = SIZE_MAX;
    (void)H5Tget_fields(type, NULL, NULL, &exponent, NULL, &mantissa);
    if (mantissa < FLT_MANT_DIG && exponent <= 32 - FLT_MANT_DIG) {
        return (number_type){HR_FLOAT32, H5T_NATIVE_FLOAT, H5T_IEEE_F32LE, H5T_IEEE_F32BE};
    }
    if (mantissa < DBL_MANT_DIG && exponent <= 64 - DBL_MANT_DIG) {
        return (number_type){HR_FLOAT64, H5T_NATIVE_DOUBLE, H5T_IEEE_F64LE, H5T_IEEE_F64BE};
    }
    return (number_type){0};
}

static bool has_member(hid_t type, const char *name, int8_t value) {
    int8_t found = -1;
    return H5Tenum_valueof(type, name, &found) >= 0 && found == value;
}

/* HDF5 has no bool, and this enum is what h5py and others write for one. */
static bool is_bool(hid_t type) {
    return H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && has_member(type, "FALSE", 0) &&
           has_member(type, "TRUE", 1);
}

static hr_status describe_number(hid_t type, hr_h5_description *about, bool *is_plain,
                                 hr_error *error) {
    const H5T_class_t type_class = H5Tget_class(type);
    if (type_class != H5T_INTEGER && type_class != H5T_BITFIELD && type_class != H5T_FLOAT) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED, "its values are of %s type, not numbers",
                       about->info.kind);
    }
    const number_type number =
        type_class == H5T_FLOAT ? float_type(type) : integer_type(type, type_class == H5T_BITFIELD);
    if (number.dtype == HR_DTYPE_NONE) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED, "%ss of %zu bytes are not supported",
                       about->info.kind, H5Tget_size(type));
    }
    if (H5Tget_precision(type) + (size_t)H5Tget_offset(type) > 8 * H5Tget_size(type)) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "corrupt metadata: its type's bits exceed its size");
    }
    about->info.dtype = number.dtype;
    about->memory_type = number.native;
    about->is_big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    about->ordered_type = about->is_big_endian ? number.big : number.little;
    *is_plain = H5Tequal(type, about->ordered_type) > 0;
    return HR_OK;
}

hr_status hr_h5_describe_type(hid_t type, hr_h5_description *about, bool *is_plain,
                              hr_error *error) {
    const H5T_class_t type_class = H5Tget_class(type);
    about->info.kind = class_name(type_class);
    about->info.value_bytes = H5Tget_size(type);
    if (type_class != H5T_ENUM) {
        return describe_number(type, about, is_plain, error);
    }
    const hid_t base = H5Tget_super(type);
    HR_H5_TRY(base, error, "corrupt metadata");
    const hr_status status = describe_number(base, about, is_plain, error);
    hr_h5_close(base);
    if (is_bool(type)) {
        about->info.kind = "bool";
        about->info.dtype = HR_UINT8;
    }
    return status;
}
