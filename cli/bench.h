/* headrace bench: what is read, and the times that were taken. */
#ifndef HEADRACE_CLI_BENCH_H
#define HEADRACE_CLI_BENCH_H

#include "job.h"

typedef struct bench_file {
    hr_fits_input input; /* owns its path, and in a replay its contents */
    bool is_hdf5;
    /* Its images: one of these for each. */
    hr_fits_selector *hdus;
    char **datasets;
    size_t image_count;
    char *forms; /* their places, types and shapes; files that agree in these can be stacked */
    uint64_t file_bytes;
    uint64_t decoded_bytes;
} bench_file;

/* FITS files that one call reads as a batch, or one HDF5 file. */
typedef struct bench_call {
    const bench_file *first;
    hr_fits_input *inputs;
    size_t file_count;
    uint64_t decoded_bytes;
} bench_call;

typedef struct workload {
    bench_file *files;
    size_t file_count;
    bench_call *calls;
    size_t call_count;
    uint64_t image_count;
    uint64_t file_bytes;
    uint64_t decoded_bytes;
} workload;

typedef enum phase {
    PHASE_PLANNING,
    PHASE_READING,
    PHASE_TRANSFER,
    PHASE_DECODING,
    PHASE_WHOLE,
    PHASE_FLOOR,
    PHASE_COUNT
} phase;

/* In seconds, and NaN where a phase does not apply. */
typedef struct timings {
    double startup;
    double first_call;
    double *samples[PHASE_COUNT]; /* one for each iteration */
    hr_read_report routes;        /* of the last iteration */
} timings;

/* bench_workload.c. What cannot be read is reported and left out. */
workload workload_gather(job *self);
void workload_free(workload *load);

/* bench_show.c. */
void bench_show(job *self, const workload *load, const timings *taken);

#endif
