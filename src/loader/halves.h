/* The CPU and CUDA halves of the loader. */
#ifndef HR_LOADER_HALVES_H
#define HR_LOADER_HALVES_H

#include "loader/crew.h"
#include "loader/schedule.h"

/* `tiles` counts those of all the images that are loaded together. */
hr_batch_policy hr_load_policy_cpu(const hr_call *call, uint64_t tiles);
hr_batch_policy hr_load_policy_cuda(const hr_call *call, const hr_plan *plan);

/* Each returns when the window's pixels are complete, and leaves no work pending on failure. */
HR_NODISCARD hr_status hr_load_window_cpu(hr_crew *crew, const hr_window *window);
HR_NODISCARD hr_status hr_load_window_cuda(hr_crew *crew, const hr_window *window);

#endif
