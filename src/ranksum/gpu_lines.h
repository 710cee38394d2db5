/* Reading a matrix that is on the GPU: launches the kernels of bucket.cu and bands.cu. */
#ifndef HR_RANKSUM_GPU_LINES_H
#define HR_RANKSUM_GPU_LINES_H

#include "context/call.h"
#include "ranksum/gpu_params.h"

typedef struct hr_lines {
    hr_cells matrix;
    hr_walk walk; /* of all lines */
    bool looks_like_counts;
    uint64_t device_bytes; /* that it holds, and that a pass may add */
    /* Lines that are not canonical are sorted into a copy, as many at a time as it holds. */
    char *sorted;
    uint64_t sorted_room; /* in entries; 0 if none is needed */
    uint32_t most_sorted_lines;
    bool is_all_sorted;
} hr_lines;

/* Checks every index. It keeps to a third of the device limit where it can. Close it in any case.
 */
HR_NODISCARD hr_status hr_lines_open(const hr_call *call, const hr_cells *matrix, hr_lines *lines);
void hr_lines_close(const hr_call *call, const hr_lines *lines);

/* hr_gene_starts, with the counting that CSR needs. */
HR_NODISCARD hr_status hr_lines_gene_starts(const hr_call *call, const hr_lines *lines,
                                            uint64_t *starts);

/* Queues a pass over a piece of about `entries`: the second if the buckets have keys. */
HR_NODISCARD hr_status hr_lines_bucket(const hr_call *call, hr_lines *lines,
                                       const hr_design *design, const hr_buckets *buckets,
                                       uint64_t entries);

#endif
