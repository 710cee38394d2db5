/* Tiles that CPU threads decode a stretch at a time, for either device. */
#ifndef HR_LOADER_STREAMED_H
#define HR_LOADER_STREAMED_H

#include "loader/crew.h"
#include "loader/schedule.h"

/* Where one worker's stretches go. */
typedef struct hr_stretch_sink {
    /* Lends a buffer of `capacity` bytes for the next stretch. */
    hr_status (*lend)(void *state, uint8_t **values, hr_error *error);
    /* Restores the stretch that is in the buffer lent last. */
    hr_status (*restore)(void *state, const hr_job *job, const hr_tile *stretch, hr_error *error);
    size_t capacity;
    void *state;
} hr_stretch_sink;

/* How many workers can stream at once, when each needs `sink_bytes` for its sink. */
uint64_t hr_streamed_width(const hr_window *window, uint64_t memory, uint64_t sink_bytes);

/* One worker's share of the window's streamed tiles, which are the crew's items. */
void hr_streamed_work(hr_crew *crew, int32_t worker, const hr_window *window,
                      const hr_stretch_sink *sink);

#endif
