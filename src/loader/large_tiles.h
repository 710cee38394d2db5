/* DEFLATE tiles so few and large that one CPU thread for each would leave most threads idle. They
 * are loaded one at a time, and all threads share the reading, inflating and restoring. */
#ifndef HR_LOADER_LARGE_TILES_H
#define HR_LOADER_LARGE_TILES_H

#include "loader/crew.h"
#include "loader/schedule.h"

/* Whether the window's batches are such tiles, given how many of them could be loaded at once. */
bool hr_has_large_tiles(const hr_call *call, const hr_window *window, uint64_t at_once);

HR_NODISCARD hr_status hr_load_large_tiles(hr_crew *crew, const hr_window *window);

#endif
