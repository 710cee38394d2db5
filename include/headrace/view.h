/* Element types, devices, and views that describe an array without owning it. */
#ifndef HEADRACE_VIEW_H
#define HEADRACE_VIEW_H

#include <headrace/status.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Elements are always in the machine's byte order. */
typedef enum hr_dtype {
    HR_DTYPE_NONE = 0,
    HR_INT8 = 1,
    HR_UINT8 = 2,
    HR_INT16 = 3,
    HR_UINT16 = 4,
    HR_INT32 = 5,
    HR_UINT32 = 6,
    HR_INT64 = 7,
    HR_UINT64 = 8,
    HR_FLOAT32 = 9,
    HR_FLOAT64 = 10,
    HR_DTYPE_RANGE = INT32_MAX
} hr_dtype;

/* One element, widened without loss. The element type says which member holds it. */
typedef union hr_scalar {
    int64_t as_int;   /* signed integers */
    uint64_t as_uint; /* unsigned integers */
    double as_float;  /* float32 and float64 */
} hr_scalar;

/* The index of an element that is not there. */
#define HR_NO_INDEX UINT64_MAX

typedef enum hr_device_kind {
    HR_DEVICE_CPU = 0,
    HR_DEVICE_CUDA = 1,
    HR_DEVICE_KIND_RANGE = INT32_MAX
} hr_device_kind;

/* All zeros is the CPU. */
typedef struct hr_device {
    hr_device_kind kind;
    int32_t index; /* the CUDA ordinal; 0 for the CPU */
} hr_device;

/* An N-dimensional array somewhere in memory. Shape and strides mean what they do in DLPack, so
 * either description can point at the other's. */
typedef struct hr_view {
    void *data; /* the element at index (0, ..., 0); aligned to the element size, no more */
    hr_device device;
    hr_dtype dtype;
    int32_t ndim;           /* 0 (one element) to 64 */
    const int64_t *shape;   /* slowest axis first, as in NumPy; always in host memory */
    const int64_t *strides; /* in elements, of any sign; NULL means dense, in C order */
} hr_view;

/* Bytes per element, or 0 if `dtype` names no type. */
HR_API size_t hr_dtype_size(hr_dtype dtype);

/* NumPy's name for the type, such as "float32", or "none". Never NULL. */
HR_API const char *hr_dtype_name(hr_dtype dtype);

#ifdef __cplusplus
}
#endif
#endif
