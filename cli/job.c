#include "job.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 1
};

job job_start(const arguments *asked) {
    job self = {.asked = asked, .progress = progress_start(asked->file_count)};
    if (asked->json) {
        json_open(&self.json, NULL, '{');
        json_int(&self.json, "schema_version", SCHEMA_VERSION);
    }
    if (asked->json && asked->section_text != NULL) {
        json_string(&self.json, "section", asked->section_text);
    }
    return self;
}

int job_finish(job *self) {
    progress_clear(&self->progress);
    if (self->asked->json) {
        failures_finish(&self->failures, &self->json);
        json_close(&self->json, '}');
    }
    free(self->last_failure);
    for (size_t index = 0; index < self->warning_count; index++) {
        free(self->warnings[index]);
    }
    free((void *)self->warnings);
    hr_context_destroy(self->context);
    return self->failure_count > 0  ? EXIT_TROUBLE
           : self->found_difference ? EXIT_DIFFERENT
                                    : EXIT_SUCCESS;
}

void job_fail(job *self, const char *path, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *message = formatted(format, values);
    va_end(values);
    /* Where a file is cut short, its last HDU and the search for the next fail alike. */
    if (self->last_failure != NULL && strcmp(message, self->last_failure) == 0) {
        free(message);
        return;
    }
    free(self->last_failure);
    self->last_failure = message;
    self->failure_count++;
    if (self->asked->json) {
        failures_add(&self->failures, path, message);
    }
    progress_clear(&self->progress);
    complain("%s", message);
}

bool job_check(job *self, const char *path, hr_status status, const hr_error *error) {
    if (status != HR_OK) {
        job_fail(self, path, "%s", error->message);
    }
    return status == HR_OK;
}

void job_warn(job *self, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *message = formatted(format, values);
    va_end(values);
    self->warnings = with_room(self->warnings, self->warning_count, sizeof *self->warnings);
    self->warnings[self->warning_count++] = message;
    progress_clear(&self->progress);
    complain("warning: %s", message);
}

void job_json_warnings(job *self) {
    json_open(&self->json, "warnings", '[');
    for (size_t index = 0; index < self->warning_count; index++) {
        json_string(&self->json, NULL, self->warnings[index]);
    }
    json_close(&self->json, ']');
}

hr_options job_options(job *self) {
    return (hr_options){.struct_size = sizeof(hr_options),
                        .threads = self->asked->threads,
                        .memory_limit = self->asked->memory_limit,
                        .decompression_backend = self->asked->backend,
                        .progress = progress_update,
                        .progress_data = &self->progress};
}

hr_options job_quiet_options(job *self) {
    hr_options options = job_options(self);
    options.progress = NULL;
    return options;
}
