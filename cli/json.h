/* Strict JSON on standard output. Inside an array, `key` is NULL. */
#ifndef HEADRACE_CLI_JSON_H
#define HEADRACE_CLI_JSON_H

#include <headrace/headrace.h>

#include <stdbool.h>
#include <stdint.h>

typedef struct json {
    int depth;
    bool after_value;
    bool in_row;
} json;

/* `bracket` is one of {[ to open, and one of ]} to close. */
void json_open(json *self, const char *key, char bracket);
void json_close(json *self, char bracket);

/* Opens an array of plain values, all on one line. */
void json_open_row(json *self, const char *key);

void json_null(json *self, const char *key);
void json_bool(json *self, const char *key, bool value);
void json_int(json *self, const char *key, int64_t value);
void json_uint(json *self, const char *key, uint64_t value);

/* An integer of any size, from digits that do not start with 0. */
void json_digits(json *self, const char *key, bool is_negative, const char *digits);

/* Reads back as the same double. NaN is null; infinities are "Infinity" and "-Infinity". */
void json_double(json *self, const char *key, double value);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_string(json *self, const char *key, const char *text);

/* These three write null for "" or NULL. */
void json_string_or_null(json *self, const char *key, const char *text);
void json_scalar(json *self, const char *key, const hr_scalar *value, hr_dtype dtype);
void json_extents(json *self, const char *key, const int64_t *extents, int32_t count);

#endif
