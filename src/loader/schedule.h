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
} hr_batch_policy;

/* Adjacent bytes of the source, and where they go in their batch. */
typedef struct hr_extent {
    uint64_t offset;
    uint64_t size;
    uint64_t staged_at;
} hr_extent;

typedef struct hr_batch {
    hr_tile *tiles; /* their `offset` and `scratch` count from the start of the batch's own */
    size_t tile_count;
    hr_extent *extents;
    size_t extent_count;
    uint64_t bytes;
    uint64_t scratch; /* of all its tiles together */
    uint64_t pixels;
    uint32_t needs; /* the union of its tiles' hr_tile_needs */
} hr_batch;

/* Batches are in the source's order. Streamed tiles keep their offsets in the source. */
typedef struct hr_window {
    const hr_batch *batches;
    size_t batch_count;
    const hr_tile *streamed;
    size_t streamed_count;
} hr_window;

/* Uncompressed tiles are cut into stretches of this size, which fit a core's own cache. */
#define HR_STRETCH_BYTES (256 * HR_KIB)

typedef struct hr_schedule hr_schedule;

HR_NODISCARD hr_status hr_schedule_create(const hr_plan *plan, const hr_batch_policy *policy,
                                          uint64_t memory, hr_schedule **schedule, hr_error *error);
void hr_schedule_destroy(hr_schedule *schedule);

bool hr_schedule_is_finished(const hr_schedule *schedule);

/* The window is valid until the next one is asked for, and may be empty. */
HR_NODISCARD hr_status hr_schedule_next(hr_schedule *schedule, hr_window *window, hr_error *error);

/* Adds up the tiles handed out so far: the streamed ones as the CPU's, the rest as `device`'s. */
void hr_schedule_report(const hr_schedule *schedule, hr_device_kind device, hr_read_report *report);

/* Reads `size` of the batch's bytes, from `begin` on. A failure names the tile that it hit. */
HR_NODISCARD hr_status hr_batch_read(const hr_plan *plan, const hr_batch *batch, uint64_t begin,
                                     uint64_t size, uint8_t *buffer, hr_error *error);

#endif
