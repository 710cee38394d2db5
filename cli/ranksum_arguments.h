/* The options that only `headrace ranksum` takes. */
#ifndef HEADRACE_CLI_RANKSUM_ARGUMENTS_H
#define HEADRACE_CLI_RANKSUM_ARGUMENTS_H

#include "options.h"

#include <headrace/headrace.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the order of hr_ranksum_results. */
typedef enum output_kind {
    OUTPUT_U,
    OUTPUT_Z,
    OUTPUT_P,
    OUTPUT_P_ADJUSTED,
    OUTPUT_LOG2_FOLD_CHANGE,
    DEFAULT_OUTPUTS,
    OUTPUT_NEG_LOG10_P = DEFAULT_OUTPUTS,
    OUTPUT_AUC,
    OUTPUT_MEAN,
    OUTPUT_MEAN_OTHER,
    OUTPUT_SHARE,
    OUTPUT_SHARE_OTHER,
    OUTPUT_KINDS
} output_kind;

/* Each ends with NULL. The last two follow hr_alternative and hr_correction. */
extern const char *const output_names[];
extern const char *const alternative_names[];
extern const char *const correction_names[];

/* The values of an option that may be repeated. */
typedef struct word_list {
    const char **words;
    size_t count;
} word_list;

/* Zero is the default throughout, and strings point into argv. */
typedef struct ranksum_arguments {
    const char *groupby;
    const char *reference;
    word_list groups;
    word_list conditions; /* COLUMN=VALUE */
    const char *layer;
    hr_h5ad_raw use_raw;
    const char *gene_symbols;
    const char *temp_dir;
    hr_alternative alternative;
    hr_correction correction;
    int64_t top;
    double log_base;
    double pseudocount;
    double max_p_adjusted;
    bool named_outputs[OUTPUT_KINDS];
    bool has_pseudocount;
    bool has_max_p_adjusted;
    bool not_logs;
    bool no_mean_in_log_space;
    bool no_tie_correct;
    bool continuity;
    bool normalize;
    bool verbatim_names;
} ranksum_arguments;

enum {
    RANKSUM_OPTION_COUNT = 21
};

extern const option_text ranksum_options[RANKSUM_OPTION_COUNT];

/* These two return false after saying what is wrong. The second looks at the options together. */
bool ranksum_arguments_apply(int code, char *value, ranksum_arguments *parsed);
bool ranksum_arguments_check(const ranksum_arguments *parsed, const char *output);

void ranksum_arguments_free(ranksum_arguments *parsed);

/* As in Python, the default outputs are all kept unless some of them are named. */
bool wants_output(const ranksum_arguments *parsed, output_kind kind);

/* ',' or '\t', by the suffix of the name; 0 for any other. */
char table_separator(const char *output);

#endif
