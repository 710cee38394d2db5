/* sort_keys_template.h for each width. sort_keys.c includes this once for each SIMD level, with
 * LEVEL(name), the name with the level's suffix, and TARGET, its function attribute. */

#define NAMED(name) LEVEL(name##_8)
#define KEY uint8_t
#define WORD uint32_t
#define SIGNED_WORD int32_t
#include "ops/sort_keys_template.h"

#define NAMED(name) LEVEL(name##_16)
#define KEY uint16_t
#define WORD uint32_t
#define SIGNED_WORD int32_t
#include "ops/sort_keys_template.h"

#define NAMED(name) LEVEL(name##_32)
#define KEY uint32_t
#define WORD uint32_t
#define SIGNED_WORD int32_t
#include "ops/sort_keys_template.h"

#define NAMED(name) LEVEL(name##_64)
#define KEY uint64_t
#define WORD uint64_t
#define SIGNED_WORD int64_t
#include "ops/sort_keys_template.h"

static const hr_key_loops *const LEVEL(widths)[] = {&LEVEL(loops_8), &LEVEL(loops_16),
                                                    &LEVEL(loops_32), &LEVEL(loops_64)};

#undef LEVEL
#undef TARGET
