#include "ops/cumsum_chunk.h"

#include "core/cpu.h"

#include <math.h>

/* A float goes to the total of column i % COLUMNS at every level. So many hide the latency of
 * AVX2's additions. */
#define COLUMNS 32

#define NAMED(name) name##_int8
#define IN uint8_t
#define OUT uint8_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_int16
#define IN uint16_t
#define OUT uint16_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_int32
#define IN uint32_t
#define OUT uint32_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_int64
#define IN uint64_t
#define OUT uint64_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_int8_wide
#define IN uint8_t
#define OUT uint64_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_int16_wide
#define IN uint16_t
#define OUT uint64_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_int32_wide
#define IN uint32_t
#define OUT uint64_t
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_float32
#define IN float
#define OUT float
#define FLOAT
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_float32_wide
#define IN float
#define OUT double
#define FLOAT
#include "ops/cumsum_chunk_template.h"

#define NAMED(name) name##_float64
#define IN double
#define OUT double
#define FLOAT
#include "ops/cumsum_chunk_template.h"

#define KERNELS_OF(name, input, sum, output) &kernels_##name,

const hr_cumsum_kernels *hr_cumsum_kernels_of(hr_cumsum_kind kind) {
    static const hr_cumsum_kernels *const kernels[] = {HR_CUMSUM_KINDS(KERNELS_OF)};
    return kernels[kind];
}
