/* How much more host memory this process can take without swapping or being killed. */
#ifndef HR_CORE_FREE_MEMORY_H
#define HR_CORE_FREE_MEMORY_H

#include <headrace/status.h>

#include <stdint.h>

/* The page cache counts as free. The limits of containers and batch jobs are heeded. */
uint64_t hr_host_free_bytes(void);

/* HR_ERROR_MEMORY if the process cannot possibly fill this much more. An allocation does not tell:
 * under a control group's limit it succeeds, and touching its pages gets the process killed. */
HR_NODISCARD hr_status hr_host_check_room(uint64_t bytes, hr_error *error);

#endif
