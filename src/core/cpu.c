#include "core/cpu.h"

#include "core/basics.h"
#include "core/cgroup.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#if HR_HAVE_X86_LEVELS
#include <cpuid.h>

hr_simd hr_cpu_simd(void) {
    /* Every CPU with AVX2 and BMI2 also has LZCNT, MOVBE and POPCNT. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2")) {
        return HR_SIMD_PORTABLE;
    }
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        return HR_SIMD_AVX512;
    }
    return HR_SIMD_AVX2;
}

static void write_name(char *name, size_t size) {
    const unsigned first_brand_leaf = 0x80000002;
    unsigned words[13] = {0};
    for (size_t leaf = 0; leaf < 3; leaf++) {
        unsigned *part = &words[4 * leaf];
        (void)__get_cpuid(first_brand_leaf + (unsigned)leaf, part, part + 1, part + 2, part + 3);
    }
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ') {
        length--;
    }
    (void)snprintf(name, size, "%.*s", length, brand);
}
#else
hr_simd hr_cpu_simd(void) {
    return HR_SIMD_PORTABLE;
}

static void write_name(char *name, size_t size) {
    (void)snprintf(name, size, "CPU");
}
#endif

bool hr_cpu_allowed(cpu_set_t *allowed) {
    return sched_getaffinity(getpid(), sizeof *allowed, allowed) == 0;
}

int32_t hr_cpu_count(void) {
    cpu_set_t allowed;
    const int count = hr_cpu_allowed(&allowed) ? CPU_COUNT(&allowed) : CPU_SETSIZE;
    return (int32_t)hr_min_u64((uint64_t)count, hr_cgroup_cpus(""));
}

void hr_cpu_describe(hr_device_info *info) {
    write_name(info->name, sizeof info->name);
    info->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    info->processors = hr_cpu_count();
    info->simd = hr_cpu_simd();
}
