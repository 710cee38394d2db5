/* Shared by gather_cuda.c and gather.cu. */
#ifndef HR_OPS_GATHER_PARAMS_H
#define HR_OPS_GATHER_PARAMS_H

#include "ops/flat.h"

enum {
    HR_GATHER_THREADS = 256
};

typedef struct hr_gather_params {
    hr_flat flat;
    uint64_t first;
    uint64_t count;
    char *run;
    bool scatters;
} hr_gather_params;

#endif
