/* Text for people, and allocation that ends the program if it fails. */
#ifndef HEADRACE_CLI_TEXT_H
#define HEADRACE_CLI_TEXT_H

#include <headrace/headrace.h>

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <wchar.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum {
    EXIT_DIFFERENT = 1,
    EXIT_TROUBLE = 2
};

/* Small enough to return by value, and large enough for a shape of 64 axes. */
typedef struct label {
    char text[512];
} label;

PRINTF_LIKE(1) label label_of(const char *format, ...);
label bytes_label(uint64_t bytes);
label device_label(hr_device device);
label extents_label(const int64_t *extents, int32_t count, const char *separator);

/* The name as --hdu takes it: "SCI", or "SCI:2" for a later version. */
label hdu_label(const hr_fits_hdu *hdu);

/* NumPy's letter for the kind of type: 'i', 'u' or 'f'. */
static inline char dtype_kind(hr_dtype dtype) {
    return hr_dtype_name(dtype)[0];
}

/* Decodes one UTF-8 character and moves past it. A byte that starts none gives U+FFFD. */
wchar_t next_character(const char **text);

/* Prints with '?' for each character that a terminal would not show as itself. */
void print_visible(FILE *stream, const char *text);
int visible_width(const char *text);

/* Returns the text without the spaces around it, which it cuts short. */
char *trim_blanks(char *text);

enum {
    FEW_NAMES = 5
};

/* The first few of many names, for a message. Set `most` and zero the rest. */
typedef struct listing {
    size_t most;
    size_t count;
    char text[4096]; /* what has no room is cut off */
} listing;

void listing_add(listing *self, const char *name);

/* Such as "'a', 'b' and 7 more". Call it once. */
const char *listing_finish(listing *self);

/* Prints "headrace: MESSAGE" on standard error. */
PRINTF_LIKE(1) void complain(const char *format, ...);

/* Returns `memory`, unless it is NULL. */
void *or_exit(void *memory);

/* The caller frees these. */
__attribute__((format(printf, 1, 0))) char *formatted(const char *format, va_list values);
PRINTF_LIKE(1) char *text_of(const char *format, ...);

/* Never NULL, even for no items. */
void *zeroed(size_t count, size_t item_size);

/* Makes room for item `count` in an array that only this function has allocated, or is NULL. */
void *with_room(void *items, size_t count, size_t item_size);

#endif
