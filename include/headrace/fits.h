/* Reading FITS images: plain, tile-compressed, or inside a gzipped file. */
#ifndef HEADRACE_FITS_H
#define HEADRACE_FITS_H

#include <headrace/array.h>
#include <headrace/context.h>
#include <headrace/report.h>
#include <headrace/section.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open file. Headers are read when first needed, so damage in a later HDU does not hide an
 * earlier one. Any number of threads and contexts may use one file at once, though under whole-file
 * gzip they take turns. A progress callback must not use the file that it reports on. A file that
 * another thread was using at a fork must be opened anew in the child. */
typedef struct hr_fits hr_fits;

typedef enum hr_fits_kind {
    HR_FITS_EMPTY = 0, /* an image without pixels, as most primary HDUs are */
    HR_FITS_IMAGE = 1, /* plain or tile-compressed */
    HR_FITS_TABLE = 2,
    HR_FITS_OTHER = 3, /* random groups, or an unknown extension */
    HR_FITS_KIND_RANGE = INT32_MAX
} hr_fits_kind;

typedef enum hr_fits_sum {
    HR_FITS_CHECKSUM = 1, /* covers the header and the data */
    HR_FITS_DATASUM = 2,
    HR_FITS_SUM_RANGE = INT32_MAX
} hr_fits_sum;

/* Owned by the file, with all that it points to. Later releases may add fields at the end.
 * Strings are printable ASCII and never NULL. Fields from `ndim` to `raw_blank` are zero or ""
 * but in images. */
typedef struct hr_fits_hdu {
    size_t struct_size; /* set by the library; fields past it are not there */
    int64_t index;      /* 0 is the primary HDU */
    hr_fits_kind kind;
    const char *name;      /* EXTNAME, else HDUNAME, else "PRIMARY" for HDU 0 and "" for others */
    int64_t version;       /* EXTVER, or 1 */
    const char *cards;     /* the header as stored: 80 bytes a card, END left out, no NUL */
    int64_t card_count;    /* cards in `cards` */
    uint64_t stored_bytes; /* size of the data unit, without padding */
    /* "" unless the header shows that the pixels cannot be read; then the reason, and the fields
     * below are filled in only as far as the header allows. */
    const char *problem;

    int32_t ndim;
    const int64_t *shape;      /* slowest axis first, as in NumPy: the reverse of NAXISn */
    hr_dtype dtype;            /* what a read returns */
    hr_dtype raw_dtype;        /* what a raw read returns: the type that BITPIX names */
    const char *compression;   /* ZCMPTYPE, with RICE_ONE as "RICE_1"; "" for a plain image */
    const char *quantization;  /* "NO_DITHER", "SUBTRACTIVE_DITHER_1", "..._2", or "" for none */
    const int64_t *tile_shape; /* in the order of `shape`; NULL for a plain image */
    uint64_t tile_count;
    double bscale;
    double bzero;
    const hr_scalar *blank;     /* marks missing pixels where `dtype` is an integer; else NULL */
    const hr_scalar *raw_blank; /* the same for `raw_dtype` */

    uint64_t checksums; /* of any HDU: the hr_fits_sum bits of those that its header states */
} hr_fits_hdu;

typedef struct hr_fits_read_options {
    size_t struct_size;
    hr_read_report *report; /* filled in on success, if not NULL */
    /* Nonzero: ignore BSCALE, BZERO and BLANK. Quantized floats are restored all the same. */
    int64_t raw;
    /* If not NULL, the result is this part of the image, and only the tiles that it touches are
     * read and checked. Of a plain image, only the bytes near it are read. */
    const hr_section *section;
    /* Nonzero: first do as hr_fits_verify, which reads all of the HDU whatever part is wanted. */
    int64_t verify;
} hr_fits_read_options;

/* The format is told from the first bytes, never from the name. */
HR_API HR_NODISCARD hr_status hr_fits_open(const char *path, hr_fits **file, hr_error *error);

/* The same for a file's contents, which are not copied and must outlive `file`. `name` stands for
 * the file in messages, and may be NULL. */
HR_API HR_NODISCARD hr_status hr_fits_open_memory(const void *bytes, size_t size, const char *name,
                                                  hr_fits **file, hr_error *error);

/* No call may be running on the file. NULL is ignored. */
HR_API void hr_fits_close(hr_fits *file);

/* Describes HDU `index`. HR_ERROR_NOT_FOUND past the last one, which is how to list a file.
 * Of `options` only the progress callback applies. It counts bytes of the stored file: under
 * whole-file gzip, all that lies before a header must be inflated to reach it. */
HR_API HR_NODISCARD hr_status hr_fits_hdu_at(hr_fits *file, int64_t index,
                                             const hr_options *options, const hr_fits_hdu **hdu,
                                             hr_error *error);

/* Finds the first HDU with this name, ignoring case, and with this EXTVER unless `version` is 0.
 * A NULL name finds the first image with pixels. HR_ERROR_NOT_FOUND lists what the file holds.
 * `options` is as above. */
HR_API HR_NODISCARD hr_status hr_fits_find_hdu(hr_fits *file, const char *name, int64_t version,
                                               const hr_options *options, const hr_fits_hdu **hdu,
                                               hr_error *error);

/* Checks the CHECKSUM and DATASUM of HDU `index`, of any kind, on CPU threads whatever the
 * context's device. They cover the bytes as stored, so of a compressed image its table. A mismatch
 * gives HR_ERROR_FORMAT and names the sum. An HDU that states neither passes: see its `checksums`.
 */
HR_API HR_NODISCARD hr_status hr_fits_verify(hr_context *context, hr_fits *file, int64_t index,
                                             const hr_options *options, hr_error *error);

/* Reads the image in HDU `index` into a new array on the context's device. Returns when the pixels
 * are complete and every tile's length and checksum have been checked, so any stream may use them.
 * After a failure *image is NULL and the context and file are still usable.
 *
 * An HDU that exists but is not an image with pixels gives HR_ERROR_ARGUMENT. The memory limit is
 * by default 256 MiB on the host and 1 GiB on the GPU; one below 4 MiB gives HR_ERROR_LIMIT.
 * Progress counts pixels, and is 0 of 1 until the header is found. Under whole-file gzip a read
 * also checks the CRC at the file's end, so damage anywhere in the file fails it. */
HR_API HR_NODISCARD hr_status hr_fits_read(hr_context *context, hr_fits *file, int64_t index,
                                           const hr_fits_read_options *read_options,
                                           const hr_options *options, hr_array **image,
                                           hr_error *error);

/* The same, into the caller's memory: `out` is on the context's device, dense and in C order, and
 * has the image's shape and type. It must be idle on all streams but the call's, and must not
 * overlap the bytes given to hr_fits_open_memory. After a failure its contents are unspecified, but
 * nothing outside it was written and no work on it is pending. */
HR_API HR_NODISCARD hr_status hr_fits_read_into(hr_context *context, hr_fits *file, int64_t index,
                                                const hr_fits_read_options *read_options,
                                                const hr_options *options, const hr_view *out,
                                                hr_error *error);

/* Reads many boxes of one image, decoding each tile that they touch once and no other. Boxes of one
 * shape give an array whose first axis counts them; those that differ give one axis, along which
 * they lie end to end. No boxes give extents of 0. Working memory does not grow with their number.
 * `read_options` may not have a section; all else is as for hr_fits_read. */
HR_API HR_NODISCARD hr_status hr_fits_read_cutouts(hr_context *context, hr_fits *file,
                                                   int64_t index, const hr_cutouts *cutouts,
                                                   const hr_fits_read_options *read_options,
                                                   const hr_options *options, hr_array **array,
                                                   hr_error *error);

/* The same, under the rules of hr_fits_read_into. */
HR_API HR_NODISCARD hr_status hr_fits_read_cutouts_into(hr_context *context, hr_fits *file,
                                                        int64_t index, const hr_cutouts *cutouts,
                                                        const hr_fits_read_options *read_options,
                                                        const hr_options *options,
                                                        const hr_view *out, hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
