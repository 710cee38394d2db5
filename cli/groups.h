/* Who is compared with whom, from --groupby, --groups, --reference and --where. */
#ifndef HEADRACE_CLI_GROUPS_H
#define HEADRACE_CLI_GROUPS_H

#include "job.h"

typedef struct grouping {
    const char *const *names; /* by code; the file owns them */
    hr_labels labels;         /* with the mask of --where */
    int64_t *sizes;           /* by code, of the cells that take part */
    int64_t cells;            /* that take part, with a group or without */
    int32_t *tested;          /* the code of each row of the results */
    size_t tested_count;
    int32_t reference; /* negative: the rest */
} grouping;

/* Returns false after reporting a failure. Call grouping_free either way. */
bool grouping_choose(job *owner, hr_h5ad *file, grouping *self);
void grouping_free(grouping *self);

/* The cells that the group with this code is compared with. */
int64_t grouping_other_size(const grouping *self, int32_t code);

#endif
