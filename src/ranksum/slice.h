/* Cutting a sparse matrix in host memory into ranges of genes, on the call's threads. The call's
 * context may be a GPU's. */
#ifndef HR_RANKSUM_SLICE_H
#define HR_RANKSUM_SLICE_H

#include "context/call.h"
#include "ranksum/cells.h"

typedef struct hr_survey {
    uint64_t *gene_entries; /* the caller's: how many entries each gene has, over all cells */
    bool is_canonical;      /* the indices of every line rise strictly */
} hr_survey;

/* Checks every index of a CSR or CSC matrix, and fills the survey. */
HR_NODISCARD hr_status hr_survey_host(const hr_call *call, const hr_cells *matrix,
                                      hr_survey *survey);

/* The caller's memory for a slice: cells + 1 offsets, and room for the entries of its genes. */
typedef struct hr_slice_room {
    uint64_t *offsets;
    uint32_t *indices;
    void *values;
} hr_slice_room;

/* Makes `slice`, a CSR matrix in `room`, of `count` genes of a surveyed CSR matrix from `first` on.
 * Entries keep their order, and `first` becomes gene 0. */
HR_NODISCARD hr_status hr_slice_genes(const hr_call *call, const hr_cells *matrix,
                                      bool is_canonical, uint32_t first, uint32_t count,
                                      const hr_slice_room *room, hr_cells *slice);

#endif
