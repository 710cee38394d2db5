/* Adding up the reports of several loads. */
#ifndef HR_CORE_REPORT_H
#define HR_CORE_REPORT_H

#include "core/basics.h"

#include <headrace/report.h>

HR_INLINE void hr_report_add(hr_read_report *total, const hr_read_report *more) {
    total->cpu_tiles += more->cpu_tiles;
    total->cpu_bytes += more->cpu_bytes;
    total->cuda_tiles += more->cuda_tiles;
    total->cuda_bytes += more->cuda_bytes;
    total->hardware_tiles += more->hardware_tiles;
    total->hardware_bytes += more->hardware_bytes;
}

#endif
