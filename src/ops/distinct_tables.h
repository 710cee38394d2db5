/* Noting a sequence's values in a table, such as a sketch or a bitmap, on the CPU. Each thread
 * fills a table of its own, since neither the order of the values nor repeats matter. */
#ifndef HR_OPS_DISTINCT_TABLES_H
#define HR_OPS_DISTINCT_TABLES_H

#include "context/call.h"
#include "ops/flat.h"

enum {
    HR_NOTED_AT_ONCE = 1024 /* the most elements that `note` is given */
};

typedef struct hr_table_work {
    const hr_flat *input;
    void *table;
    size_t table_bytes; /* a multiple of 8; all zeros is an empty table */
    const void *settings;
    void (*note)(const void *settings, const void *run, size_t count, void *table);
    void (*merge)(const void *settings, const void *other, void *table);
} hr_table_work;

/* How many threads would share `count` elements, given the memory. */
uint64_t hr_table_threads(const hr_call *call, uint64_t count);

/* Uses as many threads as `spare_bytes` has tables for, beside the caller's. */
HR_NODISCARD hr_status hr_table_fill(const hr_call *call, const hr_table_work *work,
                                     uint64_t spare_bytes);

#endif
