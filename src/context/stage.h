/* A part of a call's work whose progress, in whatever units, is reported as a share of the whole.
 */
#ifndef HR_CONTEXT_STAGE_H
#define HR_CONTEXT_STAGE_H

#include "context/call.h"

typedef struct hr_stage {
    const hr_call *whole;
    double begin;
    double end;
    uint64_t reported; /* it never falls, though the stage's own count may start again */
} hr_stage;

/* A copy of `whole` for the work between two shares of it, from 0 to 1. `stage` must outlive it. */
hr_call hr_call_stage(const hr_call *whole, hr_stage *stage, double begin, double end);

#endif
