/* What the control groups of a container or batch job allow this process, in either version.
 * `root` stands before /proc and /sys: it is "" except in tests. */
#ifndef HR_CORE_CGROUP_H
#define HR_CORE_CGROUP_H

#include <stdint.h>

/* The number on the first line of folder/name that starts with `key`. */
uint64_t hr_read_number(const char *folder, const char *name, const char *key, uint64_t if_absent);

/* Each of these gives UINT64_MAX where no group sets a limit. */

/* The quota of CPU time, as a number of CPUs, rounded up. */
uint64_t hr_cgroup_cpus(const char *root);

/* The memory that is left, with the page cache counted as free. */
uint64_t hr_cgroup_free_bytes(const char *root);

/* What would be left if the kernel took back all that it can, and used up to `free_swap`. */
uint64_t hr_cgroup_utmost_bytes(const char *root, uint64_t free_swap);

#endif
