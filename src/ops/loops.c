#include "ops/loops.h"

#include "core/cpu.h"
#include "ops/kinds.h"

#include <headrace/operator.h>

#include <math.h>

enum {
    /* Element i goes to accumulator i % SUM_COLUMNS at every level. Sixteen hide the latency of
     * AVX2's adds. */
    SUM_COLUMNS = 16,
    /* As many bytes of running minima, for the same reason. */
    LEAST_BYTES = 128,
    /* A search tests this much without a branch, and then looks for the hit within it. */
    SEARCH_BYTES = 1024
};

#define IS_FLOAT 0

#define NAMED(name) name##_int8
#define ELEMENT uint8_t
#define BITS uint8_t
#include "ops/loops_template.h"

#define NAMED(name) name##_int16
#define ELEMENT uint16_t
#define BITS uint16_t
#include "ops/loops_template.h"

#define NAMED(name) name##_int32
#define ELEMENT uint32_t
#define BITS uint32_t
#include "ops/loops_template.h"

#define NAMED(name) name##_int64
#define ELEMENT uint64_t
#define BITS uint64_t
#include "ops/loops_template.h"

#undef IS_FLOAT
#define IS_FLOAT 1

#define NAMED(name) name##_float32
#define ELEMENT float
#define BITS uint32_t
#include "ops/loops_template.h"

#define NAMED(name) name##_float64
#define ELEMENT double
#define BITS uint64_t
#include "ops/loops_template.h"

const hr_loops *hr_loops_for(const hr_key_format *format, hr_simd simd) {
    static const hr_loops *const kinds[] = HR_KIND_SYMBOLS(levels);
    return &kinds[hr_kind_of(format)][simd];
}
