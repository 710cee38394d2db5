/* Parts of an image, chosen as NumPy's basic indexing does: from 0, slowest axis first, and without
 * the stop. Where NumPy would quietly cut a slice short, or give nothing for one that runs against
 * its step, a read gives HR_ERROR_ARGUMENT. */
#ifndef HEADRACE_SECTION_H
#define HEADRACE_SECTION_H

#include <headrace/status.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A slice's start or stop that is left out, as both are in NumPy's ":". */
#define HR_OPEN_END INT64_MIN

typedef enum hr_subscript_kind {
    HR_SUBSCRIPT_SLICE = 0,
    HR_SUBSCRIPT_INDEX = 1,    /* the one place `start`; the result lacks this axis */
    HR_SUBSCRIPT_ELLIPSIS = 2, /* as many whole axes as the other subscripts leave */
    HR_SUBSCRIPT_RANGE = INT32_MAX
} hr_subscript_kind;

/* A negative start or stop counts from the end of the axis. */
typedef struct hr_subscript {
    int64_t start;
    int64_t stop;
    int64_t step; /* 0 means 1; a negative one goes backwards */
    hr_subscript_kind kind;
} hr_subscript;

/* Axes past the last subscript are taken whole. */
typedef struct hr_section {
    const hr_subscript *subscripts;
    int64_t count;
} hr_section;

/* Boxes of one image, in any order, which may overlap. Give `sections` or `bounds`. */
typedef struct hr_cutouts {
    size_t struct_size;
    int64_t count;
    const hr_section *sections;
    /* count x ndim x 2: the start and stop of each box along each axis. A negative one is outside
     * the image, and does not count from the end. */
    const int64_t *bounds;
    int64_t ndim; /* of `bounds`; it must be the image's */
} hr_cutouts;

/* Checks a section of an image, and gives its shape, for which `shape` has room for `image_ndim`
 * extents. A NULL section is the whole image. */
HR_API HR_NODISCARD hr_status hr_section_shape(const hr_section *section, int32_t image_ndim,
                                               const int64_t *image_shape, int32_t *ndim,
                                               int64_t *shape, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
