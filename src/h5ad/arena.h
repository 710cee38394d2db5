/* Many small pieces of host memory that are freed together. */
#ifndef HR_H5AD_ARENA_H
#define HR_H5AD_ARENA_H

#include "core/error.h"

#include <stddef.h>

/* All zeros is an empty one. */
typedef struct hr_arena {
    struct hr_arena_page *newest;
} hr_arena;

/* Zeroed, and aligned to 8 bytes. NULL only if out of memory. */
void *hr_arena_take(hr_arena *arena, uint64_t count, size_t item_bytes);

/* The same for a formatted text. */
HR_PRINTF(2) char *hr_arena_print(hr_arena *arena, const char *format, ...);

void hr_arena_free(hr_arena *arena);

/* Returns HR_ERROR_MEMORY if what was taken is NULL. */
#define HR_TRY_TAKEN(pointer, error) HR_TRY((pointer) != NULL ? HR_OK : HR_FAIL_MEMORY(error))

#endif
