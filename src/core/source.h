/* Bytes to read at any offset: a file, a caller's buffer, or what either holds under gzip.
 * Every function but close may be called from several threads at once. Messages give the cause
 * alone; the caller adds the file's name. */
#ifndef HR_CORE_SOURCE_H
#define HR_CORE_SOURCE_H

#include "core/basics.h"

#include <headrace/context.h>
#include <headrace/status.h>

/* The most that DEFLATE can expand: a match of 258 bytes takes two bits. */
#define HR_DEFLATE_MAX_RATIO 1032U

typedef struct hr_source hr_source;

/* The caller's progress callback, for work that may go through much of a source. */
typedef struct hr_watch {
    hr_progress_fn progress; /* may be NULL */
    void *progress_data;
    /* What to report, where the work is a pause in a job with units of its own. With a total of 0,
     * the place in the stored file is reported. */
    uint64_t done;
    uint64_t total;
} hr_watch;

/* HR_ERROR_CANCELLED if the caller asks to stop. A NULL watch is never told. */
HR_NODISCARD hr_status hr_watch_tell(const hr_watch *watch, uint64_t place, uint64_t size,
                                     hr_error *error);

/* Both unwrap whole-file gzip, which they tell from the first bytes. */
HR_NODISCARD hr_status hr_source_open(const char *path, hr_source **source, hr_error *error);
HR_NODISCARD hr_status hr_source_open_memory(const void *bytes, size_t size, hr_source **source,
                                             hr_error *error);
void hr_source_close(hr_source *source);

/* The size, or under gzip an upper bound on it that is exact once the end has been read. */
uint64_t hr_source_size_bound(const hr_source *source);

/* Whether reads are cheap only in rising order of offset, one at a time, as under gzip. */
bool hr_source_is_sequential(const hr_source *source);

/* Whether the source is a caller's buffer that shares a byte with this memory. */
bool hr_source_overlaps(const hr_source *source, const void *memory, size_t size);

/* Makes the next read at `offset` cheap, telling the watch at short intervals on the way. */
HR_NODISCARD hr_status hr_source_skip(hr_source *source, uint64_t offset, const hr_watch *watch,
                                      hr_error *error);

/* Reads up to `size` bytes; *got is less only at the end of the source. */
HR_NODISCARD hr_status hr_source_read_some(hr_source *source, uint64_t offset, size_t size,
                                           void *buffer, size_t *got, hr_error *error);

/* Reads exactly `size` bytes; HR_ERROR_FORMAT says that the file is truncated. */
HR_NODISCARD hr_status hr_source_read(hr_source *source, uint64_t offset, size_t size, void *buffer,
                                      hr_error *error);

/* Ends a read. Checks the wrapper's own checksum, by reading to its end once, or else that the file
 * has not shrunk: Linux gives a pread that races with the cut its full length, with zeros in it. */
HR_NODISCARD hr_status hr_source_verify(hr_source *source, const hr_watch *watch, hr_error *error);

#endif
