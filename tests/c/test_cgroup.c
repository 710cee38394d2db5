/* The limits of control groups, read from made-up trees of files; and CPU affinity. */
#include "support/check.h"

#include "core/cgroup.h"
#include "core/cpu.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GROUPS "proc/self/cgroup"
#define MOUNT "sys/fs/cgroup/"

static char root[PATH_MAX / 2];

static int make_root(void **state) {
    (void)state;
    (void)snprintf(root, sizeof root, "/tmp/headrace-test-XXXXXX");
    return mkdtemp(root) == NULL;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root) + 1, '/'); slash != NULL;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void without_groups_there_is_no_limit(void **state) {
    (void)state;
    assert_int_equal(hr_cgroup_cpus(root), UINT64_MAX);
    put(GROUPS, "garbled\n\n0::/\n1:cpu\n");
    put(MOUNT "cpu.max", "150000\n");
    assert_int_equal(hr_cgroup_cpus(root), UINT64_MAX);
    assert_int_equal(hr_cgroup_free_bytes(root), UINT64_MAX);
    assert_int_equal(hr_cgroup_utmost_bytes(root, 9), UINT64_MAX);
}

static void the_least_quota_of_version_2_is_rounded_up(void **state) {
    (void)state;
    put(GROUPS, "0::/jobs/7:cpu:/step\n");
    put(MOUNT "jobs/7:cpu:/step/cpu.max", "max 100000\n");
    assert_int_equal(hr_cgroup_cpus(root), UINT64_MAX);
    put(MOUNT "jobs/7:cpu:/cpu.max", "800000 100000\n");
    assert_int_equal(hr_cgroup_cpus(root), 8);
    put(MOUNT "jobs/cpu.max", "125000 50000\n");
    assert_int_equal(hr_cgroup_cpus(root), 3);
    put(MOUNT "cpu.max", "1000 100000\n");
    assert_int_equal(hr_cgroup_cpus(root), 1);
}

static void version_1_is_found_among_other_controllers(void **state) {
    (void)state;
    put(GROUPS, "5:cpuset:/other\n4:cpuacct,cpu:/docker/abc\n1:name=systemd:/other\n0::/\n");
    put(MOUNT "cpu/other/cpu.cfs_quota_us", "100000\n");
    put(MOUNT "cpu/other/cpu.cfs_period_us", "100000\n");
    put(MOUNT "cpu/cpu.cfs_quota_us", "-1\n");
    put(MOUNT "cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(hr_cgroup_cpus(root), UINT64_MAX);
    put(MOUNT "cpu/cpu.cfs_quota_us", "400000\n"); /* a container sees its group as the mount */
    assert_int_equal(hr_cgroup_cpus(root), 4);
}

static void memory_of_version_2(void **state) {
    (void)state;
    put(GROUPS, "0::/job/step\n");
    put(MOUNT "job/step/memory.max", "max\n");
    put(MOUNT "job/memory.max", "1000\n");
    put(MOUNT "job/memory.current", "900\n");
    put(MOUNT "job/memory.stat", "anon_thp 7\nanon 300\ninactive_file 400\nactive_file 100\n");
    assert_int_equal(hr_cgroup_free_bytes(root), 600);
    assert_int_equal(hr_cgroup_utmost_bytes(root, 0), 700);
    assert_int_equal(hr_cgroup_utmost_bytes(root, 50), 750);
    put(MOUNT "job/memory.swap.max", "0\n");
    assert_int_equal(hr_cgroup_utmost_bytes(root, 50), 700);
    put(MOUNT "job/memory.max", "200\n");
    assert_int_equal(hr_cgroup_free_bytes(root), 0);
    assert_int_equal(hr_cgroup_utmost_bytes(root, 50), 0);
}

static void memory_of_version_1(void **state) {
    (void)state;
    put(GROUPS, "4:memory:/job\n");
    put(MOUNT "memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(hr_cgroup_utmost_bytes(root, 50), UINT64_MAX);
    put(MOUNT "memory/job/memory.limit_in_bytes", "1000\n");
    put(MOUNT "memory/job/memory.usage_in_bytes", "900\n");
    put(MOUNT "memory/job/memory.stat", "rss 1\ntotal_rss 300\ntotal_inactive_file 400\n");
    assert_int_equal(hr_cgroup_free_bytes(root), 500);
    assert_int_equal(hr_cgroup_utmost_bytes(root, 50), 750);
    put(MOUNT "memory/job/memory.memsw.limit_in_bytes", "1020\n");
    assert_int_equal(hr_cgroup_utmost_bytes(root, 50), 720);
}

static void the_count_of_cpus_follows_the_affinity(void **state) {
    (void)state;
    cpu_set_t all;
    cpu_set_t one;
    assert_true(hr_cpu_allowed(&all));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(hr_cpu_count(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    const uint64_t quota = hr_cgroup_cpus("");
    const uint64_t count = (uint64_t)CPU_COUNT(&all);
    assert_int_equal(hr_cpu_count(), quota < count ? quota : count);
}

#define IN_A_TREE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_A_TREE(without_groups_there_is_no_limit),
        IN_A_TREE(the_least_quota_of_version_2_is_rounded_up),
        IN_A_TREE(version_1_is_found_among_other_controllers),
        IN_A_TREE(memory_of_version_2),
        IN_A_TREE(memory_of_version_1),
        cmocka_unit_test(the_count_of_cpus_follows_the_affinity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
