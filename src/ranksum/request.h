/* What a caller asks of a test, checked and in our own structs. */
#ifndef HR_RANKSUM_REQUEST_H
#define HR_RANKSUM_REQUEST_H

#include "ranksum/statistic.h"

typedef struct hr_request {
    hr_labels labels;
    hr_ranksum_options options;
    hr_ranksum_results results;
    hr_test_rules rules;
    double *wanted[HR_OUTPUTS]; /* of `results` */
} hr_request;

/* Takes the structs as the caller passed them. The labels and groups are the design's to check. */
HR_NODISCARD hr_status hr_request_import(const hr_labels *labels, const hr_ranksum_options *options,
                                         const hr_ranksum_results *results, hr_request *request,
                                         hr_error *error);

#endif
