/* Where the tiles of a read were decoded, whatever was asked for. */
#ifndef HEADRACE_REPORT_H
#define HEADRACE_REPORT_H

#include <stddef.h>
#include <stdint.h>

/* Bytes are those stored in the file; a plain image counts as one tile. */
typedef struct hr_read_report {
    size_t struct_size; /* set by the caller; fields past it are not written */
    uint64_t cpu_tiles; /* decoded by CPU threads, whichever device the pixels went to */
    uint64_t cpu_bytes;
    uint64_t cuda_tiles; /* decoded by Headrace's kernels */
    uint64_t cuda_bytes;
    uint64_t hardware_tiles; /* inflated by the GPU's decompression engine */
    uint64_t hardware_bytes;
} hr_read_report;

#endif
