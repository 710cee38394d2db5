/* Running a kernel: one block at a time, one fibre for each thread. Shared between the driver and
 * the kernels, which are C++. */
#ifndef STANDIN_BLOCK_H
#define STANDIN_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STANDIN_MAX_THREADS 1024U
#define STANDIN_POISON 0xcd /* fills memory that nothing has written yet */

typedef struct standin_kernel {
    const char *name;
    void (*run)(const void *params);
    size_t params_bytes;
    unsigned max_threads;
    uint64_t launches;
    struct standin_kernel *next;
} standin_kernel;

/* What the stand-in's NVRTC gives in place of machine code. */
#define STANDIN_IMAGE_MAGIC 0x6e697473U

typedef struct standin_image {
    uint32_t magic;
    standin_kernel *kernel;
} standin_image;

typedef struct standin_grid {
    const standin_kernel *kernel;
    unsigned blocks;
    unsigned threads;
    size_t shared_bytes;
} standin_grid;

typedef struct standin_dim3 {
    unsigned x, y, z;
} standin_dim3;

typedef enum standin_collective {
    STANDIN_SYNC,
    STANDIN_SHUFFLE,
    STANDIN_BALLOT,
    STANDIN_MATCH
} standin_collective;

/* For the driver. */
void block_run_grid(const standin_grid *grid, const void *params);
void block_set_order(uint64_t new_order);

/* For kernels, which may be in another library. */
#pragma GCC visibility push(default)
extern standin_dim3 threadIdx, blockIdx, blockDim, gridDim;
extern void *standin_dynamic_shared;

void standin_register(standin_kernel *kernel);

/* Waits for the block's running threads, and counts those that passed true. */
unsigned standin_barrier(bool predicate);

/* Waits for the running lanes in `mask` to do the same. `source` is the lane a shuffle reads. */
uint64_t standin_warp(standin_collective kind, uint32_t mask, uint64_t value, unsigned source);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
