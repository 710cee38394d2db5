/* Runs plans: reads, transfers, decodes and restores the tiles of images, all overlapped. */
#ifndef HR_LOADER_LOADER_H
#define HR_LOADER_LOADER_H

#include "codecs/crop.h"
#include "codecs/grid.h"
#include "codecs/tile.h"
#include "context/call.h"
#include "core/source.h"

#include <headrace/report.h>

typedef struct hr_plan {
    hr_source *source;
    hr_pixel_format format;
    hr_grid grid;
    /* False for a plain image, which is one HR_CODEC_NONE tile that messages do not mention. */
    bool tiled;
    /* Describes `count` whole tiles from `first` on. It is asked for them a window at a time, in
     * order, so that memory does not grow with the image. A tile's bytes must lie within
     * hr_source_size_bound, and an HR_CODEC_NONE tile's size must be its count times its width.
     * A message about one tile starts with "tile N: ". */
    hr_status (*describe)(void *planner, uint64_t first, size_t count, hr_tile *tiles,
                          hr_error *error);
    void *planner;
    /* If not NULL, the tiles are chunks, which this places; the grid only counts them and their
     * values. Those have one width, and become pixels by a change of byte order alone. */
    const hr_crop *crop;
    bool has_lzf;
    bool to_host; /* CPU threads decode into host memory, whatever the call's device */
    /* If not NULL, it puts the tile's name before a message, in place of its number. */
    void (*name_tile)(void *planner, uint64_t index, hr_error *error);
    const char *name; /* if not NULL, it goes before every message about the image */
} hr_plan;

/* A plan, and where its pixels go. */
typedef struct hr_job {
    const hr_plan *plan;
    void *pixels;
} hr_job;

/* What one worker needs to stream a tile to the GPU, as the buffers' share. */
#define HR_LEAST_MEMORY_LIMIT (4 * HR_MIB)

/* Of a memory limit, the buffers of a load take three quarters and its schedule an eighth. The rest
 * is left for the planner, the source, thread stacks and rounding by allocators. */
HR_INLINE uint64_t hr_buffer_share(uint64_t limit) {
    return limit / 4 * 3;
}

/* Fills `pixels`, dense and on the plan's device, and returns when they are complete and checked,
 * but for hr_source_verify. No work is pending after a failure either. A success adds to the counts
 * in `report`, which may be NULL. */
HR_NODISCARD hr_status hr_load(const hr_call *call, const hr_plan *plan, void *pixels,
                               hr_read_report *report);

/* The same for any number of images, which share one pipeline and must agree on `to_host`. Their
 * `describe` may run on several threads at once. */
HR_NODISCARD hr_status hr_load_all(const hr_call *call, const hr_job *jobs, size_t count,
                                   hr_read_report *report);

/* Under HR_DECOMPRESSION_HARDWARE, fails if the device has no engine, or else for the reason
 * `other_decoder`, unless that is NULL. Loads check this themselves. */
HR_NODISCARD hr_status hr_load_check_backend(const hr_call *call, const char *other_decoder);

/* Checks a caller's `out` against the type and shape of `wanted`, which messages call `noun`. */
HR_NODISCARD hr_status hr_load_check_output(const hr_call *call, const hr_source *source,
                                            const char *noun, const hr_view *wanted,
                                            const hr_view *out);

/* Ends the call of a read. After a failure it frees *array, and otherwise it hands over the report.
 * `array` and `callers_report` may be NULL. */
void hr_load_end_call(const hr_call *call, hr_status status, hr_array **array,
                      const hr_read_report *report, hr_read_report *callers_report);

#endif
