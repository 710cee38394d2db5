#include "core/free_memory.h"

#include "core/basics.h"
#include "core/cgroup.h"
#include "core/error.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

/* Asking the kernel takes about 0.1 ms, which is 1% of the time that it takes to touch this. */
#define LEAST_CHECKED_BYTES (128 * HR_MIB)

static uint64_t read_meminfo(const char *key, uint64_t bytes_if_absent) {
    return hr_read_number("/proc", "meminfo", key, bytes_if_absent / HR_KIB) * HR_KIB;
}

static uint64_t bytes_of_pages(int name) {
    return (uint64_t)sysconf(name) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Grid Engine and `ulimit -v` limit a job by its address space. */
static uint64_t cut_to_address_space(uint64_t room) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return room;
    }
    const uint64_t used = hr_read_number("/proc/self", "status", "VmSize:", 0) * HR_KIB;
    return hr_min_u64(room, limit.rlim_cur - hr_min_u64(limit.rlim_cur, used));
}

uint64_t hr_host_free_bytes(void) {
    const uint64_t room = read_meminfo("MemAvailable:", bytes_of_pages(_SC_AVPHYS_PAGES));
    return cut_to_address_space(hr_min_u64(room, hr_cgroup_free_bytes("")));
}

/* Errs towards allowing: MemAvailable leaves out caches that do give way, such as ZFS's. */
hr_status hr_host_check_room(uint64_t bytes, hr_error *error) {
    if (bytes < LEAST_CHECKED_BYTES) {
        return HR_OK;
    }
    const uint64_t free_swap = read_meminfo("SwapFree:", 0);
    const uint64_t all = bytes_of_pages(_SC_PHYS_PAGES) + free_swap;
    const uint64_t room =
        cut_to_address_space(hr_min_u64(all - hr_min_u64(all, read_meminfo("AnonPages:", 0)),
                                        hr_cgroup_utmost_bytes("", free_swap)));
    if (bytes > room) {
        return HR_FAIL(error, HR_ERROR_MEMORY,
                       "cannot allocate %" PRIu64 " bytes of host memory: this process can have "
                       "at most %" PRIu64 " more",
                       bytes, room);
    }
    return HR_OK;
}
