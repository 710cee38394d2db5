/* The threads of one load. They share out numbered items in order, wait for one another where an
 * item needs an earlier one, and agree on which failure to report: that of the earliest item. */
#ifndef HR_LOADER_CREW_H
#define HR_LOADER_CREW_H

#include "loader/loader.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct hr_crew {
    const hr_call *call;
    uint64_t total_pixels;
    atomic_uint_fast64_t done_pixels;
    bool kernels_gave_up;  /* so the load failed, but CPU threads may yet decode the tiles */
    uint64_t engine_tiles; /* that the decompression engine has inflated, and their stored bytes */
    uint64_t engine_bytes;
    atomic_int_fast64_t reading_ns; /* of the average CPU worker, if the call times its phases */

    size_t item_count;
    atomic_size_t next_item;
    atomic_size_t abandon_from;
    atomic_int sleepers; /* on `changed` */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    hr_error failure;
} hr_crew;

void hr_crew_init(hr_crew *crew, const hr_call *call, uint64_t total_pixels);
void hr_crew_destroy(hr_crew *crew);

/* Runs up to `width` workers over `item_count` items. A failure goes to the call's error. */
HR_NODISCARD hr_status hr_crew_run(hr_crew *crew, size_t item_count, uint64_t width,
                                   hr_worker_fn work, void *shared);

typedef hr_status (*hr_item_fn)(void *shared, size_t item, int32_t worker, hr_error *error);

/* The same for items that need nothing of each other. */
HR_NODISCARD hr_status hr_crew_run_each(hr_crew *crew, size_t item_count, uint64_t width,
                                        hr_item_fn work, void *shared);

/* Claims the next `count` items, and returns the first. */
size_t hr_crew_claim(hr_crew *crew, size_t count);

/* Claims the next item only if it is wanted and comes before `limit`. */
bool hr_crew_claim_below(hr_crew *crew, size_t limit, size_t *item);

/* False if there is no such item, or if an earlier one has failed. */
bool hr_crew_wants(hr_crew *crew, size_t item);

void hr_crew_fail(hr_crew *crew, size_t item, const hr_error *error);
void hr_crew_fail_for_memory(hr_crew *crew);

/* Counts finished pixels. On worker 0 it tells the caller, who may cancel all items. */
void hr_crew_progress(hr_crew *crew, int32_t worker, uint64_t pixels);

/* Waits until earlier items have raised `counter` to `value`. False if `item` is abandoned. */
bool hr_crew_await(hr_crew *crew, size_t item, atomic_size_t *counter, size_t value);
void hr_crew_raise(hr_crew *crew, atomic_size_t *counter);

void hr_name_image(const hr_plan *plan, hr_error *error);

/* Puts the image's name before the message, and the tile's unless the image is plain. */
void hr_name_tile(const hr_plan *plan, uint64_t index, hr_error *error);
HR_NODISCARD hr_status hr_fail_tile(const hr_plan *plan, uint64_t index, hr_fault fault,
                                    hr_error *error);

#endif
