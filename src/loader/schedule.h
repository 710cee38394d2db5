/* Cuts a plan into windows of tiles, and each window into batches that are read in one go. */
#ifndef HR_LOADER_SCHEDULE_H
#define HR_LOADER_SCHEDULE_H

#include "loader/loader.h"

/* How a back end likes its batches. */
typedef struct hr_batch_policy {
    uint64_t (*scratch)(const hr_tile *tile);
    /* A batch is complete once it has `least_tiles`, and `enough_bytes` or `enough_pixels`. */
    size_t least_tiles;
    uint64_t enough_bytes;
    uint64_t enough_pixels;
    uint64_t most_memory;  /* a batch's bytes and scratch stay within this, unless it is one tile */
    uint64_t largest_tile; /* a Rice or DEFLATE tile that needs more memory is streamed */
    uint64_t longest_rice_tile; /* and so is a Rice tile with more pixels */
    /* A tile of a host-only codec must fit the buffers' share of the limit, with this beside it. */
    uint64_t host_limit;
    uint64_t beside_host_tile;
    bool has_host_batches;   /* such tiles go in batches of their own */
    uint64_t smallest_split; /* a DEFLATE tile that decodes to this much is split; 0: none is */
} hr_batch_policy;

/* Adjacent bytes of the source, and where they go in their batch. */
typedef struct hr_extent {
    uint64_t offset;
    uint64_t size;
    uint64_t staged_at;
} hr_extent;

typedef struct hr_batch {
    const hr_job *job;
    hr_tile *tiles; /* their `offset` and `scratch` count from the start of the batch's own */
    size_t tile_count;
    hr_extent *extents;
    size_t extent_count;
    uint64_t bytes;
    uint64_t scratch; /* of all its tiles together */
    uint64_t pixels;
    uint32_t needs; /* the union of its tiles' hr_tile_needs */
} hr_batch;

typedef struct hr_streamed_tile {
    const hr_job *job;
    const hr_tile *tile; /* which keeps its offset in the source */
} hr_streamed_tile;

#define HR_MOST_WINDOW_JOBS 256U

/* Part of one image, or several whole ones. Batches are in the order of the jobs, and then in the
 * source's. A job with a sequential source has its windows to itself. */
typedef struct hr_window {
    const hr_job *jobs;
    size_t job_count;
    hr_batch *batches;
    size_t batch_count;
    hr_batch *host_batches; /* only for a GPU: see packed.h */
    size_t host_batch_count;
    hr_streamed_tile *streamed;
    size_t streamed_count;
} hr_window;

HR_INLINE bool hr_window_is_sequential(const hr_window *window) {
    return hr_source_is_sequential(window->jobs->plan->source);
}

/* Uncompressed tiles are cut into stretches of this size, which fit a core's own cache. */
#define HR_STRETCH_BYTES (256 * HR_KIB)

typedef struct hr_schedule hr_schedule;

/* The most tiles and stretches that the plan can come to. */
uint64_t hr_schedule_length(const hr_plan *plan);

/* The size of a schedule that takes `capacity` tiles and stretches at a time. */
size_t hr_schedule_bytes(size_t capacity);

/* Makes a schedule in `memory`, which has that size. */
hr_schedule *hr_schedule_init(void *memory, size_t capacity, const hr_job *job,
                              const hr_batch_policy *policy);

bool hr_schedule_is_finished(const hr_schedule *schedule);

/* Moves on to the next tiles, of which there may be none. */
HR_NODISCARD hr_status hr_schedule_advance(hr_schedule *schedule, hr_error *error);

/* Appends those tiles to a window that has room for `capacity` more of each kind. They are valid
 * until the next advance. */
void hr_schedule_append(const hr_schedule *schedule, hr_window *window);
void hr_schedule_append_host(const hr_schedule *schedule, hr_window *window);

/* Adds in the tiles handed out so far: as `device`'s, but for those that only CPU threads decode.
 */
void hr_schedule_report(const hr_schedule *schedule, hr_device_kind device, hr_read_report *report);

/* Reads `size` of the batch's bytes, from `begin` on. A failure names the tile that it hit. */
HR_NODISCARD hr_status hr_batch_read(const hr_batch *batch, uint64_t begin, uint64_t size,
                                     uint8_t *buffer, hr_error *error);

#endif
