/* The argument of the kernel that follows the decompression engine. */
#ifndef HR_CODECS_ENGINE_PARAMS_H
#define HR_CODECS_ENGINE_PARAMS_H

#include "codecs/decode_params.h"

typedef struct hr_engine_params {
    hr_decode_params decode;
    const uint32_t *written; /* for each tile, the bytes that the engine says are in its scratch */
} hr_engine_params;

#endif
