/* An output file that appears whole or not at all. It is written under a temporary name, which is
 * removed if the program exits or is signalled first. There can be one at a time. */
#ifndef HEADRACE_CLI_OUTPUT_H
#define HEADRACE_CLI_OUTPUT_H

#include "job.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct output {
    job *owner;
    FILE *stream;
    char *destination; /* with symbolic links followed, if it exists */
    bool replaces;
} output;

/* Each of these reports its failure to the job, and returns false. */
bool output_open(job *owner, output *self);
bool output_write(output *self, const void *bytes, size_t size);
bool output_commit(output *self);

/* Reports that a write to `stream` failed, and returns false. */
bool output_fail(const output *self, const char *reason);

/* Discards the file unless it was committed. Call it whatever output_open returned. */
void output_close(output *self);

#endif
