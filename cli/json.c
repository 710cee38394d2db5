#include "json.h"

#include "text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void start_value(json *self, const char *key) {
    if (self->in_row) {
        (void)fputs(self->after_value ? ", " : "", stdout);
    } else if (self->depth > 0) {
        (void)printf("%s\n%*s", self->after_value ? "," : "", 2 * self->depth, "");
    }
    if (key != NULL) {
        (void)printf("\"%s\": ", key);
    }
    self->after_value = true;
}

void json_open(json *self, const char *key, char bracket) {
    start_value(self, key);
    (void)putchar(bracket);
    self->depth++;
    self->after_value = false;
}

void json_open_row(json *self, const char *key) {
    json_open(self, key, '[');
    self->in_row = true;
}

void json_close(json *self, char bracket) {
    self->depth--;
    if (self->after_value && !self->in_row) {
        (void)printf("\n%*s", 2 * self->depth, "");
    }
    (void)printf("%c%s", bracket, self->depth == 0 ? "\n" : "");
    self->after_value = true;
    self->in_row = false;
}

void json_null(json *self, const char *key) {
    start_value(self, key);
    (void)fputs("null", stdout);
}

void json_bool(json *self, const char *key, bool value) {
    start_value(self, key);
    (void)fputs(value ? "true" : "false", stdout);
}

void json_int(json *self, const char *key, int64_t value) {
    start_value(self, key);
    (void)printf("%" PRId64, value);
}

void json_uint(json *self, const char *key, uint64_t value) {
    start_value(self, key);
    (void)printf("%" PRIu64, value);
}

void json_digits(json *self, const char *key, bool is_negative, const char *digits) {
    start_value(self, key);
    (void)printf("%s%s", is_negative ? "-" : "", digits);
}

void json_double(json *self, const char *key, double value) {
    if (!isfinite(value)) {
        json_string_or_null(self, key, isnan(value) ? "" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    label number = label_of("%.*g", DBL_DIG, value);
    for (int digits = DBL_DIG + 1; strtod(number.text, NULL) != value; digits++) {
        number = label_of("%.*g", digits, value);
    }
    start_value(self, key);
    /* Without a point, a reader would take it for an integer and lose the sign of -0. */
    (void)printf("%s%s", number.text, strpbrk(number.text, ".e") == NULL ? ".0" : "");
}

void json_string(json *self, const char *key, const char *text) {
    start_value(self, key);
    (void)putchar('"');
    while (*text != '\0') {
        const unsigned code = (unsigned)next_character(&text);
        if (code > 0xFFFF) {
            (void)printf("\\u%04x\\u%04x", 0xD800 + ((code - 0x10000) >> 10),
                         0xDC00 + code % 0x400);
        } else if (code < ' ' || code > '~') {
            (void)printf("\\u%04x", code);
        } else {
            (void)printf("%s%c", code == '"' || code == '\\' ? "\\" : "", (char)code);
        }
    }
    (void)putchar('"');
}

void json_string_or_null(json *self, const char *key, const char *text) {
    if (*text == '\0') {
        json_null(self, key);
    } else {
        json_string(self, key, text);
    }
}

void json_scalar(json *self, const char *key, const hr_scalar *value, hr_dtype dtype) {
    if (value == NULL) {
        json_null(self, key);
    } else if (dtype_kind(dtype) == 'f') {
        json_double(self, key, value->as_float);
    } else if (dtype_kind(dtype) == 'u') {
        json_uint(self, key, value->as_uint);
    } else {
        json_int(self, key, value->as_int);
    }
}

void json_extents(json *self, const char *key, const int64_t *extents, int32_t count) {
    if (extents == NULL) {
        json_null(self, key);
        return;
    }
    start_value(self, key);
    (void)printf("[%s]", extents_label(extents, count, ", ").text);
}
