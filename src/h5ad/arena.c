#include "h5ad/arena.h"

#include "core/basics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define PAGE_BYTES (32 * HR_KIB) /* a few thousand names */

typedef struct hr_arena_page {
    struct hr_arena_page *older;
    uint64_t left; /* bytes are taken from the end */
    char bytes[];
} page;

void *hr_arena_take(hr_arena *arena, uint64_t count, size_t item_bytes) {
    uint64_t bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > INT64_MAX) {
        return NULL;
    }
    bytes = hr_round_up(bytes, sizeof(uint64_t));
    if (arena->newest == NULL || arena->newest->left < bytes) {
        const uint64_t room = hr_max_u64(bytes, PAGE_BYTES);
        page *added = calloc(1, sizeof *added + room);
        if (added == NULL) {
            return NULL;
        }
        added->older = arena->newest;
        added->left = room;
        arena->newest = added;
    }
    arena->newest->left -= bytes;
    return arena->newest->bytes + arena->newest->left;
}

char *hr_arena_print(hr_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length >= 0 ? hr_arena_take(arena, (uint64_t)length + 1, 1) : NULL;
    if (text != NULL) {
        va_start(arguments, format);
        (void)vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

void hr_arena_free(hr_arena *arena) {
    while (arena->newest != NULL) {
        page *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}
