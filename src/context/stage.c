#include "context/stage.h"

#define WHOLE_UNITS 1000000

static int report_share(void *user_data, uint64_t done, uint64_t total) {
    hr_stage *stage = user_data;
    const double part = total != 0 ? (double)done / (double)total : 1;
    const double share = stage->begin + part * (stage->end - stage->begin);
    stage->reported = hr_max_u64(stage->reported, (uint64_t)(share * WHOLE_UNITS + 0.25));
    return stage->whole->progress(stage->whole->progress_data, stage->reported, WHOLE_UNITS);
}

hr_call hr_call_stage(const hr_call *whole, hr_stage *stage, double begin, double end) {
    *stage = (hr_stage){.whole = whole, .begin = begin, .end = end};
    hr_call part = *whole;
    part.progress = whole->progress != NULL ? report_share : NULL;
    part.progress_data = stage;
    return part;
}
