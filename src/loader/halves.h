/* The CPU and CUDA halves of the loader. */
#ifndef HR_LOADER_HALVES_H
#define HR_LOADER_HALVES_H

#include "codecs/decode_cpu.h"
#include "loader/crew.h"
#include "loader/schedule.h"

/* `tiles` counts those of all the images that are loaded together. */
hr_batch_policy hr_load_policy_cpu(const hr_call *call, uint64_t tiles);
hr_batch_policy hr_load_policy_cuda(const hr_call *call, const hr_plan *plan);

/* Each returns when the window's pixels are complete, and leaves no work pending on failure. */
HR_NODISCARD hr_status hr_load_window_cpu(hr_crew *crew, const hr_window *window);
HR_NODISCARD hr_status hr_load_window_cuda(hr_crew *crew, const hr_window *window);

/* What both use where CPU threads decode batches. */

#define HR_DECODER_BYTES (64 * HR_KIB) /* a decoder's own tables, and its thread's stack */

hr_cpu_target hr_cpu_target_of(const hr_crew *crew, const hr_job *job);

/* Raises *bytes to the largest batch, and *scratch to the most that a tile needs on the CPU. */
void hr_measure_batches(const hr_batch *batches, size_t count, uint64_t *bytes, uint64_t *scratch);

/* Reads the batch, which is the crew's `item`. From a sequential source it waits until *turn has
 * come to that, and fails if the item is abandoned meanwhile, which the crew then ignores. */
HR_NODISCARD hr_status hr_read_in_turn(hr_crew *crew, const hr_batch *batch, size_t item,
                                       atomic_size_t *turn, uint8_t *buffer, hr_error *error);

#endif
