/* Copying files from the page cache to the GPU, by threads that each fill two pinned slots. */
#ifndef BENCH_STAGING_H
#define BENCH_STAGING_H

#include "core/threads.h"
#include "harness.h"

#include <stdatomic.h>

enum {
    STAGING_MAX_THREADS = 32
};

/* Files laid end to end. */
typedef struct bench_files {
    size_t count;
    char **paths;
    int *descriptors;
    size_t *starts; /* count + 1 of them */
    size_t bytes;
    uint8_t *contents; /* on the host, for checks */
    bool from_memory;  /* staging copies `contents`, as it would a caller's array */
} bench_files;

void bench_files_open(bench_files *files, bench_arguments paths);

typedef struct staging_shape {
    int32_t threads;
    size_t slot_bytes; /* chunk k is the bytes from k x slot_bytes on */
    bool one_stream;   /* or one for each thread */
    bool uncached;     /* slots are filled past the caches */
} staging_shape;

typedef struct staging {
    const bench_files *files;
    uint8_t *target; /* on the GPU */
    staging_shape shape;
    /* If set, runs on a copying thread once the chunk and its event have been queued. */
    void (*on_queued)(void *listener, size_t chunk);
    void *listener;
    void **chunk_events;

    hr_threads *pool;
    int32_t most_threads;
    uint8_t *slots;
    void *streams[STAGING_MAX_THREADS];
    atomic_size_t next_chunk;
} staging;

/* Makes the buffers, and sets `shape` to the fastest of several. */
void staging_open(staging *self, const bench_files *files);

/* A bench_trial on a `staging`: ends when the GPU is idle. */
double staging_run(void *subject);

#endif
