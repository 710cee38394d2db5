/* Where the tiles of a read were decoded, whatever was asked for, and how long its phases took. */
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

/* A read overlaps its phases. Given one of these in hr_options, it runs each alone instead and adds
 * the seconds here; so it is slower, but has the same result. Without a memory limit it may take
 * half of the GPU's free memory. No two calls may share one at the same time, and a queue
 * ignores it. */
typedef struct hr_phase_times {
    size_t struct_size;
    double reading;  /* the tiles' bytes from their file, or from the caller's memory */
    double transfer; /* the same bytes from pinned memory to a GPU; 0 on the CPU */
    double moving;   /* both, overlapped: a read with nothing to decode */
    /* With checks and restoration, from bytes that are already on the device. It includes the
     * reading of tiles that are streamed, or that CPU threads decode for a GPU. */
    double decoding;
    double total; /* spent on tiles, untimed steps included; the rest of the call is planning */
} hr_phase_times;

#endif
