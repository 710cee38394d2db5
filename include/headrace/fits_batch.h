/* Reading the same HDUs of many FITS files: all at once into stacks, or file by file in advance. */
#ifndef HEADRACE_FITS_BATCH_H
#define HEADRACE_FITS_BATCH_H

#include <headrace/fits.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A file's path, or its contents. These are not copied, and `path` then only names them in messages
 * and may be NULL. */
typedef struct hr_fits_input {
    const char *path;
    const void *bytes; /* NULL: the file at `path` */
    size_t size;
} hr_fits_input;

#define HR_FITS_BY_NAME (-1)

/* Chooses an HDU of each file. */
typedef struct hr_fits_selector {
    int64_t index; /* or HR_FITS_BY_NAME, for what hr_fits_find_hdu finds by the other two */
    const char *name;
    int64_t version;
} hr_fits_selector;

typedef struct hr_fits_batch {
    size_t struct_size;
    const hr_fits_input *files;
    int64_t file_count; /* at least 1, with no upper limit: at most 96 are open at once */
    const hr_fits_selector *hdus;
    int64_t hdu_count; /* at least 1 */
    /* If not NULL, it receives the place of the file that could not be opened or whose headers were
     * refused, or else -1. */
    int64_t *refused_file;
} hr_fits_batch;

/* Reads every file's images through one pipeline, into a new array for each of the `hdu_count`
 * selectors, whose first axis counts the files. Each image is as hr_fits_read gives it, and all
 * that is said there holds. The report adds up all images.
 *
 * All headers are read before any decoding. An image, or its section, that differs in shape or type
 * from the first file's gives HR_ERROR_ARGUMENT, with both in the message. After a failure all
 * `stacks` are NULL.
 */
HR_API HR_NODISCARD hr_status hr_fits_read_batch(hr_context *context, const hr_fits_batch *batch,
                                                 const hr_fits_read_options *read_options,
                                                 const hr_options *options, hr_array **stacks,
                                                 hr_error *error);

/* The same into the caller's `hdu_count` views, as hr_fits_read_into. Each image must be dense and
 * in C order, but the first axis may have a longer stride, so the views can be the channels of one
 * array. No two images may overlap. */
HR_API HR_NODISCARD hr_status hr_fits_read_batch_into(hr_context *context,
                                                      const hr_fits_batch *batch,
                                                      const hr_fits_read_options *read_options,
                                                      const hr_options *options,
                                                      const hr_view *outs, hr_error *error);

/* Files that a thread of the library reads in turn while the caller does other work. Their images
 * may differ in shape and type. Each file that is pushed and not yet popped may hold its pixels, so
 * the caller bounds the memory. One thread at a time may use a queue, and not in a forked child. */
typedef struct hr_fits_queue hr_fits_queue;

/* The context, and all that the other arguments point to, must outlive the queue. The report in
 * `read_options` is filled in by each pop, and the progress callback is not used. With no stream in
 * `options`, the reads take one of their own and wait for none of the caller's work. */
HR_API HR_NODISCARD hr_status hr_fits_queue_create(hr_context *context,
                                                   const hr_fits_selector *hdus, int64_t hdu_count,
                                                   const hr_fits_read_options *read_options,
                                                   const hr_options *options, hr_fits_queue **queue,
                                                   hr_error *error);

/* Adds a file and returns at once. The path is copied; contents must last until the file is popped.
 */
HR_API HR_NODISCARD hr_status hr_fits_queue_push(hr_fits_queue *queue, const hr_fits_input *file,
                                                 hr_error *error);

/* Waits for the oldest file, and gives its `hdu_count` images, which any stream may use, or its
 * failure; later files are not affected. Of `options` only the progress callback applies, which is
 * told 0 of 1. If it cancels, the file stays in the queue. An empty queue gives HR_ERROR_NOT_FOUND.
 */
HR_API HR_NODISCARD hr_status hr_fits_queue_pop(hr_fits_queue *queue, const hr_options *options,
                                                hr_array **images, hr_error *error);

/* Cancels the read in progress, and frees what was not popped. NULL is ignored. */
HR_API void hr_fits_queue_destroy(hr_fits_queue *queue);

#ifdef __cplusplus
}
#endif
#endif
