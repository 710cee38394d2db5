/* The options of all commands. */
#ifndef HEADRACE_CLI_OPTIONS_H
#define HEADRACE_CLI_OPTIONS_H

/* Each is one bit of a command's set, and also the code that getopt_long returns for it. */
typedef enum option_set {
    OPTION_NPY = 1 << 0,
    OPTION_TABLE = 1 << 1,
    OPTION_PNG = 1 << 2,
    OPTION_HDU = 1 << 3,
    OPTION_DATASET = 1 << 4,
    OPTION_HDU_B = 1 << 5,
    OPTION_DATASET_B = 1 << 6,
    OPTION_STRETCH = 1 << 7,
    OPTION_SIZE = 1 << 8,
    OPTION_SECTION = 1 << 9,
    OPTION_RAW = 1 << 10,
    OPTION_VERIFY = 1 << 11,
    OPTION_HEADER = 1 << 12,
    OPTION_PERCENTILES = 1 << 13,
    OPTION_BINS = 1 << 14,
    OPTION_DIR = 1 << 15,
    OPTION_ITERATIONS = 1 << 16,
    OPTION_REPLAY = 1 << 17,
    OPTION_FOLLOW_EXTERNAL = 1 << 18,
    OPTION_DEVICE = 1 << 19,
    OPTION_BACKEND = 1 << 20,
    OPTION_THREADS = 1 << 21,
    OPTION_MEMORY_LIMIT = 1 << 22,
    OPTION_JSON = 1 << 23,
    OPTION_HELP = 1 << 24,
    OPTION_VERSION = 1 << 25,
    OPTIONS_OF_RANKSUM = 1 << 30, /* all of ranksum_options, whose codes count up from here */

    OPTIONS_FOR_OUTPUT = OPTION_NPY | OPTION_TABLE | OPTION_PNG,
    OPTIONS_FOR_PARTS = OPTION_HDU | OPTION_DATASET | OPTION_FOLLOW_EXTERNAL,
    OPTIONS_FOR_WORK = OPTION_DEVICE | OPTION_BACKEND | OPTION_THREADS | OPTION_MEMORY_LIMIT,
    OPTIONS_OF_READERS =
        OPTIONS_FOR_PARTS | OPTIONS_FOR_WORK | OPTION_SECTION | OPTION_RAW | OPTION_VERIFY
} option_set;

typedef struct option_text {
    int code;
    const char *name;
    const char *value; /* NULL if it takes none */
    const char *help;
} option_text;

#endif
