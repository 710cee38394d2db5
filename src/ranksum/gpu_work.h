/* Short forms of what the test's host code asks of a GPU. */
#ifndef HR_RANKSUM_GPU_WORK_H
#define HR_RANKSUM_GPU_WORK_H

#include "context/call.h"

/* With `threads` in all, rounded up to whole blocks; none is no launch. */
HR_NODISCARD hr_status hr_work_launch(const hr_call *call, const char *module, const char *kernel,
                                      uint64_t threads, uint32_t block_threads, const void *params);

/* How many threads the GPU holds at once. */
uint64_t hr_work_resident_threads(const hr_call *call);

HR_NODISCARD hr_status hr_work_clear(const hr_call *call, void *memory, uint64_t bytes);

/* These two are complete when they return. */
HR_NODISCARD hr_status hr_work_upload(const hr_call *call, void *to, const void *from,
                                      uint64_t bytes);
HR_NODISCARD hr_status hr_work_download(const hr_call *call, void *to, const void *from,
                                        uint64_t bytes);

/* For steps that are too short to report progress, and whose memory has been allowed for. */
hr_call hr_work_quietly(const hr_call *call);

#endif
