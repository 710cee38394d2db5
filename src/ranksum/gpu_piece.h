/* Ranking a range of genes of a matrix that is on the GPU: see gpu_params.h. */
#ifndef HR_RANKSUM_GPU_PIECE_H
#define HR_RANKSUM_GPU_PIECE_H

#include "ranksum/gpu_lines.h"
#include "ranksum/rank.h"

typedef struct hr_gpu_block {
    char *memory;
    uint64_t bytes;
} hr_gpu_block;

typedef struct hr_gpu_piece {
    const hr_rank_job *job; /* its design's arrays are on the GPU */
    hr_lines *lines;
    uint32_t first_gene;
    uint32_t genes;
    uint64_t entries; /* that the matrix stores for them */
    /* The matrix's memory, if it is a copy that no later piece reads. The sorts, which follow
     * the last pass over it, then work there: mapping as much anew takes longer than one of them.
     */
    hr_gpu_block spent;
} hr_gpu_piece;

/* The most device memory that it takes, if `spent` is empty; UINT64_MAX if several genes are too
 * many to number. */
uint64_t hr_gpu_piece_bytes(const hr_call *call, const hr_gpu_piece *piece);

/* Fills its columns of the job's tables. */
HR_NODISCARD hr_status hr_gpu_piece_rank(const hr_call *call, const hr_gpu_piece *piece);

#endif
