/* What this machine's CPU offers. */
#ifndef HR_CORE_CPU_H
#define HR_CORE_CPU_H

#include <headrace/context.h>

#include <sched.h>
#include <stdbool.h>

/* Attributes for the functions of each level. A module compiles its kernels once per level, keeps
 * them in a const table, and picks by the context's `simd`. */
#if defined(__x86_64__)
#define HR_HAVE_X86_LEVELS 1
#define HR_TARGET_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,lzcnt,movbe,popcnt")))
#define HR_TARGET_AVX512                                                                           \
    __attribute__((target("avx2,fma,bmi,bmi2,lzcnt,movbe,popcnt,"                                  \
                          "avx512f,avx512bw,avx512dq,avx512vl")))
#else
#define HR_HAVE_X86_LEVELS 0
#endif

/* Before a loop whose output is its input or lies apart from it, which no qualifier can say. */
#if defined(__clang__)
#define HR_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define HR_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

hr_simd hr_cpu_simd(void);

/* The CPUs that the process may run on: its main thread's, since any other may be pinned. False
 * only if the machine has more than the set can hold. */
bool hr_cpu_allowed(cpu_set_t *allowed);

/* How many of those it can keep busy, within its control group's quota. */
int32_t hr_cpu_count(void);

void hr_cpu_describe(hr_device_info *info);

#endif
