/* The inside of a batch read. It surveys all headers, makes or checks the stacks, and then loads
 * the files a group at a time, so that few are open at once. */
#ifndef HR_FITS_BATCH_H
#define HR_FITS_BATCH_H

#include "cutouts/boxes.h"
#include "fits/file.h"
#include "fits/planner.h"
#include "loader/crew.h"

#include <headrace/fits_batch.h>

enum {
    HR_MOST_GROUP_FILES = 64
};

/* What is asked, with the caller's structs imported. */
typedef struct hr_batch_request {
    hr_context *context;
    hr_fits_batch batch;
    hr_fits_read_options how;
    hr_options options;
    bool unstacked; /* there is one file, and the results have no axis for it */
} hr_batch_request;

/* One selector's images. */
typedef struct hr_stack {
    int64_t first_index; /* of the first file's HDU, which the others must be like */
    hr_dtype dtype;
    int32_t ndim;
    int64_t shape[1 + HR_MAX_AXES]; /* the count of files, and then an image's extents */
    uint64_t pixels;                /* what an image counts for in progress */
    uint8_t *data;
    uint64_t stride; /* bytes from one image to the next */
} hr_stack;

typedef struct hr_batch_reading {
    const hr_batch_request *request;
    hr_call call;
    hr_crew crew;
    hr_stack *stacks;
    size_t group_capacity;
    size_t group_start;
    hr_fits *group[HR_MOST_GROUP_FILES]; /* NULL where a file is not open */
    bool is_gzipped[HR_MOST_GROUP_FILES];
    hr_read_report report;
} hr_batch_reading;

/* Lets a step that one worker runs count towards the batch's progress, and be cancelled. */
typedef struct hr_batch_step {
    hr_crew *crew;
    size_t item;
    int32_t worker;
    uint64_t pixels;
    uint64_t counted;
} hr_batch_step;

/* It points into itself, so it must not move. */
typedef struct hr_planned_image {
    hr_planner planner;
    hr_boxes boxes; /* if a section is asked for */
    hr_view result; /* its type and shape */
} hr_planned_image;

/* batch.c */

/* Imports and checks all of a request but its files. */
HR_NODISCARD hr_status hr_batch_request_init(hr_batch_request *request, hr_context *context,
                                             const hr_fits_batch *batch,
                                             const hr_fits_read_options *read_options,
                                             const hr_options *options, hr_error *error);

/* Reads into new `arrays`, or into `outs` if that is NULL. */
HR_NODISCARD hr_status hr_batch_run(const hr_batch_request *request, const hr_view *outs,
                                    hr_array **arrays, hr_error *error);

/* batch_files.c */

/* The request's options, with progress going to `step`. */
hr_options hr_batch_options(const hr_batch_reading *self, hr_batch_step *step);

/* Where an image of a file goes. */
hr_view hr_batch_image(const hr_batch_reading *self, size_t selector, size_t file);

/* Finds the image that a selector chooses. */
HR_NODISCARD hr_status hr_batch_find(const hr_batch_reading *self, hr_fits *file, size_t selector,
                                     const hr_options *options, const hr_hdu **hdu,
                                     hr_error *error);

/* The image's planner must be released even if this fails. Messages give the cause alone. */
HR_NODISCARD hr_status hr_batch_plan(const hr_batch_reading *self, hr_fits *file, const hr_hdu *hdu,
                                     const hr_watch *watch, hr_planned_image *image,
                                     hr_error *error);

/* Opens a file and checks its images against the stacks. *file must be closed even if this fails.
 */
HR_NODISCARD hr_status hr_batch_open(hr_batch_reading *self, size_t place,
                                     const hr_options *options, hr_fits **file, hr_error *error);

/* Gives the stacks their types and shapes, checks every file, and leaves the first group open. */
HR_NODISCARD hr_status hr_batch_survey(hr_batch_reading *self);

/* Closes the group, and opens the one from `start` on. Gzipped files may be left closed. */
HR_NODISCARD hr_status hr_batch_open_group(hr_batch_reading *self, size_t start);
void hr_batch_close_group(hr_batch_reading *self);
size_t hr_batch_group_size(const hr_batch_reading *self);

/* batch_stacks.c: these give the stacks their memory. */

HR_NODISCARD hr_status hr_batch_allocate(hr_batch_reading *self, hr_array **arrays);
HR_NODISCARD hr_status hr_batch_adopt(hr_batch_reading *self, const hr_view *outs);

/* batch_load.c */

HR_NODISCARD hr_status hr_batch_load_group(hr_batch_reading *self);

#endif
