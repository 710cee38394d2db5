#include "core/cgroup.h"

#include "core/basics.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_LIMIT UINT64_MAX

/* What is not a number, such as "max", counts as absent. -1 wraps round to UINT64_MAX. */
static uint64_t read_field(const char *folder, const char *name, const char *key, int skipped,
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
            char *end = text + strlen(key);
            for (int field = 0; field <= skipped; field++) {
                const char *start = end;
                number = strtoull(start, &end, 10);
                number = end != start ? number : if_absent;
            }
            break;
        }
    }
    (void)fclose(file);
    return number;
}

uint64_t hr_read_number(const char *folder, const char *name, const char *key, uint64_t if_absent) {
    return read_field(folder, name, key, 0, if_absent);
}

typedef struct group {
    char folder[PATH_MAX];
    bool is_v1;
    uint64_t free_swap;
} group;

/* Version 1 writes "no limit" as -1, or as about 2^63. */
static uint64_t read_limit(const group *self, const char *name) {
    const uint64_t limit = hr_read_number(self->folder, name, "", NO_LIMIT);
    return limit < INT64_MAX / 2 ? limit : NO_LIMIT;
}

static uint64_t read_memory_limit(const group *self) {
    return read_limit(self, self->is_v1 ? "memory.limit_in_bytes" : "memory.max");
}

static uint64_t read_statistic(const group *self, const char *v1_key, const char *v2_key) {
    return hr_read_number(self->folder, "memory.stat", self->is_v1 ? v1_key : v2_key, 0);
}

static uint64_t cpus_of(const group *self) {
    const uint64_t quota = read_limit(self, self->is_v1 ? "cpu.cfs_quota_us" : "cpu.max");
    if (quota == NO_LIMIT) {
        return NO_LIMIT;
    }
    const uint64_t period = self->is_v1 ? hr_read_number(self->folder, "cpu.cfs_period_us", "", 0)
                                        : read_field(self->folder, "cpu.max", "", 1, 0);
    return period != 0 ? hr_max_u64(hr_divide_up(quota, period), 1) : NO_LIMIT;
}

static uint64_t free_bytes_of(const group *self) {
    const uint64_t limit = read_memory_limit(self);
    if (limit == NO_LIMIT) {
        return NO_LIMIT;
    }
    const uint64_t room = limit + read_statistic(self, "total_active_file ", "active_file ") +
                          read_statistic(self, "total_inactive_file ", "inactive_file ");
    const char *usage = self->is_v1 ? "memory.usage_in_bytes" : "memory.current";
    return room - hr_min_u64(room, hr_read_number(self->folder, usage, "", 0));
}

static uint64_t utmost_bytes_of(const group *self) {
    const uint64_t limit = read_memory_limit(self);
    if (limit == NO_LIMIT) {
        return NO_LIMIT;
    }
    /* Version 1 limits the sum of memory and swap. */
    const uint64_t room =
        self->is_v1
            ? hr_min_u64(limit + self->free_swap, read_limit(self, "memory.memsw.limit_in_bytes"))
            : limit + hr_min_u64(self->free_swap, read_limit(self, "memory.swap.max"));
    return room - hr_min_u64(room, read_statistic(self, "total_rss ", "anon "));
}

static bool lists(char *controllers, const char *wanted) {
    while (controllers != NULL) {
        if (strcmp(strsep(&controllers, ","), wanted) == 0) {
            return true;
        }
    }
    return false;
}

/* A group is also bound by each one above it. In a container the mount itself may be the group, and
 * the folders that its path names are then missing. */
static uint64_t least_of(const char *root, const char *controller,
                         uint64_t (*allowance)(const group *), uint64_t free_swap) {
    group each = {.free_swap = free_swap};
    (void)snprintf(each.folder, sizeof each.folder, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(each.folder, "re");
    if (groups == NULL) {
        return NO_LIMIT;
    }
    uint64_t least = NO_LIMIT;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups) != NULL;) {
        char *path = line; /* NUMBER:CONTROLLERS:PATH, with no controllers in version 2 */
        (void)strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        each.is_v1 = path != NULL && *controllers != '\0';
        if (path == NULL || (each.is_v1 && !lists(controllers, controller))) {
            continue;
        }
        (void)snprintf(each.folder, sizeof each.folder, "%s/sys/fs/cgroup%s%s", root,
                       each.is_v1 ? "/" : "", each.is_v1 ? controller : "");
        const size_t mount_length = strlen(each.folder);
        (void)snprintf(each.folder + mount_length, sizeof each.folder - mount_length, "%.*s",
                       (int)strcspn(path, "\n"), path);
        for (; strlen(each.folder) >= mount_length; *strrchr(each.folder, '/') = '\0') {
            least = hr_min_u64(least, allowance(&each));
        }
    }
    (void)fclose(groups);
    return least;
}

uint64_t hr_cgroup_cpus(const char *root) {
    return least_of(root, "cpu", cpus_of, 0);
}

uint64_t hr_cgroup_free_bytes(const char *root) {
    return least_of(root, "memory", free_bytes_of, 0);
}

uint64_t hr_cgroup_utmost_bytes(const char *root, uint64_t free_swap) {
    return least_of(root, "memory", utmost_bytes_of, free_swap);
}
