#include "arguments.h"

#include "section.h"
#include "text.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_PREVIEW_SIZE = 16384,
    MAX_THREADS = 1024,
    MAX_ITERATIONS = 100000,
    USAGE_WIDTH = 24
};

static const option_text options[] = {
    {OPTION_NPY, "output", "OUT.npy", "the file to write (also -o)"},
    {OPTION_TABLE, "output", "OUT.csv", "write a table, as .csv or .tsv (also -o)"},
    {OPTION_PNG, "output", "OUT.png", "the file to write (also -o)"},
    {OPTION_HDU, "hdu", "LIST", "HDUs by index, NAME or NAME:VERSION, such as 1,SCI,ERR:2"},
    {OPTION_DATASET, "dataset", "PATH",
     "a dataset of an HDF5 file, such as X/data; may be repeated"},
    {OPTION_HDU_B, "hdu-b", "LIST", "other HDUs for B"},
    {OPTION_DATASET_B, "dataset-b", "PATH", "another dataset for B; may be repeated"},
    {OPTION_STRETCH, "stretch", "NAME", "zscale (the default) or asinh"},
    {OPTION_SIZE, "size", "N", "bin down to at most N pixels a side (default: 1024)"},
    {OPTION_SECTION, "section", "SLICES",
     "a part of each image as NumPy slices it, such as 0:100,50:80"},
    {OPTION_RAW, "raw", NULL, "ignore BSCALE and BZERO, and keep integers as stored"},
    {OPTION_VERIFY, "verify", NULL, "check CHECKSUM and DATASUM"},
    {OPTION_HEADER, "header", NULL, "show each header's cards; of a compressed image, its own"},
    {OPTION_PERCENTILES, "percentiles", "LIST",
     "percentiles to show, or none (default: 1,5,25,75,95,99)"},
    {OPTION_BINS, "bins", "N", "most bins in a histogram, or 0 for none (default: 64)"},
    {OPTION_DIR, "dir", "FOLDER", "the files in this folder and its subfolders; may be repeated"},
    {OPTION_ITERATIONS, "iterations", "N", "timed reads after the first (default: 5)"},
    {OPTION_REPLAY, "replay", "MEMORY", "host or gpu: read from there, and leave storage out"},
    {OPTION_FOLLOW_EXTERNAL, "follow-external", NULL,
     "follow links to other files, and read data kept in them"},
    {OPTION_DEVICE, "device", "DEVICE", "auto (the default), cpu, cuda or cuda:N"},
    {OPTION_BACKEND, "decompression-backend", "NAME", "auto (the default), cuda or hardware"},
    {OPTION_THREADS, "threads", "N", "CPU threads to use (default: all)"},
    {OPTION_MEMORY_LIMIT, "memory-limit", "SIZE",
     "most working memory beyond the result, such as 64M or 2G"},
    {OPTION_JSON, "json", NULL, "print JSON"},
    {OPTION_HELP, "help", NULL, "print this help (also -h)"},
    {OPTION_VERSION, "version", NULL, "print the version"},
};

#define OPTION_COUNT (sizeof options / sizeof *options)
#define MOST_OPTIONS (OPTION_COUNT + RANKSUM_OPTION_COUNT)

/* Every command takes these, so that a script can pass them to all. Its help has only those that
 * matter to it. */
static const option_set shared_options =
    OPTION_DEVICE | OPTION_BACKEND | OPTION_THREADS | OPTION_JSON | OPTION_HELP | OPTION_VERSION;

bool parse_number(const char *text, int64_t lowest, int64_t highest, int64_t *number) {
    if (*text == '\0' || text[strspn(text, "0123456789")] != '\0') {
        return false;
    }
    errno = 0;
    *number = strtoll(text, NULL, 10);
    return errno == 0 && *number >= lowest && *number <= highest;
}

static bool parse_selector(char *item, hdu_selector *selector) {
    *selector = (hdu_selector){0};
    char *colon = strrchr(item, ':');
    const char *number = colon != NULL ? colon + 1 : item;
    if (number[strspn(number, "-0123456789")] != '\0') {
        selector->name = item;
        return true;
    }
    if (!parse_number(number, colon != NULL ? 1 : 0, INT64_MAX, &selector->number)) {
        complain(
            "--hdu takes indices from 0, names, or NAME:VERSION with versions from 1, not '%s'",
            item);
        return false;
    }
    if (colon != NULL) {
        *colon = '\0';
        selector->name = item;
    }
    return true;
}

static bool parse_hdus(char *list, hdu_selector **hdus, size_t *count) {
    while (list != NULL) {
        *hdus = with_room(*hdus, *count, sizeof **hdus);
        if (!parse_selector(trim_blanks(strsep(&list, ",")), &(*hdus)[(*count)++])) {
            return false;
        }
    }
    return true;
}

static bool add_dataset(const char *path, const char ***datasets, size_t *count) {
    *datasets = (const char **)with_room((void *)*datasets, *count, sizeof **datasets);
    (*datasets)[(*count)++] = path;
    return true;
}

static bool parse_percentiles(char *list, arguments *parsed) {
    parsed->percentile_count = 0;
    for (list = strcmp(list, "none") != 0 ? list : NULL; list != NULL;) {
        const char *item = trim_blanks(strsep(&list, ","));
        char *end = NULL;
        const double percent = strtod(item, &end);
        if (end == item || *end != '\0' || !(percent >= 0 && percent <= 100)) {
            complain("--percentiles takes numbers from 0 to 100, not '%s'", item);
            return false;
        }
        if (parsed->percentile_count == MAX_PERCENTILES) {
            complain("--percentiles takes at most %d numbers", MAX_PERCENTILES);
            return false;
        }
        size_t place = 0; /* a repeat would be a repeated key in JSON */
        while (place < parsed->percentile_count && parsed->percentiles[place] != percent) {
            place++;
        }
        parsed->percentiles[place] = percent;
        parsed->percentile_count += place == parsed->percentile_count;
    }
    return true;
}

static bool parse_device(const char *text, arguments *parsed) {
    int64_t index = 0;
    const bool is_gpu = strcmp(text, "cuda") == 0 || (strncmp(text, "cuda:", 5) == 0 &&
                                                      parse_number(text + 5, 0, INT32_MAX, &index));
    parsed->device = (hr_device){is_gpu ? HR_DEVICE_CUDA : HR_DEVICE_CPU, (int32_t)index};
    parsed->device_given = strcmp(text, "auto") != 0;
    if (!is_gpu && parsed->device_given && strcmp(text, "cpu") != 0) {
        complain("--device takes auto, cpu, cuda or cuda:N, not '%s'", text);
        return false;
    }
    return true;
}

const char *const backend_names[] = {"auto", "cuda", "hardware"};
const char *const replay_names[] = {"none", "host", "gpu"};

/* The position of `text` among the names, or -1 after saying what they are. */
static int one_of_three(const char *option, const char *text, const char *const names[3]) {
    for (int index = 0; index < 3; index++) {
        if (strcmp(text, names[index]) == 0) {
            return index;
        }
    }
    complain("%s takes %s, %s or %s, not '%s'", option, names[0], names[1], names[2], text);
    return -1;
}

static bool parse_size(const char *text, uint64_t *bytes) {
    static const char *const units[][3] = {{"", "B", "B"},
                                           {"K", "KB", "KiB"},
                                           {"M", "MB", "MiB"},
                                           {"G", "GB", "GiB"},
                                           {"T", "TB", "TiB"}};
    char *unit = NULL;
    double amount = strtod(text, &unit);
    unit += strspn(unit, " ");
    for (size_t power = 0; power < sizeof units / sizeof *units; power++) {
        for (size_t spelling = 0; spelling < 3; spelling++) {
            if (strcasecmp(unit, units[power][spelling]) == 0 && amount >= 1 && amount < 0x1p63) {
                *bytes = (uint64_t)amount;
                return true;
            }
        }
        amount *= 1024;
    }
    complain("--memory-limit takes a size such as 64M or 2G, not '%s'", text);
    return false;
}

static bool parse_count(const char *option, const char *text, int64_t lowest, int64_t highest,
                        int64_t *number) {
    if (!parse_number(text, lowest, highest, number)) {
        complain("%s takes a number from %" PRId64 " to %" PRId64 ", not '%s'", option, lowest,
                 highest, text);
        return false;
    }
    return true;
}

static bool parse_stretch(const char *text, arguments *parsed) {
    parsed->asinh = strcmp(text, "asinh") == 0;
    if (!parsed->asinh && strcmp(text, "zscale") != 0) {
        complain("--stretch takes zscale or asinh, not '%s'", text);
        return false;
    }
    return true;
}

static bool apply_option(int code, char *value, arguments *parsed) {
    if (code >= OPTIONS_OF_RANKSUM) {
        return ranksum_arguments_apply(code, value, &parsed->ranksum);
    }
    int choice = 0;
    switch (code) {
    case OPTION_HDU:
        return parse_hdus(value, &parsed->hdus, &parsed->hdu_count);
    case OPTION_HDU_B:
        return parse_hdus(value, &parsed->hdus_b, &parsed->hdu_b_count);
    case OPTION_DATASET:
        return add_dataset(value, &parsed->datasets, &parsed->dataset_count);
    case OPTION_DATASET_B:
        return add_dataset(value, &parsed->datasets_b, &parsed->dataset_b_count);
    case OPTION_STRETCH:
        return parse_stretch(value, parsed);
    case OPTION_SIZE:
        return parse_count("--size", value, 1, MAX_PREVIEW_SIZE, &parsed->size);
    case OPTION_SECTION:
        parsed->section_text = value;
        return section_parse(value, &parsed->section);
    case OPTION_PERCENTILES:
        return parse_percentiles(value, parsed);
    case OPTION_BINS:
        return parse_count("--bins", value, 0, MAX_BINS, &parsed->bins);
    case OPTION_DEVICE:
        return parse_device(value, parsed);
    case OPTION_BACKEND:
        choice = one_of_three("--decompression-backend", value, backend_names);
        parsed->backend = (hr_decompression_backend)choice;
        return choice >= 0;
    case OPTION_REPLAY:
        choice = one_of_three("--replay", value, replay_names);
        parsed->replay = (replay_mode)choice;
        return choice >= 0;
    case OPTION_ITERATIONS:
        return parse_count("--iterations", value, 1, MAX_ITERATIONS, &parsed->iterations);
    case OPTION_DIR:
        parsed->folders =
            (char **)with_room((void *)parsed->folders, parsed->folder_count, sizeof value);
        parsed->folders[parsed->folder_count++] = value;
        return true;
    case OPTION_MEMORY_LIMIT:
        return parse_size(value, &parsed->memory_limit);
    case OPTION_THREADS:
        return parse_count("--threads", value, 1, MAX_THREADS, &parsed->threads);
    case 'o':
    case OPTION_NPY:
    case OPTION_TABLE:
    case OPTION_PNG:
        parsed->output = value;
        return true;
    default:
        parsed->verify |= code == OPTION_VERIFY;
        parsed->header |= code == OPTION_HEADER;
        parsed->raw |= code == OPTION_RAW;
        parsed->follow_external |= code == OPTION_FOLLOW_EXTERNAL;
        parsed->json |= code == OPTION_JSON;
        parsed->help |= code == OPTION_HELP || code == 'h';
        parsed->version |= code == OPTION_VERSION;
        return code != '?'; /* getopt_long has said why */
    }
}

static size_t list_options(option_set accepted, const option_text *listed[MOST_OPTIONS]) {
    size_t count = 0;
    for (; (accepted & OPTIONS_OF_RANKSUM) != 0 && count < RANKSUM_OPTION_COUNT; count++) {
        listed[count] = &ranksum_options[count];
    }
    for (const option_text *each = options; each < options + OPTION_COUNT; each++) {
        if ((accepted & (option_set)each->code) != 0) {
            listed[count++] = each;
        }
    }
    return count;
}

bool arguments_parse(int argc, char **argv, option_set accepted, arguments *parsed) {
    const option_text *listed[MOST_OPTIONS];
    const size_t count = list_options(accepted | shared_options, listed);
    struct option long_options[MOST_OPTIONS + 1] = {{0}};
    for (size_t index = 0; index < count; index++) {
        const int takes = listed[index]->value != NULL ? required_argument : no_argument;
        long_options[index] =
            (struct option){listed[index]->name, takes, NULL, listed[index]->code};
    }
    const char *short_options = (accepted & OPTIONS_FOR_OUTPUT) != 0 ? "ho:" : "h";

    static char program[] = "headrace"; /* starts getopt_long's own messages */
    argv[0] = program;
    *parsed = (arguments){.percentiles = {1, 5, 25, 75, 95, 99},
                          .percentile_count = 6,
                          .bins = 64,
                          .size = 1024,
                          .iterations = 5};
    for (int code; (code = getopt_long(argc, argv, short_options, long_options, NULL)) != -1;) {
        if (!apply_option(code, optarg, parsed)) {
            return false;
        }
    }
    parsed->files = argv + optind;
    parsed->file_count = (size_t)(argc - optind);
    return true;
}

void arguments_free(arguments *parsed) {
    free((void *)parsed->folders);
    free(parsed->hdus);
    free((void *)parsed->section.subscripts);
    free((void *)parsed->datasets);
    free(parsed->hdus_b);
    free((void *)parsed->datasets_b);
    ranksum_arguments_free(&parsed->ranksum);
}

void arguments_print_help(option_set accepted) {
    const option_text *listed[MOST_OPTIONS];
    const size_t count = list_options(accepted | OPTION_JSON | OPTION_HELP, listed);
    for (size_t index = 0; index < count; index++) {
        const option_text *each = listed[index];
        const label usage = label_of("--%s %s", each->name, each->value ? each->value : "");
        const bool is_long = strlen(usage.text) >= USAGE_WIDTH;
        (void)printf("  %s%s%*s%s\n", usage.text, is_long ? "\n  " : "",
                     USAGE_WIDTH - (is_long ? 0 : (int)strlen(usage.text)), "", each->help);
    }
}
