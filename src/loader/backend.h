/* What the decompression engine can take, as far as is known before a tile's bytes are read. */
#ifndef HR_LOADER_BACKEND_H
#define HR_LOADER_BACKEND_H

#include "loader/schedule.h"

/* Fails with HR_ERROR_UNSUPPORTED, as the "hardware" backend cannot be had for this reason. */
#define HR_FAIL_ENGINE(error, ...)                                                                 \
    HR_FAIL(error, HR_ERROR_UNSUPPORTED, "decompression backend \"hardware\": " __VA_ARGS__)

/* Fails, naming the tile, if one of `bytes` is too long for the engine. */
HR_NODISCARD hr_status hr_engine_check_length(const hr_gpu *gpu, const hr_job *job,
                                              const hr_tile *tile, uint64_t bytes, hr_error *error);

/* Whether the batch has DEFLATE tiles, and the engine might take them all. */
bool hr_engine_may_take(const hr_gpu *gpu, const hr_batch *batch);

/* Under HR_DECOMPRESSION_HARDWARE, fails unless that holds for every compressed tile. */
HR_NODISCARD hr_status hr_engine_check_window(const hr_call *call, const hr_window *window);

#endif
