#include "core/source.h"

#include "core/error.h"
#include "core/source_gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files are read with pread: under a mapping, one that shrinks would kill the process. */
struct hr_source {
    int descriptor; /* -1 for memory */
    const uint8_t *bytes;
    uint64_t size;
    hr_gunzip *gunzip; /* if not NULL, it does the reading, from `stored` */
    hr_source *stored; /* the same file or memory, still compressed */
};

static hr_status report_shrinking(hr_error *error) {
    return HR_FAIL(error, HR_ERROR_FORMAT,
                   "the file is truncated: it has shrunk since it was opened");
}

static hr_status read_file(int descriptor, uint64_t offset, size_t size, uint8_t *buffer,
                           size_t *got, hr_error *error) {
    while (*got < size) {
        const ssize_t count = pread(descriptor, buffer + *got, size - *got, (off_t)(offset + *got));
        /* Taken for the end of the file, this could pass for fewer HDUs, or for zeros. */
        if (count == 0) {
            return report_shrinking(error);
        }
        if (count > 0) {
            *got += (size_t)count;
        } else if (errno != EINTR) {
            return HR_FAIL_OS(error, errno, "cannot read");
        }
    }
    return HR_OK;
}

hr_status hr_source_read_some(hr_source *source, uint64_t offset, size_t size, void *buffer,
                              size_t *got, hr_error *error) {
    *got = 0;
    if (size == 0 || offset >= hr_source_size_bound(source)) {
        return HR_OK;
    }
    if (source->gunzip != NULL) {
        return hr_gunzip_read_some(source->gunzip, offset, size, buffer, got, error);
    }
    size = hr_min_u64(size, source->size - offset);
    if (source->bytes == NULL) {
        return read_file(source->descriptor, offset, size, buffer, got, error);
    }
    memcpy(buffer, source->bytes + offset, size);
    *got = size;
    return HR_OK;
}

hr_status hr_source_read(hr_source *source, uint64_t offset, size_t size, void *buffer,
                         hr_error *error) {
    size_t got = 0;
    HR_TRY(hr_source_read_some(source, offset, size, buffer, &got, error));
    if (got < size) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "the file is truncated: it has no byte %" PRIu64,
                       offset + got);
    }
    return HR_OK;
}

/* On success the new source owns the descriptor of `stored`. */
static hr_status create(hr_source stored, hr_source **source, hr_error *error) {
    if (stored.size == 0) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "the file is empty");
    }
    char magic[sizeof HR_GZIP_MAGIC] = "";
    size_t got = 0;
    HR_TRY(hr_source_read_some(&stored, 0, sizeof magic - 1, magic, &got, error));

    hr_source *pair = malloc(2 * sizeof *pair);
    if (pair == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    pair[0] = pair[1] = stored;
    if (strcmp(magic, HR_GZIP_MAGIC) == 0) {
        pair->stored = &pair[1];
        pair->gunzip = hr_gunzip_create(pair->stored);
        if (pair->gunzip == NULL) {
            free(pair);
            return HR_FAIL_MEMORY(error);
        }
    }
    *source = pair;
    return HR_OK;
}

static hr_status create_for_file(int descriptor, hr_source **source, hr_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return HR_FAIL_OS(error, errno, "cannot open");
    }
    if (S_ISDIR(facts.st_mode)) {
        return HR_FAIL_OS(error, EISDIR, "cannot open");
    }
    if (!S_ISREG(facts.st_mode)) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "cannot read a pipe or device; save it to a file first");
    }
    return create((hr_source){.descriptor = descriptor, .size = (uint64_t)facts.st_size}, source,
                  error);
}

hr_status hr_source_open(const char *path, hr_source **source, hr_error *error) {
    *source = NULL;
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. Regular files ignore the flag. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0) {
        return HR_FAIL_OS(error, errno, "cannot open");
    }
    const hr_status status = create_for_file(descriptor, source, error);
    if (status != HR_OK) {
        close(descriptor);
    }
    return status;
}

hr_status hr_source_open_memory(const void *bytes, size_t size, hr_source **source,
                                hr_error *error) {
    *source = NULL;
    if (bytes == NULL && size > 0) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the bytes are NULL");
    }
    return create((hr_source){.descriptor = -1, .bytes = bytes, .size = size}, source, error);
}

void hr_source_close(hr_source *source) {
    if (source == NULL) {
        return;
    }
    hr_gunzip_destroy(source->gunzip);
    if (source->descriptor >= 0) {
        close(source->descriptor);
    }
    free(source);
}

uint64_t hr_source_size_bound(const hr_source *source) {
    return source->gunzip != NULL ? hr_gunzip_size_bound(source->gunzip) : source->size;
}

bool hr_source_is_sequential(const hr_source *source) {
    return source->gunzip != NULL;
}

bool hr_source_overlaps(const hr_source *source, const void *memory, size_t size) {
    const uintptr_t ours = (uintptr_t)source->bytes;
    const uintptr_t theirs = (uintptr_t)memory;
    return source->bytes != NULL && ours < theirs + size && theirs < ours + source->size;
}

hr_status hr_watch_tell(const hr_watch *watch, uint64_t place, uint64_t size, hr_error *error) {
    if (watch == NULL || watch->progress == NULL) {
        return HR_OK;
    }
    const int stop = watch->total != 0
                         ? watch->progress(watch->progress_data, watch->done, watch->total)
                         : watch->progress(watch->progress_data, hr_min_u64(place, size), size);
    return stop != 0 ? HR_FAIL(error, HR_ERROR_CANCELLED, "cancelled") : HR_OK;
}

hr_status hr_source_skip(hr_source *source, uint64_t offset, const hr_watch *watch,
                         hr_error *error) {
    return source->gunzip != NULL ? hr_gunzip_skip(source->gunzip, offset, watch, error)
                                  : hr_watch_tell(watch, offset, source->size, error);
}

hr_status hr_source_verify(hr_source *source, const hr_watch *watch, hr_error *error) {
    if (source->gunzip != NULL) {
        return hr_gunzip_verify(source->gunzip, watch, error);
    }
    if (source->descriptor < 0) {
        return HR_OK;
    }
    struct stat facts;
    if (fstat(source->descriptor, &facts) != 0) {
        return HR_FAIL_OS(error, errno, "cannot read");
    }
    return (uint64_t)facts.st_size < source->size ? report_shrinking(error) : HR_OK;
}
