#include "core/free_memory.h"

#include "core/basics.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Where each version of control groups keeps its accounts. */
typedef struct cgroup_files {
    const char *controller; /* as /proc/self/cgroup has it */
    const char *mount;
    const char *limit;
    const char *usage;
    const char *cache_keys[2]; /* in memory.stat */
} cgroup_files;

static const cgroup_files cgroup_versions[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

/* The number on the first line that starts with `key`. */
static uint64_t read_number(const char *folder, const char *name, const char *key,
                            uint64_t if_absent) {
    char text[PATH_MAX + 32];
    (void)snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (file == NULL) {
        return if_absent;
    }
    uint64_t number = if_absent;
    while (fgets(text, sizeof text, file) != NULL) {
        if (strncmp(text, key, strlen(key)) == 0) {
            char *end = NULL;
            const uint64_t parsed = strtoull(text + strlen(key), &end, 10);
            number = end != text + strlen(key) ? parsed : if_absent;
            break;
        }
    }
    (void)fclose(file);
    return number;
}

/* A group is also bound by each one above it. */
static uint64_t cut_to_cgroup(const cgroup_files *files, const char *group, uint64_t room) {
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%.*s", files->mount, (int)strcspn(group, "\n"), group);
    for (; strlen(folder) >= strlen(files->mount); *strrchr(folder, '/') = '\0') {
        const uint64_t limit = read_number(folder, files->limit, "", UINT64_MAX);
        if (limit < INT64_MAX / 2) { /* version 1 writes "no limit" as about 2^63 */
            const uint64_t cache = read_number(folder, "memory.stat", files->cache_keys[0], 0) +
                                   read_number(folder, "memory.stat", files->cache_keys[1], 0);
            const uint64_t usage = read_number(folder, files->usage, "", 0);
            room = hr_min_u64(room, limit + cache > usage ? limit + cache - usage : 0);
        }
    }
    return room;
}

/* Grid Engine and `ulimit -v` limit a job by its address space. */
static uint64_t cut_to_address_space(uint64_t room) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return room;
    }
    const uint64_t used = read_number("/proc/self", "status", "VmSize:", 0) * HR_KIB;
    return hr_min_u64(room, limit.rlim_cur - hr_min_u64(limit.rlim_cur, used));
}

uint64_t hr_host_free_bytes(void) {
    const uint64_t unused = (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t room = read_number("/proc", "meminfo", "MemAvailable:", unused / HR_KIB) * HR_KIB;
    room = cut_to_address_space(room);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (groups == NULL) {
        return room;
    }
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups) != NULL;) {
        for (size_t i = 0; i < HR_COUNT_OF(cgroup_versions); i++) {
            const cgroup_files *files = &cgroup_versions[i];
            const char *found = strstr(line, files->controller);
            if (found != NULL) {
                room = cut_to_cgroup(files, found + strlen(files->controller), room);
            }
        }
    }
    (void)fclose(groups);
    return room;
}
