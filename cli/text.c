#include "text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

label label_of(const char *format, ...) {
    label result;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

label bytes_label(uint64_t bytes) {
    if (bytes < 1024) {
        return label_of("%" PRIu64 " B", bytes);
    }
    const char *prefix = "KMGTPE";
    double amount = (double)bytes / 1024;
    for (; amount >= 1024; prefix++) {
        amount /= 1024;
    }
    return label_of("%.1f %ciB", amount, *prefix);
}

label device_label(hr_device device) {
    return device.kind == HR_DEVICE_CPU ? label_of("cpu") : label_of("cuda:%d", device.index);
}

label extents_label(const int64_t *extents, int32_t count, const char *separator) {
    label result = {""};
    for (int32_t axis = 0; extents != NULL && axis < count; axis++) {
        result = label_of("%s%s%" PRId64, result.text, axis > 0 ? separator : "", extents[axis]);
    }
    return result;
}

label hdu_label(const hr_fits_hdu *hdu) {
    return hdu->version <= 1 || hdu->name[0] == '\0'
               ? label_of("%s", hdu->name)
               : label_of("%s:%" PRId64, hdu->name, hdu->version);
}

wchar_t next_character(const char **text) {
    mbstate_t state = {0};
    wchar_t character = 0;
    const size_t length = mbrtowc(&character, *text, strnlen(*text, 4), &state);
    if (length > 4 || character > 0x10FFFF) {
        (*text)++;
        return 0xFFFD;
    }
    *text += length;
    return character;
}

static wchar_t next_visible(const char **text) {
    const wchar_t character = next_character(text);
    /* These have no width, but would turn the rest of the line around. */
    const bool sets_direction = (character >= 0x202A && character <= 0x202E) ||
                                (character >= 0x2066 && character <= 0x2069);
    return wcwidth(character) < 0 || sets_direction ? L'?' : character;
}

void print_visible(FILE *stream, const char *text) {
    while (*text != '\0') {
        (void)fprintf(stream, "%lc", (wint_t)next_visible(&text));
    }
}

int visible_width(const char *text) {
    int width = 0;
    while (*text != '\0') {
        width += wcwidth(next_visible(&text));
    }
    return width;
}

char *trim_blanks(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' '; length--) {
        text[length - 1] = '\0';
    }
    return text;
}

void listing_add(listing *self, const char *name) {
    if (self->count++ < self->most) {
        const size_t length = strlen(self->text);
        (void)snprintf(self->text + length, sizeof self->text - length, "%s'%s'",
                       length > 0 ? ", " : "", name);
    }
}

const char *listing_finish(listing *self) {
    if (self->count > self->most) {
        const size_t length = strlen(self->text);
        (void)snprintf(self->text + length, sizeof self->text - length, " and %zu more",
                       self->count - self->most);
    }
    return self->text;
}

void complain(const char *format, ...) {
    char message[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fputs("headrace: ", stderr);
    print_visible(stderr, message);
    (void)fputc('\n', stderr);
}

void *or_exit(void *memory) {
    if (memory == NULL) {
        complain("out of memory");
        exit(EXIT_TROUBLE);
    }
    return memory;
}

char *formatted(const char *format, va_list values) {
    char *text = NULL;
    return or_exit(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *text_of(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = formatted(format, values);
    va_end(values);
    return text;
}

void *zeroed(size_t count, size_t item_size) {
    return or_exit(calloc(count > 0 ? count : 1, item_size));
}

/* The capacity is the power of two at or above the count, so it need not be stored. */
void *with_room(void *items, size_t count, size_t item_size) {
    if (items != NULL && (count & (count - 1)) != 0) {
        return items;
    }
    return or_exit(reallocarray(items, count > 0 ? 2 * count : 1, item_size));
}
