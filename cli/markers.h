/* The results of `headrace ranksum`, and the ways of giving them out. */
#ifndef HEADRACE_CLI_MARKERS_H
#define HEADRACE_CLI_MARKERS_H

#include "groups.h"
#include "job.h"
#include "output.h"

/* Each tested group has `width` places, best gene first, and its places follow the last group's. */
typedef struct markers {
    job *owner;
    const hr_h5ad_matrix *matrix;
    grouping groups;
    const char *const *gene_ids; /* the index of var */
    const char *const *symbols;  /* NULL without --gene-symbols */
    size_t width;
    int32_t *genes;               /* by place */
    double *values[OUTPUT_KINDS]; /* by place; NULL if not computed */
    output_kind columns[OUTPUT_KINDS];
    size_t column_count;
    uint8_t *has_nan; /* by gene */
} markers;

static inline size_t markers_places(const markers *self) {
    return self->groups.tested_count * self->width;
}

static inline bool markers_keeps(const markers *self, size_t place) {
    const ranksum_arguments *asked = &self->owner->asked->ranksum;
    return !asked->has_max_p_adjusted ||
           self->values[OUTPUT_P_ADJUSTED][place] <= asked->max_p_adjusted;
}

/* A gene without a symbol goes by its entry in the index. */
static inline const char *markers_gene_name(const markers *self, size_t gene) {
    const bool has_symbol = self->symbols != NULL && self->symbols[gene][0] != '\0';
    return has_symbol ? self->symbols[gene] : self->gene_ids[gene];
}

/* markers_csv.c. Returns false after reporting a failure. */
bool markers_write(const markers *self, output *out, uint64_t *rows);

/* markers_show.c */
void markers_print(const markers *self);
void markers_json(const markers *self); /* with the genes, unless they went to a file */

#endif
