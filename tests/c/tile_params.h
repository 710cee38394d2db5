/* Shared by test_vector_tiles.c and tile_kernels.cu. */
#ifndef TEST_TILE_PARAMS_H
#define TEST_TILE_PARAMS_H

#include <stdint.h>

/* X(name, bytes of an item, its alignment, items in a vector, cache hint) */
#define TILE_KINDS(X)                                                                              \
    X(size1, 1, 1, 16, HR_CACHE_READ_ONLY)                                                         \
    X(size2, 2, 2, 2, HR_CACHE_DEFAULT)                                                            \
    X(size3, 3, 1, 1, HR_CACHE_STREAMING)                                                          \
    X(size8, 8, 8, 4, HR_CACHE_L2_ONLY)                                                            \
    X(size12, 12, 4, 4, HR_CACHE_DEFAULT)

enum {
    TILE_THREADS = 64,
    TILE_STRIPES = 2,
    TILE_FILL = 0x3c /* each byte of an item past the end */
};

typedef enum tile_method {
    TILE_WARP_BLOCKED,
    TILE_WARP_STRIPED,
    TILE_WARP_SHARED,
    TILE_BLOCK_BLOCKED,
    TILE_BLOCK_STRIPED,
    TILE_BLOCK_SHARED,
    TILE_METHOD_COUNT
} tile_method;

/* One block copies the range. It adds to each byte the index that the headers promise for its item,
 * and counts the items past the end that are not the fill. */
typedef struct tile_params {
    const uint8_t *from;
    uint8_t *to;
    uint32_t *wrong_fills;
    uint64_t count;
    tile_method method;
} tile_params;

#endif
