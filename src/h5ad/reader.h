/* Reading boxes of a file's matrix into blocks. */
#ifndef HR_H5AD_READER_H
#define HR_H5AD_READER_H

#include "h5ad/block.h"
#include "h5ad/file.h"

#include <headrace/report.h>

/* The least memory that the loader works in. */
#define HR_READER_BYTES (4 * HR_MIB)

typedef struct hr_reader {
    const hr_h5ad *file;
    hr_block_form form;
    /* Whether blocks get indices of 32 bits that have been checked, which takes host memory. If
     * not, they are as in the file. */
    bool checks_indices;
    double *totals;         /* NULL, or what hr_add_to_totals has made of the blocks so far */
    bool only_counts;       /* in the blocks so far */
    hr_read_report *routes; /* every read is added to it */
} hr_reader;

/* With `totals`, which start at zero, integers become float32, as they do in scanpy. */
hr_reader hr_reader_of(const hr_h5ad *file, bool checks_indices, double *totals,
                       hr_read_report *routes);

/* Fills a block of the reader's form. A sparse one has whole lines, and on a GPU all of them. */
HR_NODISCARD hr_status hr_read_block(const hr_call *call, hr_reader *reader, const hr_block *block);

/* Takes the struct as the caller passed it, and checks the reports that it points to. */
HR_NODISCARD hr_status hr_test_options_import(const hr_h5ad_test_options *given,
                                              hr_h5ad_test_options *wanted, hr_error *error);

/* Fills in those reports. */
void hr_reader_report(const hr_reader *reader, uint64_t spilled_bytes, int32_t passes,
                      const hr_h5ad_test_options *wanted);

#endif
