/* The headrace command: finds the subcommand, checks its usage and runs it. */
#include "job.h"

#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct command {
    const char *name;
    const char *operands;
    option_set options;
    void (*run)(job *self);
    const char *summary;
    const char *details;
} command;

#define FOLDER_HELP "A folder stands for the FITS and HDF5 files in it and in its subfolders."

static const command commands[] = {
    {"info", "FILE|FOLDER...", OPTIONS_FOR_PARTS | OPTION_HEADER | OPTION_VERIFY | OPTION_THREADS,
     run_info, "list HDUs or datasets: type, shape, codec, tiling and ratio",
     "Lists each HDU of a FITS file, or each dataset of an HDF5 file, without decoding it.\n"
     "Shapes are in NumPy's order, slowest axis first.\n" FOLDER_HELP},
    {"stats", "FILE|FOLDER...", OPTIONS_OF_READERS | OPTION_PERCENTILES | OPTION_BINS, run_stats,
     "extremes, mean, spread, percentiles and a histogram",
     "Summarises every image or numeric dataset, or those in --hdu and --dataset. NaN and\n"
     "blank pixels are counted apart. A histogram spans the bulk of the pixels, and counts the\n"
     "outliers. A bad file, HDU or dataset is reported, and the rest are still "
     "done.\n" FOLDER_HELP},
    {"read", "FILE... -o OUT.npy", OPTIONS_OF_READERS | OPTION_NPY, run_read,
     "decode images or datasets into a NumPy file",
     "Writes the first image with pixels, or those in --hdu; of an HDF5 file, its only numeric\n"
     "dataset, or those in --dataset. Several files add a leading axis, and so do several HDUs\n"
     "or datasets. The output appears whole or not at all."},
    {"diff", "A B", OPTIONS_OF_READERS | OPTION_HDU_B | OPTION_DATASET_B, run_diff,
     "tell whether two files hold the same pixels",
     "Compares images by value, however they are stored, and shows the first difference. It\n"
     "pairs the files' images in order, or those in --hdu and --dataset. NaN and blank pixels\n"
     "equal each other. The exit status is 0 for the same, 1 for different and 2 after an error."},
    {"preview", "FILE -o OUT.png", OPTIONS_OF_READERS | OPTION_PNG | OPTION_STRETCH | OPTION_SIZE,
     run_preview, "draw an image as a PNG",
     "Draws the first image with pixels, or the one in --hdu or --dataset; of a cube, its first\n"
     "plane. A FITS image has its first row at the bottom. NaN and blank pixels are blue. The\n"
     "output appears whole or not at all."},
    {"ranksum", "FILE.h5ad --groupby COLUMN",
     OPTIONS_OF_RANKSUM | OPTIONS_FOR_WORK | OPTION_TABLE | OPTION_FOLLOW_EXTERNAL, run_ranksum,
     "find each group's marker genes, by the Wilcoxon rank-sum test",
     "Tests every gene in every group of cells, with exact ranks, and shows the top genes.\n"
     "-o writes a table of them all, which appears whole or not at all. A LIST has commas\n"
     "between its names, or the option is repeated."},
    {"bench", "FILE|FOLDER...",
     OPTIONS_FOR_PARTS | OPTIONS_FOR_WORK | OPTION_RAW | OPTION_DIR | OPTION_ITERATIONS |
         OPTION_REPLAY,
     run_bench, "time a read and its phases, beside the machine's floor",
     "Times reads of every image or dataset, or those in --hdu and --dataset: the whole call, and\n"
     "planning, reading, transfer and decoding each alone. The floor moves the bytes and writes\n"
     "the result, and decodes nothing. The first call is shown apart. auto takes a GPU if it can."},
    {"devices", "", OPTION_DEVICE, run_devices, "list the CPU and the GPUs",
     "Lists the CPU and the GPUs, or says why there is no GPU. --device shows just one."},
};

static const command *const commands_end = commands + sizeof commands / sizeof *commands;

static const command *command_named(const char *name) {
    for (const command *each = commands; each < commands_end; each++) {
        if (strcmp(name, each->name) == 0) {
            return each;
        }
    }
    return NULL;
}

static void print_overview(FILE *stream) {
    (void)fputs("Usage: headrace COMMAND [OPTION...] [FILE...]\n\n"
                "Reads FITS images and HDF5 datasets, and finds marker genes in .h5ad files,\n"
                "on the CPU or an NVIDIA GPU.\n\n",
                stream);
    for (const command *each = commands; each < commands_end; each++) {
        (void)fprintf(stream, "  %-9s%s\n", each->name, each->summary);
    }
    (void)fputs("\n'headrace COMMAND --help' lists a command's options, and 'headrace --version'\n"
                "prints the version. The exit status is 0, 1 if diff finds a difference, or 2\n"
                "after a usage or input error.\n",
                stream);
}

static void print_help(const command *chosen) {
    (void)printf("Usage: headrace %s [OPTION...]%s%s\n\n%s\n\n", chosen->name,
                 chosen->operands[0] != '\0' ? " " : "", chosen->operands, chosen->details);
    arguments_print_help(chosen->options);
}

static void print_version(void) {
    (void)printf("headrace %s\n", hr_version());
}

static bool check_operands(const command *chosen, const arguments *asked) {
    const bool takes_files = chosen->operands[0] != '\0';
    if (takes_files != (asked->file_count + asked->folder_count > 0)) {
        complain(takes_files ? "%s needs a file" : "%s takes no file", chosen->name);
        return false;
    }
    const bool is_on_cpu = asked->device_given && asked->device.kind == HR_DEVICE_CPU;
    const bool needs_engine =
        asked->backend == HR_DECOMPRESSION_HARDWARE && (chosen->options & OPTION_BACKEND) != 0;
    if (is_on_cpu && (needs_engine || asked->replay == REPLAY_GPU)) {
        complain("%s needs a GPU, but --device is cpu",
                 needs_engine ? "--decompression-backend hardware" : "--replay gpu");
        return false;
    }
    if (chosen->run == run_diff && asked->file_count != 2) {
        complain("diff takes two files, not %zu", asked->file_count);
        return false;
    }
    if ((chosen->run == run_ranksum || chosen->run == run_preview) && asked->file_count > 1) {
        complain("%s takes one file, but '%s' is a second", chosen->name, asked->files[1]);
        return false;
    }
    if (chosen->run == run_ranksum) {
        return ranksum_arguments_check(&asked->ranksum, asked->output);
    }
    /* Insisting on the suffix keeps 'read -o *.fits' from replacing the first of them. */
    const char *pattern = chosen->run == run_preview ? "*.png" : "*.npy";
    const int any_case = chosen->run == run_preview ? FNM_CASEFOLD : 0;
    if ((chosen->options & OPTIONS_FOR_OUTPUT) != 0 &&
        (asked->output == NULL || fnmatch(pattern, asked->output, any_case) != 0)) {
        complain("%s needs -o with a name that ends in %s", chosen->name, pattern + 1);
        return false;
    }
    return true;
}

static int run_command(const command *chosen, int argc, char **argv) {
    arguments asked;
    int status = EXIT_SUCCESS;
    const bool parsed = arguments_parse(argc, argv, chosen->options, &asked);
    if (parsed && asked.help) {
        print_help(chosen);
    } else if (parsed && asked.version) {
        print_version();
    } else if (parsed && check_operands(chosen, &asked)) {
        job work = job_start(&asked);
        chosen->run(&work);
        status = job_finish(&work);
    } else {
        (void)fprintf(stderr, "Try 'headrace %s --help'.\n", chosen->name);
        status = EXIT_TROUBLE;
    }
    arguments_free(&asked);
    return status;
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_TROUBLE;
    }
    const char *word = argv[1];
    const command *chosen = command_named(word);
    if (chosen != NULL) {
        return run_command(chosen, argc - 1, argv + 1);
    }
    const bool wants_help =
        strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    const command *topic = argc > 2 ? command_named(argv[2]) : NULL;
    if (wants_help && topic != NULL) {
        print_help(topic);
    } else if (wants_help) {
        print_overview(stdout);
    } else if (strcmp(word, "--version") == 0) {
        print_version();
    } else {
        complain("the first argument must be a command, not '%s'; 'headrace --help' lists them",
                 word);
        return EXIT_TROUBLE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    (void)setvbuf(stderr, NULL, _IOLBF, BUFSIZ); /* one write for each message */
    (void)signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` then fails like any other */
    const int status = run(argc, argv);
    errno = 0;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the results: %s", strerror(errno != 0 ? errno : EIO));
        return EXIT_TROUBLE;
    }
    return status;
}
