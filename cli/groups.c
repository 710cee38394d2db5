#include "groups.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LISTED = 40 /* all the cell types of an atlas, and a few lines of a screen's targets */
};

/* A column of obs in which the user names values. */
typedef struct lookup {
    job *owner;
    const char *name;
    const hr_h5ad_column *column;
    const int64_t *sizes; /* if not NULL, values without a cell are not found */
} lookup;

static bool lookup_open(job *owner, hr_h5ad *file, const char *name, lookup *self) {
    *self = (lookup){.owner = owner, .name = name};
    hr_error error;
    const hr_status status = hr_h5ad_obs_column(file, name, &self->column, &error);
    return job_check(owner, owner->asked->files[0], status, &error);
}

static bool is_present(const lookup *self, int32_t code) {
    return self->sizes == NULL || self->sizes[code] > 0;
}

/* The file spells 1 as "1.0" in a column of floats, and R's TRUE as "True". */
static bool means_the_same(hr_h5ad_kind kind, const char *name, const char *typed) {
    if (kind == HR_H5AD_FLOAT) {
        char *end = NULL;
        return strtod(typed, &end) == strtod(name, NULL) && end != typed && *end == '\0';
    }
    return (kind == HR_H5AD_BOOLEAN ? strcasecmp(name, typed) : strcmp(name, typed)) == 0;
}

/* Negative if there is no such value. */
static int32_t find(const lookup *self, const char *typed) {
    const hr_h5ad_column *column = self->column;
    for (int32_t code = 0; code < column->labels->groups; code++) {
        if (is_present(self, code) && means_the_same(column->kind, column->names[code], typed)) {
            return code;
        }
    }
    return -1;
}

/* Lists the values, first those that hold what was typed in any case. */
static void report_unknown(const lookup *self, const char *typed) {
    listing values = {.most = MOST_LISTED};
    for (int pass = 0; pass < 2; pass++) {
        for (int32_t code = 0; code < self->column->labels->groups; code++) {
            const char *name = self->column->names[code];
            if (is_present(self, code) && (strcasestr(name, typed) != NULL) == (pass == 0)) {
                listing_add(&values, name);
            }
        }
    }
    const arguments *asked = self->owner->asked;
    const bool is_masked = self->sizes != NULL && asked->ranksum.conditions.count > 0;
    job_fail(self->owner, asked->files[0], "%s: no cell%s has '%s' in %s; there are %s",
             asked->files[0], is_masked ? " that --where takes" : "", typed, self->name,
             listing_finish(&values));
}

/* Codes without repeats, in the order in which they were named. */
typedef struct selection {
    bool *is_chosen; /* by code */
    int32_t *codes;
    size_t count;
} selection;

static selection selection_start(const lookup *among) {
    const size_t values = (size_t)among->column->labels->groups;
    return (selection){zeroed(values, sizeof(bool)), zeroed(values, sizeof(int32_t)), 0};
}

static bool select_code(selection *self, int32_t code) {
    if (code >= 0 && !self->is_chosen[code]) {
        self->is_chosen[code] = true;
        self->codes[self->count++] = code;
    }
    return code >= 0;
}

/* Names may hold commas, so text that is a whole name is not taken apart. */
static bool select_list(selection *self, const lookup *among, const char *list) {
    if (select_code(self, find(among, list))) {
        return true;
    }
    char *copy = or_exit(strdup(list));
    bool found = true;
    for (char *rest = copy; found && rest != NULL;) {
        char *item = strsep(&rest, ",");
        found = select_code(self, find(among, item)) ||
                select_code(self, find(among, item = trim_blanks(item)));
        if (!found) {
            report_unknown(among, item);
        }
    }
    free(copy);
    return found;
}

/* Clears the mask where the column has none of the values that any --where gives for it. */
static bool mask_by_column(const lookup *column, uint8_t *mask) {
    const word_list *conditions = &column->owner->asked->ranksum.conditions;
    const size_t length = strlen(column->name);
    selection values = selection_start(column);
    bool found = true;
    for (size_t index = 0; found && index < conditions->count; index++) {
        const char *condition = conditions->words[index];
        if (strncmp(condition, column->name, length) == 0 && condition[length] == '=') {
            found = select_list(&values, column, condition + length + 1);
        }
    }
    const hr_labels *labels = column->column->labels;
    for (int64_t cell = 0; cell < labels->cells; cell++) {
        mask[cell] &= labels->codes[cell] >= 0 && values.is_chosen[labels->codes[cell]];
    }
    free(values.is_chosen);
    free(values.codes);
    return found;
}

static bool make_mask(job *owner, hr_h5ad *file, hr_labels *labels) {
    const word_list *conditions = &owner->asked->ranksum.conditions;
    if (conditions->count == 0) {
        return true;
    }
    uint8_t *mask = memset(zeroed((size_t)labels->cells, 1), 1, (size_t)labels->cells);
    labels->mask = mask;
    bool found = true;
    for (size_t index = 0; found && index < conditions->count; index++) {
        char *name =
            or_exit(strndup(conditions->words[index], strcspn(conditions->words[index], "=")));
        lookup column;
        found = lookup_open(owner, file, name, &column) && mask_by_column(&column, mask);
        free(name);
    }
    return found;
}

/* Returns the cells that take part and have a group. */
static int64_t count_cells(grouping *self) {
    const hr_labels *labels = &self->labels;
    int64_t labelled = 0;
    self->sizes = zeroed((size_t)labels->groups, sizeof *self->sizes);
    for (int64_t cell = 0; cell < labels->cells; cell++) {
        const bool takes_part = labels->mask == NULL || labels->mask[cell] != 0;
        self->cells += takes_part;
        if (takes_part && labels->codes[cell] >= 0) {
            self->sizes[labels->codes[cell]]++;
            labelled++;
        }
    }
    return labelled;
}

/* "rest" is scanpy's word for the default, unless a group has that name. */
static bool choose_reference(grouping *self, const lookup *groups) {
    const char *typed = groups->owner->asked->ranksum.reference;
    self->reference = typed != NULL ? find(groups, typed) : -1;
    if (typed != NULL && self->reference < 0 && strcmp(typed, "rest") != 0) {
        report_unknown(groups, typed);
        return false;
    }
    return true;
}

/* So is "all" here. */
static bool choose_tested(grouping *self, const lookup *groups) {
    const word_list *lists = &groups->owner->asked->ranksum.groups;
    const bool takes_all =
        lists->count == 0 ||
        (lists->count == 1 && strcmp(lists->words[0], "all") == 0 && find(groups, "all") < 0);
    selection chosen = selection_start(groups);
    if (self->reference >= 0) {
        chosen.is_chosen[self->reference] = true; /* which keeps it from being added */
    }
    bool found = true;
    for (size_t index = 0; found && !takes_all && index < lists->count; index++) {
        found = select_list(&chosen, groups, lists->words[index]);
    }
    for (int32_t code = 0; takes_all && code < self->labels.groups; code++) {
        (void)select_code(&chosen, is_present(groups, code) ? code : -1);
    }
    free(chosen.is_chosen);
    self->tested = chosen.codes;
    self->tested_count = chosen.count;
    return found;
}

bool grouping_choose(job *owner, hr_h5ad *file, grouping *self) {
    const char *path = owner->asked->files[0];
    lookup groups;
    if (!lookup_open(owner, file, owner->asked->ranksum.groupby, &groups)) {
        return false;
    }
    const hr_labels *stored = groups.column->labels;
    self->names = groups.column->names;
    self->labels = (hr_labels){.struct_size = sizeof(hr_labels),
                               .cells = stored->cells,
                               .groups = stored->groups,
                               .codes = stored->codes};
    if (!make_mask(owner, file, &self->labels)) {
        return false;
    }
    if (count_cells(self) == 0) {
        job_fail(owner, path, "%s: no cell%s has a value in %s", path,
                 self->labels.mask != NULL ? " that --where takes" : "", groups.name);
        return false;
    }
    groups.sizes = self->sizes;
    if (!choose_reference(self, &groups) || !choose_tested(self, &groups)) {
        return false;
    }
    if (self->tested_count == 0) {
        job_fail(owner, path, "%s: there is no group to test but the reference, '%s'", path,
                 self->names[self->reference]);
    }
    return self->tested_count > 0;
}

void grouping_free(grouping *self) {
    free((void *)self->labels.mask);
    free(self->sizes);
    free(self->tested);
}

int64_t grouping_other_size(const grouping *self, int32_t code) {
    return self->reference >= 0 ? self->sizes[self->reference] : self->cells - self->sizes[code];
}
