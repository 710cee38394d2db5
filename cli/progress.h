/* A line on the terminal that shows how far long work has come. */
#ifndef HEADRACE_CLI_PROGRESS_H
#define HEADRACE_CLI_PROGRESS_H

#include "text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct progress {
    size_t file; /* the caller keeps these two current; files count from 0 */
    label part;
    size_t file_count; /* 0 if it is not known */
    const char *task;  /* if set, a bar for it is shown in place of the file and part */
    double task_start;
    double next_time;
    bool shown;
} progress;

/* By a clock that is never set. */
double seconds_now(void);

progress progress_start(size_t file_count);

/* Starts one long task, whose bar tells the time left. */
void progress_begin(progress *self, const char *task);

/* An hr_progress_fn. Does nothing unless standard error is a terminal. */
int progress_update(void *self, uint64_t done, uint64_t total);

/* Erases the line, before anything else is printed. */
void progress_clear(progress *self);

#endif
