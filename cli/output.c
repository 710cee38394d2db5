#include "output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Global for the sake of the signal handler; "" when there is no such file. */
static char temporary_path[PATH_MAX + 32];

static void remove_temporary(void) {
    (void)unlink(temporary_path);
}

static void remove_and_die(int signal_number) {
    remove_temporary();
    (void)raise(signal_number);
}

static void remove_temporary_on_exit(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU};
    const struct sigaction cleanup = {.sa_handler = remove_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t index = 0; index < sizeof fatal / sizeof *fatal; index++) {
        struct sigaction current;
        /* Under nohup, a hang-up must stay ignored. */
        if (sigaction(fatal[index], NULL, &current) == 0 && current.sa_handler != SIG_IGN) {
            (void)sigaction(fatal[index], &cleanup, NULL);
        }
    }
    (void)atexit(remove_temporary);
}

bool output_fail(const output *self, const char *reason) {
    const char *path = self->owner->asked->output;
    job_fail(self->owner, path, "cannot write %s: %s", path, reason);
    return false;
}

static bool check_replaceable(const output *self, const struct stat *existing) {
    const arguments *asked = self->owner->asked;
    for (size_t position = 0; position < asked->file_count; position++) {
        struct stat source;
        if (stat(asked->files[position], &source) == 0 && source.st_dev == existing->st_dev &&
            source.st_ino == existing->st_ino) {
            return output_fail(self, "it is also an input");
        }
    }
    if (!S_ISREG(existing->st_mode)) {
        return output_fail(self, "it is not a regular file");
    }
    return access(asked->output, W_OK) == 0 || output_fail(self, strerror(errno));
}

static mode_t default_mode(void) {
    const mode_t mask = umask(0);
    (void)umask(mask);
    return 0666 & ~mask;
}

static bool create_temporary(output *self, mode_t mode) {
    const char *slash = strrchr(self->destination, '/');
    const int folder_length = slash != NULL ? (int)(slash + 1 - self->destination) : 0;
    (void)snprintf(temporary_path, sizeof temporary_path, "%.*s.headrace-XXXXXX", folder_length,
                   self->destination);
    remove_temporary_on_exit();
    const int descriptor = mkstemp(temporary_path);
    if (descriptor < 0) {
        temporary_path[0] = '\0';
        return output_fail(self, strerror(errno));
    }
    (void)fchmod(descriptor, mode); /* some file systems have no modes */
    self->stream = or_exit(fdopen(descriptor, "wb"));
    return true;
}

bool output_open(job *owner, output *self) {
    const char *path = owner->asked->output;
    struct stat existing;
    *self = (output){.owner = owner, .replaces = stat(path, &existing) == 0};
    if (!self->replaces && errno != ENOENT) {
        return output_fail(self, strerror(errno));
    }
    if (self->replaces && !check_replaceable(self, &existing)) {
        return false;
    }
    self->destination = self->replaces ? realpath(path, NULL) : strdup(path);
    if (self->destination == NULL) {
        return output_fail(self, strerror(errno));
    }
    return create_temporary(self, self->replaces ? existing.st_mode & 0777 : default_mode());
}

bool output_write(output *self, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, self->stream) == size || output_fail(self, strerror(errno));
}

bool output_commit(output *self) {
    /* The old file is given up only once the new one would survive a power cut. */
    if (fflush(self->stream) != 0 || (self->replaces && fsync(fileno(self->stream)) != 0)) {
        return output_fail(self, strerror(errno));
    }
    const int closed = fclose(self->stream);
    self->stream = NULL;
    if (closed != 0 || rename(temporary_path, self->destination) != 0) {
        return output_fail(self, strerror(errno));
    }
    temporary_path[0] = '\0';
    return true;
}

void output_close(output *self) {
    if (self->stream != NULL) {
        (void)fclose(self->stream);
    }
    remove_temporary();
    temporary_path[0] = '\0';
    free(self->destination);
}
