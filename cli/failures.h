/* The failures that end a JSON document. Many of them wait in a temporary file, not in memory. */
#ifndef HEADRACE_CLI_FAILURES_H
#define HEADRACE_CLI_FAILURES_H

#include "json.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Starts as zeros. Each failure is a path and a message, each with its NUL. */
typedef struct failures {
    FILE *earlier;
    size_t earlier_count;
    bool cannot_spill; /* then they all stay in memory, which beats losing any */
    char **recent;
    size_t recent_count;
} failures;

/* `path` is NULL if no file is at fault. */
void failures_add(failures *self, const char *path, const char *message);

/* Writes the field "errors", and frees the list. */
void failures_finish(failures *self, json *out);

#endif
