/* What the user asked for. */
#ifndef HEADRACE_CLI_ARGUMENTS_H
#define HEADRACE_CLI_ARGUMENTS_H

#include "ranksum_arguments.h"

#include <headrace/headrace.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_AXES = 64,
    MAX_PERCENTILES = 16,
    MAX_BINS = 1024
};

/* One item of --hdu. */
typedef struct hdu_selector {
    const char *name; /* NULL selects by index */
    int64_t number;   /* the index; or, with a name, the version or 0 for any */
} hdu_selector;

/* Where a benchmark's bytes come from. */
typedef enum replay_mode {
    REPLAY_NONE,
    REPLAY_HOST,
    REPLAY_GPU
} replay_mode;

/* Its strings point into argv. */
typedef struct arguments {
    char *const *files;
    size_t file_count;
    char **folders;
    size_t folder_count;
    hdu_selector *hdus;
    size_t hdu_count;
    const char **datasets;
    size_t dataset_count;
    hdu_selector *hdus_b; /* for diff's second file */
    size_t hdu_b_count;
    const char **datasets_b;
    size_t dataset_b_count;
    const char *section_text; /* NULL for whole images */
    hr_section section;
    const char *output;
    hr_device device;
    bool device_given; /* false means auto */
    int64_t threads;
    uint64_t memory_limit;
    hr_decompression_backend backend;
    double percentiles[MAX_PERCENTILES];
    size_t percentile_count;
    int64_t bins;
    int64_t size; /* the longest side of a preview */
    bool asinh;
    int64_t iterations;
    replay_mode replay;
    ranksum_arguments ranksum;
    bool raw;
    bool verify;
    bool header;
    bool follow_external;
    bool json;
    bool help;
    bool version;
} arguments;

/* argv[0] is the command, and `accepted` its own options. Returns false after saying what is wrong.
 * Call arguments_free either way. */
bool arguments_parse(int argc, char **argv, option_set accepted, arguments *parsed);
void arguments_free(arguments *parsed);

/* By hr_decompression_backend, and by replay_mode. */
extern const char *const backend_names[3];
extern const char *const replay_names[3];

/* Takes digits alone. */
bool parse_number(const char *text, int64_t lowest, int64_t highest, int64_t *number);

/* Lists a command's options on standard output. */
void arguments_print_help(option_set accepted);

#endif
