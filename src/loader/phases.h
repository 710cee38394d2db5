/* Loading with the phases apart, for a call that has phase_times. */
#ifndef HR_LOADER_PHASES_H
#define HR_LOADER_PHASES_H

#include "loader/transfer.h"

/* Takes the place of hr_load_window_cpu and hr_load_window_cuda. */
HR_NODISCARD hr_status hr_time_window(hr_crew *crew, const hr_window *window, bool on_gpu);

/* Takes the place of hr_transfer_batches, in a workspace with a buffer for every batch. */
HR_NODISCARD hr_status hr_time_batches(hr_crew *crew, hr_workspace *workspace, hr_engine *engine,
                                       hr_slot **slots, size_t slot_count);

#endif
