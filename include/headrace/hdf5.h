/* Reading numeric datasets from HDF5 files.
 *
 * The first open loads libheadrace_hdf5 from beside libheadrace, and with it libhdf5, so programs
 * link neither. If they cannot be loaded, it gives HR_ERROR_UNSUPPORTED and says what to install.
 */
#ifndef HEADRACE_HDF5_H
#define HEADRACE_HDF5_H

#include <headrace/array.h>
#include <headrace/context.h>
#include <headrace/report.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open file. Any number of threads and contexts may use one file at once. They take turns for
 * metadata, and for datasets that libhdf5 decodes itself. */
typedef struct hr_hdf5 hr_hdf5;

typedef struct hr_hdf5_open_options {
    size_t struct_size;
    /* Nonzero: follow external links, external storage and the sources of virtual datasets. They
     * let a file name any other file that the process can read. */
    int64_t follow_external;
} hr_hdf5_open_options;

/* Owned by the file, with all that it points to. Later releases may add fields at the end.
 * Strings are never NULL. */
typedef struct hr_hdf5_dataset {
    size_t struct_size; /* set by the library; fields past it are not there */
    const char *path;   /* such as "/X/data" */
    /* "" unless the metadata show that the values cannot be read; then the reason, and the fields
     * below are filled in only as far as they apply. */
    const char *problem;
    /* "integer", "float", "bool", "enum", "string", "compound" or another class of HDF5 type. */
    const char *kind;
    /* What a read returns; HR_DTYPE_NONE unless it holds values of the first four kinds. Bools are
     * 0 and 1 in HR_UINT8, an enum gives its integers, and float16 is widened to HR_FLOAT32. */
    hr_dtype dtype;
    int32_t ndim;
    const int64_t *shape;       /* slowest axis first, as in NumPy */
    const char *layout;         /* "contiguous", "compact", "chunked", "external" or "virtual" */
    const char *filters;        /* in the order of writing, such as "shuffle+gzip"; "" for none */
    const int64_t *chunk_shape; /* NULL unless chunked */
    uint64_t chunk_count;       /* written or not */
    uint64_t value_bytes;       /* of one element in the file */
    uint64_t stored_bytes;
} hr_hdf5_dataset;

typedef struct hr_hdf5_read_options {
    size_t struct_size;
    hr_read_report *report; /* filled in on success, if not NULL; its tiles are written chunks */
} hr_hdf5_read_options;

/* The format is told from the contents, never from the name. */
HR_API HR_NODISCARD hr_status hr_hdf5_open(const char *path, const hr_hdf5_open_options *options,
                                           hr_hdf5 **file, hr_error *error);

/* The same for a file's contents, which are not copied and must outlive `file`. `name` stands for
 * the file in messages, and may be NULL. */
HR_API HR_NODISCARD hr_status hr_hdf5_open_memory(const void *bytes, size_t size, const char *name,
                                                  const hr_hdf5_open_options *options,
                                                  hr_hdf5 **file, hr_error *error);

/* No call may be running on the file. NULL is ignored. */
HR_API void hr_hdf5_close(hr_hdf5 *file);

/* Describes dataset `index`, counting depth first and by name. HR_ERROR_NOT_FOUND past the last
 * one, which is how to list a file. Soft and external links are not listed. */
HR_API HR_NODISCARD hr_status hr_hdf5_dataset_at(hr_hdf5 *file, int64_t index,
                                                 const hr_hdf5_dataset **dataset, hr_error *error);

/* Describes the dataset at `path`, whose leading slash is optional. A NULL path finds the file's
 * only numeric dataset. HR_ERROR_NOT_FOUND lists the datasets that there are. */
HR_API HR_NODISCARD hr_status hr_hdf5_find_dataset(hr_hdf5 *file, const char *path,
                                                   const hr_hdf5_dataset **dataset,
                                                   hr_error *error);

/* Reads the dataset that `path` finds into a new array on the context's device. Returns when the
 * values are complete and every chunk's length and checksums have been checked, so any stream may
 * use them. After a failure *array is NULL and the context and file are still usable.
 *
 * The memory limit is as for hr_fits_read. Progress counts elements, of whole chunks. */
HR_API HR_NODISCARD hr_status hr_hdf5_read(hr_context *context, hr_hdf5 *file, const char *path,
                                           const hr_hdf5_read_options *read_options,
                                           const hr_options *options, hr_array **array,
                                           hr_error *error);

/* The same, into the caller's memory, under the rules of hr_fits_read_into. */
HR_API HR_NODISCARD hr_status hr_hdf5_read_into(hr_context *context, hr_hdf5 *file,
                                                const char *path,
                                                const hr_hdf5_read_options *read_options,
                                                const hr_options *options, const hr_view *out,
                                                hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
