/* How much more host memory this process can take without swapping or being killed. */
#ifndef HR_CORE_FREE_MEMORY_H
#define HR_CORE_FREE_MEMORY_H

#include <stdint.h>

/* The page cache counts as free. The limits of containers and batch jobs are heeded. */
uint64_t hr_host_free_bytes(void);

#endif
