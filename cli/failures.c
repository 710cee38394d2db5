#include "failures.h"

#include "text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_RECENT = 1024
};

static const char *message_of(const char *record) {
    return record + strlen(record) + 1;
}

static void spill(failures *self) {
    self->earlier = self->earlier != NULL ? self->earlier : tmpfile();
    bool written = self->earlier != NULL;
    for (size_t index = 0; written && index < self->recent_count; index++) {
        const char *record = self->recent[index];
        /* Past the stream, whose buffer would bar reading back once the disk is full. */
        written = dprintf(fileno(self->earlier), "%s%c%s%c", record, 0, message_of(record), 0) > 0;
    }
    self->cannot_spill = !written;
    for (; !self->cannot_spill && self->recent_count > 0; self->earlier_count++) {
        free(self->recent[--self->recent_count]);
    }
}

void failures_add(failures *self, const char *path, const char *message) {
    if (self->recent_count == MOST_RECENT && !self->cannot_spill) {
        spill(self);
    }
    self->recent = (char **)with_room((void *)self->recent, self->recent_count, sizeof(char *));
    self->recent[self->recent_count++] = text_of("%s%c%s", path != NULL ? path : "", 0, message);
}

static void write_failure(json *out, const char *path, const char *message) {
    json_open(out, NULL, '{');
    json_string_or_null(out, "file", path);
    json_string(out, "message", message);
    json_close(out, '}');
}

static void write_earlier(const failures *self, json *out) {
    char *path = NULL;
    char *message = NULL;
    size_t path_room = 0;
    size_t message_room = 0;
    bool is_read = fseek(self->earlier, 0, SEEK_SET) == 0;
    for (size_t index = 0; is_read && index < self->earlier_count; index++) {
        is_read = getdelim(&path, &path_room, '\0', self->earlier) > 0 &&
                  getdelim(&message, &message_room, '\0', self->earlier) > 0;
        if (is_read) {
            write_failure(out, path, message);
        }
    }
    if (!is_read && self->earlier_count > 0) {
        write_failure(out, "", "some failures are missing here; standard error has them all");
    }
    free(path);
    free(message);
}

void failures_finish(failures *self, json *out) {
    json_open(out, "errors", '[');
    if (self->earlier != NULL) {
        write_earlier(self, out);
        (void)fclose(self->earlier);
    }
    for (size_t index = 0; index < self->recent_count; index++) {
        write_failure(out, self->recent[index], message_of(self->recent[index]));
        free(self->recent[index]);
    }
    json_close(out, ']');
    free((void *)self->recent);
    *self = (failures){0};
}
