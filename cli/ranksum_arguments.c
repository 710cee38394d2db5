#include "ranksum_arguments.h"

#include "arguments.h"
#include "text.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const output_names[] = {"u",           "z",   "p",    "p_adjusted", "log2_fold_change",
                                    "neg_log10_p", "auc", "mean", "mean_other", "share",
                                    "share_other", NULL};
const char *const alternative_names[] = {"two-sided", "greater", "less", NULL};
const char *const correction_names[] = {"benjamini-hochberg", "bonferroni", NULL};

enum {
    GROUPBY = OPTIONS_OF_RANKSUM,
    REFERENCE,
    GROUPS,
    WHERE,
    LAYER,
    USE_RAW,
    NO_USE_RAW,
    GENE_SYMBOLS,
    NORMALIZE,
    NO_TIE_CORRECT,
    CONTINUITY,
    ALTERNATIVE,
    CORRECTION,
    LOG_BASE,
    NO_MEAN_IN_LOG_SPACE,
    PSEUDOCOUNT,
    TOP,
    MAX_P_ADJUSTED,
    OUTPUTS,
    VERBATIM_NAMES,
    TEMP_DIR
};

const option_text ranksum_options[] = {
    {GROUPBY, "groupby", "COLUMN", "the column of obs that holds each cell's group"},
    {REFERENCE, "reference", "GROUP", "the group to compare with (default: the rest)"},
    {GROUPS, "groups", "LIST", "the groups to test (default: all)"},
    {WHERE, "where", "COLUMN=LIST", "take only the cells that have one of these values"},
    {LAYER, "layer", "NAME", "test this layer (default: raw if there is one, or X)"},
    {USE_RAW, "use-raw", NULL, "test raw"},
    {NO_USE_RAW, "no-use-raw", NULL, "test X, even if there is a raw"},
    {GENE_SYMBOLS, "gene-symbols", "COLUMN", "name the genes by this column of var"},
    {NORMALIZE, "normalize", NULL, "scale each cell's counts to 10,000, and take log1p"},
    {NO_TIE_CORRECT, "no-tie-correct", NULL, "do not allow for equal values, as scanpy by default"},
    {CONTINUITY, "continuity", NULL, "apply the continuity correction"},
    {ALTERNATIVE, "alternative", "SIDE", "two-sided (the default), greater or less"},
    {CORRECTION, "correction", "METHOD", "benjamini-hochberg (the default) or bonferroni"},
    {LOG_BASE, "log-base", "BASE", "2, e, ..., or none if not logs (default: the file's)"},
    {NO_MEAN_IN_LOG_SPACE, "no-mean-in-log-space", NULL, "undo the log before averaging"},
    {PSEUDOCOUNT, "pseudocount", "X", "added to both sides of a fold change (default: 1e-9)"},
    {TOP, "top", "N", "genes for each group (default: 10, or all with -o)"},
    {MAX_P_ADJUSTED, "max-p-adjusted", "P", "leave out genes whose adjusted p is above this"},
    {OUTPUTS, "outputs", "LIST", "more columns, such as auc,mean,share, or all"},
    {VERBATIM_NAMES, "verbatim-names", NULL, "put no ' before names that start with =, +, - or @"},
    {TEMP_DIR, "temp-dir", "FOLDER", "for spills (default: $TMPDIR, or /var/tmp)"},
};

static const char *name_of(int code) {
    return ranksum_options[code - OPTIONS_OF_RANKSUM].name;
}

static bool refuse(int code, const char *wanted, const char *value) {
    complain("--%s takes %s, not '%s'", name_of(code), wanted, value);
    return false;
}

/* The position of `value` among `names`, or -1 after saying what they are. */
static int choose(int code, const char *value, const char *const *names) {
    label choices = {""};
    for (int index = 0; names[index] != NULL; index++) {
        if (strcasecmp(value, names[index]) == 0) {
            return index;
        }
        const char *joint = index == 0 ? "" : names[index + 1] != NULL ? ", " : " or ";
        choices = label_of("%s%s%s", choices.text, joint, names[index]);
    }
    (void)refuse(code, choices.text, value);
    return -1;
}

static bool parse_real(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*number);
}

static bool parse_log_base(const char *text, ranksum_arguments *parsed) {
    parsed->not_logs = strcasecmp(text, "none") == 0;
    parsed->log_base = parsed->not_logs ? 0 : M_E;
    return parsed->not_logs || strcasecmp(text, "e") == 0 ||
           (parse_real(text, &parsed->log_base) && parsed->log_base > 1) ||
           refuse(LOG_BASE, "a number above 1, e or none", text);
}

static bool parse_outputs(char *list, ranksum_arguments *parsed) {
    while (list != NULL) {
        const char *name = trim_blanks(strsep(&list, ","));
        if (strcmp(name, "all") == 0) {
            memset(parsed->named_outputs, true, sizeof parsed->named_outputs);
            continue;
        }
        const int kind = choose(OUTPUTS, name, output_names);
        if (kind < 0) {
            return false;
        }
        parsed->named_outputs[kind] = true;
    }
    return true;
}

static void append(word_list *list, const char *word) {
    list->words = with_room(list->words, list->count, sizeof *list->words);
    list->words[list->count++] = word;
}

/* For the options that cannot be wrong by themselves. */
static void keep(int code, const char *value, ranksum_arguments *parsed) {
    if (code == GROUPBY) {
        parsed->groupby = value;
    } else if (code == REFERENCE) {
        parsed->reference = value;
    } else if (code == LAYER) {
        parsed->layer = value;
    } else if (code == GENE_SYMBOLS) {
        parsed->gene_symbols = value;
    } else if (code == TEMP_DIR) {
        parsed->temp_dir = value;
    } else if (code == GROUPS) {
        append(&parsed->groups, value);
    } else if (code == USE_RAW || code == NO_USE_RAW) {
        parsed->use_raw = code == USE_RAW ? HR_H5AD_RAW_ALWAYS : HR_H5AD_RAW_NEVER;
    }
    parsed->normalize |= code == NORMALIZE;
    parsed->no_tie_correct |= code == NO_TIE_CORRECT;
    parsed->continuity |= code == CONTINUITY;
    parsed->no_mean_in_log_space |= code == NO_MEAN_IN_LOG_SPACE;
    parsed->verbatim_names |= code == VERBATIM_NAMES;
}

bool ranksum_arguments_apply(int code, char *value, ranksum_arguments *parsed) {
    int choice = 0;
    switch (code) {
    case WHERE:
        append(&parsed->conditions, value);
        return strchr(value, '=') != NULL || refuse(code, "COLUMN=VALUE", value);
    case ALTERNATIVE:
        choice = choose(code, value, alternative_names);
        parsed->alternative = (hr_alternative)choice;
        return choice >= 0;
    case CORRECTION:
        choice = choose(code, value, correction_names);
        parsed->correction = (hr_correction)choice;
        return choice >= 0;
    case LOG_BASE:
        return parse_log_base(value, parsed);
    case PSEUDOCOUNT:
        parsed->has_pseudocount = true;
        return (parse_real(value, &parsed->pseudocount) && parsed->pseudocount >= 0) ||
               refuse(code, "a number from 0 up", value);
    case MAX_P_ADJUSTED:
        parsed->has_max_p_adjusted = true;
        return (parse_real(value, &parsed->max_p_adjusted) && parsed->max_p_adjusted >= 0 &&
                parsed->max_p_adjusted <= 1) ||
               refuse(code, "a number from 0 to 1", value);
    case TOP:
        return parse_number(value, 1, INT64_MAX, &parsed->top) ||
               refuse(code, "a whole number from 1 up", value);
    case OUTPUTS:
        return parse_outputs(value, parsed);
    default:
        keep(code, value, parsed);
        return true;
    }
}

char table_separator(const char *output) {
    if (fnmatch("*.csv", output, FNM_CASEFOLD) == 0) {
        return ',';
    }
    return fnmatch("*.tsv", output, FNM_CASEFOLD) == 0 ? '\t' : '\0';
}

bool ranksum_arguments_check(const ranksum_arguments *parsed, const char *output) {
    const char *problem = NULL;
    if (parsed->groupby == NULL) {
        problem = "ranksum needs --groupby COLUMN";
    } else if (output != NULL && table_separator(output) == '\0') {
        problem = "-o needs a name that ends in .csv or .tsv";
    } else if (parsed->layer != NULL && parsed->use_raw == HR_H5AD_RAW_ALWAYS) {
        problem = "--layer and --use-raw name different matrices";
    } else if (parsed->normalize &&
               (parsed->not_logs || (parsed->log_base != 0 && parsed->log_base != M_E))) {
        problem = "--normalize takes natural logs, so --log-base cannot be anything else";
    }
    if (problem != NULL) {
        complain("%s", problem);
    }
    return problem == NULL;
}

void ranksum_arguments_free(ranksum_arguments *parsed) {
    free((void *)parsed->groups.words);
    free((void *)parsed->conditions.words);
}

bool wants_output(const ranksum_arguments *parsed, output_kind kind) {
    return parsed->named_outputs[kind] ||
           (kind < DEFAULT_OUTPUTS && memchr(parsed->named_outputs, true, DEFAULT_OUTPUTS) == NULL);
}
