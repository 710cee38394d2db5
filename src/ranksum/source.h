/* The test on a matrix that comes in blocks of genes, as from a file. hr_ranksum has one block. */
#ifndef HR_RANKSUM_SOURCE_H
#define HR_RANKSUM_SOURCE_H

#include "context/call.h"

#include <headrace/ranksum.h>

typedef struct hr_ranksum_test hr_ranksum_test;

typedef struct hr_gene_source {
    int64_t genes;
    /* Gives each gene to hr_ranksum_add once, in any order. `call` has the limits that are left.
     * It is asked again for each further batch of groups, which happens only where `top` needs
     * tables of all genes that do not fit half of the limit. */
    hr_status (*feed)(void *state, const hr_call *call, hr_ranksum_test *test);
    void *state;
} hr_gene_source;

/* Sets the limits of a call whose caller gave none to half of the memory that is free. */
HR_NODISCARD hr_status hr_ranksum_default_limits(hr_call *call);

/* Takes the public structs as the caller passed them, and keeps within the call's limits. */
HR_NODISCARD hr_status hr_ranksum_run(const hr_call *call, const hr_gene_source *source,
                                      const hr_labels *labels, const hr_ranksum_options *options,
                                      const hr_ranksum_results *results);

/* `block` has all the cells, and the genes from `first_gene` on. `call` is feed's, or a copy with
 * limits that leave out the source's own memory, and with its own progress function. */
HR_NODISCARD hr_status hr_ranksum_add(const hr_call *call, hr_ranksum_test *test,
                                      const hr_matrix *block, uint64_t first_gene);

#endif
